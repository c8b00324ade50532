const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const calendar = new Intl.DateTimeFormat(undefined, {
  dateStyle: 'medium',
  timeStyle: 'medium',
  hourCycle: 'h23',
});

export function amount(value: number): string {
  return (value >= 100_000 ? short : value >= 10 ? whole : small).format(value);
}

export function duration(ms: number | null): string {
  if (ms === null) return '–';
  return ms >= 1000 ? `${short.format(ms / 1000)} s` : `${ms < 1 ? Number(ms.toFixed(2)) : amount(ms)} ms`;
}

export function percent(share: number): string {
  return `${amount(share * 100)}%`;
}

export const timeOfDay = (atMs: number): string => clock.format(atMs);
export const dateAndTime = (atMs: number): string => calendar.format(atMs);

export function counted(count: number, noun: string): string {
  return `${whole.format(count)} ${noun}${count === 1 ? '' : 's'}`;
}
