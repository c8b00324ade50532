/** Where rules come from. A rule replaces those of lower layers that limit the same thing. */
export interface Layer {
  /** Shown to users. */
  readonly name: string;
  /** Also identifies the layer. */
  readonly rank: number;
}

export const LAYERS = {
  decorator: { name: 'decorator', rank: 0 },
  module: { name: 'module', rank: 1 },
  config: { name: 'config', rank: 2 },
  loadRules: { name: 'loadRules', rank: 1_000_000 },
  dashboard: { name: 'dashboard', rank: 1_000_001 },
  console: { name: 'console', rank: 1_000_002 },
} as const satisfies Record<string, Layer>;

/** Sources lie between the config and `loadRules`, in the order given. */
export function sourceLayer(position: number, name: string): Layer {
  return { name, rank: LAYERS.config.rank + 1 + position };
}
