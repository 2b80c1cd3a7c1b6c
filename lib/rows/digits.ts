// Whole numbers from 0 to 2^53 as text, without making a string.
import type { Batch } from './batch.js';
import { COMMA } from './field.js';
import { ZERO } from './span.js';

export function digitsOf(value: number): number {
  let digits = 1;
  for (let power = 10; power <= value; power *= 10) digits++;
  return digits;
}

/** Fills `bytes[start, start + digits)`. */
export function writeDigits(bytes: Uint8Array, start: number, digits: number, value: number): void {
  let at = start + digits - 1;
  for (; value > 0x7fffffff; value = Math.floor(value / 10)) bytes[at--] = ZERO + (value % 10);
  // The same in integers, which is several times as fast.
  for (let rest = value | 0; at >= start; rest = (rest / 10) | 0) bytes[at--] = ZERO + (rest % 10);
}

/** Adds the number as a field. */
export function addNumber(out: Batch, value: number): void {
  const digits = digitsOf(value);
  out.reserve(digits + 1);
  if (out.indexed) out.starts[out.cursor++] = out.used;
  writeDigits(out.bytes, out.used, digits, value);
  out.bytes[out.used + digits] = COMMA;
  out.used += digits + 1;
}
