import { Observable } from 'rxjs';

/**
 * Emits once, after `ms`, without keeping the process alive.
 * Files and servers live in real time, so sources do not wait on the engine's clock, which a test may have stopped.
 */
export function pause(ms: number): Observable<void> {
  return new Observable((subscriber) => {
    const timer = setTimeout(() => {
      subscriber.next();
      subscriber.complete();
    }, ms).unref();
    return () => clearTimeout(timer);
  });
}
