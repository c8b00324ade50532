interface Options {
  /** Fewer and shorter rounds, to see that a suite works. */
  readonly quick?: boolean;
  /** Runs only the sections whose title matches this regular expression. */
  readonly only?: string;
  /** A folder to which each child process writes a CPU profile. */
  readonly profile?: string;
  /** The length of the soak. */
  readonly minutes?: string;
}

/** The command line of `npm run bench`. */
export const options = JSON.parse(process.env.BENCH_OPTIONS ?? '{}') as Options;

export function sized<Size>(full: Size, quick: Size): Size {
  return options.quick ? quick : full;
}
