// Rewriting segments: when to merge them, and the copying.
import { hashKey } from '../rows/keys.js';
import type { RecordCursor } from '../store/cursor.js';
import { RECORD_HEADER, keyLength } from '../store/format.js';
import type { SegmentWriter } from '../store/segment-writer.js';
import type { SegmentHandle } from '../store/segment.js';
import { PAUSE_EVERY, pause } from './pause.js';

export function copyRecord(view: DataView, record: number, seed: number, into: SegmentWriter): void {
  into.add(view, record, hashKey(view, record + RECORD_HEADER, keyLength(view, record), seed));
}

/** Writes every record that the cursor visits to a new segment. */
export async function copyRecords(
  from: Pick<RecordCursor, 'next' | 'region' | 'record'>,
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
