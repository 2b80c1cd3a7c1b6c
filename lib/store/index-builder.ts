import { setImmediate as breathe } from 'node:timers/promises';
import { ByteBuffer, SLACK, grownInts, sharedInts } from '../rows/bytes.js';
import { Buckets, wordsOf } from './buckets.js';
import { LIST, OVERFLOW, homeOf, overflowFor } from './format.js';
import type { ScratchFiles, SharedFile } from './scratch-file.js';
import { Spill } from './spill.js';

/** Half the homes stay empty, so that few searches leave their first cache line. Past this many, a third does, to save room. */
const SPARSE_HOMES = 2 ** 24;
const CHUNK_PAIRS = 2 ** 16;
/** An index larger than this is built in ranges even where it would fit, because a range stays in the processor's cache. */
const WHOLE_BYTES = 2 ** 26;
const RANGE_BYTES = 2 ** 22;
const MAX_RANGES = 1024;
const LIST_ROOM = 2 ** 20;

const homesFor = (count: number): number => Math.max(Math.min(count * 2, SPARSE_HOMES), Math.ceil(count * 1.5)) + 1;
const slotCount = (count: number): number => homesFor(count) + overflowFor(count);

const asBytes = (ints: Int32Array, length: number): Uint8Array => new Uint8Array(ints.buffer, 0, length * 4);

/**
 * Builds a segment's hash index from (hash, ref) pairs alone. Records with equal hashes share one slot, which points to a
 * list in the order they were added; telling their keys apart is left to the reader.
 */
export class IndexBuilder {
  count = 0;
  private readonly scratch: ScratchFiles;
  private file?: SharedFile;
  private readonly memory: number;
  private readonly pairs: Spill;
  private readonly lists: Spill;
  private fresh = sharedInts(64);
  private freshUsed = 0;
  /** All the slots, where they are being filled while the pairs come. */
  private early?: IndexPart;

  /** `memory` bounds the pairs held and, again, the slots under construction. */
  constructor(scratch: ScratchFiles, memory: number) {
    this.scratch = scratch;
    this.memory = memory;
    this.pairs = new Spill(scratch, memory);
    this.lists = new Spill(scratch, memory / 4);
  }

  get homes(): number {
    return this.early?.homes ?? homesFor(this.count);
  }

  /** A guess at the final count. If it turns out close, little is left to do at the end, when other threads would be idle. */
  expect(count: number): void {
    if (this.count === 0 && count > CHUNK_PAIRS && this.buildsWhole(homesFor(count))) this.early = wholePart(count);
  }

  add(hash: number, ref: number): void {
    this.fresh = grownInts(this.fresh, this.freshUsed + 2);
    this.fresh[this.freshUsed++] = hash;
    this.fresh[this.freshUsed++] = ref;
    this.count++;
  }

  async settle(): Promise<void> {
    if (this.freshUsed < CHUNK_PAIRS * 2) return;
    if (this.count * 1.5 > this.homes) this.early = undefined;
    this.early?.insert(this.fresh.subarray(0, this.freshUsed), 0);
    await this.pairs.add(asBytes(this.fresh, this.freshUsed));
    this.freshUsed = 0;
  }

  /** The whole index in shared memory. `homes` is final afterwards. */
  async buildInMemory(): Promise<ByteBuffer> {
    const part = await this.finishWhole();
    const index = new ByteBuffer(part?.slots.buffer ?? new SharedArrayBuffer(slotCount(this.count) * 8 + LIST_ROOM));
    if (!part) for await (const piece of this.buildInRanges()) index.appendBytes(piece);
    else {
      index.used = part.slots.byteLength;
      index.appendBytes(part.closeLists());
    }
    this.close();
    return index;
  }

  /** Yields the index in order: the slots, then the lists. A piece is valid until the next. `homes` is final afterwards. */
  async *build(): AsyncGenerator<Uint8Array> {
    const part = await this.finishWhole();
    if (part) {
      const lists = part.closeLists();
      yield* [asBytes(part.slots, part.slots.length), lists];
    } else yield* this.buildInRanges();
    this.close();
  }

  private buildsWhole(homes: number): boolean {
    return homes * 8 <= Math.min(this.memory, WHOLE_BYTES);
  }

  /** All the slots, filled, unless there are too many to build at once. */
  private async finishWhole(): Promise<IndexPart | undefined> {
    const { early, count, homes } = this;
    if (early && count * 1.5 <= homes && count * 3 >= homes) {
      early.insert(this.fresh.subarray(0, this.freshUsed), 0);
      return early;
    }
    this.early = undefined;
    return this.buildsWhole(this.homes) ? fill(wholePart(count), this.allPairs(), 0) : undefined;
  }

  private async *buildInRanges(): AsyncGenerator<Uint8Array> {
    const { homes } = this;
    const overflow = overflowFor(this.count);
    const wanted = Math.max(Math.min(this.memory, RANGE_BYTES) / 8, OVERFLOW * 2, homes / MAX_RANGES);
    const range = 2 ** Math.floor(Math.log2(wanted));
    const pairsIn = range >= homes ? () => this.allPairs() : await this.partition(range);
    const part = new IndexPart(sharedInts((range + overflow) * 2), homes, (homes + overflow) * 2);
    for (let first = 0; first < homes; first += range) {
      const count = Math.min(range, homes - first);
      await fill(part, pairsIn(first / range), first);
      await this.lists.add(part.closeLists());
      const last = first + count === homes;
      yield asBytes(part.slots, (last ? count + overflow : count) * 2);
      if (!last) part.slots.copyWithin(0, count * 2).fill(0, overflow * 2);
    }
    for (let chunk = 0; chunk < this.lists.length; chunk++) yield this.lists.get(chunk);
  }

  close(): void {
    this.pairs.close();
    this.lists.close();
    if (this.file) this.scratch.release(this.file.fd);
    this.file = undefined;
  }

  private *allPairs(): Generator<Int32Array> {
    for (let chunk = 0; chunk < this.pairs.length; chunk++) {
      const bytes = this.pairs.get(chunk);
      yield new Int32Array(bytes.buffer, 0, bytes.length / 4);
    }
    yield this.fresh.subarray(0, this.freshUsed);
  }

  /** Deals the pairs out by ranges of homes, so that building all the ranges reads each pair once. */
  private async partition(range: number): Promise<(number: number) => Generator<Int32Array>> {
    const { homes } = this;
    const file = (this.file = this.scratch.share());
    const buckets = new Buckets(file, Math.ceil(homes / range), Math.min(this.memory, RANGE_BYTES));
    const shift = Math.log2(range);
    for (const pairs of this.allPairs()) {
      for (let i = 0; i < pairs.length; i += 2) buckets.addPair(homeOf(pairs[i], homes) >> shift, pairs[i], pairs[i + 1]);
      await breathe();
    }
    const chunks = buckets.finish();
    return (number) => wordsOf(file, chunks[number]);
  }
}

/** The slots for `count` records, with room after them for a few lists. */
function wholePart(count: number): IndexPart {
  const words = slotCount(count) * 2;
  const memory = new SharedArrayBuffer(words * 4 + Math.min(count * 16, LIST_ROOM) + 4 * SLACK);
  return new IndexPart(new Int32Array(memory, 0, words), homesFor(count), words);
}

async function fill(part: IndexPart, chunks: Iterable<Int32Array>, first: number): Promise<IndexPart> {
  let done = 0;
  for (const pairs of chunks) {
    part.insert(pairs, first);
    if (++done % 16 === 0) await breathe();
  }
  return part;
}

/** Builds the index of a few pairs in one go, in `words`, which has room for `indexWords`. */
export function indexAtOnce(pairs: Int32Array, words: Int32Array): { homes: number; indexBytes: number } {
  const homes = homesFor(pairs.length / 2);
  const slots = words.subarray(0, slotCount(pairs.length / 2) * 2).fill(0);
  const part = new IndexPart(slots, homes, slots.length);
  part.insert(pairs, 0);
  const lists = part.closeLists();
  asBytes(words, words.length).set(lists, slots.byteLength);
  return { homes, indexBytes: slots.byteLength + lists.length };
}

/** The most words that the index of `count` records takes. */
export const indexWords = (count: number): number => (slotCount(count) + count) * 2;

/** The slots of one range of homes. While it is built, a LIST slot holds its newest link, and a link is (ref, older link). */
class IndexPart {
  readonly slots: Int32Array;
  readonly homes: number;
  /** The word of the index at which the next list goes. */
  private listAt: number;
  private links = sharedInts(64);
  private linksUsed = 2;
  private readonly listed: number[] = [];
  /** Always 0, which the compiler cannot know. */
  private readonly nothing = new Int32Array(1);

  constructor(slots: Int32Array, homes: number, listAt: number) {
    this.slots = slots;
    this.homes = homes;
    this.listAt = listAt;
  }

  /** `first` is the home of the first slot. */
  insert(pairs: Int32Array, first: number): void {
    for (let from = 0; from < pairs.length; from += 512) this.insertGroup(pairs, from, Math.min(pairs.length, from + 512), first);
  }

  /** Writes the lists out as a count and refs each, and points their slots at them. Neighbouring slots get neighbouring lists. */
  closeLists(): Uint8Array {
    const { slots, links } = this;
    const words = new Int32Array(this.listed.length + this.linksUsed / 2 - 1);
    let at = 0;
    for (const slot of Int32Array.from(this.listed).sort()) {
      let end = at + 1;
      for (let link = slots[slot + 1]; link !== 0; link = links[link + 1]) end++;
      words[at] = end - at - 1;
      for (let link = slots[slot + 1], to = end; link !== 0; link = links[link + 1]) words[--to] = links[link];
      slots[slot + 1] = this.listAt + at;
      at = end;
    }
    this.listAt += at;
    this.listed.length = 0;
    this.linksUsed = 2;
    return asBytes(words, at);
  }

  private insertGroup(pairs: Int32Array, from: number, to: number, first: number): void {
    const { slots, homes } = this;
    const nothing = this.nothing[0];
    // Touching every home first lets the cache misses overlap. It is a write, so that a fresh page faults only once.
    for (let i = from; i < to; i += 2) slots[(homeOf(pairs[i], homes) - first) * 2] |= nothing;
    for (let i = from; i < to; i += 2) {
      const hash = pairs[i];
      let slot = (homeOf(hash, homes) - first) * 2;
      while (slots[slot + 1] !== 0 && (slots[slot] & ~LIST) !== hash) {
        slot += 2;
        if (slot >= slots.length - 2) throw new Error('a hash index overflowed its last slots');
      }
      if (slots[slot + 1] === 0) {
        slots[slot] = hash;
        slots[slot + 1] = pairs[i + 1];
        continue;
      }
      if (slots[slot] === hash) {
        slots[slot] = hash | LIST;
        slots[slot + 1] = this.link(slots[slot + 1], 0);
        this.listed.push(slot);
      }
      slots[slot + 1] = this.link(pairs[i + 1], slots[slot + 1]);
    }
  }

  private link(ref: number, older: number): number {
    this.links = grownInts(this.links, this.linksUsed + 2);
    this.links[this.linksUsed] = ref;
    this.links[this.linksUsed + 1] = older;
    return (this.linksUsed += 2) - 2;
  }
}
