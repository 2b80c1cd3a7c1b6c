// The kinds of option that hold one value. Each takes text, as flags and job files give it, and its natural form in code.
import { resolve } from 'node:path';
import { messageOf } from '../rows/errors.js';
import { checkValueFormat } from '../rows/values.js';
import { type Context, described, isConnectionString, listed, mayHoldPassword, OptionError, refusal } from './context.js';
import type { Kind, KindWithEmpty } from './declare.js';
import { boundParams, expand, expandPath } from './params.js';

export type Limit = { count: number } | { percent: number };

const STRING = { type: 'string' };
export const SCALAR = { type: ['string', 'number', 'boolean'] };
const PARAMETER = { type: 'string', pattern: '\\$\\{' };

/** The value as text, with its placeholders still in it. */
export function templateOf(value: unknown, context: Context): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean') return String(value);
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString().replace('.000Z', 'Z');
  throw refusal(context, `takes a single value, not ${described(value)}`);
}

export function textOf(value: unknown, context: Context): string {
  return expand(templateOf(value, context), context);
}

/** `read` returns undefined for text that is not what `expected` describes. */
function scalar<In, Out>(placeholder: string, expected: string, read: (text: string) => Out | undefined): Kind<In, Out> {
  return {
    placeholder,
    schema: SCALAR,
    parse(value, context) {
      const text = textOf(value, context);
      const parsed = read(text);
      if (parsed === undefined) throw refusal(context, `takes ${expected}, not ${described(text)}`);
      return parsed;
    },
  };
}

/** Lets code pass a number in the unit that the engine uses. */
function orNumber(kind: Kind<string | number, number>, fits: (value: number) => boolean): Kind<string | number, number> {
  return { ...kind, parse: (value, context) => (typeof value === 'number' && fits(value) ? value : kind.parse(value, context)) };
}

const nonEmpty = (text: string): string | undefined => (text.trim() === '' ? undefined : text);

export const text = scalar<string | number, string>('TEXT', 'some text', nonEmpty);
export const anyText: Kind<string, string> = { placeholder: 'TEXT', schema: { type: [...SCALAR.type, 'null'] }, parse: textOf };
export const column = scalar<string, string>('COL', 'a column name', nonEmpty);
export const time = scalar<string | Date, string>('TIME', 'a date or a time', nonEmpty);

const truth = scalar<boolean, boolean>('', 'true or false', (word) => (/^(true|false)$/i.test(word) ? /^t/i.test(word) : undefined));

export const flag: KindWithEmpty<boolean, boolean> = {
  schema: { anyOf: [{ type: 'boolean' }, PARAMETER] },
  parse: truth.parse,
  empty: () => false,
};

export function choice<const Word extends string>(...choices: readonly Word[]): Kind<Word, Word> {
  const kind = scalar<Word, Word>(choices.join('|'), listed(choices), (word) => choices.find((known) => known === word));
  return { ...kind, choices, schema: { anyOf: [{ enum: choices }, PARAMETER] } };
}

export function wholeNumber(least: number, most?: number): Kind<number, number> {
  const expected = `a whole number from ${least}${most === undefined ? ' up' : ` to ${most}`}`;
  const fits = (value: number): boolean => value >= least && value <= (most ?? Number.MAX_SAFE_INTEGER);
  return scalar('N', expected, (digits) => (/^\d+$/.test(digits) && fits(Number(digits)) ? Number(digits) : undefined));
}

function quantity(spelled: string, units: Record<string, number>): number | undefined {
  const [, amount, unit] = /^(\d{1,15}(?:\.\d+)?) ?([a-z]*)$/.exec(spelled.toLowerCase()) ?? [];
  return amount !== undefined && Object.hasOwn(units, unit) ? Math.round(Number(amount) * units[unit]) : undefined;
}

const MILLISECONDS = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const BYTES = {
  '': 1,
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
  k: 2 ** 10,
  m: 2 ** 20,
  g: 2 ** 30,
  t: 2 ** 40,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
  tib: 2 ** 40,
};

/** In milliseconds. */
export const duration = orNumber(
  scalar('DURATION', 'a duration such as 30s, 10m, 12h or 7d', (spelled) => (spelled === '0' ? 0 : quantity(spelled, MILLISECONDS))),
  (value) => value >= 0,
);

/** In bytes. */
export const size = scalar<string | number, number>('SIZE', 'a size such as 512MB or 2GiB', (given) => quantity(given, BYTES) || undefined);

const fitsMode = (mode: number): boolean => Number.isInteger(mode) && mode >= 0o600 && mode <= 0o777;

export const fileMode = orNumber(
  scalar('MODE', 'an octal mode that lets the owner read and write, such as 640', (digits) => {
    const octal = /^(?:0o?)?([67][0-7]{2})$/.exec(digits);
    return octal ? parseInt(octal[1], 8) : undefined;
  }),
  fitsMode,
);

export const limit = scalar<number | `${number}%` | `${number}`, Limit>('N|N%', 'a number of rows or a share such as 5%', (spelled) => {
  if (/^\d{1,15}$/.test(spelled)) return { count: Number(spelled) };
  return /^\d+(\.\d+)?%$/.test(spelled) && parseFloat(spelled) <= 100 ? { percent: parseFloat(spelled) } : undefined;
});

/** A run is kept while it is among the last `loads`, or younger than `age` milliseconds. */
export interface Retention {
  loads: number;
  age: number;
}

export const retention = scalar<string | number, Retention>('N,DURATION', 'a number of loads, a duration, or both as in 7,7d', (given) => {
  const parts = given.split(',').map((part) => part.trim());
  const loads = parts.find((part) => /^\d{1,15}$/.test(part));
  const age = parts.map((part) => quantity(part, MILLISECONDS)).find((value) => value !== undefined);
  const understood = Number(loads !== undefined) + Number(age !== undefined);
  return understood === parts.length ? { loads: Number(loads ?? 1), age: age ?? 0 } : undefined;
});

export const character = scalar<string, string>('CHAR', 'one ASCII character other than a line break, or "tab"', (spelled) => {
  if (spelled === 'tab' || spelled === '\\t') return '\t';
  return spelled.length === 1 && spelled < '\x80' && !'\0\r\n'.includes(spelled) ? spelled : undefined;
});

// Windows drops a dot at the end of a name, which would make two names one cache.
const CACHE_NAME = /^(?!\.)[\p{L}\p{N}_.-]+(?<!\.)$/u;
export const MAX_NAME_BYTES = 200;

export function isCacheName(name: string): boolean {
  // The first test spares most runs the cost of compiling Unicode classes.
  return (/^[\w-]+$/.test(name) || CACHE_NAME.test(name)) && Buffer.byteLength(name) <= MAX_NAME_BYTES;
}

/** Shorter than a folder's name may be, which leaves room for the number of a shard. */
export const cacheName = scalar<string, string>(
  'NAME',
  'a name of up to 128 letters, digits, _, - and ., with no dot at either end',
  (name) => (isCacheName(name) && [...name].length <= 128 ? name : undefined),
);

/** Text that the readers of values judge themselves. */
function valueFormat(option: 'timeZone' | 'dateFormat', placeholder: string): Kind<string, string> {
  return {
    placeholder,
    schema: STRING,
    parse(value, context) {
      const spelled = text.parse(value, context);
      if (mayHoldPassword(spelled)) throw refusal(context, `cannot be ${described(spelled)}`);
      try {
        checkValueFormat({ [option]: spelled });
      } catch (error) {
        throw new OptionError(context.path, messageOf(error));
      }
      return spelled;
    },
  };
}

export const timeZone = valueFormat('timeZone', 'ZONE');
export const dateFormat = valueFormat('dateFormat', 'FORMAT');

/** Absolute. */
export const path: Kind<string, string> = {
  placeholder: 'FILE',
  schema: STRING,
  parse(value, context) {
    const isPath = typeof value === 'string' && value !== '-' && !isConnectionString(expand(value, context));
    if (!isPath) throw refusal(context, `takes a path, not ${described(value)}`);
    return resolve(context.base, expandPath(value, context));
  },
};

/** `sql` keeps each `${name}`, to be bound from `params`. */
export const query: Kind<string, { sql: string; params: Record<string, string> }> = {
  placeholder: 'SQL',
  schema: STRING,
  parse(value, context) {
    if (typeof value !== 'string' || value.trim() === '') throw refusal(context, `takes SQL, not ${described(value)}`);
    return { sql: value, params: boundParams(value, context) };
  },
};

/** A value that passes as it is, if `fits` accepts it. */
export function opaque<Value>(expected: string, fits: (value: unknown) => boolean): Kind<Value, Value> {
  return {
    schema: {},
    parse(value, context) {
      if (!fits(value)) throw refusal(context, `takes ${expected}, not ${described(value)}`);
      return value as Value;
    },
  };
}
