// The parallel parts of a stage whose cache is swept. lib/job/engine/sweep.ts tells how they fit together.
import { GROUP, KEY_WHOLE, KeyEncoder, type KeyPlan } from '../rows/keys.js';
import type { Chunks } from '../store/buckets.js';
import { recordSize } from '../store/format.js';
import type { SharedFile } from '../store/scratch-file.js';
import type { SegmentHandle } from '../store/segment.js';
import { type Repeats, type SliceTask, mayRepeat, sweepSlice } from '../store/sweep-index.js';
import { type RangeTask, gatheredSegment, sweepRange } from '../store/sweep-records.js';
import * as note from './load/notes.js';
import type { Operator, OperatorPlan, Outcome, Work } from './step.js';

/** The hash of a row with no usable key. A real one is even. */
export const NO_HASH = 1;

export interface ProbingPlan extends OperatorPlan {
  segments: SegmentHandle[];
}

export type SweepPlan = { kind: 'sweep' } & (
  { pass: 'hash'; key: KeyPlan } | { pass: 'slice'; task: SliceTask } | { pass: 'range'; task: RangeTask } | ReplayPlan
);

interface ReplayPlan {
  pass: 'replay';
  stage: ProbingPlan;
  key: KeyPlan;
  /** Holds the records of the pieces. */
  file?: SharedFile;
  /** Only for a load. */
  repeats?: Repeats;
}

export interface SweepOutcome extends Outcome {
  /** From a load's sorter: how many records it read from disk one by one. */
  strays?: number;
  requests?: Chunks[];
  directory?: number;
  /** For a load, where its notes have a byte for each row, which is 1 if no later row has that key. */
  finals?: number;
}

/** Leaves each row's hash in the notes. */
function hashOperator(key: KeyPlan): Operator {
  const keys = new KeyEncoder(key);
  return ({ batch, notes }) => {
    notes.used = 0;
    notes.reserve(batch.rows * 4);
    const hashes = new Int32Array(notes.bytes.buffer, 0, batch.rows);
    for (let from = 0; from < batch.rows; from += GROUP) {
      keys.encode(batch, from, Math.min(batch.rows, from + GROUP));
      for (let i = 0; i < keys.count; i++) hashes[from + i] = keys.states[i] === KEY_WHOLE ? keys.hashes[i] : NO_HASH;
    }
    return {};
  };
}

function noteFinals({ batch, notes }: Work, keys: KeyEncoder, repeats: Repeats): number {
  const finals = notes.used;
  notes.reserve(batch.rows);
  notes.used += batch.rows;
  const { bytes } = notes;
  for (let from = 0; from < batch.rows; from += GROUP) {
    keys.encode(batch, from, Math.min(batch.rows, from + GROUP));
    for (let i = 0; i < keys.count; i++) bytes[finals + from + i] = Number(!mayRepeat(repeats, keys.hashes[i]));
  }
  return finals;
}

/** A gathered segment lasts only for its task, so the records that the ordered half of a load will open travel in the notes. */
function noteRecords({ batch, notes }: Work, segment: SegmentHandle, finals: number): void {
  const records = new DataView(segment.resident[1] as ArrayBufferLike);
  const noteWords = new note.NoteWords();
  for (let row = 0, at = 0; row < batch.rows; row++, at += note.NOTE) {
    const words = noteWords.of(notes);
    if (words[at + note.ORDINAL] < 0) continue;
    const record = words[at + note.OFFSET];
    const verdict = words[at + note.VERDICT];
    const needed = (verdict !== note.SAME && verdict !== note.UPDATES) || notes.bytes[finals + row] === 0;
    words[at + note.REGION] = note.IN_NOTES;
    words[at + note.OFFSET] = needed ? notes.used : -1;
    if (needed) notes.append(records, record, record + recordSize(records, record));
  }
}

/** The notes of a piece hold the chunks of its records, or nothing where it has to page. */
export function pieceSegment({ notes }: Work, file: SharedFile | undefined, seed: number): SegmentHandle | undefined {
  const chunks = Array.from(new Float64Array(notes.bytes.buffer, 0, notes.used / 8));
  return file && chunks.length > 0 ? gatheredSegment(file, chunks, seed) : undefined;
}

/** Runs the stage's own operator on a piece. */
function replayOperator({ stage, key, file, repeats }: ReplayPlan, operatorFor: (plan: ProbingPlan) => Operator): Operator<SweepOutcome> {
  const keys = new KeyEncoder(key);
  let paging: Operator | undefined;
  return (work, indexed) => {
    const segment = pieceSegment(work, file, key.seed);
    const outcome = (segment ? operatorFor({ ...stage, segments: [segment] }) : (paging ??= operatorFor(stage)))(work, indexed);
    if (!repeats) return outcome;
    const finals = noteFinals(work, keys, repeats);
    if (segment) noteRecords(work, segment, finals);
    return { ...outcome, finals };
  };
}

export function sweepOperator(plan: SweepPlan, operatorFor: (plan: OperatorPlan) => Operator): Operator<SweepOutcome> {
  switch (plan.pass) {
    case 'hash':
      return hashOperator(plan.key);
    case 'slice':
      return () => ({ requests: sweepSlice(plan.task) });
    case 'range':
      return () => ({ directory: sweepRange(plan.task) });
    case 'replay':
      return replayOperator(plan, operatorFor);
  }
}
