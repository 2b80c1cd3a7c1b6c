// How values compare. The bytes that `encode` gives are stored in caches: a change to them is a change of the file format.
import type { ByteBuffer } from './bytes.js';
import { printable, shown } from './errors.js';
import { ExactType, FloatType } from './numbers.js';
import type { TypeName, ValueFormat } from './schema.js';
import { MINUS, Span, ZERO, isWord } from './span.js';
import { BinaryType, TextType } from './text.js';
import { TimeReader } from './time.js';

/** `trim` and `ignoreCase` affect text only. */
export interface ValueRules extends ValueFormat {
  type?: TypeName;
  trim?: boolean;
  ignoreCase?: boolean;
}

/** Reads fields (see field.ts) that are not null. An instance has scratch state, so each thread needs its own. */
export interface ValueType {
  /**
   * Appends the value's canonical bytes (at least one) to `out`, or returns false, appending nothing, if it does not fit the type.
   * Two values are equal exactly when these bytes are, and sort as these bytes do under `compareBytes`.
   * integer and decimal share one encoding, and so do date and timestamp.
   */
  encode(bytes: Buffer, start: number, end: number, out: ByteBuffer): boolean;
  /** A finite number that never decreases as the value increases (close values may tie), or NaN if the value does not fit. */
  approximate(bytes: Buffer, start: number, end: number): number;
  /** Set by `approximate`. Two values that are both exact tie only if they are equal. */
  readonly exact?: boolean;
}

const FALSE_AND_TRUE = ['false', 'true', 'f', 't', 'no', 'yes', 'n', 'y'];

class BooleanType implements ValueType {
  private readonly span = new Span();

  encode(bytes: Buffer, start: number, end: number, out: ByteBuffer): boolean {
    const value = this.approximate(bytes, start, end);
    if (Number.isNaN(value)) return false;
    out.reserve(1);
    out.bytes[out.used++] = value;
    return true;
  }

  approximate(bytes: Buffer, fieldStart: number, fieldEnd: number): number {
    const { start, end } = this.span.of(bytes, fieldStart, fieldEnd);
    if (end - start === 1 && (bytes[start] & ~1) === ZERO) return bytes[start] & 1;
    for (let i = 0; i < FALSE_AND_TRUE.length; i++) if (isWord(bytes, start, end, FALSE_AND_TRUE[i])) return i & 1;
    return NaN;
  }
}

/** Seconds further from 1970 than any year that can be written. They stand for PostgreSQL's `infinity`. */
const ENDLESS = 2 ** 38;

/** Five bytes of seconds, then four of nanoseconds unless those are zero. */
class TimeType implements ValueType {
  private readonly reader: TimeReader;
  private readonly span = new Span();

  constructor(
    private readonly dateOnly: boolean,
    format: ValueFormat,
  ) {
    this.reader = new TimeReader(format);
  }

  encode(bytes: Buffer, start: number, end: number, out: ByteBuffer): boolean {
    if (!this.read(bytes, start, end)) return false;
    const { seconds, nanos } = this.reader;
    out.reserve(9);
    out.view.setUint8(out.used, Math.floor(seconds / 2 ** 32) + 128);
    out.view.setInt32(out.used + 1, seconds | 0);
    out.view.setInt32(out.used + 5, nanos);
    out.used += nanos === 0 ? 5 : 9;
    return true;
  }

  approximate(bytes: Buffer, start: number, end: number): number {
    return this.read(bytes, start, end) ? this.reader.seconds + this.reader.nanos / 1e9 : NaN;
  }

  get exact(): boolean {
    return this.reader.nanos === 0;
  }

  private read(bytes: Buffer, start: number, end: number): boolean {
    const reader = this.reader;
    if (this.dateOnly ? reader.readDate(bytes, start, end) : reader.read(bytes, start, end)) return true;
    const span = this.span.of(bytes, start, end);
    const negative = bytes[span.start] === MINUS;
    reader.seconds = negative ? -ENDLESS : ENDLESS;
    reader.nanos = 0;
    return isWord(bytes, negative ? span.start + 1 : span.start, span.end, 'infinity');
  }
}

export function valueType(rules: ValueRules): ValueType {
  const { type = 'text', decimalComma = false, trim = false, ignoreCase = false } = rules;
  switch (type) {
    case 'text':
      return new TextType(trim, ignoreCase);
    case 'integer':
    case 'decimal':
      return new ExactType(type === 'integer', decimalComma);
    case 'float':
      return new FloatType(decimalComma);
    case 'boolean':
      return new BooleanType();
    case 'date':
    case 'timestamp':
      return new TimeType(type === 'date', rules);
    case 'binary':
      return new BinaryType();
  }
}

function numberAdvice(value: string, { type, decimalComma }: ValueRules): string {
  if (decimalComma && /^[^a-z]*\d\.\d{3}/i.test(value)) return 'with --decimal-comma, write it with no point between the thousands';
  if (type === 'integer') return 'write it as digits alone, or declare another --type';
  if (!decimalComma && /^\s*[+-]?\d+,\d+\s*$/.test(value)) {
    return 'write it with no comma, or give --decimal-comma if that marks the decimals';
  }
  return `write it like -1234${decimalComma ? ',' : '.'}5, or declare another --type`;
}

function advice(value: string, rules: ValueRules): string {
  if (rules.type === 'boolean') return 'write true or false, t or f, yes or no, y or n, 1 or 0';
  if (rules.type === 'binary') return 'write it as pairs of hexadecimal digits, like \\x00ff';
  if (rules.type !== 'date' && rules.type !== 'timestamp') return numberAdvice(value.slice(0, 200), rules);
  if (new TimeReader(rules).parse(value)) return 'it has a time of day, so declare it a timestamp with --type';
  if (rules.dateFormat === undefined) return 'write it as ISO 8601, or give --date-format';
  return `write it as ${printable(rules.dateFormat)} or ISO 8601, or give another --date-format`;
}

/** The reason for a bad row whose `value` does not fit its type. */
export function misfit(column: string, value: string, rules: ValueRules): string {
  const type = rules.type === 'integer' ? 'an integer' : rules.type === 'binary' ? 'binary' : `a ${rules.type}`;
  return `${shown(value)} in column ${shown(column)} is not ${type}; ${advice(value, rules)}`;
}

/** Refuses an unknown zone or a bad date format. */
export function checkValueFormat(format: ValueFormat): void {
  new TimeReader(format);
}
