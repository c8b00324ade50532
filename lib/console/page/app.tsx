import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Status } from '../api-types.js';
import { api, ApiFailure, token } from './api.js';
import { counted } from './format.js';
import { useLoad, useRoute } from './hooks.js';
import { Alert, Logo } from './parts.js';
import { RuleList } from './rules/rule-list.js';
import { SignIn } from './sign-in.js';
import { Breakers } from './views/breakers.js';
import { CallTree } from './views/call-tree.js';
import { Changes } from './views/changes.js';
import { Overview, ResourceView } from './views/overview.js';
import { System } from './views/system.js';

const TABS = {
  '': 'Traffic',
  rules: 'Rules',
  breakers: 'Breakers',
  tree: 'Call tree',
  system: 'System',
  changes: 'Changes',
};
const THEME_KEY = 'sentinel-theme';

export function App(): VNode | null {
  const [isSignedOut, setSignedOut] = useState(false);
  const signOut = (): void => {
    token.clear();
    setSignedOut(true);
  };
  const toggleTheme = useTheme();
  if (isSignedOut) return <SignIn onSignedIn={() => setSignedOut(false)} />;
  return <Console signOut={signOut} toggleTheme={toggleTheme} />;
}

function Console({ signOut, toggleTheme }: { signOut: () => void; toggleTheme: () => void }): VNode | null {
  const { data: status, error } = useLoad(() => api<Status>('status'), 'status', 1000);
  const { view, query } = useRoute();
  useEffect(() => {
    if (error instanceof ApiFailure && error.needsSignIn) signOut();
  }, [error]);
  const lostContact = error && `The app does not answer, so nothing here is up to date. ${error.message}`;
  if (status === undefined)
    return error instanceof ApiFailure && error.needsSignIn ? null : <Alert>{lostContact}</Alert>;

  return (
    <>
      <header class="top">
        <Logo />
        <nav aria-label="Views">
          {Object.entries(TABS).map(([tab, label]) => (
            <a
              key={tab}
              href={`#/${tab}`}
              aria-current={tab === (view in TABS ? view : '') ? 'page' : undefined}
            >
              {label}
            </a>
          ))}
        </nav>
        <div class="tools">
          <Scope status={status} isLive={!error} />
          <button class="quiet" aria-label="Switch between light and dark" onClick={toggleTheme}>
            <svg viewBox="0 0 16 16" aria-hidden="true">
              <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
              <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
            </svg>
          </button>
          {token.get() !== null && (
            <button class="quiet" onClick={signOut}>
              Sign out
            </button>
          )}
        </div>
      </header>
      <main>
        <Alert>{lostContact}</Alert>
        <Alert>
          {status.store.problem && `${status.store.problem} Edits cannot be saved until this is put right.`}
        </Alert>
        <Alert>
          {status.silent > 0 &&
            `The figures leave out ${counted(status.silent, 'instance')} that did not answer.`}
        </Alert>
        {status.dryRun && (
          <p class="note">
            The app runs with dryRun on: rules report what they would refuse, and refuse nothing.
          </p>
        )}
        <View view={view} name={query.get('name')} status={status} />
      </main>
    </>
  );
}

function View({ view, name, status }: { view: string; name: string | null; status: Status }): VNode {
  if (view === 'resource' && name) return <ResourceView key={name} resource={name} status={status} />;
  if (view === 'rules') return <RuleList status={status} />;
  if (view === 'breakers') return <Breakers status={status} />;
  if (view === 'tree') return <CallTree />;
  if (view === 'system') return <System status={status} />;
  if (view === 'changes') return <Changes status={status} />;
  return <Overview />;
}

function Scope({ status: { store, instances }, isLive }: { status: Status; isLive: boolean }): VNode {
  const scope = store.kind === 'process' ? 'This process only' : `${counted(instances, 'instance')} on Redis`;
  return (
    <a href="#/system" class={`scope ${isLive && store.state === 'up' ? 'passed' : 'refused'}`}>
      <i class="dot" />
      {isLive ? scope : 'Offline'}
    </a>
  );
}

/** Follows the system until the user chooses. Returns the function that switches. */
function useTheme(): () => void {
  const [theme, setTheme] = useState(localStorage.getItem(THEME_KEY));
  useEffect(() => {
    document.documentElement.style.colorScheme = theme ?? '';
  }, [theme]);
  return () => {
    const isDark = theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    const next = isDark ? 'light' : 'dark';
    localStorage.setItem(THEME_KEY, next);
    setTheme(next);
  };
}
