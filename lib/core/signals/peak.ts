const MOST_KEPT = 64;

/** The highest value since any recent time. Only values that no later one has reached need keeping. */
export class Peak {
  private readonly falling: { readonly value: number; readonly atMs: number }[] = [];

  add(value: number, atMs: number): void {
    const { falling } = this;
    while (falling.length > 0 && falling.at(-1)!.value <= value) falling.pop();
    if (falling.push({ value, atMs }) > MOST_KEPT) falling.shift();
  }

  after(ms: number): number {
    return this.falling.find(({ atMs }) => atMs > ms)?.value ?? 0;
  }
}
