import type { Call } from './call.js';
import type { Rule } from './rules/schemas.js';

export type BlockKind = 'flow' | 'param' | 'degrade' | 'authority' | 'system';

/** Why a call was refused. */
export interface Block {
  readonly kind: BlockKind;
  readonly resource: string;
  /** Absent when a user's own slot refused, or the engine was closing. */
  readonly rule: Rule | undefined;
  /** How soon the same call could pass. Absent when that is not known, or when it never could. */
  readonly retryAfterMs: number | undefined;
}

/** What `enter` returns for a refused call. It is not an `Error`, as making one costs more than the decision. */
export class Refusal implements Block {
  constructor(
    readonly kind: BlockKind,
    readonly rule: Rule | undefined,
    readonly retryAfterMs: number | undefined,
    readonly call: Call,
  ) {}

  get admitted(): false {
    return false;
  }

  get resource(): string {
    return this.call.resource;
  }
}
