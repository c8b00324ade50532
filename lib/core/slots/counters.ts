import { REFUSE, type Answer, type Call } from '../call.js';
import type { Engine } from '../engine.js';
import { KeyTable, type Row, type RowPolicy } from '../keys/key-table.js';
import type { Memory } from '../memory.js';
import type { Shaper } from '../shapers/shaper.js';
import type { Clock } from '../time/clock.js';
import { Charge } from './charge.js';

/** The state behind a limit: one for everyone, or one for each key. */
export interface Counters {
  shaperFor(key: string): Shaper;
  /** The state that a call with this key would meet. */
  stateFor(key: string, now: number): Row;
  /** Answers for a call, and arranges for it to be charged if it is committed. */
  check(call: Call, key: string): Answer;
  allIdle(now: number): boolean;
}

/** State that is charged elsewhere: a resource's own meter, or the count of a related resource's calls. */
export class WatchedCounter implements Counters {
  constructor(
    protected readonly shaper: Shaper,
    protected readonly state: Row,
  ) {}

  shaperFor(): Shaper {
    return this.shaper;
  }

  stateFor(): Row {
    return this.state;
  }

  check(call: Call): Answer {
    return this.shaper.check(this.state, call);
  }

  allIdle(now: number): boolean {
    return this.shaper.isIdle(this.state, now);
  }
}

/** One state for all the calls that a limit applies to. */
export class SingleCounter extends WatchedCounter {
  constructor(
    private readonly engine: Engine,
    shaper: Shaper,
    memory: Memory,
  ) {
    super(
      shaper,
      memory.recall(() => shaper.create()),
    );
  }

  override check(call: Call): Answer {
    const answer = super.check(call);
    if (answer !== REFUSE) this.count(call);
    return answer;
  }

  /** Charges a call without judging it. */
  count(call: Call): void {
    call.hold(new Charge(this.engine.clock, this.shaper, this.state, false));
  }
}

/** One state for each key or origin, up to `maxKeys` of them. */
export class KeyedCounters implements Counters, RowPolicy<Row> {
  private readonly table: KeyTable<Row>;

  constructor(
    private readonly engine: Engine,
    private readonly shaper: Shaper,
    memory: Memory,
    private readonly overrides?: ReadonlyMap<string, Shaper>,
    private readonly refundsSuccess = false,
  ) {
    this.table = memory.recall(() => new KeyTable(engine.settings.maxKeys));
  }

  shaperFor(key: string | undefined): Shaper {
    return this.overrides?.get(key!) ?? this.shaper;
  }

  stateFor(key: string, now: number): Row {
    const { table } = this;
    const known = table.get(key);
    if (known !== undefined) return known;
    return table.hasRoom(this, now)
      ? this.shaperFor(key).create()
      : (table.overflow ??= this.shaper.create());
  }

  check(call: Call, key: string): Answer {
    const shaper = this.shaperFor(key);
    const state = this.stateFor(key, call.now);
    const answer = shaper.check(state, call);
    if (answer !== REFUSE) this.count(call, key, shaper, state);
    else if (call.cost <= shaper.limit) state.refusedCost = Math.ceil(call.cost);
    return answer;
  }

  /** Charges a call without judging it. */
  count(call: Call, key: string, shaper = this.shaperFor(key), state = this.stateFor(key, call.now)): void {
    call.hold(new KeyCharge(this.engine.clock, shaper, state, this.refundsSuccess, this, key));
  }

  /** A new key takes its row only once it is charged, so that refused calls push no one out. */
  seat(key: string, state: Row, now: number): Row {
    const { table } = this;
    state.refusedCost = 0;
    if (state.key !== undefined || state === table.overflow) return state;
    // Other keys of the same call may have taken the room since the check.
    if (!table.hasRoom(this, now)) return (table.overflow ??= this.shaper.create());
    table.add(key, state);
    return state;
  }

  dropIdle(now: number): void {
    this.table.dropIdle(this, now);
  }

  allIdle(now: number): boolean {
    return this.table.isIdle(this, now);
  }

  isIdle(row: Row, now: number): boolean {
    return this.shaperFor(row.key).isIdle(row, now);
  }

  isSpent(row: Row, now: number): boolean {
    return this.shaperFor(row.key).remaining(row, now) < Math.max(row.refusedCost, 1);
  }
}

class KeyCharge extends Charge {
  constructor(
    clock: Clock,
    shaper: Shaper,
    state: Row,
    refundsSuccess: boolean,
    private readonly counters: KeyedCounters,
    private readonly key: string,
  ) {
    super(clock, shaper, state, refundsSuccess);
  }

  override commit(call: Call): void {
    this.state = this.counters.seat(this.key, this.state, call.now);
    super.commit(call);
    this.counters.dropIdle(call.now);
  }
}
