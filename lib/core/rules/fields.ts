import { z } from 'zod';

/** A number, which files may also write as text: `"4"`. */
export function numeric<Schema extends z.ZodNumber>(schema: Schema): z.ZodType<number, number> {
  return z.preprocess((value: number) => (isNumberText(value) ? Number(value) : value), schema);
}

/** A switch, which files may also write as text: `"true"`. */
export const flag: z.ZodType<boolean, boolean> = z.preprocess(
  (value: boolean) => (typeof value === 'string' ? (FLAG_WORDS.get(asName(value)) ?? value) : value),
  z.boolean({ error: 'must be true or false' }),
);

/** A name without the spaces around it. YAML reads `404` as a number, so a number is a name too. */
export const text: z.ZodType<string, string> = z.preprocess(
  (value: string) => (typeof value === 'number' ? String(value) : value),
  z.string({ error: 'must be text' }).trim().min(1, 'must not be blank'),
);

export const number = z.number({ error: 'must be a number' });
export const zeroOrMore = numeric(number.min(0, 'must be 0 or more'));
export const aboveZero = numeric(number.positive('must be above 0'));
export const wholeAboveZero = numeric(number.int('must be a whole number').positive('must be above 0'));

/**
 * One of Sentinel's numeric codes, or its name in any letter case. The result is the name.
 * `coded` is in the order of the codes; `ours` have no code.
 */
export function choice<const Name extends string>(
  coded: readonly Name[],
  ours: readonly Name[] = [],
): z.ZodType<Name, Name | number> {
  const choices = [...coded.map((name, code) => `'${name}' (${code})`), ...ours.map((name) => `'${name}'`)];
  const allowed = z.literal([...coded, ...ours, ...coded.keys()], {
    error: `must be one of ${choices.join(', ')}`,
  });
  return z.preprocess(
    (value: Name | number) =>
      isNumberText(value) ? Number(value) : typeof value === 'string' ? asName(value) : value,
    allowed.transform((value) => (typeof value === 'number' ? coded[value]! : value)),
  );
}

export const FLAG_WORDS: ReadonlyMap<string, boolean> = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
]);

export const NUMBER_TEXT = /^\s*[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*$/;

export function isNumberText(value: unknown): boolean {
  return typeof value === 'string' && NUMBER_TEXT.test(value);
}

function asName(value: string): string {
  return value.trim().toLowerCase().replace(/[_ ]/g, '-');
}
