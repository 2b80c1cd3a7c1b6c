// Writes a lookup's output rows. Every row of a lookup passes through `write`: measure before and after any change.
import { Batch } from '../../rows/batch.js';
import { copyText } from '../../rows/bytes.js';
import { COMMA, LF } from '../../rows/field.js';
import { GROUP } from '../../rows/keys.js';
import { fieldStart, rowWidth } from '../../store/stored-row.js';
import type { Table } from '../../store/table.js';

/** Where a piece of an output row comes from. */
export const INPUT = 0;
export const REFERENCE = 1;
export const CONSTANT = 2;

export interface JoinPlan {
  /** The output row for a match and for a miss, as triples of where from, first column and count. */
  hit: number[];
  miss: number[];
  constants: (string | null)[];
}

export class Joiner {
  /** For each key of the table's last probe, the offset of the matching row in its record, or 0 for a miss. */
  readonly found = new Int32Array(GROUP);
  private readonly table: Table;
  private readonly hit: Int32Array;
  private readonly miss: Int32Array;
  private readonly constants = new Batch();

  constructor(table: Table, { hit, miss, constants }: JoinPlan) {
    this.table = table;
    this.hit = Int32Array.from(hit);
    this.miss = Int32Array.from(miss);
    this.constants.reset(constants.length + 1).addRow([...constants, null], 0);
  }

  /**
   * Adds a row to `out` for each of the keys `first` up to `end`, where key 0 is that of row `from`.
   * It keeps the state of `out` in variables, because the compiler reads every property again after each write to a DataView.
   */
  write(batch: Batch, from: number, first: number, end: number, out: Batch): void {
    const { table, found, hit, miss } = this;
    const { regions, region } = table;
    const { view: input, starts: inputStarts, lines: inputLines } = batch;
    const { view: constants, starts: constantStarts } = this.constants;
    const stride = batch.width + 1;
    out.reserveRows(out.rows + end - first);
    const { starts, lines, indexed } = out;
    let { view, bytes, used, capacity, rows } = out;
    let cursor = rows * (out.width + 1);

    for (let i = first; i < end; i++) {
      const matched = found[i] !== 0;
      const pieces = matched ? hit : miss;
      const stored = matched ? table.record(i) + found[i] : 0;
      const reference = matched ? regions[region[i]].view : input;
      for (let p = 0; p < pieces.length; p += 3) {
        const origin = pieces[p];
        const column = pieces[p + 1];
        const count = pieces[p + 2];
        let source = reference;
        let start = 0;
        let stop = 0;
        /** A stored row that is older than some of the columns has no fields for them. */
        let absent = 0;
        if (origin === REFERENCE) {
          const width = rowWidth(reference, stored);
          absent = Math.min(count, Math.max(column + count - width, 0));
          start = fieldStart(reference, stored, Math.min(column, width));
          stop = fieldStart(reference, stored, Math.min(column + count, width));
          if (indexed) for (let n = 0; n < count - absent; n++) starts[cursor++] = fieldStart(reference, stored, column + n) - start + used;
        } else {
          const fields = origin === INPUT ? inputStarts : constantStarts;
          const entry = origin === INPUT ? (from + i) * stride + column : column;
          source = origin === INPUT ? input : constants;
          start = fields[entry];
          stop = fields[entry + count];
          if (indexed) for (let n = 0; n < count; n++) starts[cursor++] = fields[entry + n] - start + used;
        }
        if (used + stop - start + absent > capacity) {
          out.used = used;
          out.reserve(stop - start + absent);
          ({ view, bytes, capacity } = out);
        }
        if (start < stop) {
          used = copyText(source, start, stop - 1, view, used);
          bytes[used++] = COMMA;
        }
        for (; absent > 0; absent--) {
          if (indexed) starts[cursor++] = used;
          bytes[used++] = COMMA;
        }
      }
      bytes[used - 1] = LF;
      if (indexed) starts[cursor++] = used;
      lines[rows++] = inputLines[from + i];
    }
    out.used = used;
    out.rows = rows;
  }
}
