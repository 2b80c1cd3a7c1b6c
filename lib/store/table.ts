import { MAX_REACH, warm } from '../rows/bytes.js';
import { GROUP, KEY_WHOLE, type Keys } from '../rows/keys.js';
import { LIST, PAGE, hasKey, homeOf, offsetOf, windowOf } from './format.js';
import { PageReader, Region, type SegmentHandle, regionsOf } from './segment.js';

const MAX_FETCHED = 2 ** 21;
/** A region this small stays in the processor's cache by itself. */
const ALWAYS_WARM = 2 ** 18;

export interface Layer {
  /** The number of its index region, and how many windows follow that. */
  index: number;
  windows: number;
  homes: number;
  meanRecord: number;
  /** How far into a record a reader is likely to go. */
  reach: number;
}

/**
 * One thread's reader of a stack of segments, oldest first. The newest segment that has a key holds all its records.
 * After `probe`, entry `i` of the arrays below describes the first record of key `i`, until the next `probe`.
 */
export class Table {
  readonly regions: Region[] = [];
  /** The number of the region that holds the record, or -1 where the key is not there. */
  readonly region = new Int32Array(GROUP);
  /** The record's offset in the region, which is the same on every thread. */
  readonly offset = new Int32Array(GROUP);
  /** Where other records have the same hash, the word of the index at which their list starts; else 0. */
  readonly list = new Int32Array(GROUP);
  /** The number of the index region of the segment that has the key. */
  private readonly index = new Int32Array(GROUP);
  private readonly addresses = new Int32Array(GROUP);
  /** Whether pages were given up since the probe, so that `addresses` no longer hold. */
  private stale = false;
  private readonly layers: Layer[] = [];
  /** The keys that no segment has had so far, and for each its home slot and then its ref in the segment in hand. */
  protected readonly open = new Int32Array(GROUP);
  private readonly homes = new Int32Array(GROUP);
  private readonly refs = new Int32Array(GROUP);
  private readonly lines = new Int32Array(GROUP);

  /** `share` is the part of a record, from its start, that will be read. It only tunes the speed. */
  constructor(handles: readonly SegmentHandle[], share = 1) {
    for (const handle of handles) {
      const pages = new PageReader(handle);
      const { homes, recordBytes, records } = handle.info;
      const regions = regionsOf(handle.info);
      const meanRecord = Math.ceil(recordBytes / (records || 1));
      const reach = Math.min(Math.floor(meanRecord * share), MAX_REACH);
      this.layers.unshift({ index: this.regions.length, windows: regions.length - 1, homes, meanRecord, reach });
      regions.forEach((_, region) => this.regions.push(new Region(handle, region, pages)));
    }
  }

  /** Finds the keys that are KEY_WHOLE. It works in passes over all of them, so that their cache misses overlap. */
  probe(keys: Keys): void {
    const { open, region, layers } = this;
    const { states } = keys;
    let count = 0;
    for (let i = 0, end = keys.count; i < end; i++) {
      region[i] = -1;
      if (states[i] === KEY_WHOLE) open[count++] = i;
    }
    this.release();
    this.stale = false;
    // With no key columns, all the keys are the same.
    const same = keys.used === 0 && count === keys.count;
    if (same) count = Math.min(count, 1);
    for (let l = 0; l < layers.length && count > 0; l++) count = this.search(keys, count, layers[l]);
    if (same) for (const entries of [region, this.offset, this.list, this.index, this.addresses]) entries.fill(entries[0]);
  }

  /** The address of the record in its region's memory. It is good until this table reads another. */
  record(i: number): number {
    return this.stale ? this.fetch(this.region[i], this.offset[i]) : this.addresses[i];
  }

  /** The address of the record at `offset` of a region. */
  fetch(number: number, offset: number): number {
    const region = this.regions[number];
    if (region.resident) return offset;
    if (region.used > MAX_FETCHED) this.release();
    return region.readRecord(offset);
  }

  /** How many records have had to be read from disk by themselves. */
  get strays(): number {
    return this.regions.reduce((sum, { strays }) => sum + strays, 0);
  }

  /** How many records share the hash of key `i`, which has a `list`. */
  listLength(i: number): number {
    return this.indexWord(this.index[i], this.list[i]);
  }

  /** If record `n` of key `i`'s list has that key, moves entry `i` to it and returns true. */
  listed(keys: Keys, i: number, n: number): boolean {
    return this.take(keys, i, this.index[i], this.indexWord(this.index[i], this.list[i] + 1 + n));
  }

  /** The ref of the record that entry `i`, which has a `list`, is at. */
  ref(i: number): number {
    return ((this.region[i] - this.index[i] - 1) << 28) | (this.offset[i] >> 2);
  }

  /** Moves entry `i` to a record of its list, and returns the address. */
  moveTo(i: number, ref: number): number {
    this.region[i] = this.index[i] + 1 + windowOf(ref);
    this.offset[i] = offsetOf(ref);
    return (this.addresses[i] = this.fetch(this.region[i], offsetOf(ref)));
  }

  /** Wherever `refs[i]` is not 0, makes that record of key `i`'s list its only one, and brings it into the processor's cache. */
  choose(refs: Int32Array, count: number): void {
    for (let i = 0; i < count; i++) {
      if (refs[i] === 0) continue;
      this.moveTo(i, refs[i]);
      this.list[i] = 0;
    }
    // Only a table of one segment is sure to have them all in the same regions.
    const [layer, another] = this.layers;
    if (another) return;
    this.refs.set(refs);
    for (let window = 0; window < layer.windows; window++) if (this.regions[1 + window].resident) this.warmRecords(count, layer, window);
  }

  /** Looks in one segment for the first `count` open keys, and returns how many remain open. */
  protected search(keys: Keys, count: number, layer: Layer): number {
    this.findHomes(keys.hashes, count, layer);
    this.findSlots(keys.hashes, count, this.regions[layer.index]);
    if (count > 1) for (let window = 0; window < layer.windows; window++) this.warmRecords(count, layer, window);
    return this.findRecords(keys, count, layer.index);
  }

  private release(): void {
    this.stale = true;
    for (let i = 0; i < this.regions.length; i++) this.regions[i].release();
  }

  private findHomes(hashes: Int32Array, count: number, layer: Layer): void {
    const { open, homes } = this;
    const index = this.regions[layer.index];
    for (let n = 0, total = layer.homes; n < count; n++) homes[n] = homeOf(hashes[open[n]], total) << 3;
    // A search for a slot often runs on into the next cache line.
    if (index.resident && index.size > ALWAYS_WARM) warm(index.bytes, homes, count, Math.min(16, index.size - (layer.homes << 3)));
  }

  private findSlots(hashes: Int32Array, count: number, index: Region): void {
    const { open, homes, refs, list } = this;
    const { resident } = index;
    let { words } = index;
    for (let n = 0; n < count; n++) {
      const i = open[n];
      const hash = hashes[i];
      let offset = homes[n];
      let word = offset >> 2;
      let ref = 0;
      let stored = 0;
      do {
        // A page that is not resident has to be fetched at once, and another whenever the slots run on past it.
        if (!resident) {
          if (offset === homes[n] || offset % PAGE === 0) {
            index.release();
            word = index.fetch(offset, 8) >> 2;
            words = index.words;
          }
          offset += 8;
        }
        stored = words[word];
        ref = words[(word + 1) | 0];
        word = (word + 2) | 0;
      } while ((stored & ~LIST) !== hash && ref !== 0);
      const listed = -(stored & LIST);
      list[i] = ref & listed;
      refs[n] = ref & ~listed;
    }
  }

  private warmRecords(count: number, { index, reach }: Layer, window: number): void {
    const { refs, lines } = this;
    const region = this.regions[index + 1 + window];
    if (!region.resident) return this.readNeighbours(count, region, window);
    if (region.size <= ALWAYS_WARM) return;
    const last = (region.size - 1 - reach) | 0;
    // The refs of another window all become offset 0, which is cheaper than leaving them out.
    for (let n = 0; n < count; n++) lines[n] = windowOf(refs[n]) === window ? Math.min(offsetOf(refs[n]), last) : 0;
    warm(region.bytes, lines, count, reach);
  }

  /** Keys that come in the cache's own order have records that lie together, and one read then serves them all. */
  private readNeighbours(count: number, region: Region, window: number): void {
    const { refs } = this;
    let [first, last, wanted] = [region.size, 0, 0];
    for (let n = 0; n < count; n++) {
      if (refs[n] === 0 || windowOf(refs[n]) !== window) continue;
      first = Math.min(first, offsetOf(refs[n]));
      last = Math.max(last, offsetOf(refs[n]));
      wanted++;
    }
    if (wanted > 1 && last - first < wanted * PAGE) region.readStretch(first, last + PAGE / 4);
  }

  /** Returns how many keys remain open. */
  private findRecords(keys: Keys, count: number, index: number): number {
    const { open, refs, list } = this;
    let remaining = 0;
    for (let n = 0; n < count; n++) {
      const i = open[n];
      const found = refs[n] !== 0 ? this.take(keys, i, index, refs[n]) : list[i] !== 0 && this.firstListed(keys, i, index);
      if (!found) open[remaining++] = i;
    }
    return remaining;
  }

  private firstListed(keys: Keys, i: number, index: number): boolean {
    this.index[i] = index;
    for (let n = 0, length = this.listLength(i); n < length; n++) if (this.listed(keys, i, n)) return true;
    return false;
  }

  protected take(keys: Keys, i: number, index: number, ref: number): boolean {
    const number = index + 1 + windowOf(ref);
    const region = this.regions[number];
    const offset = offsetOf(ref);
    const record = region.resident ? offset : this.fetch(number, offset);
    if (!hasKey(region.words, record, keys, i)) return false;
    this.region[i] = number;
    this.addresses[i] = record;
    this.offset[i] = offset;
    return true;
  }

  private indexWord(index: number, word: number): number {
    const region = this.regions[index];
    const at = region.fetch(word * 4, 4);
    region.release();
    return region.view.getInt32(at, true);
  }
}
