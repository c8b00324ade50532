import { PASS, REFUSE, type Answer, type Call } from '../call.js';
import type { Engine } from '../engine.js';
import { keyText, NO_KEY } from '../keys/key-text.js';
import { readPath } from '../keys/read-path.js';
import type { Memory } from '../memory.js';
import type { ListedRule } from '../rules/listed-rule.js';
import { overrideValue } from '../rules/overrides.js';
import { quote } from '../rules/problems.js';
import type { Rule } from '../rules/schemas.js';
import { chooseShaper } from '../shapers/choose-shaper.js';
import { KeyedCounters } from './counters.js';
import { checkEach, Limit } from './limit.js';

/** A call whose key is a longer list is refused. */
export const MAX_KEYS_IN_CALL = 1000;

/** A flow rule for each value of an argument or a selector. */
export class KeyLimit extends Limit {
  readonly kind = 'param';
  readonly rule: Rule<'paramFlow'>;
  readonly counters: KeyedCounters;
  /** A lockout must not be dodged by spelling the account another way. */
  private readonly foldsCase: boolean;
  private readonly path: readonly string[];
  private warned = false;

  constructor(
    private readonly engine: Engine,
    readonly listed: ListedRule<'paramFlow'>,
    memory: Memory,
  ) {
    super();
    const { rule } = listed;
    this.rule = rule;
    this.foldsCase = rule.countOnly === 'failures';
    this.path = typeof rule.key === 'string' ? rule.key.split('.') : [];
    const overrides = rule.paramFlowItemList.map(
      (item) =>
        [keyText(overrideValue(item), this.foldsCase), chooseShaper(engine, rule, item.count)] as const,
    );
    this.counters = new KeyedCounters(
      engine,
      chooseShaper(engine, rule),
      memory,
      overrides.length > 0 ? new Map(overrides) : undefined,
      rule.countOnly === 'failures',
    );
  }

  keyOf(call: Call): string | readonly string[] | undefined {
    const value = this.valueIn(call);
    if (this.rule.key === undefined && (value === undefined || value === null)) return undefined;
    if (!Array.isArray(value)) return this.textOf(value, call);

    const members = value.slice(0, MAX_KEYS_IN_CALL + 1).map((member) => this.textOf(member, call));
    if (members.length > MAX_KEYS_IN_CALL) return members;
    // A client could send a list where the app expects one value, so a selector's list spends the shared bucket too.
    if (this.rule.key !== undefined || members.length === 0) members.push(NO_KEY);
    return [...new Set(members)];
  }

  check(call: Call): Answer {
    const key = this.keyOf(call);
    if (key === undefined) return PASS;
    if (typeof key === 'string') return this.checkKey(call, key);
    return key.length > MAX_KEYS_IN_CALL
      ? call.refuse()
      : checkEach(key, (each) => this.checkKey(call, each));
  }

  override report(call: Call, key: string, refused: boolean): void {
    this.engine.reporter.observers.keyChecked(call, this.rule, key, refused);
  }

  private checkKey(call: Call, key: string): Answer {
    const answer = this.counters.check(call, key);
    this.report(call, key, answer === REFUSE);
    return answer;
  }

  private valueIn({ options: { args, keys } }: Call): unknown {
    const { key, paramIdx } = this.rule;
    if (key === undefined) return args?.at(paramIdx!);
    if (keys !== undefined) return keys.read(key);
    return typeof key === 'string' ? readPath(args?.[0], this.path) : key(args?.[0], undefined);
  }

  private textOf(value: unknown, call: Call): string {
    const text = keyText(value, this.foldsCase);
    if (text === NO_KEY && !this.warned) this.warnOfSharing(value, call);
    return text;
  }

  private warnOfSharing(value: unknown, { resource }: Call): void {
    const { key, paramIdx } = this.rule;
    const source =
      key === undefined
        ? `argument ${paramIdx}`
        : typeof key === 'string'
          ? `key ${quote(key)}`
          : 'key function';
    const found =
      typeof value === 'object' && value !== null
        ? 'an object (name one of its fields with key)'
        : 'no value';
    this.warned = true;
    this.engine.reporter.warnOnce(
      `The ${source} of a paramFlow rule for ${quote(resource)} gave ${found}. All such calls share one bucket.`,
    );
  }
}
