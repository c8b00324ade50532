/** The engine's only source of time. */
export interface Clock {
  /** Epoch milliseconds, with a fraction. Never goes back. */
  now(): number;

  /**
   * Calls back once `now()` has reached `atMs`: never earlier, in order of time and then of scheduling.
   * The callback does not run in the caller's async context.
   */
  schedule(atMs: number, callback: () => void, options?: ScheduleOptions): Wait;
}

export interface ScheduleOptions {
  /** Housekeeping, which must not keep the process alive. */
  readonly background?: boolean;
}

export interface Wait {
  /** Does nothing once the callback has run. */
  cancel(): void;
}
