// Whole-cache passes over a dynamic cache. Its segments are in order of ordinal, so each is one sequential read.
import { setImmediate as breathe } from 'node:timers/promises';
import { hashKey } from '../../rows/keys.js';
import { RecordCursor, sampleRefs } from '../../store/cursor.js';
import { RECORD_HEADER, keyLength, offsetOf, payloadOf, windowOf } from '../../store/format.js';
import type { SegmentWriter } from '../../store/segment-writer.js';
import { type Region, type SegmentHandle, regionsOf } from '../../store/segment.js';
import { Table } from '../../store/table.js';
import { ordinalOf } from './entry.js';

const DONE = 2 ** 31 - 1;

/** Visits each key's newest entry, in order of ordinal. An entry is valid until the next step. */
export class EntryCursor {
  ordinal = -1;
  region!: Region;
  record = 0;
  entry = 0;
  /** Where a `Table` over the same segments finds the record. */
  regionNumber = 0;
  offset = 0;
  private readonly cursors: RecordCursor[];
  private readonly firstRegions: number[] = [];
  private readonly heads: Int32Array;

  /** `starts` are those of an EntryRange. Before that range begins, the entries visited need not be the newest. */
  constructor(handles: readonly SegmentHandle[], starts: (number | undefined)[] = []) {
    this.cursors = handles.map((handle, i) => new RecordCursor(handle, starts[i]));
    this.heads = new Int32Array(handles.length).fill(-1);
    handles.reduce((first, { info }) => (this.firstRegions.push(first), first + regionsOf(info).length), 0);
  }

  next(): boolean {
    const { cursors, heads } = this;
    let least = DONE;
    let newest = 0;
    for (let i = 0; i < cursors.length; i++) {
      const cursor = cursors[i];
      if (heads[i] === this.ordinal)
        heads[i] = cursor.next() ? ordinalOf(cursor.region.view, payloadOf(cursor.region.view, cursor.record)) : DONE;
      if (heads[i] > least) continue;
      least = heads[i];
      newest = i;
    }
    if (least === DONE) return false;
    const { region, record, window, offset } = cursors[newest];
    this.ordinal = least;
    this.region = region;
    this.record = record;
    this.entry = payloadOf(region.view, record);
    this.regionNumber = this.firstRegions[newest] + window;
    this.offset = offset;
    return true;
  }
}

/** The ordinals from `from` up to `to`, and by segment the ref of a record that comes no later than theirs, if one is known. */
export interface EntryRange {
  from: number;
  to: number;
  starts: (number | undefined)[];
}

/** A range is read from the landmark before it, so this many to a range keep the waste small. */
const SLOTS_PER_RANGE = 24;

/** Cuts a cache of `ordinals` keys into ranges of roughly `bytes`, which can be read side by side. */
export function entryRanges(handles: readonly SegmentHandle[], ordinals: number, bytes: number): EntryRange[] {
  const count = Math.ceil(handles.reduce((sum, { info }) => sum + info.recordBytes, 0) / bytes);
  const landmarks = handles.map((handle) =>
    count > 1 ? landmarksOf(handle, Math.ceil((handle.info.recordBytes / bytes) * SLOTS_PER_RANGE)) : [],
  );
  const passed = handles.map(() => 0);
  return Array.from({ length: count }, (_, n) => {
    const [from, to] = [n, n + 1].map((cut) => Math.floor((ordinals * cut) / count));
    const starts = landmarks.map((marks, i) => {
      while (passed[i] < marks.length && marks[passed[i]].ordinal <= from) passed[i]++;
      return marks[passed[i] - 1]?.ref;
    });
    return { from, to, starts };
  });
}

function landmarksOf(handle: SegmentHandle, slots: number): { ref: number; ordinal: number }[] {
  const table = new Table([handle]);
  return Array.from(sampleRefs(handle, slots), (ref) => {
    const record = table.fetch(1 + windowOf(ref), offsetOf(ref));
    const { view } = table.regions[1 + windowOf(ref)];
    return { ref, ordinal: ordinalOf(view, payloadOf(view, record)) };
  });
}

/** Lets timers run, which keep the locks alive, and notices an abort. For loops that go over a whole cache. */
export async function pause(signal: AbortSignal | undefined): Promise<void> {
  await breathe();
  signal?.throwIfAborted();
}

export const PAUSE_EVERY = 4096;

export function copyRecord(view: DataView, record: number, seed: number, into: SegmentWriter): void {
  into.add(view, record, hashKey(view, record + RECORD_HEADER, keyLength(view, record), seed));
}

/** Writes every record that the cursor visits to a new segment. */
export async function copyRecords(
  from: EntryCursor | RecordCursor,
  seed: number,
  into: SegmentWriter,
  signal?: AbortSignal,
): Promise<void> {
  for (let n = 1; from.next(); n++) {
    copyRecord(from.region.view, from.record, seed, into);
    if (n % PAUSE_EVERY === 0 || into.full) await into.settle().then(() => pause(signal));
  }
}

const MAX_SEGMENTS = 4;

/**
 * How many of the newest segments to merge into one; 0 for none. Every segment costs each probe a little, so they are
 * kept few, and a large one is rewritten only when those after it have grown to a good part of its size.
 */
export function segmentsToMerge(handles: readonly SegmentHandle[]): number {
  const sizes = handles.map(({ info }) => info.recordBytes);
  const after = (i: number): number => sizes.slice(i + 1).reduce((a, b) => a + b, 0);
  if (sizes.length > 1 && after(0) * 2 >= sizes[0]) return sizes.length;
  if (sizes.length <= MAX_SEGMENTS) return 0;
  let first = sizes.length - 2;
  while (first > 1 && after(first - 1) * 4 >= sizes[first - 1]) first--;
  return sizes.length - first;
}
