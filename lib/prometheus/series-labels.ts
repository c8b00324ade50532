export type Labels = Readonly<Record<string, string | number>>;

/** The label sets of one resource's series. Each is made once, since prom-client remembers the text of a set that it has seen. */
export class SeriesLabels {
  readonly own: Labels;
  private readonly byValue = new Map<string | number, Labels>();

  constructor(resource: string) {
    this.own = { resource };
  }

  /** No kind is also a bucket's bound, so the value alone tells the sets apart. */
  with(name: 'kind' | 'le', value: string | number): Labels {
    let labels = this.byValue.get(value);
    if (labels === undefined) this.byValue.set(value, (labels = { ...this.own, [name]: value }));
    return labels;
  }
}
