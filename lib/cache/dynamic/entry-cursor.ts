// Whole-cache passes over a dynamic cache. Its segments are in order of ordinal, so each is one sequential read.
import { RecordCursor, sampleRefs } from '../../store/cursor.js';
import { offsetOf, payloadOf, windowOf } from '../../store/format.js';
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
