import { ByteBuffer, equalBytes, grownInts, sharedInts, warm } from './bytes.js';
import type { Keys } from './keys.js';

/** Numbers distinct keys 0, 1, 2 ... in the order they first come. Unlike a Map it makes no strings and has no cap at 2^24. */
export class KeySet {
  size = 0;
  /** Open addressing: a hash, then the key's number plus one. */
  private slots = new Int32Array(512);
  private starts = sharedInts(256);
  private readonly bytes = new ByteBuffer();

  /** The number of key `i` of `keys`, or -1. */
  find(keys: Keys, i: number): number {
    return this.slots[this.slotOf(keys, i) + 1] - 1;
  }

  /** The number of key `i` of `keys`, which is the old `size` if it is new. */
  add(keys: Keys, i: number): number {
    const slot = this.slotOf(keys, i);
    if (this.slots[slot + 1] !== 0) return this.slots[slot + 1] - 1;
    this.bytes.append(keys.view, keys.starts[i], keys.starts[i] + keys.lengths[i]);
    this.starts = grownInts(this.starts, this.size + 2);
    this.starts[++this.size] = this.bytes.used;
    this.slots[slot] = keys.hashes[i];
    this.slots[slot + 1] = this.size;
    if (this.size * 3 > this.slots.length) this.grow(this.slots.length * 2);
    return this.size - 1;
  }

  /** Makes room for `count` keys like those so far, which saves growing by steps. */
  reserve(count: number): void {
    if (count * 3 <= this.slots.length) return;
    this.grow(2 ** Math.ceil(Math.log2(count * 3)));
    this.starts = grownInts(this.starts, count + 2);
    this.bytes.reserve(Math.min((this.bytes.used / (this.size || 1)) * count, 2 ** 30) | 0);
  }

  /** Brings the slots of these hashes into the processor's cache, all at once. It changes `hashes`. */
  expect(hashes: Int32Array, count: number): void {
    const { slots } = this;
    for (let n = 0, mask = slots.length - 1; n < count; n++) hashes[n] = (hashes[n] & mask) << 2;
    warm(new Uint8Array(slots.buffer), hashes, count, 7);
  }

  private slotOf(keys: Keys, i: number): number {
    const { slots, starts } = this;
    const hash = keys.hashes[i];
    const length = keys.lengths[i];
    const mask = slots.length - 1;
    for (let slot = hash & mask; ; slot = (slot + 2) & mask) {
      const next = slots[slot + 1];
      if (next === 0) return slot;
      if (slots[slot] !== hash || starts[next] - starts[next - 1] !== length) continue;
      if (equalBytes(this.bytes.view, starts[next - 1], keys.view, keys.starts[i], length)) return slot;
    }
  }

  private grow(length: number): void {
    const old = this.slots;
    // A page that is written before it is read faults only once.
    const slots = (this.slots = new Int32Array(length).fill(0));
    const mask = slots.length - 1;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      let slot = old[from] & mask;
      while (slots[slot + 1] !== 0) slot = (slot + 2) & mask;
      slots[slot] = old[from];
      slots[slot + 1] = old[from + 1];
    }
  }
}
