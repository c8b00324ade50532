import { Inject, Injectable } from '@nestjs/common';
import { ModuleRef, ModulesContainer } from '@nestjs/core';
import { isObservable, Subscription, type Observable } from 'rxjs';
import { InvalidRulesError, LAYERS, parseRulesOrThrow, type Layer } from '../../core/index.js';
import { LiveLayer } from '../../sources/live-layer.js';
import { asError } from '../../sources/rule-source.js';
import { ruleSetIn } from '../../sources/rule-text.js';
import { NestSentinel } from '../nest-sentinel.js';
import { wrappersIn } from '../planning/hosts.js';

/** The part of `@nestjs/config`'s service that is used here. That package need not be installed. */
interface ConfigService {
  get(key: string): unknown;
  readonly changes$?: Observable<{ readonly path: string }>;
}

/** Where rules are looked for. The environment has the last word over the configuration's files. */
const KEYS: readonly (readonly [key: string, layer: Layer])[] = [
  ['sentinel.rules', LAYERS.config],
  ['SENTINEL_RULES', { ...LAYERS.config, rank: LAYERS.config.rank + 0.5 }],
];

/** `ConfigService.set` leaves `String(value)` in the environment, where `get` finds it once the value is gone. */
const NO_RULES: readonly unknown[] = [undefined, null, '', 'undefined', 'null', '[object Object]'];

const ENVIRONMENT: ConfigService = { get: (key) => process.env[key] };

/** Supplies the rules that `ConfigService` holds, and follows its changes. Without one it reads the environment. */
@Injectable()
export class ConfigRulesProvider {
  private readonly following = new Subscription();

  constructor(
    @Inject(NestSentinel) private readonly sentinel: NestSentinel,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(ModuleRef) private readonly moduleRef: ModuleRef,
  ) {}

  /** Throws if a rule is bad. After that, a bad rule is only reported. */
  async start(): Promise<void> {
    const { sentinel } = this;
    const config = this.findConfigService() ?? ENVIRONMENT;
    for (const [key, layer] of KEYS) {
      const value = config.get(key);
      if (!NO_RULES.includes(value)) {
        const ruleSet = await ruleSetOf(value).catch((error) => {
          throw new InvalidRulesError(key, [{ message: asError(error).message }]);
        });
        sentinel.rules.set(layer, parseRulesOrThrow(ruleSet, key, sentinel.vet));
      }
      this.follow(config, key, new LiveLayer(sentinel, layer, sentinel.vet));
    }
  }

  stop(): void {
    this.following.unsubscribe();
  }

  private follow(config: ConfigService, key: string, layer: LiveLayer): void {
    const reload = (value: unknown): unknown => {
      if (NO_RULES.includes(value)) return layer.apply({});
      if (typeof value !== 'string') return layer.apply(value);
      return ruleSetOf(value).then(
        (ruleSet) => layer.apply(ruleSet),
        (error) => layer.fail(asError(error)),
      );
    };
    this.following.add(() => layer.stop());
    this.following.add(
      config.changes$?.subscribe(({ path }) => {
        if (`${key}.`.startsWith(`${path}.`) || String(path).startsWith(`${key}.`)) reload(config.get(key));
      }),
    );
  }

  /** Found by name, and told from an application's own class of that name by its stream of changes. */
  private findConfigService(): ConfigService | undefined {
    for (const [, { token, instance }] of wrappersIn(this.modules)) {
      if (typeof token !== 'function' || token.name !== 'ConfigService') continue;
      if (isObservable((instance as Partial<ConfigService> | null)?.changes$)) {
        return this.moduleRef.get<ConfigService>(token, { strict: false });
      }
    }
    return undefined;
  }
}

function ruleSetOf(value: unknown): Promise<unknown> {
  return typeof value === 'string' ? ruleSetIn(value, { format: 'json' }) : Promise.resolve(value);
}
