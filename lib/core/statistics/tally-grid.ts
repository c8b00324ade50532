import { detached } from '../keys/key-text.js';
import type { Resource } from '../resource.js';

const MOST_NAMES = 16;
const MOST_RESOURCES = 2048;

/**
 * Counts for a few names at the engine's first resources, packed close. Between two requests a table of tallies
 * leaves the CPU's cache, and finding one in it then costs several times as much as counting here.
 */
export class TallyGrid {
  /** For each resource by its ordinal: passed, and refused. */
  private readonly byName = new Map<string, Uint32Array>();
  private readonly resources = new Map<number, string>();

  /** Returns false if it has no room for the call. */
  count(resource: Resource, name: string, refused: boolean): boolean {
    const { ordinal } = resource;
    if (ordinal >= MOST_RESOURCES) return false;
    const counts = this.byName.get(name) ?? this.add(name);
    if (counts === undefined) return false;
    if (counts[2 * ordinal + Number(refused)]!++ === 0) this.resources.set(ordinal, resource.name);
    return true;
  }

  /** Hands over all that it holds, which makes room for other names. */
  drain(take: (resource: string, name: string, passed: number, refused: number) => void): void {
    for (const [name, counts] of this.byName) {
      for (const [ordinal, resource] of this.resources) {
        const passed = counts[2 * ordinal]!;
        const refused = counts[2 * ordinal + 1]!;
        if (passed + refused > 0) take(resource, name, passed, refused);
      }
    }
    this.byName.clear();
    this.resources.clear();
  }

  private add(name: string): Uint32Array | undefined {
    if (this.byName.size >= MOST_NAMES) return undefined;
    const counts = new Uint32Array(2 * MOST_RESOURCES);
    this.byName.set(detached(name), counts);
    return counts;
  }
}
