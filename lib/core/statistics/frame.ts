import { noTraffic, TRAFFIC_COUNTS, type Traffic } from './traffic.js';

/**
 * The traffic of many resources in one second, packed into one typed array. A record is the counts, the first
 * response-time bucket in use, and the buckets from there on.
 */
export class Frame {
  readonly resources: readonly string[];
  private readonly starts: Uint32Array;
  private readonly values: Float32Array;

  constructor(traffic: ReadonlyMap<string, Traffic>) {
    const starts = [0];
    const values: number[] = [];
    for (const each of traffic.values()) {
      for (const count of TRAFFIC_COUNTS) values.push(each[count]);
      const first = each.responseCounts.findIndex((count) => count > 0);
      if (first !== -1) values.push(first, ...each.responseCounts.slice(first));
      starts.push(values.length);
    }
    this.resources = [...traffic.keys()];
    this.starts = new Uint32Array(starts);
    this.values = new Float32Array(values);
  }

  /** The traffic of `resources[position]`. */
  at(position: number): Traffic {
    const traffic = noTraffic();
    const end = this.starts[position + 1]!;
    let next = this.starts[position]!;
    for (const count of TRAFFIC_COUNTS) traffic[count] = this.values[next++]!;
    if (next === end) return traffic;
    for (let empty = this.values[next++]!; empty > 0; empty--) traffic.responseCounts.push(0);
    while (next < end) traffic.responseCounts.push(this.values[next++]!);
    return traffic;
  }
}
