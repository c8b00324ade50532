import { catchError, concat, of, retry, Subscription, throwError } from 'rxjs';
import type { Vet } from '../core/rules/parse-rules.js';
import { sourceLayer } from '../core/rules/layers.js';
import type { Sentinel } from '../core/sentinel.js';
import { LiveLayer } from './live-layer.js';
import { pause } from './pause.js';
import { asError, isError, type RuleSource } from './rule-source.js';
import { checkSources } from './source-options.js';

const BOOT_WAIT_MS = 3000;
const RESUBSCRIBE_MS = 1000;

export interface FollowedSources {
  /** Resolves once each source has given its first rules or a fault, and after 3 seconds at the latest. */
  readonly ready: Promise<void>;
  stop(): void;
}

/** Gives each source a layer of its own, later ones above earlier ones, and keeps it up to date. */
export function followSources(
  sentinel: Sentinel,
  sources: readonly RuleSource[],
  vet?: Vet,
): FollowedSources {
  checkSources(sources);
  const following = new Subscription();
  const firstAnswers = sources.map((source, position) => {
    const layer = sourceLayer(position, nameAt(position, sources));
    return follow(source, new LiveLayer(sentinel, layer, vet), following);
  });
  return { ready: Promise.all(firstAnswers).then(() => {}), stop: () => following.unsubscribe() };
}

/** Logs and metrics tell sources apart by name, and two URLs may differ only in the query that their names leave out. */
function nameAt(position: number, sources: readonly RuleSource[]): string {
  const { name } = sources[position]!;
  const place = `sources[${position}]`;
  if (!name) return place;
  return sources.filter((source) => source.name === name).length > 1 ? `${name} (${place})` : name;
}

function follow(source: RuleSource, layer: LiveLayer, following: Subscription): Promise<void> {
  return new Promise((resolve) => {
    const stopWaiting = (): void => {
      clearTimeout(patience);
      resolve();
    };
    const patience = setTimeout(() => {
      layer.fail(new Error(`no rules came within ${BOOT_WAIT_MS} ms, so the app starts without them`));
      resolve();
    }, BOOT_WAIT_MS);

    let applied = Promise.resolve();
    const undying = source.pipe(
      catchError((error) =>
        concat(
          of(asError(error)),
          throwError(() => asError(error)),
        ),
      ),
      retry({ delay: () => pause(RESUBSCRIBE_MS) }),
    );
    following.add(
      undying.subscribe({
        next: (update) => {
          if (isError(update)) layer.fail(update);
          else applied = layer.apply(update);
          void applied.then(stopWaiting);
        },
        complete: () => void applied.then(stopWaiting),
      }),
    );
    following.add(() => {
      layer.stop();
      stopWaiting();
    });
  });
}
