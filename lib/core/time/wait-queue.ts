import type { Wait } from './clock.js';

const NOT_QUEUED = -1;

export class QueuedWait implements Wait {
  position = NOT_QUEUED;

  constructor(
    readonly atMs: number,
    readonly callback: () => void,
    readonly background: boolean,
    private readonly ticket: number,
    private readonly queue: WaitQueue,
  ) {}

  cancel(): void {
    this.queue.cancel(this);
  }

  precedes(other: QueuedWait): boolean {
    return this.atMs < other.atMs || (this.atMs === other.atMs && this.ticket < other.ticket);
  }
}

/** Waits in order of time: a binary heap whose members know their position, so a cancelled one leaves at once. */
export class WaitQueue {
  /** How many of the waits are not background work. */
  foreground = 0;
  private readonly heap: QueuedWait[] = [];
  private tickets = 0;

  constructor(private readonly onCancel?: () => void) {}

  get nextAtMs(): number {
    return this.heap[0]?.atMs ?? Infinity;
  }

  add(atMs: number, callback: () => void, background = false): Wait {
    const wait = new QueuedWait(atMs, callback, background, this.tickets++, this);
    if (!background) this.foreground++;
    this.rise(wait, this.heap.length);
    return wait;
  }

  /** Takes out the earliest wait, if it is due by `nowMs`. */
  takeDue(nowMs: number): QueuedWait | undefined {
    const first = this.heap[0];
    if (first === undefined || first.atMs > nowMs) return undefined;
    this.remove(first);
    return first;
  }

  cancel(wait: QueuedWait): void {
    if (wait.position === NOT_QUEUED) return;
    this.remove(wait);
    this.onCancel?.();
  }

  private remove(wait: QueuedWait): void {
    const last = this.heap.pop()!;
    if (last !== wait) this.rise(last, this.sinkGap(wait.position));
    wait.position = NOT_QUEUED;
    if (!wait.background) this.foreground--;
  }

  /** Moves a gap down to a leaf, and returns where it ends up. */
  private sinkGap(gap: number): number {
    const { heap } = this;
    for (let child = 2 * gap + 1; child < heap.length; child = 2 * gap + 1) {
      if (child + 1 < heap.length && heap[child + 1]!.precedes(heap[child]!)) child++;
      this.place(heap[child]!, gap);
      gap = child;
    }
    return gap;
  }

  private rise(wait: QueuedWait, gap: number): void {
    while (gap > 0) {
      const parent = (gap - 1) >> 1;
      if (!wait.precedes(this.heap[parent]!)) break;
      this.place(this.heap[parent]!, gap);
      gap = parent;
    }
    this.place(wait, gap);
  }

  private place(wait: QueuedWait, position: number): void {
    this.heap[position] = wait;
    wait.position = position;
  }
}
