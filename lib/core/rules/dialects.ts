import { isNumberText } from './fields.js';
import { SYSTEM_FIELDS, type RuleKind } from './schemas.js';

type Fields = Record<string, unknown>;

/** Fields that Java Sentinel or its dashboard write, and that say nothing about what to limit. */
const BOOKKEEPING = ['id', 'app', 'ip', 'port', 'gmtCreate', 'gmtModified'];

export const UNUSED: Record<RuleKind, ReadonlySet<string>> = {
  flow: new Set(BOOKKEEPING),
  paramFlow: new Set(BOOKKEEPING),
  degrade: new Set([...BOOKKEEPING, 'passCount', 'rtSlowRequestAmount']),
  authority: new Set(BOOKKEEPING),
  system: new Set([...BOOKKEEPING, 'resource', 'limitApp', 'regex']),
};

const FOREIGN_FORMATS = [
  {
    fields: ['paramItem', 'resourceMode', 'intervalSec'],
    message:
      'belongs to a Sentinel gateway rule. Write it as a paramFlow rule with a key, such as "headers.x-user"',
  },
  {
    fields: ['threshold', 'tokenCalculateStrategy', 'statIntervalInMs', 'retryTimeoutMs', 'metricType'],
    message:
      "belongs to Sentinel Go's format, whose codes differ (its controlBehavior 1 means queueing). Use Java Sentinel's fields",
  },
  {
    fields: ['limit', 'ttl'],
    message: 'belongs to @nestjs/throttler. Write limit as count, and ttl as durationInSec, in seconds',
  },
];

/** Not a list, and not a Map, a Promise or the like, which would read as having no fields. */
export function isFields(value: unknown): value is Fields {
  const tag = Object.prototype.toString.call(value);
  return tag === '[object Object]' || tag === '[object Module]';
}

/** A rule's own fields, out of the shapes that Java Sentinel and its dashboard save. */
export function ownFields(kind: RuleKind, saved: Fields): Fields {
  const { rule } = saved;
  const fields = present(
    isFields(rule) ? { ...present(saved), ...present(rule), rule: null } : saved,
    UNUSED[kind],
  );
  if (isFields(fields.clusterConfig)) fields.clusterConfig = present(fields.clusterConfig);
  if (Array.isArray(fields.paramFlowItemList)) {
    fields.paramFlowItemList = fields.paramFlowItemList.map((item: unknown) =>
      isFields(item) ? present(item) : item,
    );
  }
  if (typeof fields.refResource === 'string' && fields.refResource.trim() === '') delete fields.refResource;
  if (kind !== 'authority' && typeof fields.limitApp === 'string') {
    // Read as an origin, "Default" would make a rule that limits nobody.
    const word = fields.limitApp.trim().toLowerCase();
    if (word === '' || word === 'default') fields.limitApp = undefined;
    else if (word === 'other') fields.limitApp = word;
  }
  if (kind === 'system') {
    for (const field of SYSTEM_FIELDS) if (isNegative(fields[field])) delete fields[field];
  }
  return fields;
}

/** Says which other product's format a field belongs to, if any. */
export function foreignFormatOf(field: string): string | undefined {
  return FOREIGN_FORMATS.find(({ fields }) => fields.includes(field))?.message;
}

function isNegative(value: unknown): boolean {
  return (typeof value === 'number' || isNumberText(value)) && Number(value) < 0;
}

/** Null is absent. */
function present(saved: Fields, unused?: ReadonlySet<string>): Fields {
  const fields: Fields = {};
  for (const field of Object.keys(saved)) {
    if (saved[field] != null && field !== '__proto__' && !unused?.has(field)) fields[field] = saved[field];
  }
  return fields;
}
