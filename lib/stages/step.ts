// A mapping is a list of steps that every unit of rows passes through. A step has a parallel part, an ordered part, or both.
import type { BadRow, Batch } from '../rows/batch.js';
import type { ByteBuffer } from '../rows/bytes.js';

/** The memory that travels with a unit. One thread owns it at a time. */
export interface Work {
  batch: Batch;
  spare: Batch;
  /** From a step's parallel part to its ordered part. */
  notes: ByteBuffer;
}

/** Makes the rows built in `spare` the unit's rows. */
export function swap(work: Work): void {
  [work.batch, work.spare] = [work.spare, work.batch];
}

/** Plain data from which any thread can make an operator. */
export interface OperatorPlan {
  kind: string;
}

export interface Outcome {
  bad?: BadRow[];
}

/** The parallel part of a step. It has no effects beyond its work. `indexed` is false where only the result's bytes are needed. */
export type Operator<Result extends Outcome = Outcome> = (work: Work, indexed: boolean) => Result;

/** A unit as the calling thread sees it. */
export interface Parcel extends Work {
  label: string;
  /** Added to a batch's `lines`, it gives the line in the source. */
  firstLine: number;
  /** Its bad rows so far, each with what takes it. A step that holds rows back takes these too, and returns them with the rows. */
  bad?: { row: BadRow; reject?: Step['reject'] }[];
}

export interface Step<Result extends Outcome = Outcome> {
  /** Called once, when every step before the last barrier has finished. */
  start?(): Promise<void>;
  /** Called with the best guess at how many rows there are in all, whenever that has grown. A step that it returns goes before this one. */
  expect?(rows: number): Promise<Step | void>;
  /** Whether the step wants another call of `expect`, once the units under way have passed. */
  outdated?(): boolean;
  /** The plan of the parallel part. A step returns the same object for as long as it holds. */
  plan?(): OperatorPlan;
  /** Runs on the calling thread, on one unit at a time in order. It may change the rows, and returns all the bad ones. */
  ordered?(parcel: Parcel, outcome: Result, indexed: boolean): Promise<BadRow[] | void>;
  /** In a step with no ordered part, sees each outcome for counting. */
  count?(outcome: Result): void;
  /** Called after the last unit until it returns false. Each true means that it has put more rows into the parcel's batch. */
  finish?(parcel: Parcel): Promise<boolean>;
  /** In a step that holds rows back: whether to call `finish` for them now. `stalled` is true where the source keeps the flow waiting. */
  due?(stalled: boolean): boolean;
  /** All rows wait here, on disk if need be, until the steps before have seen the whole input. */
  barrier?: boolean;
  /** Takes the step's bad rows. Without it, one stops the run. */
  reject?(row: BadRow, parcel: Parcel): Promise<void>;
  /** Its time is added here. */
  clock?: { ms: number };
}
