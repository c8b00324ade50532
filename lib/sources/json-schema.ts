import { z } from 'zod';
import { UNUSED } from '../core/rules/dialects.js';
import { FLAG_WORDS, NUMBER_TEXT } from '../core/rules/fields.js';
import { RULE_KINDS, ruleSchemas, type RuleKind } from '../core/rules/schemas.js';

type Schema = z.core.JSONSchema.JSONSchema;

/** The rule-file format for editors, made from the schemas that check the rules. The build writes it to a file. */
export function ruleFileSchema(): Schema {
  const listOf = (kind: RuleKind): Schema => ({
    type: 'array',
    items: {
      // Sentinel's dashboard saves some kinds one level down.
      if: { type: 'object', required: ['rule'] },
      then: { type: 'object', properties: { rule: { $ref: `#/definitions/${kind}` } } },
      else: { $ref: `#/definitions/${kind}` },
    },
  });
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'nestjs-sentinel rules',
    if: { type: 'array' },
    then: { anyOf: RULE_KINDS.map(listOf) },
    else: {
      type: 'object',
      properties: {
        $schema: { type: 'string' },
        ...byKind((kind) => ({ anyOf: [listOf(kind), { type: 'null' }] })),
      },
      additionalProperties: false,
    },
    definitions: byKind(ruleSchema),
  };
}

function byKind(schemaOf: (kind: RuleKind) => Schema): Record<string, Schema> {
  return Object.fromEntries(RULE_KINDS.map((kind) => [kind, schemaOf(kind)]));
}

function ruleSchema(kind: RuleKind): Schema {
  const strict = z.toJSONSchema(ruleSchemas[kind], {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
  });
  const rule = asWritten(strict);
  delete rule.$schema;
  for (const [name, field] of Object.entries<z.ZodType>(ruleSchemas[kind].shape)) {
    (rule.properties![name] as Schema).default = field.safeParse(undefined).data;
  }
  for (const field of UNUSED[kind])
    rule.properties![field] = { description: 'Java Sentinel writes it; ignored.' };
  return rule;
}

/** Widens a schema to the other spellings that the reader takes: null for absent, text for numbers, any letter case. */
function asWritten(schema: Schema): Schema {
  if (schema.type === 'array') return { ...schema, items: asWritten(schema.items as Schema) };
  if (schema.type !== 'object') return schema;
  const fields = Object.entries(schema.properties as Record<string, Schema>).map(([name, field]) => {
    const { description, ...own } = field;
    const absent: Schema[] = schema.required?.includes(name)
      ? []
      : [{ enum: own.type === 'string' ? [null, ''] : [null] }];
    // The empty choice stands for a function, which a file cannot hold.
    const choices = (own.anyOf ?? [own]).filter((choice) => Object.keys(choice).length > 0);
    const anyOf = [...choices.flatMap((choice) => [asWritten(choice), ...otherSpellings(choice)]), ...absent];
    return [name, { description, anyOf }] as const;
  });
  return { ...schema, properties: Object.fromEntries(fields) };
}

function otherSpellings({ type, enum: names, const: only }: Schema): Schema[] {
  if (names ?? only) return [anyCase(names ?? [only])];
  if (type === 'boolean') return [anyCase([...FLAG_WORDS.keys()])];
  if (type === 'number' || type === 'integer') return [{ type: 'string', pattern: NUMBER_TEXT.source }];
  return type === 'string' ? [{ type: 'number' }] : [];
}

function anyCase(names: readonly unknown[]): Schema {
  const spellings = names.map((name) =>
    String(name)
      .replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`)
      .replaceAll('-', '[-_ ]'),
  );
  return { type: 'string', pattern: `^\\s*(${spellings.join('|')})\\s*$` };
}
