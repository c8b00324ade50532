/** Follows a dotted path such as `'user.id'`. A missing step gives undefined. */
export function readPath(root: unknown, path: string | readonly string[]): unknown {
  let value = root;
  for (const step of typeof path === 'string' ? path.split('.') : path) {
    if (value === null || value === undefined) return undefined;
    value = (value as Record<string, unknown>)[step];
  }
  return value;
}
