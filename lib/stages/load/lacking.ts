// The parallel part of the end of a full load: which live keys, of a range of ordinals, the input lacks.
import { EntryCursor, type EntryRange } from '../../cache/dynamic/entry-cursor.js';
import * as entry from '../../cache/dynamic/entry.js';
import { hasOrdinal } from '../../cache/dynamic/ordinals.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { type Instant, compareInstants, formatInstant } from '../../rows/time.js';
import type { SegmentHandle } from '../../store/segment.js';
import { storedValue } from '../../store/stored-row.js';
import type { Operator, Outcome } from '../step.js';

export interface LackingPlan {
  kind: 'lacking';
  segments: SegmentHandle[];
  range: EntryRange;
  /** The words of the set of ordinals that the input has. */
  met: Int32Array;
  /** With history: the time at which the keys are deleted, and the stored fields that hold a key. */
  closing?: { now: Instant; keyFields: number[] };
}

export interface LackingOutcome extends Outcome {
  /** The region and the offset of each key's record, in order of ordinal. */
  places: Int32Array;
}

export function lackingOperator({ segments, range, met, closing }: LackingPlan): Operator<LackingOutcome> {
  return () => {
    const places: number[] = [];
    for (const cursor = new EntryCursor(segments, range.starts); cursor.next() && cursor.ordinal < range.to;) {
      if (cursor.ordinal < range.from || hasOrdinal(met, cursor.ordinal) || !isDeletable(cursor.region.view, cursor.entry)) continue;
      if (closing) checkStart(cursor, closing.now, closing.keyFields);
      places.push(cursor.regionNumber, cursor.offset);
    }
    return { places: Int32Array.from(places) };
  };
}

function isDeletable(view: DataView, payload: number): boolean {
  const last = entry.eventAt(payload, entry.eventCount(view, payload) - 1);
  return entry.liveRow(view, payload) >= 0 && !(entry.eventFlags(view, last) & (entry.PLACEHOLDER | entry.FROZEN));
}

function checkStart({ region, entry: payload }: EntryCursor, now: Instant, keyFields: number[]): void {
  const { view } = region;
  let event = entry.eventAt(payload, entry.eventCount(view, payload) - 1);
  while (!(entry.eventFlags(view, event) & entry.STARTS)) event -= entry.EVENT;
  const start = { seconds: entry.eventSeconds(view, event), nanos: entry.eventNanos(view, event) };
  if (compareInstants(start, now) < 0) return;
  const key = keyFields.map((field) => shown(storedValue(region, entry.liveRow(view, payload), field))).join(', ');
  const clash = `its version starts at ${formatInstant(start)}, and this run's time is ${formatInstant(now)}`;
  const wayOut = 'give a later --at, or undo that load with cache rollback';
  throw new LookstageError('DATA', `The --full input lacks the key ${key}, but ${clash}; ${wayOut}.`);
}
