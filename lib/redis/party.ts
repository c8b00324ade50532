/** Calls that are asked for as one. They wait on one promise, as a promise for each would cost a sixth of a decision. */
export class Party {
  private unanswered = 0;
  private promise: Promise<void> | undefined = undefined;
  private resolve: (() => void) | undefined = undefined;

  /** Resolves once each call that has joined has left. Only for a call that has not left yet. */
  get answered(): Promise<void> {
    return (this.promise ??= new Promise((resolve) => (this.resolve = resolve)));
  }

  join(): this {
    this.unanswered++;
    return this;
  }

  leave(): void {
    if (--this.unanswered > 0) return;
    this.resolve?.();
    this.promise = this.resolve = undefined;
  }
}
