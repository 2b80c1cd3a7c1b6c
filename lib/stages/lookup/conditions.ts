import type { Batch } from '../../rows/batch.js';
import type { Memory } from '../../rows/bytes.js';
import { Comparer, satisfies } from '../../rows/comparer.js';
import type { ValueRules } from '../../rows/values.js';
import { fieldEnd, fieldStart, isNull } from '../../store/stored-row.js';

/** A condition that the key does not settle: input column, operator, field of the reference. */
export interface TestPlan {
  column: number;
  operator: string;
  field: number;
  input: ValueRules;
  reference: ValueRules;
  matchNulls: boolean;
}

/** 1 where the reference's field is a lower bound, -1 where it is an upper bound, else 0. */
export function boundSign(operator: string): number {
  if (operator[0] === '>') return 1;
  return operator[0] === '<' ? -1 : 0;
}

export class Test {
  readonly column: number;
  readonly field: number;
  readonly sign: number;
  /** Equal for two tests that read the same input value in the same way. */
  readonly reads: string;
  readonly comparer: Comparer;
  /** Orders the reference's values among themselves, a null as the open bound that it is. */
  readonly order: FieldOrder;
  readonly operator: string;
  private readonly matchNulls: boolean;

  constructor({ column, operator, field, input, reference, matchNulls }: TestPlan) {
    this.column = column;
    this.field = field;
    this.operator = operator;
    this.matchNulls = matchNulls;
    this.reads = JSON.stringify([column, input]);
    this.sign = boundSign(operator);
    this.comparer = new Comparer(input, reference);
    this.order = new FieldOrder({ field, rules: reference, direction: this.sign, nulls: -1 });
  }

  /** Never holds for an input value that does not fit its type. */
  holds(batch: Batch, row: number, { bytes, view }: Memory, stored: number): boolean {
    const start = batch.start(row, this.column);
    const end = batch.end(row, this.column);
    const open = isNull(view, stored, this.field);
    if (start === end) return open && this.matchNulls && this.operator === '=';
    if (open) return this.sign !== 0 && !Number.isNaN(this.comparer.left.approximate(batch.bytes, start, end));
    const from = fieldStart(view, stored, this.field);
    return satisfies(this.operator, this.comparer.order(batch.bytes, start, end, bytes, from, fieldEnd(view, stored, this.field)));
  }
}

export function allHold(tests: readonly Test[], batch: Batch, row: number, memory: Memory, stored: number): boolean {
  for (let t = 0; t < tests.length; t++) if (!tests[t].holds(batch, row, memory, stored)) return false;
  return true;
}

export interface OrderPlan {
  field: number;
  rules: ValueRules;
  /** 1 for ascending, -1 for descending. */
  direction: number;
  /** -1 where nulls come first in the result, 1 where they come last. */
  nulls: number;
}

/** Orders stored rows by one field. */
export class FieldOrder {
  /** Whether all the rows that have tied in `roughly` so far are equal. */
  exact = true;
  private readonly plan: OrderPlan;
  private readonly comparer: Comparer;

  constructor(plan: OrderPlan) {
    this.plan = plan;
    this.comparer = new Comparer(plan.rules);
  }

  /** A number that sorts as the row does, except that unequal rows may tie. */
  roughly({ bytes, view }: Memory, row: number): number {
    const { field, direction, nulls } = this.plan;
    if (isNull(view, row, field)) return nulls * Infinity;
    const type = this.comparer.left;
    const value = type.approximate(bytes, fieldStart(view, row, field), fieldEnd(view, row, field));
    if (!type.exact) this.exact = false;
    // A database's decimal may be NaN, which comes last and meets no bound.
    return Number.isNaN(value) ? Infinity : direction * value;
  }

  /** For two rows that tie in `roughly`. */
  breakTie(a: Memory, aRow: number, b: Memory, bRow: number): number {
    const { field, direction } = this.plan;
    if (isNull(a.view, aRow, field)) return 0;
    const [aStart, bStart] = [fieldStart(a.view, aRow, field), fieldStart(b.view, bRow, field)];
    return direction * this.comparer.order(a.bytes, aStart, fieldEnd(a.view, aRow, field), b.bytes, bStart, fieldEnd(b.view, bRow, field));
  }
}
