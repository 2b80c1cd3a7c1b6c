import { type BadRow, Batch } from '../rows/batch.js';
import type { ByteBuffer } from '../rows/bytes.js';
import { Comparer, satisfies } from '../rows/comparer.js';
import { GROUP, KEY_MISFIT, KEY_WHOLE, KeyEncoder, type KeyPlan } from '../rows/keys.js';
import { copyRow, runsOf } from '../rows/runs.js';
import type { ValueRules } from '../rows/values.js';
import { beginRecord, endRecord } from '../store/format.js';
import { storeRow } from '../store/stored-row.js';
import type { Operator, Outcome, Work } from './step.js';
import { TypeCheck, type TypedColumn } from './type-check.js';

export interface RecordsPlan {
  kind: 'records';
  key: KeyPlan;
  /** The columns to store. */
  columns: number[];
  checks: TypedColumn[];
  where: { column: number; operator: string; literal: string; rules: ValueRules }[];
}

export interface RecordsOutcome extends Outcome {
  /** One for each record. */
  hashes: Int32Array;
}

function filterOf({ column, operator, literal, rules }: RecordsPlan['where'][number]): (batch: Batch, row: number) => boolean {
  const comparer = new Comparer(rules);
  const value = new Batch().reset(1);
  value.addRow([literal === '' ? null : literal], 0);
  const length = value.used - 1;
  return (batch, row) => {
    const start = batch.start(row, column);
    const end = batch.end(row, column);
    // An empty literal is the only way to name null, so `=` and `!=` ask whether the column is empty.
    if (length === 0) return satisfies(operator, start === end || batch.value(row, column) === '' ? 0 : 1);
    return start < end && satisfies(operator, comparer.order(batch.bytes, start, end, value.bytes, 0, length));
  };
}

/** One thread's maker of records. */
class Recorder {
  private readonly keys: KeyEncoder;
  private readonly types: TypeCheck;
  private readonly filters: ReturnType<typeof filterOf>[];
  private readonly runs: Int32Array;
  private readonly width: number;
  /** Whether a row with a whole key needs no further look. */
  private readonly takesAll: boolean;
  private bad: BadRow[] = [];
  private hashes = new Int32Array(0);
  private count = 0;

  constructor(plan: RecordsPlan) {
    this.keys = new KeyEncoder(plan.key);
    this.types = new TypeCheck(plan.checks);
    this.filters = plan.where.map(filterOf);
    this.runs = runsOf(plan.columns);
    this.width = plan.columns.length;
    this.takesAll = plan.checks.length + plan.where.length === 0;
  }

  run({ batch, spare, notes }: Work): RecordsOutcome {
    this.bad = [];
    this.hashes = new Int32Array(batch.rows);
    this.count = notes.used = 0;
    notes.reserve(batch.used + batch.rows * (32 + this.width));
    for (let from = 0; from < batch.rows && this.bad.length === 0; from += GROUP) {
      this.keys.encode(batch, from, Math.min(batch.rows, from + GROUP));
      this.record(batch, from, spare, notes);
    }
    return { bad: this.bad, hashes: this.hashes.subarray(0, this.count) };
  }

  private record(batch: Batch, from: number, spare: Batch, out: ByteBuffer): void {
    const { keys, runs, width, takesAll } = this;
    for (let i = 0; i < keys.count; i++) {
      const row = from + i;
      if (!(takesAll && keys.states[i] === KEY_WHOLE) && !this.takes(batch, row, keys.states[i])) continue;
      this.hashes[this.count++] = keys.hashes[i];
      const record = beginRecord(out, keys, i);
      if (runs.length === 2) {
        storeRow(batch, row, out, runs[0], width);
      } else {
        copyRow(batch, row, runs, spare.reset(width));
        storeRow(spare, 0, out);
      }
      endRecord(out, record);
    }
  }

  private takes(batch: Batch, row: number, state: number): boolean {
    const { filters } = this;
    const fault = state >= KEY_MISFIT ? this.keys.fault(batch, row, state) : this.types.fault(batch, row);
    if (fault !== undefined) {
      this.bad.push(batch.badRow(row, fault));
      return false;
    }
    for (let i = 0; i < filters.length; i++) if (!filters[i](batch, row)) return false;
    return true;
  }
}

/** Turns a reference's rows into the records of a static cache. They are left in the notes, end to end. */
export function recordsOperator(plan: RecordsPlan): Operator<RecordsOutcome> {
  const recorder = new Recorder(plan);
  return (work) => recorder.run(work);
}
