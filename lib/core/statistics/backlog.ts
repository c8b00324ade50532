const LENGTH = 2 * 256;

/**
 * Pairs that are noted now and dealt with in a batch. Between two requests, code and tables leave the CPU's cache, so
 * a loop over many pairs costs less than a visit for each. Call `settle` before reading what `handle` changes.
 */
export class Backlog<Subject, Value> {
  private items = new Array<Subject | Value>(LENGTH);
  private used = 0;

  constructor(private readonly handle: (subject: Subject, value: Value) => void) {}

  add(subject: Subject, value: Value): void {
    const { items, used } = this;
    items[used] = subject;
    items[used + 1] = value;
    this.used = used + 2;
    if (this.used === LENGTH) this.settle();
  }

  settle(): void {
    const { items, used, handle } = this;
    if (used === 0) return;
    // A new array lets go of the pairs, and is quicker to write to than one that has survived collections.
    this.items = new Array<Subject | Value>(LENGTH);
    this.used = 0;
    for (let i = 0; i < used; i += 2) handle(items[i] as Subject, items[i + 1] as Value);
  }
}
