// JSON's grammar on bytes. Each function takes the position of a thing and returns that of its end, or -1 if it is not valid.
// None passes an LF, so one after the last line keeps them all within bounds.
import type { Memory } from '../../rows/bytes.js';
import { COMMA, CR, QUOTE } from '../../rows/field.js';
import { MINUS, PLUS, POINT, SPACE, ZERO, isDigit } from '../../rows/span.js';
import { hexDigit } from '../../rows/text.js';

const TAB = 9;
const COLON = 58;
export const BACKSLASH = 92;
export const OPEN_ARRAY = 91;
export const OPEN_OBJECT = 123;
export const CLOSE_OBJECT = 125;

/** Words as little-endian integers. `false` has one more letter. */
export const NULL = 0x6c6c756e;
const TRUE = 0x65757274;
const FALS = 0x736c6166;

export function skipSpace(bytes: Buffer, at: number): number {
  for (let byte = bytes[at]; byte <= SPACE && (byte === SPACE || byte === TAB || byte === CR); byte = bytes[at]) at++;
  return at;
}

/** Sets the top bit of a word's first quote, backslash, comma or control character, and maybe of bytes after it. */
function specialsIn(word: number): number {
  // With bit 1 flipped a quote is 0x20, next to the control characters.
  const below = ((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101) | ((word ^ 0x2c2c2c2c) - 0x01010101);
  return below & ~word & 0x80808080;
}

/** The first position from `at` on of one of those. */
export function nextSpecial(view: DataView, at: number): number {
  for (; ; at = (at + 4) | 0) {
    const found = specialsIn(view.getInt32(at, true));
    if (found !== 0) return (at + ((31 - Math.clz32(found & -found)) >> 3)) | 0;
  }
}

/** `nextSpecial`, which also copies what it passes. */
export function copyUntilSpecial(from: DataView, at: number, to: DataView, start: number): number {
  for (const shift = (start - at) | 0; ; at = (at + 4) | 0) {
    const word = from.getInt32(at, true);
    to.setInt32((at + shift) | 0, word, true);
    const found = specialsIn(word);
    if (found !== 0) return (at + ((31 - Math.clz32(found & -found)) >> 3)) | 0;
  }
}

/** `at` is anywhere inside the string, outside an escape. */
export function skipRestOfString({ bytes, view }: Memory, at: number): number {
  for (;;) {
    at = nextSpecial(view, at);
    const byte = bytes[at++];
    if (byte === QUOTE) return at;
    if (byte === COMMA) continue;
    if (byte !== BACKSLASH) return -1;
    const escaped = bytes[at++];
    if (escaped === 117) {
      for (const end = at + 4; at < end; at++) if (hexDigit(bytes[at]) < 0) return -1;
    } else if (!'"\\/bfnrt'.includes(String.fromCharCode(escaped))) return -1;
  }
}

function skipDigits(bytes: Buffer, at: number): number {
  if (!isDigit(bytes[at])) return -1;
  do at++;
  while (isDigit(bytes[at]));
  return at;
}

/** A number, `true`, `false` or `null`. */
export function skipLiteral({ bytes, view }: Memory, at: number): number {
  if (bytes[at] > 57) {
    const word = view.getInt32(at, true);
    if (word === FALS) return bytes[at + 4] === 101 ? at + 5 : -1;
    return word === TRUE || word === NULL ? at + 4 : -1;
  }
  if (bytes[at] === MINUS) at++;
  at = bytes[at] === ZERO ? at + 1 : skipDigits(bytes, at);
  if (at >= 0 && bytes[at] === POINT) at = skipDigits(bytes, at + 1);
  if (at >= 0 && (bytes[at] | 32) === 101) at = skipDigits(bytes, bytes[at + 1] === PLUS || bytes[at + 1] === MINUS ? at + 2 : at + 1);
  return at;
}

/** A field's name and its colon. */
export function skipName(memory: Memory, at: number): number {
  at = memory.bytes[at] === QUOTE ? skipRestOfString(memory, at + 1) : -1;
  if (at < 0) return -1;
  at = skipSpace(memory.bytes, at);
  return memory.bytes[at] === COLON ? at + 1 : -1;
}

/** Any value, however deep: the open brackets are kept in a list, not on the call stack. */
export function skipValue(memory: Memory, at: number): number {
  const bytes = memory.bytes;
  const closers: number[] = [];
  for (;;) {
    at = skipSpace(bytes, at);
    const byte = bytes[at];
    let opened = byte === OPEN_ARRAY || byte === OPEN_OBJECT;
    if (opened) {
      closers.push(byte + 2);
      at++;
    } else at = byte === QUOTE ? skipRestOfString(memory, at + 1) : skipLiteral(memory, at);
    if (at < 0) return -1;
    for (; closers.length > 0; at++, opened = false) {
      at = skipSpace(bytes, at);
      if (bytes[at] !== closers[closers.length - 1]) break;
      closers.pop();
    }
    if (closers.length === 0) return at;
    if (!opened && bytes[at++] !== COMMA) return -1;
    if (closers[closers.length - 1] === CLOSE_OBJECT) at = skipName(memory, skipSpace(bytes, at));
    if (at < 0) return -1;
  }
}
