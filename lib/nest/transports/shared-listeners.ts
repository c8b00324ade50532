import type { EventEmitter } from 'node:events';

type Listener = () => void;

// Many calls can wait on one connection or signal. With a listener each, Node would warn of a leak and slow down.
const listenersOf = new WeakMap<object, Set<Listener>>();

/** Listens for the one event that ends a connection. Returns the function that stops listening. */
export function onceClosed(connection: EventEmitter, listener: Listener, event = 'close'): () => void {
  return share(connection, listener, (notify) => connection.once(event, notify));
}

export function onceAborted(signal: AbortSignal, listener: Listener): () => void {
  return share(signal, listener, (notify) => signal.addEventListener('abort', notify, { once: true }));
}

function share(source: object, listener: Listener, listen: (notify: Listener) => void): () => void {
  const known = listenersOf.get(source);
  const listeners = known ?? new Set();
  if (!known) {
    listenersOf.set(source, listeners);
    listen(() => listeners.forEach((each) => each()));
  }
  listeners.add(listener);
  return () => void listeners.delete(listener);
}
