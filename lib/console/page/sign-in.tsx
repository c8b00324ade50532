import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { api, ApiFailure, token } from './api.js';
import { useAction } from './hooks.js';
import { Alert, Logo } from './parts.js';

export function SignIn({ onSignedIn }: { onSignedIn: () => void }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const { run, error } = useAction();
  useEffect(() => input.current?.focus(), []);

  const signIn = async (): Promise<void> => {
    token.set(input.current!.value.trim());
    try {
      await api('status');
      onSignedIn();
    } catch (failure) {
      token.clear();
      throw failure instanceof ApiFailure && failure.status === 401
        ? new Error('That token was not accepted.')
        : failure;
    }
  };

  return (
    <main class="sign-in">
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          run(signIn);
        }}
      >
        <h1>
          <Logo />
        </h1>
        <div class="field">
          <label for="token">Token</label>
          <input
            id="token"
            ref={input}
            type="password"
            autocomplete="current-password"
            pattern="[ -~]+"
            required
          />
          <small>The console’s token. If the app has its own sign-in, use that and reload this page.</small>
        </div>
        <Alert>{error}</Alert>
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}
