// The first half of a sweep: it reads one slice of every index, and turns the hashes that fall in it into requests for records.
import { warm } from '../rows/bytes.js';
import { GROUP } from '../rows/keys.js';
import { Buckets, type Chunks, wordsOf } from './buckets.js';
import { LIST, OVERFLOW, PAGE, type SegmentInfo, homeOf, slotsOf, wholePages } from './format.js';
import { MARKS, PAIRS, READ, WRITTEN, reusable } from './reusable.js';
import type { SharedFile } from './scratch-file.js';
import { PageReader, Region, type SegmentHandle } from './segment.js';

/** A bit for each range of hashes, in shared memory. It is set if one of those hashes came more than once. */
export type Repeats = Uint8Array;

const bitOf = (repeats: Repeats, hash: number): number => hash >>> (Math.clz32(repeats.length) - 2);

export function mayRepeat(repeats: Repeats, hash: number): boolean {
  const bit = bitOf(repeats, hash);
  return (repeats[bit >> 3] & (1 << (bit & 7))) !== 0;
}

/** The input is cut into numbered pieces, and each piece gets a copy of the records that it may want. */
export interface Pieces {
  /** The most rows in one. */
  rows: number;
  /** By piece, in shared memory: how many bytes of records it has asked for. Past `mostBytes` it gets none, and pages instead. */
  bytes: Int32Array;
  mostBytes: number;
}

export interface SliceTask {
  /** Newest first. */
  segments: SegmentHandle[];
  /** The slice is the hashes whose top `bits` bits are `slice`. */
  slice: number;
  bits: number;
  file: SharedFile;
  /** Pairs of a hash and a piece, in order of piece. */
  hashes: Chunks;
  pieces: Pieces;
  /** Records are cut into ranges of this many bytes, a power of two. */
  rangeBytes: number;
  memory: number;
  repeats?: Repeats;
}

export const rangesIn = ({ recordBytes }: SegmentInfo, rangeBytes: number): number => Math.ceil(recordBytes / rangeBytes);

/** Adds to what a piece has asked for, and says whether it may have that. */
export function allowed({ bytes, mostBytes }: Pieces, piece: number, more: number): boolean {
  if (bytes[piece] > mostBytes) return false;
  const asked = Math.min(more, mostBytes + 1);
  return Atomics.add(bytes, piece, asked) + asked <= mostBytes;
}

/** The records of an average key, in bytes. The share of empty slots at the start of an index tells how many rows a key has. */
export function bytesPerKey(handles: readonly SegmentHandle[]): number {
  const keys = handles.map((handle) => {
    const index = new Region(handle, 0, new PageReader(handle));
    const sample = Math.min(handle.info.homes, 2 ** 13);
    const at = index.fetch(0, sample * 8);
    let taken = 0;
    for (let slot = 0; slot < sample; slot++) if (index.view.getInt32(at + slot * 8 + 4, true) !== 0) taken++;
    return (handle.info.homes * taken) / sample;
  });
  return handles.reduce((sum, { info }) => sum + info.recordBytes, 0) / Math.max(1, ...keys);
}

/** Words `from` up to `to` of an index. */
interface Span {
  handle: SegmentHandle;
  from: number;
  to: number;
}

const PAGE_WORDS = PAGE / 4;

function readSpans(spans: Span[], buffer: number): Int32Array[] {
  const sizes = spans.map(({ handle, from, to }) => (handle.resident[0] || from >= to ? 0 : wholePages((to - (from & -PAGE_WORDS)) * 4)));
  const total = sizes.reduce((a, b) => a + b, 0);
  const bytes = Buffer.from(reusable(buffer, total));
  let at = 0;
  return spans.map(({ handle, from, to }, i) => {
    if (from >= to) return new Int32Array(0);
    if (handle.resident[0]) return new Int32Array(handle.resident[0], from * 4, to - from);
    new PageReader(handle).read(wholePages(handle.info.recordBytes) + (from & -PAGE_WORDS) * 4, sizes[i], bytes, at);
    at += sizes[i];
    return new Int32Array(bytes.buffer, at - sizes[i] + (from % PAGE_WORDS) * 4, to - from);
  });
}

function slotSpan(handle: SegmentHandle, { slice, bits }: SliceTask): Span {
  const home = (number: number): number => homeOf(Math.min(number * 2 ** (32 - bits), 2 ** 32 - 1), handle.info.homes);
  return { handle, from: home(slice) * 2, to: Math.min(home(slice + 1) + OVERFLOW + 1, slotsOf(handle.info)) * 2 };
}

/** The lists of neighbouring slots are neighbours. The last is read only as far as a piece could take it. */
function listSpan(handle: SegmentHandle, slots: Int32Array, { mostBytes }: Pieces): Span {
  let [from, last] = [2 ** 30, -1];
  for (let slot = 0; slot < slots.length; slot += 2) {
    if ((slots[slot] & LIST) === 0) continue;
    from = Math.min(from, slots[slot + 1]);
    last = Math.max(last, slots[slot + 1]);
  }
  const longest = Math.ceil(mostBytes / meanRecord(handle.info));
  return { handle, from, to: last < 0 ? 0 : Math.min(last + 1 + longest, handle.info.indexBytes / 4) };
}

const meanRecord = ({ recordBytes, records }: SegmentInfo): number => Math.ceil(recordBytes / records);

/** One segment's part of a slice. */
interface Slice {
  info: SegmentInfo;
  slots: Int32Array;
  lists: Int32Array;
  /** The words of the index at which those two start. */
  slotsAt: number;
  listsAt: number;
  firstRange: number;
}

const starts = new Int32Array(GROUP);

function request({ info, slots, lists, slotsAt, listsAt, firstRange }: Slice, pairs: Int32Array, task: SliceTask, out: Buckets): void {
  const shift = 29 - Math.clz32(task.rangeBytes);
  const bytes = new Uint8Array(slots.buffer, slots.byteOffset, slots.byteLength);
  const count = pairs.length / 2;
  for (let n = 0; n < count; n++) starts[n] = (homeOf(pairs[n * 2], info.homes) * 2 - slotsAt) * 4;
  warm(bytes, starts, count, 0);
  for (let n = 0; n < count; n++) {
    const hash = pairs[n * 2];
    const piece = pairs[n * 2 + 1];
    let slot = starts[n] >> 2;
    while (slots[slot + 1] !== 0 && (slots[slot] & ~LIST) !== hash) {
      if ((slot += 2) >= slots.length) throw new Error('a search ran past its slice of a hash index');
    }
    const ref = slots[slot + 1];
    if (ref === 0) continue;
    if ((slots[slot] & LIST) === 0) {
      out.addPair(firstRange + (ref >>> shift), ref, piece);
      continue;
    }
    const list = ref - listsAt;
    if (!allowed(task.pieces, piece, lists[list] * meanRecord(info))) continue;
    for (let i = list + 1; i <= list + lists[list]; i++) out.addPair(firstRange + (lists[i] >>> shift), lists[i], piece);
  }
}

/** Drops each pair that its piece has had before. `met` holds pairs of a hash and its piece plus one, so it never needs clearing. */
function distinct(pairs: Int32Array, met: Int32Array): Int32Array {
  const mask = met.length - 1;
  let kept = 0;
  for (let i = 0; i < pairs.length; i += 2) {
    const hash = pairs[i];
    const stamp = pairs[i + 1] + 1;
    let slot = hash & mask;
    while (met[slot + 1] === stamp && met[slot] !== hash) slot = (slot + 2) & mask;
    if (met[slot + 1] === stamp) continue;
    met[slot] = pairs[kept++] = hash;
    met[slot + 1] = stamp;
    pairs[kept++] = stamp - 1;
  }
  return pairs.subarray(0, kept);
}

/** `seen` has a bit for every hash of the slice. Slices have their own bytes of `repeats`, so threads never write to the same. */
function findRepeats(pairs: Int32Array, seen: Uint8Array, repeats: Repeats): void {
  const mask = seen.length - 1;
  for (let i = 0; i < pairs.length; i += 2) {
    const hash = pairs[i];
    const byte = (hash >>> 4) & mask;
    const flag = 1 << ((hash >>> 1) & 7);
    if (seen[byte] & flag) repeats[bitOf(repeats, hash) >> 3] |= 1 << (bitOf(repeats, hash) & 7);
    seen[byte] |= flag;
  }
}

/** Returns, for each range of records, pairs of a ref and a piece. Within a chunk they are in order of piece. */
export function sweepSlice(task: SliceTask): Chunks[] {
  const { segments, file, pieces, repeats } = task;
  const slotSpans = segments.map((handle) => slotSpan(handle, task));
  const slots = readSpans(slotSpans, READ);
  const listSpans = segments.map((handle, i) => listSpan(handle, slots[i], pieces));
  const lists = readSpans(listSpans, PAIRS);
  let ranges = 0;
  const slices = segments.map(({ info }, i): Slice => {
    const firstRange = ranges;
    ranges += rangesIn(info, task.rangeBytes);
    return { info, slots: slots[i], lists: lists[i], slotsAt: slotSpans[i].from, listsAt: listSpans[i].from, firstRange };
  });
  const out = new Buckets(file, ranges, task.memory / 2, (bytes) => reusable(WRITTEN, bytes));
  const metWords = 2 ** (34 - Math.clz32(pieces.rows - 1));
  const seenBytes = repeats ? 2 ** (28 - task.bits) : 0;
  const marks = new Uint8Array(reusable(MARKS, metWords * 4 + seenBytes), 0, metWords * 4 + seenBytes).fill(0);
  for (const all of wordsOf(file, task.hashes)) {
    if (repeats) findRepeats(all, marks.subarray(metWords * 4), repeats);
    if (slices.length === 0) continue;
    const pairs = distinct(all, new Int32Array(marks.buffer, 0, metWords));
    for (const slice of slices) {
      for (let at = 0; at < pairs.length; at += GROUP * 2) request(slice, pairs.subarray(at, at + GROUP * 2), task, out);
    }
  }
  return out.finish();
}
