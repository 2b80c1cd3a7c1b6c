import { ByteBuffer, copyText, grownInts, sharedInts } from './bytes.js';
import { COMMA, LF, fieldValue, toField } from './field.js';

/** A batch as plain data, for a message to another thread. The memory is shared, not copied. */
export interface BatchData {
  buffer: ArrayBufferLike;
  used: number;
  width: number;
  rows: number;
  starts: Int32Array;
  lines: Int32Array;
  packed: boolean;
  indexed: boolean;
}

/** A row that cannot go on. `line` counts like `Batch.lines`, and `values` are its columns as far as they could be read. */
export interface BadRow {
  line: number;
  reason: string;
  values: (string | null)[];
  /** `ragged`: the wrong number of fields. `miss`: asked for by `onMiss: reject`. `fatal`: stops the run even with a rejects file. */
  kind?: 'ragged' | 'miss' | 'fatal';
}

/**
 * Rows as bytes. A row is its fields (see field.ts), each followed by one byte: a comma, or anything after the last.
 * One thread owns a batch at a time; `toData` and `assume` hand it over.
 */
export class Batch extends ByteBuffer {
  width = 0;
  rows = 0;
  /** `width + 1` entries a row: field `c` of row `r` is `bytes[starts[i], starts[i + 1] - 1)`, where `i = r * (width + 1) + c`. */
  starts = sharedInts(64);
  /** Where each row began in its source, counted from 0 at the first line of the unit that it came in. */
  lines = sharedInts(16);
  /** Whether `bytes[0, used)` is exactly the rows, in order, each ending in LF. The methods that add rows keep it so. */
  packed = true;
  /** False where the reader wants only the bytes, in which case `starts` is not kept up. */
  indexed = true;
  /** The entry of `starts` for the next field. */
  cursor = 0;

  /** Empties the batch, keeping its memory. */
  reset(width: number, indexed = true): this {
    this.width = width;
    this.indexed = indexed;
    this.rows = this.used = this.cursor = 0;
    this.packed = true;
    return this;
  }

  /** Makes `starts` and `lines` long enough for `rows` rows in all. They may be new objects afterwards. */
  reserveRows(rows: number): void {
    if (this.indexed) this.starts = grownInts(this.starts, rows * (this.width + 1));
    this.lines = grownInts(this.lines, rows);
  }

  /** Starts a row. Exactly `width` fields must follow, then `endRow`. */
  beginRow(line: number): void {
    this.cursor = this.rows * (this.width + 1);
    if (this.rows >= this.lines.length || (this.indexed && this.cursor + this.width >= this.starts.length)) this.reserveRows(this.rows + 1);
    this.lines[this.rows] = line;
  }

  addValue(value: string | null): void {
    if (this.indexed) this.starts[this.cursor++] = this.used;
    if (value !== null) this.appendText(toField(value));
    this.reserve(1);
    this.bytes[this.used++] = COMMA;
  }

  /** Adds one field whose bytes are already in field form. */
  addField(from: DataView, start: number, end: number): void {
    if (this.indexed) this.starts[this.cursor++] = this.used;
    this.addJoined(from, start, end);
  }

  /** Adds `count` neighbouring fields of a row of another batch, from column `first` on. */
  addFields(from: Batch, row: number, first: number, count: number): void {
    const starts = from.starts;
    const entry = row * (from.width + 1) + first;
    if (this.indexed) {
      const shift = this.used - starts[entry];
      for (let i = 0; i < count; i++) this.starts[this.cursor + i] = starts[entry + i] + shift;
      this.cursor += count;
    }
    this.addJoined(from.view, starts[entry], starts[entry + count] - 1);
  }

  /** Adds the bytes of one or more fields. The caller has entered their `starts`. */
  addJoined(from: DataView, start: number, end: number): void {
    if (this.used + end - start >= this.capacity) this.reserve(end - start + 1);
    const { view } = this;
    const at = copyText(from, start, end, view, this.used);
    view.setUint8(at, COMMA);
    this.used = at + 1;
  }

  endRow(): void {
    this.view.setUint8(this.used - 1, LF);
    if (this.indexed) this.starts[this.cursor] = this.used;
    this.rows++;
  }

  addRow(values: readonly (string | null)[], line: number): void {
    this.beginRow(line);
    for (const value of values) this.addValue(value);
    this.endRow();
  }

  start(row: number, column: number): number {
    return this.starts[row * (this.width + 1) + column];
  }

  end(row: number, column: number): number {
    return this.starts[row * (this.width + 1) + column + 1] - 1;
  }

  value(row: number, column: number): string | null {
    return fieldValue(this.bytes, this.start(row, column), this.end(row, column));
  }

  values(row: number): (string | null)[] {
    return Array.from({ length: this.width }, (_, column) => this.value(row, column));
  }

  badRow(row: number, reason: string, kind?: BadRow['kind']): BadRow {
    return { line: this.lines[row], reason, values: this.values(row), kind };
  }

  /** Trades contents and memory with another batch. */
  exchange(other: Batch): void {
    const own = this.toData();
    this.assume(other.toData());
    other.assume(own);
  }

  toData(): BatchData {
    const { used, width, rows, starts, lines, packed, indexed } = this;
    return { buffer: this.bytes.buffer, used, width, rows, starts, lines, packed, indexed };
  }

  assume({ buffer, ...rest }: BatchData): this {
    this.adopt(buffer);
    return Object.assign(this, rest);
  }
}
