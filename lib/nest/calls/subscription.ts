import { Subscription } from 'rxjs';
import { outcomeOfError, type Outcome } from '../../core/index.js';
import type { InboundCall } from './inbound-call.js';

/** Keeps a GraphQL subscription's slot until its events end or its client leaves. */
export function heldWhileSubscribed(result: unknown, call: InboundCall): unknown {
  if (!isAsyncIterable(result) || call.entry === undefined) return result;
  const events = result[Symbol.asyncIterator]();
  const watching = new Subscription();
  const end = (outcome: Outcome): void => {
    if (watching.closed) return;
    watching.unsubscribe();
    call.workEnded(outcome);
  };
  call.workResumed();
  call.entry.respond('success');
  watching.add(call.arrival.transport.watch(call.args, () => end('success')));

  const held: AsyncIterableIterator<unknown> = {
    [Symbol.asyncIterator]: () => held,
    async next() {
      try {
        const step = await events.next();
        if (step.done) end('success');
        return step;
      } catch (error) {
        end(outcomeOfError(error, call.plan.options.exceptionsToIgnore));
        throw error;
      }
    },
    async return(value?: unknown) {
      end('success');
      return (await events.return?.(value)) ?? { done: true, value };
    },
    async throw(error?: unknown) {
      end('cancelled');
      if (events.throw) return events.throw(error);
      throw error;
    },
  };
  return held;
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === 'object' && value !== null && Symbol.asyncIterator in value;
}
