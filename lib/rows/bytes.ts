/** Every buffer keeps this many spare bytes after its contents, so that loops may read and write whole words past the end. */
export const SLACK = 16;

/** Bytes with both of the views that the hot loops need. */
export interface Memory {
  bytes: Buffer;
  view: DataView;
}

export function memoryOver(buffer: ArrayBufferLike): Memory {
  return { bytes: Buffer.from(buffer), view: new DataView(buffer) };
}

/** For what is aligned to words. Reading one this way takes a third of the instructions that a DataView does. */
export function wordsOver(buffer: ArrayBufferLike): Int32Array {
  return new Int32Array(buffer, 0, buffer.byteLength >> 2);
}

export function sharedInts(length: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(length * 4));
}

/** `ints` if it holds `length` numbers, else a larger shared copy. */
export function grownInts(ints: Int32Array, length: number): Int32Array {
  if (length <= ints.length) return ints;
  const larger = sharedInts(Math.max(length, ints.length * 2));
  larger.set(ints);
  return larger;
}

/**
 * Copies `from[start, end)` to `to` at `at`, and returns the end of the copy. Up to 15 bytes after it are overwritten.
 * The ranges must not overlap. The words are integers because an engine may rewrite the bits of a float that is NaN.
 * On shared memory this loop also beats `TypedArray.set`, which copies unaligned bytes one at a time.
 */
export function copyBytes(from: DataView, start: number, end: number, to: DataView, at: number): number {
  const length = end - start;
  for (let i = 0; i < length; i += 16) {
    to.setInt32(at + i, from.getInt32(start + i, true), true);
    to.setInt32(at + i + 4, from.getInt32(start + i + 4, true), true);
    to.setInt32(at + i + 8, from.getInt32(start + i + 8, true), true);
    to.setInt32(at + i + 12, from.getInt32(start + i + 12, true), true);
  }
  return at + length;
}

// Eight bytes from inside valid UTF-8 are never a NaN or a negative zero, since those need a lead byte with no continuation or
// the reverse. So text, and only text, can be copied and compared as floats, which takes half as many steps.

/** `copyBytes` for valid UTF-8. Up to 7 bytes after the copy are overwritten. */
export function copyText(from: DataView, start: number, end: number, to: DataView, at: number): number {
  const shift = (at - start) | 0;
  if (end - start < 8) {
    to.setInt32(at, from.getInt32(start, true), true);
    to.setInt32((at + 4) | 0, from.getInt32((start + 4) | 0, true), true);
    return (end + shift) | 0;
  }
  const last = (end - 8) | 0;
  let i = start;
  // Both reads come first, because after each write the compiler checks both views again.
  for (let j = (i + 8) | 0; j < last; i = (i + 16) | 0, j = (j + 16) | 0) {
    const first = from.getFloat64(i, true);
    const second = from.getFloat64(j, true);
    to.setFloat64((i + shift) | 0, first, true);
    to.setFloat64((j + shift) | 0, second, true);
  }
  i = Math.min(i, last);
  const first = from.getFloat64(i, true);
  const second = from.getFloat64(last, true);
  to.setFloat64((i + shift) | 0, first, true);
  to.setFloat64((last + shift) | 0, second, true);
  return (end + shift) | 0;
}

/** `equalBytes` for valid UTF-8. */
export function equalText(a: DataView, aStart: number, b: DataView, bStart: number, length: number): boolean {
  if (length < 8) return equalBytes(a, aStart, b, bStart, length);
  const shift = (bStart - aStart) | 0;
  const last = (aStart + length - 8) | 0;
  for (let i = aStart; i < last; i = (i + 8) | 0) if (a.getFloat64(i, true) !== b.getFloat64((i + shift) | 0, true)) return false;
  return a.getFloat64(last, true) === b.getFloat64((last + shift) | 0, true);
}

/** Holds the result of loads that are made only for their effect, so that the compiler keeps them. */
const warmth = new Int32Array(1);

export const MAX_REACH = 192;

/**
 * Brings the `reach` bytes after each address into the processor's cache, with a load for each line of 64.
 * The shorter the loop, the more of its misses are in flight at once.
 */
export function warm(bytes: Uint8Array, addresses: Int32Array, count: number, reach: number): void {
  let sum = 0;
  if (reach <= 64) {
    for (let i = 0; i < count; i++) sum ^= bytes[addresses[i]] ^ bytes[(addresses[i] + reach) | 0];
  } else {
    for (let i = 0, third = Math.min(reach, 128); i < count; i++) {
      const at = addresses[i];
      sum ^= bytes[at] ^ bytes[(at + 64) | 0] ^ bytes[(at + third) | 0] ^ bytes[(at + reach) | 0];
    }
  }
  warmth[0] = sum;
}

export function equalBytes(a: DataView, aStart: number, b: DataView, bStart: number, length: number): boolean {
  let i = 0;
  for (; i + 4 <= length; i += 4) if (a.getInt32(aStart + i, true) !== b.getInt32(bStart + i, true)) return false;
  return i === length || (a.getInt32(aStart + i, true) ^ b.getInt32(bStart + i, true)) << (32 - 8 * (length - i)) === 0;
}

/** Negative, zero or positive as `a[aStart, aEnd)` sorts before, with or after `b[bStart, bEnd)`. */
export function compareBytes(a: Uint8Array, aStart: number, aEnd: number, b: Uint8Array, bStart: number, bEnd: number): number {
  const length = Math.min(aEnd - aStart, bEnd - bStart);
  for (let i = 0; i < length; i++) if (a[aStart + i] !== b[bStart + i]) return a[aStart + i] - b[bStart + i];
  return aEnd - aStart - (bEnd - bStart);
}

/** A byte buffer that grows. It is shared memory, so `buffer` can be handed to another thread without a copy. */
export class ByteBuffer implements Memory {
  bytes: Buffer;
  view: DataView;
  /** `bytes[0, used)` is the contents. */
  used = 0;
  /** The most that `used` may reach before the buffer has to grow. */
  capacity: number;

  constructor(buffer: ArrayBufferLike = new SharedArrayBuffer(256)) {
    this.bytes = Buffer.from(buffer);
    this.view = new DataView(buffer);
    this.capacity = buffer.byteLength - SLACK;
  }

  /** Makes room for `extra` bytes after the contents. `bytes` and `view` may be new objects afterwards. */
  reserve(extra: number): void {
    if (this.used + extra > this.capacity) this.grow(this.used + extra);
  }

  append(from: DataView, start: number, end: number): void {
    this.reserve(end - start);
    this.used = copyBytes(from, start, end, this.view, this.used);
  }

  appendBytes(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    // On shared memory `fill` is a plain memcpy, and `set` is not.
    if (bytes.length > 1024) this.bytes.fill(bytes, this.used, this.used + bytes.length);
    else this.bytes.set(bytes, this.used);
    this.used += bytes.length;
  }

  appendText(text: string): void {
    this.reserve(text.length < 4096 ? text.length * 3 : Buffer.byteLength(text));
    this.used += this.bytes.write(text, this.used);
  }

  contents(): Buffer {
    return this.bytes.subarray(0, this.used);
  }

  /** Takes over memory that another thread has filled. */
  adopt(buffer: ArrayBufferLike): void {
    this.bytes = Buffer.from(buffer);
    this.view = new DataView(buffer);
    this.capacity = buffer.byteLength - SLACK;
  }

  private grow(needed: number): void {
    const contents = this.contents();
    // Positions are 32-bit integers, so doubling stops short of 2 GiB.
    this.adopt(new SharedArrayBuffer(Math.max(needed, Math.min(this.capacity * 2, 0x7fff0000)) + SLACK));
    if (contents.length > 0) this.bytes.fill(contents, 0, contents.length);
  }
}
