import type { Batch } from '../../rows/batch.js';
import { ByteBuffer, type Memory, equalText } from '../../rows/bytes.js';
import { Comparer } from '../../rows/comparer.js';
import { fieldEnd, fieldStart, isNull, rowWidth } from '../../store/stored-row.js';
import type { CachedField } from './layout.js';

/** Change detection over some columns, between a row of the input and a stored row. Null equals null. */
export class Comparison {
  readonly fields: readonly CachedField[];
  /** Undefined where values are equal only if their bytes are. */
  private readonly comparers: (Comparer | undefined)[];
  /** Stretches of `fields` that are neighbours on both sides: the first, its column, its field, and the count. */
  private readonly runs: number[] = [];
  private canonical?: ByteBuffer;

  constructor(fields: readonly CachedField[]) {
    this.fields = fields;
    this.comparers = fields.map(({ rules }) => ((rules.type ?? 'text') === 'text' && !rules.trim ? undefined : new Comparer(rules)));
    fields.forEach(({ column, field }, n) => {
      if (n > 0 && column === fields[n - 1].column + 1 && field === fields[n - 1].field + 1) this.runs[this.runs.length - 1]++;
      else this.runs.push(n, column, field, 1);
    });
  }

  differs(batch: Batch, row: number, memory: Memory, stored: number): boolean {
    const { runs } = this;
    const { view } = memory;
    const entry = row * (batch.width + 1);
    for (let r = 0; r < runs.length; r += 4) {
      const count = runs[r + 3];
      if (runs[r + 2] + count <= rowWidth(view, stored)) {
        const start = batch.starts[entry + runs[r + 1]];
        const length = batch.starts[entry + runs[r + 1] + count] - 1 - start;
        const at = fieldStart(view, stored, runs[r + 2]);
        if (fieldStart(view, stored, runs[r + 2] + count) - 1 - at === length && equalText(batch.view, start, view, at, length)) continue;
      }
      for (let n = runs[r]; n < runs[r] + count; n++) if (this.differsIn(n, batch, row, memory, stored)) return true;
    }
    return false;
  }

  /** Whether `fields[n]` differs. */
  differsIn(n: number, batch: Batch, row: number, { bytes, view }: Memory, stored: number): boolean {
    const { column, field, keepsOnNull } = this.fields[n];
    const start = batch.start(row, column);
    const end = batch.end(row, column);
    if (isNull(view, stored, field)) return start < end;
    if (start === end) return !keepsOnNull;
    const at = fieldStart(view, stored, field);
    const storedEnd = fieldEnd(view, stored, field);
    if (storedEnd - at === end - start && equalText(batch.view, start, view, at, end - start)) return false;
    return this.comparers[n]?.order(batch.bytes, start, end, bytes, at, storedEnd) !== 0;
  }

  /** Text that is equal for two input rows exactly when they do not differ from each other. */
  signature(batch: Batch, row: number): string {
    const canonical = (this.canonical ??= new ByteBuffer());
    return JSON.stringify(
      this.fields.map(({ column }, n) => {
        const comparer = this.comparers[n];
        canonical.used = 0;
        const [start, end] = [batch.start(row, column), batch.end(row, column)];
        const typed = start < end && comparer?.left.encode(batch.bytes, start, end, canonical);
        return typed ? canonical.bytes.toString('latin1', 0, canonical.used) : batch.value(row, column);
      }),
    );
  }
}
