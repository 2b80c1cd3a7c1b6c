import { ByteBuffer, compareBytes } from './bytes.js';
import { type ValueRules, type ValueType, valueType } from './values.js';

/** Whether `left OPERATOR right` holds for two values in the given order. It never holds where the order is NaN. */
export function satisfies(operator: string, order: number): boolean {
  switch (operator) {
    case '=':
      return order === 0;
    case '!=':
      return order < 0 || order > 0;
    case '<':
      return order < 0;
    case '<=':
      return order <= 0;
    case '>':
      return order > 0;
    default:
      return order >= 0;
  }
}

/** Orders two fields of one type, neither null, which two sources may spell differently. */
export class Comparer {
  readonly left: ValueType;
  readonly right: ValueType;
  private readonly scratch = new ByteBuffer();

  constructor(left: ValueRules, right = left) {
    this.left = valueType(left);
    this.right = valueType(right);
  }

  /** Negative, zero or positive; NaN where either does not fit the type. */
  order(a: Buffer, aStart: number, aEnd: number, b: Buffer, bStart: number, bEnd: number): number {
    const rough = this.left.approximate(a, aStart, aEnd) - this.right.approximate(b, bStart, bEnd);
    if (rough !== 0 || (this.left.exact && this.right.exact)) return rough;
    const { scratch } = this;
    scratch.used = 0;
    this.left.encode(a, aStart, aEnd, scratch);
    const middle = scratch.used;
    this.right.encode(b, bStart, bEnd, scratch);
    return compareBytes(scratch.bytes, 0, middle, scratch.bytes, middle, scratch.used);
  }
}
