import type { Batch } from '../../rows/batch.js';
import { satisfies } from '../../rows/comparer.js';
import { GROUP } from '../../rows/keys.js';
import type { Candidates } from './candidates.js';
import type { Test } from './conditions.js';

/**
 * A range condition, with what a group of input rows asks of it. Values are approximate, and signed so that a row of the
 * reference meets the condition when its value is less than the input's. Only a tie needs a closer look.
 */
export class Bound {
  readonly test: Test;
  /** NaN, which no row meets, where the input is null or does not fit its type. */
  readonly inputs = new Float64Array(GROUP);
  private readonly exact = new Uint8Array(GROUP);
  private readonly inclusive: boolean;
  private readonly rows: Candidates;
  private batch!: Batch;
  private from = 0;

  constructor(test: Test, rows: Candidates) {
    this.test = test;
    this.rows = rows;
    this.inclusive = satisfies(test.operator, 0);
  }

  /** Reads the values of a group of rows, or takes them from a bound that has just read the same. */
  read(batch: Batch, from: number, count: number, earlier?: Bound): void {
    const { inputs, exact } = this;
    const { column, comparer, sign, reads } = this.test;
    this.batch = batch;
    this.from = from;
    if (earlier?.test.reads === reads) {
      for (let i = 0, turn = sign * earlier.test.sign; i < count; i++) inputs[i] = earlier.inputs[i] * turn;
      exact.set(earlier.exact);
      return;
    }
    for (let i = 0, type = comparer.left; i < count; i++) {
      const start = batch.start(from + i, column);
      const end = batch.end(from + i, column);
      inputs[i] = start < end ? sign * type.approximate(batch.bytes, start, end) : NaN;
      exact[i] = type.exact ? 1 : 0;
    }
  }

  /** Whether a member of the selected key, whose value this is, meets the condition for row `i` of the group. */
  meets(i: number, value: number, member: number): boolean {
    return value === this.inputs[i] ? this.meetsInTie(i, member) : value < this.inputs[i];
  }

  /** False only where no member with this value meets the condition for row `i`. */
  mayMeet(i: number, value: number): boolean {
    return value === this.inputs[i] ? this.inclusive || !this.tieIsEquality(i) : value < this.inputs[i];
  }

  private tieIsEquality(i: number): boolean {
    return this.exact[i] === 1 && this.test.order.exact;
  }

  private meetsInTie(i: number, member: number): boolean {
    if (this.tieIsEquality(i)) return this.inclusive;
    const stored = this.rows.row(member);
    return this.test.holds(this.batch, this.from + i, this.rows.memory, stored);
  }
}
