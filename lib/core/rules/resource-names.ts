const ROUTE = /^(?:([a-z-]+)(?::|\s)\s*)?(\/.*)$/i;
const METHODS =
  /^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|ALL|SEARCH|QUERY|PROPFIND|PROPPATCH|MKCOL|COPY|MOVE|LOCK|UNLOCK)$/;
const PARAMETER = /\{\w+(?::[^}]*)?\}|(?<=[/.-]):\w+/g;

/**
 * One spelling for all the ways to write a route: `get:/products/{id}` and `GET /products/:sku` are both
 * `GET /products/:`. Any other name stays as it is.
 */
export function canonicalName(name: string): string {
  const [, word, template] = (name.includes('/') && ROUTE.exec(name)) || [];
  const method = word?.toUpperCase();
  if (template === undefined || (method !== undefined && !METHODS.test(method))) return name;
  const path = template.replace(PARAMETER, ':').replace(/(?<=.)\/$/, '');
  return method === undefined ? path : `${method} ${path}`;
}

/** The canonical names by which a rule can mean this resource: its own and, for a route, the bare path. */
export function namesFor(resource: string): string[] {
  const name = canonicalName(resource);
  const pathAt = name.indexOf(' /');
  return pathAt !== -1 && METHODS.test(name.slice(0, pathAt)) ? [name, name.slice(pathAt + 1)] : [name];
}

export function isRoute(name: string): boolean {
  return namesFor(name).at(-1)!.startsWith('/');
}

/** A test for whether a resource is the one that `written` means, quick enough to run on each call. */
export function nameMatcher(written: string): (resource: string) => boolean {
  if (!isRoute(written)) return (resource) => resource === written;
  const wanted = canonicalName(written);
  const answers = new Map<string, boolean>();
  return (resource) => {
    let answer = answers.get(resource);
    if (answer === undefined) {
      if (answers.size >= 10_000) answers.clear();
      answers.set(resource, (answer = namesFor(resource).includes(wanted)));
    }
    return answer;
  };
}
