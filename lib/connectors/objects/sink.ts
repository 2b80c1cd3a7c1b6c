// Rows that a program takes back as objects.
import { isAscii } from 'node:buffer';
import type { Batch } from '../../rows/batch.js';
import { QUOTE, fieldValue } from '../../rows/field.js';
import type { Column } from '../../rows/schema.js';
import type { Row, Sink } from '../connector.js';

/** A copy of this has every column as its own property, so that assigning to `__proto__` sets a column. */
export function blankRow(names: string[]): Row {
  return Object.fromEntries(names.map((name) => [name, null]));
}

/** The rows of an indexed batch, from `from` up to `to`. */
function rowsOf(batch: Batch, columns: Column[], from = 0, to = batch.rows): Row[] {
  const { bytes, starts, width } = batch;
  const names = columns.map((column) => column.name);
  let [first, last] = [batch.used, 0];
  for (let row = from; row < to; row++) {
    first = Math.min(first, batch.start(row, 0));
    last = Math.max(last, batch.start(row, width) - 1);
  }
  const ascii = isAscii(bytes.subarray(first, last));
  const text = bytes.toString('latin1', first, last);
  const blank = blankRow(names);
  const rows: Row[] = [];
  for (let entry = from * (width + 1); rows.length < to - from; entry++) {
    const row = { ...blank };
    for (let column = 0; column < width; column++, entry++) {
      const start = starts[entry];
      const end = starts[entry + 1] - 1;
      if (start === end) continue;
      let seen = 0;
      if (!ascii) for (let at = start; at < end; at++) seen |= bytes[at];
      row[names[column]] = seen > 127 || bytes[start] === QUOTE ? fieldValue(bytes, start, end) : text.slice(start - first, end - first);
    }
    rows.push(row);
  }
  return rows;
}

/** Rows are made this many at a time, so that most die young, and one that is kept holds on to little text. */
const ROWS_AT_ONCE = 500;

export const BEFORE_COMMIT = Symbol('before commit');

/** Takes rows. What it holds under BEFORE_COMMIT is awaited after the last of them. */
export interface RowTaker {
  (rows: Row[]): Promise<void> | void;
  [BEFORE_COMMIT]?: () => Promise<void>;
}

export function objectSink(columns: Column[], accept: RowTaker): Sink {
  return {
    async write(batch) {
      for (let from = 0; from < batch.rows; from += ROWS_AT_ONCE) {
        await accept(rowsOf(batch, columns, from, Math.min(batch.rows, from + ROWS_AT_ONCE)));
      }
    },
    finish: async () => accept[BEFORE_COMMIT]?.(),
  };
}
