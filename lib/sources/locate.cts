/** Where a dependency is on disk. This file is CommonJS in both builds, since ESM and CommonJS share no way to ask. */
export function locate(dependency: string): string {
  return require.resolve(dependency);
}
