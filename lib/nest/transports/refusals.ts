import { HttpException } from '@nestjs/common';
import { BLOCKED, withoutStack, type Block, type BlockException, type BlockKind } from '../../core/index.js';

const TOO_MANY = { status: 429, grpcStatus: 8, message: 'Too Many Requests' };
const FORBIDDEN = { status: 403, grpcStatus: 7, message: 'Forbidden' };
const UNAVAILABLE = { status: 503, grpcStatus: 14, message: 'Service Unavailable' };

export const REFUSALS = {
  flow: { ...TOO_MANY, code: 'SENTINEL_FLOW' },
  param: { ...TOO_MANY, code: 'SENTINEL_PARAM' },
  authority: { ...FORBIDDEN, code: 'SENTINEL_AUTHORITY' },
  degrade: { ...UNAVAILABLE, code: 'SENTINEL_DEGRADE' },
  system: { ...UNAVAILABLE, code: 'SENTINEL_SYSTEM' },
} as const satisfies Record<BlockKind, unknown>;

/** All that a client is told. The resource and the rule stay on the server. */
export interface RefusalBody {
  readonly code: string;
  readonly message: string;
  readonly retryAfterMs: number | undefined;
}

export function bodyOf({ kind, retryAfterMs }: Block): RefusalBody {
  const { code, message } = REFUSALS[kind];
  return { code, message, retryAfterMs: retryAfterMs === undefined ? undefined : Math.ceil(retryAfterMs) };
}

/** Builds an error of a transport's own class, with no stack, that is also a `BlockException`. */
export function refusalError<Built extends Error>(block: Block, build: () => Built): Built & BlockException {
  const { kind, resource, rule, retryAfterMs } = block;
  const { code } = REFUSALS[kind];
  return Object.assign(withoutStack(build), {
    [BLOCKED]: true as const,
    code,
    kind,
    resource,
    rule,
    retryAfterMs,
  });
}

/** A refusal as the application's own code meets it, and as HTTP reports it. */
export class HttpBlockException extends HttpException implements BlockException {
  override readonly name = 'BlockException';
  readonly code: string;
  readonly kind: BlockKind;
  readonly resource: string;
  readonly rule: Block['rule'];
  readonly retryAfterMs: number | undefined;

  private constructor(block: Block) {
    const { status } = REFUSALS[block.kind];
    const { code, message, retryAfterMs } = bodyOf(block);
    super({ statusCode: status, code, message, retryAfterMs }, status);
    this.code = code;
    this.kind = block.kind;
    this.resource = block.resource;
    this.rule = block.rule;
    this.retryAfterMs = block.retryAfterMs;
  }

  get [BLOCKED](): true {
    return true;
  }

  static from(block: Block): HttpBlockException {
    return block instanceof HttpBlockException ? block : withoutStack(() => new HttpBlockException(block));
  }
}
