// The second half of a sweep: it reads one range of records, and copies each to the pieces of the input that asked for it.
import { type Memory, SLACK, copyBytes, memoryOver, warm } from '../rows/bytes.js';
import { GROUP, hashKey, padded } from '../rows/keys.js';
import { type Chunks, chunkBytes } from './buckets.js';
import { MAGIC, RECORD_HEADER, WINDOW, keyLength, offsetOf, payloadOf, recordSize, wholePages } from './format.js';
import { indexAtOnce, indexWords } from './index-builder.js';
import { BYTES_PER_PROBE } from './residency.js';
import { MARKS, PAIRS, READ, WRITTEN, reusable } from './reusable.js';
import { type SharedFile, appendTo, readChunks } from './scratch-file.js';
import { PageReader, Region, type SegmentHandle } from './segment.js';
import { fieldStart, rowWidth } from './stored-row.js';
import { type Pieces, allowed } from './sweep-index.js';

export interface RangeTask {
  segment: SegmentHandle;
  position: number;
  length: number;
  /** Holds the requests. */
  file: SharedFile;
  requests: Chunks;
  /** It serves the pieces `from` up to `to`, and writes their records to `out`. */
  from: number;
  to: number;
  pieces: Pieces;
  out: SharedFile;
  /** Where a record is one row, and only so many of its first fields will be read, the rest is left out. */
  fields?: number;
}

const OUT_BYTES = 2 ** 19;
const REACH = 128;

/** The chunks that may hold a request of the task's pieces. */
function ownChunks({ file, requests, from, to, pieces }: RangeTask): Chunks {
  if (to - from === pieces.bytes.length) return requests;
  const ends = new Int32Array(2);
  const own = [];
  for (let i = 0; i < requests.length; i += 2) {
    readChunks(file, [requests[i] + 4, 4, requests[i] + requests[i + 1] - 4, 4], new Uint8Array(ends.buffer));
    if (ends[0] < to && ends[1] >= from) own.push(requests[i], requests[i + 1]);
  }
  return own;
}

/** The wanted records as offsets in the range, by piece, with where each piece's end. The order of a list is kept. */
function sortRequests(task: RangeTask): { offsets: Int32Array; ends: Int32Array } {
  const { from, to } = task;
  const chunks = ownChunks(task);
  const bytes = new Uint8Array(reusable(PAIRS, chunkBytes(chunks)));
  const pairs = new Int32Array(bytes.buffer, 0, readChunks(task.file, chunks, bytes) / 4);
  const ends = new Int32Array(to - from + 1);
  for (let i = 1; i < pairs.length; i += 2) if (pairs[i] >= from && pairs[i] < to) ends[pairs[i] - from + 1]++;
  for (let n = 1; n < ends.length; n++) ends[n] += ends[n - 1];
  const offsets = new Int32Array(reusable(MARKS, ends[to - from] * 4), 0, ends[to - from]);
  const start = task.position % WINDOW;
  for (let i = 1; i < pairs.length; i += 2) {
    if (pairs[i] >= from && pairs[i] < to) offsets[ends[pairs[i] - from]++] = offsetOf(pairs[i - 1]) - start;
  }
  return { offsets, ends };
}

class RangeCopier {
  private readonly range: Memory;
  /** How much of the range has been read. The few records that reach further are paged. */
  private readonly loaded: number;
  private readonly window: Region;
  private out = memoryOver(reusable(WRITTEN, OUT_BYTES * 2));
  private used = 0;
  /** By piece: the position and the length of its records. Those from `placed` on are still in `out`. */
  private readonly directory: Float64Array;
  private placed = 0;

  constructor(
    private readonly task: RangeTask,
    requests: number,
  ) {
    const { segment, position, length } = task;
    const pages = new PageReader(segment);
    this.window = new Region(segment, 1 + Math.floor(position / WINDOW), pages);
    this.loaded = this.window.resident || requests * BYTES_PER_PROBE < length ? 0 : wholePages(length);
    this.range = memoryOver(reusable(READ, this.loaded + REACH + SLACK));
    this.directory = new Float64Array((task.to - task.from) * 2);
    for (let at = 0; at < this.loaded; at += OUT_BYTES) {
      pages.read(position + at, Math.min(OUT_BYTES, this.loaded - at), this.range.bytes, at);
    }
  }

  copyPiece(number: number, offsets: Int32Array): void {
    const { from, pieces } = this.task;
    const start = this.used;
    for (let at = 0; at < offsets.length && pieces.bytes[from + number] <= pieces.mostBytes; at += GROUP) {
      this.copy(offsets.subarray(at, at + GROUP));
    }
    if (!allowed(pieces, from + number, this.used - start)) this.used = start;
    this.directory[number * 2 + 1] = this.used - start;
    if (this.used >= OUT_BYTES) this.flush(number + 1);
  }

  finish(): number {
    this.flush(this.directory.length / 2);
    return appendTo(this.task.out, new Uint8Array(this.directory.buffer));
  }

  private copy(offsets: Int32Array): void {
    const { loaded, window } = this;
    const { bytes, view } = this.range;
    if (loaded > 0) warm(bytes, offsets, offsets.length, REACH);
    for (let n = 0; n < offsets.length; n++) {
      const offset = offsets[n];
      if (offset < loaded && offset + recordSize(view, offset) <= loaded) {
        this.append(view, offset);
        continue;
      }
      const inWindow = (this.task.position % WINDOW) + offset;
      window.release();
      const record = window.resident ? inWindow : window.readRecord(inWindow);
      this.append(window.view, record);
    }
  }

  private append(view: DataView, record: number): void {
    const { fields } = this.task;
    let size = recordSize(view, record);
    const row = payloadOf(view, record);
    if (fields !== undefined && fields < rowWidth(view, row)) size = padded(fieldStart(view, row, fields) - record);
    if (this.used + size + SLACK > this.out.bytes.length) {
      const larger = memoryOver(reusable(WRITTEN, (this.used + size) * 1.5));
      larger.bytes.set(this.out.bytes.subarray(0, this.used));
      this.out = larger;
    }
    copyBytes(view, record, record + size, this.out.view, this.used);
    this.out.view.setInt32(this.used, size, true);
    this.used += size;
  }

  private flush(pieces: number): void {
    const { directory } = this;
    let position = appendTo(this.task.out, this.out.bytes.subarray(0, this.used));
    for (; this.placed < pieces; position += directory[this.placed++ * 2 + 1]) directory[this.placed * 2] = position;
    this.used = 0;
  }
}

/** Returns the position in `out` of its directory, which has two floats for each piece: the position and the length of its records. */
export function sweepRange(task: RangeTask): number {
  const { offsets, ends } = sortRequests(task);
  const copier = new RangeCopier(task, offsets.length);
  for (let n = 0; n < task.to - task.from; n++) copier.copyPiece(n, offsets.subarray(n === 0 ? 0 : ends[n - 1], ends[n]));
  return copier.finish();
}

/**
 * Makes a segment of a piece's records, in this thread's reusable memory. Where several segments had a key, the newest
 * record comes first in its list, which is the one that a probe finds.
 */
export function gatheredSegment(file: SharedFile, chunks: Chunks, seed: number): SegmentHandle {
  const { bytes, view } = memoryOver(reusable(READ, MAGIC.length + chunkBytes(chunks) + SLACK));
  const recordBytes = readChunks(file, chunks, bytes, MAGIC.length);
  const pairs = new Int32Array(reusable(PAIRS, recordBytes));
  let count = 0;
  for (let record = MAGIC.length; record < recordBytes; record += recordSize(view, record)) {
    pairs[count++] = hashKey(view, record + RECORD_HEADER, keyLength(view, record), seed);
    pairs[count++] = record >> 2;
  }
  const index = new Int32Array(reusable(WRITTEN, indexWords(count / 2) * 4 + SLACK));
  const info = { file: '', salt: 0, records: count / 2, recordBytes, ...indexAtOnce(pairs.subarray(0, count), index) };
  return { info, label: '', fd: -1, resident: [index.buffer, bytes.buffer] };
}
