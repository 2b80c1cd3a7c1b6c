import type { ByteBuffer } from './bytes.js';
import { COMMA } from './field.js';
import { MINUS, PLUS, POINT, Span, ZERO, isDigit, isWord } from './span.js';
import type { ValueType } from './values.js';

/** The powers of ten that a double holds exactly. */
const POWERS = [
  1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
/** So many decimal digits always fit a double. */
export const SAFE_DIGITS = 15;
/** And up to this power of ten, either way, they fit with no loss. */
const SAFE_MAGNITUDE = 300;
const MAX_EXPONENT = 999_999_999;

/** A number taken apart: its value is ±0.DIGITS × 10^magnitude, where DIGITS is `bytes[first, last)` less the mark at `point`. */
export class Numeral extends Span {
  negative = false;
  /** DIGITS has no zero at either end, so it is empty for zero. */
  first = 0;
  last = 0;
  point = 0;
  magnitude = 0;
  hasExponent = false;

  constructor(private readonly decimalComma: boolean) {
    super();
  }

  read(bytes: Buffer, fieldStart: number, fieldEnd: number): boolean {
    const { start, end } = this.of(bytes, fieldStart, fieldEnd);
    this.negative = bytes[start] === MINUS;
    const digits = this.negative || bytes[start] === PLUS ? start + 1 : start;
    let at = digits;
    while (at < end && isDigit(bytes[at])) at++;
    const point = at;
    if (at < end && (bytes[at] === POINT || (bytes[at] === COMMA && this.decimalComma))) {
      do at++;
      while (at < end && isDigit(bytes[at]));
      if (at === digits + 1) return false;
      // Where commas mark decimals, 1.234 may well be a thousand and more.
      const grouped = at === end && at - point === 4 && point > digits && point - digits <= 3 && bytes[digits] !== ZERO;
      if (grouped && this.decimalComma && bytes[point] === POINT) return false;
    } else if (at === digits) return false;

    let first = digits;
    let last = at;
    while (first < last && (bytes[first] === ZERO || first === point)) first++;
    while (first < last && (bytes[last - 1] === ZERO || last - 1 === point)) last--;
    this.first = first;
    this.last = last;
    this.point = point;
    this.magnitude = first < point ? point - first : point + 1 - first;
    this.hasExponent = at < end;
    return at === end || this.readExponent(bytes, at, end);
  }

  get digits(): number {
    return this.last - this.first - (this.first < this.point && this.point < this.last ? 1 : 0);
  }

  /** The double nearest to the value cut to `count` digits, which must be few enough to be exact. */
  cut(bytes: Buffer, count: number): number {
    let whole = 0;
    for (let at = this.first, left = count; left > 0; at++) {
      if (at === this.point) continue;
      whole = whole * 10 + (bytes[at] - ZERO);
      left--;
    }
    if (this.negative) whole = 0 - whole;
    const power = this.magnitude - count;
    if (power < -22 || power > 22) return Number(`${whole}e${power}`);
    return power < 0 ? whole / POWERS[-power] : whole * POWERS[power];
  }

  private readExponent(bytes: Buffer, at: number, end: number): boolean {
    if ((bytes[at++] | 32) !== 101) return false;
    const negative = bytes[at] === MINUS;
    if (negative || bytes[at] === PLUS) at++;
    if (at >= end) return false;
    let exponent = 0;
    for (; at < end; at++) {
      exponent = exponent * 10 + (bytes[at] - ZERO);
      if (!isDigit(bytes[at]) || exponent > MAX_EXPONENT) return false;
    }
    this.magnitude += negative ? -exponent : exponent;
    return true;
  }
}

const finite = (value: number): number => Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, value));

/** The value of a field that is nothing but a few digits, as most are, or else -1. */
function plainDigits(bytes: Buffer, start: number, end: number): number {
  if (start === end || end - start > SAFE_DIGITS) return -1;
  // Nine digits fit an integer, whose arithmetic is quicker than a double's.
  const middle = Math.max(start, end - 9);
  const high = smallDigits(bytes, start, middle);
  const low = smallDigits(bytes, middle, end);
  return high < 0 || low < 0 ? -1 : high * 1e9 + low;
}

function smallDigits(bytes: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) {
    const digit = bytes[at] - ZERO;
    if (digit >>> 0 > 9) return -1;
    value = (Math.imul(value, 10) + digit) | 0;
  }
  return value;
}

const TAG_ZERO = 0x80;
const TAG_TINY = 0x81;
const TAG_UNIT = 0xc0;
const TAG_HUGE = 0xff;

/**
 * Integers and decimals of any size. The bytes are a tag for the magnitude (with four more bytes beyond about 10^±60), then the
 * digits in pairs. A negative number has them inverted, and a last byte that sorts it after the longer ones that start like it.
 */
export class ExactType implements ValueType {
  exact = false;
  private readonly numeral: Numeral;

  constructor(
    private readonly whole: boolean,
    decimalComma: boolean,
  ) {
    this.numeral = new Numeral(decimalComma);
  }

  encode(bytes: Buffer, start: number, end: number, out: ByteBuffer): boolean {
    if (!this.read(bytes, start, end)) return false;
    const { first, last, point, magnitude, negative } = this.numeral;
    out.reserve(((last - first) >> 1) + 8);
    const to = out.bytes;
    let used = out.used;
    if (first === last) {
      to[out.used++] = TAG_ZERO;
      return true;
    }
    const flip = negative ? 0xff : 0;
    const tag = Math.max(TAG_TINY, Math.min(TAG_HUGE, TAG_UNIT + magnitude));
    to[used++] = tag ^ flip;
    if (tag === TAG_TINY || tag === TAG_HUGE) {
      out.view.setInt32(used, magnitude ^ (negative ? 0x7fffffff : 0x80000000));
      used += 4;
    }
    for (let at = first; at < last;) {
      if (at === point) at++;
      let pair = (bytes[at++] - ZERO) * 10 + 1;
      if (at === point) at++;
      if (at < last) pair += bytes[at++] - ZERO;
      to[used++] = pair ^ flip;
    }
    if (negative) to[used++] = 0xff;
    out.used = used;
    return true;
  }

  approximate(bytes: Buffer, start: number, end: number): number {
    const plain = plainDigits(bytes, start, end);
    this.exact = plain >= 0;
    if (this.exact) return plain;
    if (!this.read(bytes, start, end)) return NaN;
    const { digits, magnitude } = this.numeral;
    this.exact = digits <= SAFE_DIGITS && Math.abs(magnitude) <= SAFE_MAGNITUDE;
    return finite(this.numeral.cut(bytes, Math.min(digits, SAFE_DIGITS)));
  }

  private read(bytes: Buffer, start: number, end: number): boolean {
    const numeral = this.numeral;
    if (!numeral.read(bytes, start, end)) return false;
    // An integer with an exponent is what a spreadsheet leaves of a long key, after it has dropped digits.
    return !this.whole || (!numeral.hasExponent && (numeral.last <= numeral.point || numeral.first === numeral.last));
  }
}

/** Doubles. As in PostgreSQL, NaN equals itself and sorts last. */
export class FloatType implements ValueType {
  private readonly numeral: Numeral;
  /** The value last read. */
  value = NaN;

  constructor(decimalComma: boolean) {
    this.numeral = new Numeral(decimalComma);
  }

  encode(bytes: Buffer, start: number, end: number, out: ByteBuffer): boolean {
    if (!this.read(bytes, start, end)) return false;
    out.reserve(8);
    const { view, used } = out;
    if (Number.isNaN(this.value)) {
      view.setInt32(used, -1);
      view.setInt32(used + 4, -1);
    } else {
      view.setFloat64(used, this.value === 0 ? 0 : this.value);
      const flip = view.getInt32(used) >> 31;
      view.setInt32(used, view.getInt32(used) ^ (flip | 0x80000000));
      view.setInt32(used + 4, view.getInt32(used + 4) ^ flip);
    }
    out.used += 8;
    return true;
  }

  approximate(bytes: Buffer, start: number, end: number): number {
    if (!this.read(bytes, start, end)) return NaN;
    return Number.isNaN(this.value) ? Number.MAX_VALUE : finite(this.value);
  }

  get exact(): boolean {
    return Math.abs(this.value) < Number.MAX_VALUE;
  }

  read(bytes: Buffer, start: number, end: number): boolean {
    const numeral = this.numeral;
    if (!numeral.read(bytes, start, end)) return this.readWord(bytes, numeral.start, numeral.end);
    const digits = numeral.digits;
    this.value =
      digits <= SAFE_DIGITS ? numeral.cut(bytes, digits) : Number(bytes.toString('latin1', numeral.start, numeral.end).replace(',', '.'));
    return Number.isFinite(this.value);
  }

  private readWord(bytes: Buffer, start: number, end: number): boolean {
    const negative = bytes[start] === MINUS;
    if (negative || bytes[start] === PLUS) start++;
    if (isWord(bytes, start, end, 'nan')) this.value = NaN;
    else if (isWord(bytes, start, end, 'inf') || isWord(bytes, start, end, 'infinity')) this.value = negative ? -Infinity : Infinity;
    else return false;
    return true;
  }
}
