import type { Resource } from '../core/resource.js';
import { OVERFLOW_RESOURCE } from '../core/resources.js';
import type { Sentinel } from '../core/sentinel.js';
import { Totals } from '../core/statistics/totals.js';
import { SeriesLabels } from './series-labels.js';

const LONGEST_LABEL = 200;

/** The resources behind one label: nearly always one. */
export interface GroupReading {
  readonly labels: SeriesLabels;
  readonly resources: readonly Resource[];
  readonly totals: Totals;
}

interface Group {
  readonly labels: SeriesLabels;
  resources: Resource[];
  /** The calls of resources that the engine has forgotten, which must not make a counter fall. */
  retired?: Totals;
}

/** Gives resources their labels. A label is never taken back, so their number is bounded over time as well. */
export class ResourceGroups {
  private readonly groups = new Map<string, Group>();
  private readonly placed = new WeakSet<Resource>();

  constructor(
    private readonly sentinel: Sentinel,
    private readonly mostLabels: number,
  ) {}

  read(): GroupReading[] {
    const live = new Set(this.sentinel.resources());
    const arrivals = [...live].filter((resource) => !this.placed.has(resource));
    // Routes and methods come before names that were made at run time.
    for (const resource of arrivals.sort((a, b) => Number(b.pinned) - Number(a.pinned))) this.place(resource);

    return [...this.groups.values()].map((group) => {
      for (const gone of group.resources)
        if (!live.has(gone)) (group.retired ??= new Totals()).add(gone.totals);
      const resources = (group.resources = group.resources.filter((resource) => live.has(resource)));
      const parts = [...resources.map(({ totals }) => totals), ...(group.retired ? [group.retired] : [])];
      return {
        labels: group.labels,
        resources,
        totals: parts.length === 1 ? parts[0]! : parts.reduce((sum, part) => sum.add(part), new Totals()),
      };
    });
  }

  private place(resource: Resource): void {
    const own = asLabel(resource.name);
    const label = this.groups.has(own) || this.groups.size < this.mostLabels ? own : OVERFLOW_RESOURCE;
    const group = this.groups.get(label) ?? { labels: new SeriesLabels(label), resources: [] };
    this.groups.set(label, group);
    group.resources.push(resource);
    this.placed.add(resource);
  }
}

/** The text as it will be on the wire. Two names that differ only here would be one series twice, and spoil the scrape. */
export function asLabel(name: string): string {
  return Buffer.from(name.slice(0, LONGEST_LABEL)).toString();
}
