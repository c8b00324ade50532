import type { Rule } from './schemas.js';

type Override = Rule<'paramFlow'>['paramFlowItemList'][number];

/** The text of the value that an override is for (`"2.0"` as a double is `"2"`), or nothing if it does not fit its type. */
export function overrideValue({ object, classType = '' }: Override): string | undefined {
  const value = object.trim();
  switch (classType.replace('java.lang.', '').toLowerCase()) {
    case 'byte':
    case 'short':
    case 'int':
    case 'integer':
    case 'long':
      return /^[+-]?\d{1,20}$/.test(value) ? BigInt(value).toString() : undefined;
    case 'float':
    case 'double':
      return value !== '' && Number.isFinite(Number(value)) ? String(Number(value)) : undefined;
    case 'boolean':
      return /^(true|false)$/i.test(value) ? value.toLowerCase() : undefined;
    default:
      return object;
  }
}
