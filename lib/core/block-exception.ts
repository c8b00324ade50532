import type { Block, BlockKind } from './refusal.js';
import type { Rule } from './rules/schemas.js';

/** Marks an error as a refusal, so that one of another class (Nest's `HttpException`) can be one too. */
export const BLOCKED = Symbol.for('nestjs-sentinel.blocked');

/** A call was refused. */
export class BlockException extends Error implements Block {
  override readonly name: string = 'BlockException';
  readonly kind: BlockKind;
  readonly resource: string;
  readonly rule: Rule | undefined;
  readonly retryAfterMs: number | undefined;

  constructor({ kind, resource, rule, retryAfterMs }: Block) {
    super(`Sentinel refused a call to ${resource} (${kind})`);
    this.kind = kind;
    this.resource = resource;
    this.rule = rule;
    this.retryAfterMs = retryAfterMs;
  }

  get [BLOCKED](): true {
    return true;
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== BlockException) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && BLOCKED in value;
  }
}

/** Builds an error without capturing a stack, which is most of its cost and tells nothing about a refusal. */
export function withoutStack<Built>(build: () => Built): Built {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return build();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}
