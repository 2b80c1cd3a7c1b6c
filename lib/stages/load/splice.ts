import { Batch } from '../../rows/batch.js';
import { BYTES_BEFORE, NOTE, ROWS_BEFORE } from './notes.js';

/** From this length on, one call of the system's copy beats a loop. */
const LONG_STRETCH = 2048;

/** A unit's output: the sorter's draft as it stands, or else a copy in which some input rows have other output. */
export class Splice {
  private copy = new Batch();
  private drafted!: Batch;
  private notes!: Int32Array;
  /** The first input row whose drafted output is neither copied nor dropped. */
  private next = 0;

  begin(drafted: Batch, notes: Int32Array): void {
    this.drafted = drafted;
    this.notes = notes;
    this.next = 0;
  }

  /** Drops what was drafted for an input row, and returns the batch that takes its output instead. Rows must come in order. */
  replace(row: number): Batch {
    const { copy, drafted } = this;
    if (this.next === 0) {
      copy.reset(drafted.width, drafted.indexed).reserve(drafted.capacity);
      copy.reserveRows(drafted.rows);
    }
    if (row > this.next) this.copyUpTo(row);
    this.next = row + 1;
    return copy;
  }

  /** Returns the output of a unit of `rows` rows. Where that is the copy, the draft's memory stays here in exchange. */
  end(rows: number): Batch {
    const { copy, drafted } = this;
    if (this.next === 0) return drafted;
    this.copyUpTo(rows);
    this.copy = drafted;
    return copy;
  }

  private copyUpTo(row: number): void {
    const { copy, drafted, notes, next } = this;
    const first = notes[next * NOTE + ROWS_BEFORE];
    const count = notes[row * NOTE + ROWS_BEFORE] - first;
    const start = notes[next * NOTE + BYTES_BEFORE];
    const end = notes[row * NOTE + BYTES_BEFORE];
    if (copy.rows + count > copy.lines.length || copy.indexed) copy.reserveRows(copy.rows + count);
    const { lines, starts, rows } = copy;
    for (let n = 0; n < count; n++) lines[rows + n] = drafted.lines[first + n];
    if (copy.indexed) {
      const stride = copy.width + 1;
      for (let n = 0, shift = copy.used - start; n < count * stride; n++)
        starts[rows * stride + n] = drafted.starts[first * stride + n] + shift;
    }
    copy.rows += count;
    if (end - start < LONG_STRETCH) copy.append(drafted.view, start, end);
    else copy.appendBytes(drafted.bytes.subarray(start, end));
  }
}
