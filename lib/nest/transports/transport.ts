import type { Block, Outcome } from '../../core/index.js';
import type { Caller } from '../calls/caller.js';
import type { Parameter } from '../planning/parameters.js';

/** What differs between the ways a call can arrive. `args` are those of Nest's execution context. */
export interface Transport {
  /** What selectors read. */
  request(args: unknown[]): unknown;
  /** The client's address, as the server gives it. */
  address(args: unknown[]): string | undefined;
  /** The value that one of the transport's own parameter decorators names. */
  argument(parameter: Parameter, args: unknown[]): unknown;
  /** What a method gets that has no decorated parameter. */
  defaultArguments(args: unknown[]): readonly unknown[];
  /** Calls back when nothing more can reach the client, at once if that is so already. Returns what stops that. */
  watch(args: unknown[], onEnd: (outcome: Outcome) => void): (() => void) | undefined;
  /** This transport's error for a refusal. It is a `BlockException` too. */
  toError(block: Block, args: unknown[]): Error;
  /** Holds back what the client is still sending while its call waits. Returns what lets it go on. */
  pause?(args: unknown[]): (() => void) | undefined;
  /** Keeps a caller for work that the call's async context does not reach. */
  remember?(args: unknown[], caller: Caller): void;
}

/** Reads a parameter by a table from the transport's codes to positions in `args`. */
export function argumentAt(positions: Readonly<Record<number, number>>): Transport['argument'] {
  return ({ type, data }, args) => {
    const value = args[positions[type] ?? -1];
    return typeof data === 'string' ? (value as Record<string, unknown> | null | undefined)?.[data] : value;
  };
}
