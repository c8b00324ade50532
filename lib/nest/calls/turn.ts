import { AsyncResource } from 'node:async_hooks';
import {
  delay,
  from,
  mergeMap,
  Observable,
  of,
  Subscription,
  type SchedulerAction,
  type SchedulerLike,
  type TeardownLogic,
} from 'rxjs';
import type { Clock, Entry, Refusal } from '../../core/index.js';

/** Calls back with the reason if nobody wants a call any more. Returns what stops it listening. */
export type Departure = (leave: (reason: unknown) => void) => TeardownLogic;

/**
 * Emits once: nothing when the entry has started, or its refusal. It fails if the caller departs. Then, and on an
 * unsubscribe, the entry is refunded and never starts.
 */
export function turnOf(entry: Entry, clock: Clock, departure: Departure): Observable<Refusal | undefined> {
  const due = from(entry.confirmation ?? [undefined]).pipe(
    mergeMap((refusal) =>
      refusal || entry.waitMs === 0
        ? of(refusal)
        : of(refusal).pipe(delay(entry.startsAt, schedulerOn(clock))),
    ),
  );

  return new Observable((subscriber) => {
    // The clock's one timer calls back in its own async context, and the work must go on in the caller's.
    const scope = new AsyncResource('SentinelQueue');
    const finish = (refusal: Refusal | undefined): void =>
      scope.runInAsyncScope(() => {
        // An entry that cannot start was dropped, before there was a listener, by the engine closing.
        subscriber.next(
          refusal ?? (entry.start() ? undefined : entry.refusedBy({ kind: 'system' }, undefined)),
        );
        subscriber.complete();
      });

    entry.onDrop({ dropped: finish });
    subscriber.add(() => entry.running || entry.exit('cancelled'));
    subscriber.add(departure((reason) => entry.running || subscriber.error(reason)));
    if (!subscriber.closed) subscriber.add(due.subscribe(finish));
  });
}

/** An RxJS scheduler on the engine's timer. Its time stands at zero, so a delay is an exact time of that clock. */
function schedulerOn(clock: Clock): SchedulerLike {
  return {
    now: () => 0,
    schedule<State>(work: (this: SchedulerAction<State>, state?: State) => void, atMs = 0, state?: State) {
      const action = new Subscription(() => wait.cancel());
      const wait = clock.schedule(atMs, () => work.call(action as SchedulerAction<State>, state));
      return action;
    },
  };
}
