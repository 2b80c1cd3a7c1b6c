// What a run notes about the keys of a dynamic cache, by their ordinals.
import { grownInts, sharedInts } from '../../rows/bytes.js';

export function hasOrdinal(words: Int32Array, ordinal: number): boolean {
  return ordinal >> 5 < words.length && (words[ordinal >> 5] & (1 << ordinal)) !== 0;
}

/** A bit for each ordinal. */
export class OrdinalSet {
  /** Shared memory, which another thread can read with `hasOrdinal`. */
  words: Int32Array;

  constructor(expected: number) {
    this.words = sharedInts((expected >> 5) + 64);
  }

  has(ordinal: number): boolean {
    return hasOrdinal(this.words, ordinal);
  }

  hasAll(from: number, to: number): boolean {
    while (from < to && this.has(from)) from += (from & 31) === 0 && this.words[from >> 5] === -1 ? 32 : 1;
    return from >= to;
  }

  add(ordinal: number): void {
    if (ordinal >> 5 >= this.words.length) this.words = grownInts(this.words, (ordinal >> 5) + 1);
    this.words[ordinal >> 5] |= 1 << ordinal;
  }

  /** The least member from `ordinal` on, or -1. */
  next(ordinal: number): number {
    const { words } = this;
    for (let word = ordinal >> 5, mask = -1 << ordinal; word < words.length; word++, mask = -1) {
      const bits = words[word] & mask;
      if (bits !== 0) return word * 32 + 31 - Math.clz32(bits & -bits);
    }
    return -1;
  }
}

/**
 * `stride` numbers for an ordinal, at first 0. The low ordinals are an array, as far as `memory` bytes go. The rest are a hash
 * table, which costs only as much as is put in.
 */
export class OrdinalMap {
  /** Holds the numbers of the last `place`. */
  values: Int32Array;
  private readonly stride: number;
  private readonly direct: number;
  private low: Int32Array;
  /** Open addressing: an ordinal plus one, then its numbers. */
  private high: Int32Array;
  private highCount = 0;
  private highBits = 4;

  constructor(expected: number, stride: number, memory: number) {
    this.stride = stride;
    this.direct = Math.floor(memory / 4 / stride);
    this.values = this.low = sharedInts(Math.min(expected + 64, this.direct) * stride);
    this.high = sharedInts((stride + 1) << this.highBits);
  }

  /** Makes room at once for the ordinals below `count`, which saves growing by steps. */
  reserve(count: number): void {
    this.low = grownInts(this.low, Math.min(count, this.direct) * this.stride);
  }

  /** The first number of an ordinal. Leaves the table as it is. */
  get(ordinal: number): number {
    if (ordinal >= this.direct) return this.high[this.slotOf(ordinal) + 1];
    return ordinal * this.stride < this.low.length ? this.low[ordinal * this.stride] : 0;
  }

  /** Where in `values` the ordinal's numbers are, to be read or written. */
  place(ordinal: number): number {
    if (ordinal >= this.direct) return this.placeHigh(ordinal);
    const at = ordinal * this.stride;
    if (at >= this.low.length) this.low = grownInts(this.low, at + this.stride);
    this.values = this.low;
    return at;
  }

  set(ordinal: number, value: number): void {
    const at = this.place(ordinal);
    this.values[at] = value;
  }

  private placeHigh(ordinal: number): number {
    if (this.highCount * 4 >= 3 * 2 ** this.highBits) this.grow();
    const slot = this.slotOf(ordinal);
    if (this.high[slot] === 0) this.highCount++;
    this.high[slot] = ordinal + 1;
    this.values = this.high;
    return slot + 1;
  }

  private slotOf(ordinal: number): number {
    const { high } = this;
    const width = this.stride + 1;
    let slot = (Math.imul(ordinal, 0x9e3779b1 | 0) >>> (32 - this.highBits)) * width;
    while (high[slot] !== 0 && high[slot] !== ordinal + 1) slot = slot + width === high.length ? 0 : slot + width;
    return slot;
  }

  private grow(): void {
    const old = this.high;
    const width = this.stride + 1;
    const high = (this.high = sharedInts(old.length * 2));
    this.highBits++;
    for (let from = 0; from < old.length; from += width) {
      if (old[from] !== 0) for (let n = 0, to = this.slotOf(old[from] - 1); n < width; n++) high[to + n] = old[from + n];
    }
  }
}
