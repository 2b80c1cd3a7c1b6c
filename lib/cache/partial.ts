// A partial cache holds the keys that were asked for. Each key is in one segment, with all its rows or with a remembered miss.
import type { Batch } from '../rows/batch.js';
import { ByteBuffer } from '../rows/bytes.js';
import { KeySet } from '../rows/key-set.js';
import { GROUP, KEY_WHOLE, type KeyEncoder, Keys } from '../rows/keys.js';
import { RecordCursor } from '../store/cursor.js';
import { RECORD_HEADER, beginRecord, endRecord, keyLength, payloadOf, recordSize } from '../store/format.js';
import { SegmentWriter } from '../store/segment-writer.js';
import type { SegmentHandle } from '../store/segment.js';
import { rowWidth } from '../store/stored-row.js';
import { Table } from '../store/table.js';
import { copyRecord, copyRecords, segmentsToMerge } from './merge.js';
import { PAUSE_EVERY, pause } from './pause.js';
import { Segments, type Workspace } from './workspace.js';

const keyOf = (view: DataView, record: number, seed: number, into: Keys): Keys =>
  into.only(view, record + RECORD_HEADER, keyLength(view, record), seed);

/** The distinct keys of a batch that a cache does not hold, numbered in the order they come. */
export class Wanted {
  /** For each key, the first row that has it. */
  readonly rows: number[] = [];
  private readonly set = new KeySet();
  /** For each key, its hash and then the record that remembers it as a miss: the key with a row of no fields. */
  private readonly misses = new ByteBuffer();
  private readonly answered: Uint8Array;
  private readonly key = new Keys();

  constructor(
    batch: Batch,
    keys: KeyEncoder,
    held: SegmentHandle[],
    private readonly seed: number,
  ) {
    const table = new Table(held);
    for (let from = 0; from < batch.rows; from += GROUP) {
      keys.encode(batch, from, Math.min(batch.rows, from + GROUP));
      table.probe(keys);
      for (let i = 0; i < keys.count; i++) {
        if (keys.states[i] === KEY_WHOLE && table.region[i] < 0 && this.set.add(keys, i) === this.rows.length) this.add(keys, i, from + i);
      }
    }
    this.answered = new Uint8Array(this.rows.length);
  }

  /** Whether the record answers one of the keys numbered from `first` up to `end`. That key is then no miss. */
  claims(view: DataView, record: number, first: number, end: number): boolean {
    const number = this.set.find(keyOf(view, record, this.seed, this.key), 0);
    if (number < first || number >= end) return false;
    this.answered[number] = 1;
    return true;
  }

  /** Answers every key from a segment that holds the whole source. Returns how many rows that took. */
  async copyFrom(whole: SegmentHandle[], into: SegmentWriter): Promise<number> {
    const { key } = this;
    const { view } = this.misses;
    const table = new Table(whole);
    let rows = 0;
    for (let number = 0, at = 4; number < this.rows.length; number++, at += 4 + recordSize(view, at)) {
      table.probe(keyOf(view, at, this.seed, key));
      if (table.region[0] < 0) continue;
      this.answered[number] = 1;
      const listed = table.list[0] !== 0;
      for (let n = 0, length = listed ? table.listLength(0) : 1; n < length; n++) {
        if (listed && !table.listed(key, 0, n)) continue;
        const record = table.record(0);
        into.add(table.regions[table.region[0]].view, record, key.hashes[0]);
        if (++rows % PAUSE_EVERY === 0 || into.full) await into.settle();
      }
    }
    return rows;
  }

  addMisses(into: SegmentWriter): void {
    const { view } = this.misses;
    for (let number = 0, at = 4; number < this.rows.length; number++, at += 4 + recordSize(view, at)) {
      if (this.answered[number] === 0) into.add(view, at, view.getInt32(at - 4, true));
    }
  }

  private add(keys: Keys, i: number, row: number): void {
    const { misses } = this;
    this.rows.push(row);
    misses.reserve(4);
    misses.view.setInt32(misses.used, keys.hashes[i], true);
    misses.used += 4;
    const record = beginRecord(misses, keys, i);
    misses.reserve(2);
    misses.view.setUint16(misses.used, 0);
    misses.used += 2;
    endRecord(misses, record);
  }
}

/** A short run ends before a merge has paid for itself. */
const UNMERGED = 4;

/** What a source has answered during this job, as a few segments, oldest first. Calling thread only. */
export class Answers {
  private readonly parts: { segments: Segments; rows: number }[] = [];

  constructor(private readonly workspace: Workspace) {}

  get handles(): SegmentHandle[] {
    return this.parts.map(({ segments }) => segments.handles[0]);
  }

  /** Remembered misses are not rows. */
  get rows(): number {
    return this.parts.reduce((sum, { rows }) => sum + rows, 0);
  }

  get bytes(): number {
    return this.parts.reduce((sum, { segments }) => sum + segments.bytes, 0);
  }

  /** For a segment to add. It takes little memory, since the lookup's own work goes on beside it and the garbage of many adds up. */
  writer(expected: number, hold?: number): SegmentWriter {
    return new SegmentWriter({ ...this.workspace, memory: this.workspace.memory / 4, expected, hold });
  }

  add(handle: SegmentHandle, rows: number): void {
    this.parts.push({ segments: new Segments([handle], this.workspace), rows });
  }

  /** Forgets the oldest answers until the rest fit in `limit` bytes. */
  async evict(limit: number, seed: number): Promise<void> {
    while (this.parts.length > 0 && this.bytes > limit) this.drop(0, 1);
    // Large segments stay apart, so that one eviction takes only a part of the cache.
    await this.merge(this.parts.findLastIndex(({ segments }) => segments.bytes > limit / 8) + 1, Infinity, seed);
  }

  /** Keeps every answer, and moves the larger segments to disk so that about `limit` bytes stay in memory. */
  spill(limit: number, seed: number): Promise<void> {
    return this.merge(0, limit / 4, seed);
  }

  close(): void {
    this.drop(0, this.parts.length);
  }

  private async merge(first: number, hold: number, seed: number): Promise<void> {
    if (this.parts.length - first <= UNMERGED) return;
    const count = segmentsToMerge(this.handles.slice(first));
    if (count === 0) return;
    const handles = this.handles.slice(-count);
    const rows = this.parts.slice(-count).reduce((sum, part) => sum + part.rows, 0);
    const recordBytes = handles.reduce((sum, { info }) => sum + info.recordBytes, 0);
    const writer = this.writer(recordBytes, hold);
    for (const handle of handles) await copyRecords(new RecordCursor(handle), seed, writer, this.workspace.signal);
    await writer.settle();
    const merged = await writer.finish();
    this.drop(this.parts.length - count, count);
    this.add(merged, rows);
  }

  private drop(first: number, count: number): void {
    for (const { segments } of this.parts.splice(first, count)) {
      segments.release();
      this.workspace.scratch.release(segments.handles[0].fd);
    }
  }
}

/** Copies the records of `from` whose keys are not in `held`, which is hashed with `seed`. Returns how many of them are rows. */
export async function copyLacking(
  from: SegmentHandle[],
  held: SegmentHandle[],
  seed: number,
  into: SegmentWriter,
  signal?: AbortSignal,
): Promise<number> {
  const table = new Table(held);
  const key = new Keys();
  let [visited, rows] = [0, 0];
  for (const handle of from) {
    for (const cursor = new RecordCursor(handle); cursor.next();) {
      const { record } = cursor;
      const { view } = cursor.region;
      table.probe(keyOf(view, record, seed, key));
      if (table.region[0] < 0) {
        copyRecord(view, record, seed, into);
        if (rowWidth(view, payloadOf(view, record)) > 0) rows++;
      }
      if (++visited % PAUSE_EVERY === 0 || into.full) await into.settle().then(() => pause(signal));
    }
  }
  return rows;
}
