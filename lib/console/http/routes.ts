import { z } from 'zod';
import { readPath } from '../../core/keys/read-path.js';
import { describeProblem, quote } from '../../core/rules/problems.js';
import { RULE_KINDS } from '../../core/rules/schemas.js';
import { ApiError } from '../api-error.js';
import type { Backend } from '../backend.js';
import { etagOf, revisionOf, type Content } from '../edits/edits.js';
import { effectiveRules, plainRulesOrThrow } from '../edits/plain-rules.js';
import { json, type ApiRequest, type Reply, type Routes } from './server.js';

const MOST_FORCED = 2000;

const resource = z
  .string('must be text')
  .min(1, 'must not be empty')
  .max(2000, 'must be 2000 characters or less');
const body = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> =>
  z.object(shape, 'The body must be an object');

const resourceQuery = z.object({ resource: resource.optional() });
const trafficQuery = resourceQuery.extend({ from: z.coerce.number('must be epoch milliseconds').default(0) });
const draftBody = body({
  kind: z.enum(RULE_KINDS, `must be one of ${RULE_KINDS.join(', ')}`),
  rule: z.unknown().optional(),
});
const forceBody = body({
  resource,
  state: z.enum(['open', 'closed', 'auto'], 'must be open, closed or auto'),
});

export function apiRoutes(backend: Backend): Routes {
  const { sentinel, editor, listing, view } = backend;
  const ownLayer = ({ rules }: Content): Reply => json(rules, { etag: etagOf(rules) });
  const breakers = async (name?: string): Promise<Reply> =>
    json(await view.breakers(editor.edits.breakers, name));

  return {
    status: { GET: async () => json(await backend.status()) },
    instances: { GET: async () => json(await view.instances()) },
    resources: { GET: async () => json(await view.resources()) },
    traffic: {
      GET: async ({ query }) => {
        const { resource, from } = parse(trafficQuery, query);
        return json(await view.traffic(resource, from));
      },
    },
    callers: { GET: async ({ query }) => json(await view.callers(parse(resourceQuery, query).resource)) },
    tree: { GET: async () => json(await view.tree()) },
    breakers: {
      GET: ({ query }) => breakers(parse(resourceQuery, query).resource),
      PUT: async (request) => breakers(await forceBreaker(backend, request)),
    },
    changes: { GET: () => json(editor.edits.changes) },
    rules: {
      GET: async () => ownLayer(await editor.latest()),
      PUT: async ({ body, ifMatch, by }) => {
        const rules = plainRulesOrThrow(body, sentinel.vet, editor.edits.rules);
        const saved = await editor.change(by, (current) => {
          requireUnchanged(current, ifMatch);
          return { rules };
        });
        return ownLayer(saved);
      },
    },
    'rules/effective': { GET: () => json(effectiveRules(sentinel.getRules())) },
    'rules/layers': {
      GET: async ({ query }) => {
        const { resource } = parse(resourceQuery, query);
        await editor.latest();
        const { edits } = editor;
        return json({
          etag: etagOf(edits.rules),
          revision: revisionOf(edits),
          rules: listing.rules(resource),
        });
      },
    },
    'rules/check': {
      POST: ({ body }) => {
        const { kind, rule } = parse(draftBody, body);
        return json(listing.check(kind, rule));
      },
    },
  };
}

/** Resolves with the resource's name. */
async function forceBreaker({ view, editor }: Backend, { body, by }: ApiRequest): Promise<string> {
  const { resource, state } = parse(forceBody, body);
  const hasBreaker = (await view.breakers([], resource)).length > 0;
  await editor.change(by, (current) => {
    const others = current.breakers.filter((forced) => forced.resource !== resource);
    if (state === 'auto') return { breakers: others };
    if (!hasBreaker) {
      throw new ApiError(
        404,
        `${quote(resource)} is not a resource with a degrade rule, so it has no breaker.`,
      );
    }
    if (others.length >= MOST_FORCED) throw new ApiError(409, `${MOST_FORCED} breakers are forced already.`);
    return { breakers: [...others, { resource, state }] };
  });
  return resource;
}

function requireUnchanged({ rules }: Content, ifMatch: string | undefined): void {
  if (ifMatch === undefined) {
    if (Object.values(rules).every((list) => list.length === 0)) return;
    throw new ApiError(
      428,
      'There are edits already. Send their ETag as If-Match, or "If-Match: *" to replace them unseen.',
    );
  }
  // A proxy that compresses a reply marks its ETag as weak.
  const tags = ifMatch.split(',').map((tag) => tag.trim().replace(/^W\//, ''));
  if (!tags.includes('*') && !tags.includes(etagOf(rules))) {
    throw new ApiError(412, 'Someone else has changed the rules since you read them. Nothing was saved.');
  }
}

function parse<Parsed>(schema: z.ZodType<Parsed>, input: unknown): Parsed {
  const { data, error } = schema.safeParse(input);
  if (!error) return data;
  const problems = error.issues.map(({ path, message }) => {
    const field = path.join('.');
    return describeProblem(field === '' ? { message } : { field, message, value: readPath(input, field) });
  });
  throw new ApiError(400, problems.join('; '));
}
