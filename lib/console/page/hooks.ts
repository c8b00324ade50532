import { useEffect, useState } from 'preact/hooks';

export interface Loaded<Data> {
  readonly data?: Data;
  /** Of the last attempt. `data` is then from the one before. */
  readonly error?: Error;
  /** Resolves once a load that began after the call has ended. */
  readonly reload: () => Promise<void>;
}

/** Loads when `key` changes, and then every `everyMs` while the tab is in view. */
export function useLoad<Data>(
  load: (last?: Data) => Promise<Data>,
  key: unknown,
  everyMs?: number,
): Loaded<Data> {
  const [state, setState] = useState<Omit<Loaded<Data>, 'reload'>>({});
  const [reloading, setReloading] = useState<(() => void)[]>([]);
  useEffect(() => {
    let isWanted = true;
    let timer: number | undefined;
    let data: Data | undefined;
    const attempt = async (): Promise<void> => {
      const startedAt = performance.now();
      let error: Error | undefined;
      try {
        if (data === undefined || !document.hidden) data = await load(data);
      } catch (failure) {
        error = failure as Error;
      }
      if (!isWanted) return;
      setState((last) => ({ data: data ?? last.data, error }));
      for (const resolve of reloading.splice(0)) resolve();
      const pauseMs = everyMs ?? (error ? 2000 : undefined);
      if (pauseMs === undefined) return;
      timer = window.setTimeout(() => void attempt(), startedAt + pauseMs - performance.now());
    };
    void attempt();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, reloading]);
  const reload = (): Promise<void> =>
    new Promise((resolve) => setReloading((earlier) => [...earlier, resolve]));
  return { ...state, reload };
}

/** Runs what a button does, and keeps its failure to show. */
export function useAction(): {
  run: (action: () => Promise<unknown>) => void;
  isBusy: boolean;
  error?: string;
} {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  const run = (action: () => Promise<unknown>): void => {
    if (state.isBusy) return;
    setState({ isBusy: true });
    action().then(
      () => setState({ isBusy: false }),
      (error: Error) => setState({ isBusy: false, error: error.message }),
    );
  };
  return { ...state, run };
}

/** The part of the address after `#`, such as `/resource?name=pay`. */
export function useRoute(): { view: string; query: URLSearchParams } {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => {
      setHash(location.hash);
      scrollTo(0, 0);
    };
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  const [, view = '', query] = /^#?\/?([^?]*)(.*)$/.exec(hash)!;
  return { view, query: new URLSearchParams(query) };
}
