// Finds the fields of a unit in place. This is the hottest loop of the product: measure before and after any change.
import type { BadRow, Batch } from '../../rows/batch.js';
import { copyText, equalBytes, type ByteBuffer } from '../../rows/bytes.js';
import { COMMA, CR, LF, QUOTE } from '../../rows/field.js';
import { STRAY_QUOTE, UNCLOSED_QUOTE, raggedReason } from './faults.js';

const ONES = 0x01010101;
const HIGH_BITS = 0x80808080 | 0;

/**
 * Sets the high bit of the first byte of `word` that is a comma, the separator, a quote or a control character.
 * Later bytes may be marked wrongly. Flipping bit 1 puts the quote just below the space, so one comparison covers it too.
 */
function marks(word: number, separators: number): number {
  const low = ((word ^ 0x02020202) - 0x21212121) | 0;
  return (low | ((word ^ 0x2c2c2c2c) - ONES) | ((word ^ separators) - ONES)) & ~word & HIGH_BITS;
}

/** The position of the next marked byte. The line end that closes every unit stops the search. */
function nextMark(view: DataView, at: number, separators: number): number {
  let found = marks(view.getInt32(at, true), separators);
  while (found === 0) found = marks(view.getInt32((at += 4), true), separators);
  return at + ((31 - Math.clz32(found & -found)) >> 3);
}

/**
 * Reads records whose fields are already in field form where they lie, and rewrites the others after the unit's end.
 * One scanner serves one plan on one thread.
 */
export class Scanner {
  /** The physical line that the scan has reached, from 0. */
  line = 0;
  bad: BadRow[] = [];
  private at = 0;
  private end = 0;
  /** Of a record that `scanRows` gave up on: how many fields it had read, and the line where it began. */
  private fieldsRead = 0;
  private firstLine = 0;
  private readonly separators: number;

  /** `separator` is an ASCII byte. `fields` counts the header's spare columns too. `nullField` is in field form. */
  constructor(
    private readonly separator: number,
    private readonly width: number,
    private readonly fields: number,
    private readonly nullField?: ByteBuffer,
  ) {
    this.separators = Math.imul(separator, ONES);
  }

  /** `batch.bytes[0, used)` must be UTF-8, and end with a line end. */
  scan(batch: Batch): void {
    this.at = this.line = 0;
    this.end = batch.used;
    this.bad = [];
    for (let rewritten = false; this.at < this.end;) {
      if (!this.hasRoom(batch)) batch.reserveRows(this.expectedRows(batch));
      this.fieldsRead = 0;
      this.firstLine = this.line;
      // Where every field is quoted, it would be a waste to try each row in place first.
      rewritten = this.nullField !== undefined || (rewritten && batch.bytes[this.at] === QUOTE) || !this.scanRows(batch);
      if (rewritten) this.rewriteRow(batch);
    }
  }

  private hasRoom(batch: Batch): boolean {
    return batch.rows < batch.lines.length && batch.rows * (this.width + 1) + this.fields < batch.starts.length;
  }

  /** Judges by the rows so far, so that the index grows once or twice and not by repeated doubling. */
  private expectedRows({ rows }: Batch): number {
    const likely = rows < 16 ? rows : Math.min(Math.ceil((rows * 1.1 * this.end) / this.at), rows * 4096);
    return likely + Math.ceil((this.fields + 1) / (this.width + 1));
  }

  /** Returns true at the end of the unit or of the index, and false at the start of a field that needs `rewriteRow`. */
  private scanRows(batch: Batch): boolean {
    const { bytes, view, starts, lines } = batch;
    const { separator, separators, width, fields, end } = this;
    const lastBase = Math.min(starts.length - fields - 1, (lines.length - 1) * (width + 1));
    let { at, line } = this;
    let { rows, packed } = batch;
    let base = rows * (width + 1);
    let finished = true;

    while (at < end && base <= lastBase) {
      const rowStart = at;
      const firstLine = line;
      const lastEntry = base + fields - 1;
      let entry = base;
      let byte = 0;
      starts[entry] = at;
      for (;;) {
        at = nextMark(view, at, separators);
        byte = bytes[at];
        if (byte !== separator) {
          if (byte === LF || byte === CR) break;
          at = byte === QUOTE && at === starts[entry] ? endOfPlainQuoted(bytes, view, at, end) : -1;
          byte = at < 0 ? 0 : bytes[at];
          if (byte === LF || byte === CR) break;
        }
        if (byte !== separator || entry === lastEntry) {
          finished = false;
          break;
        }
        if (separator !== COMMA) bytes[at] = COMMA;
        starts[++entry] = ++at;
      }
      const count = entry - base + 1;
      if (count !== width) {
        packed = false;
        if (count < width || at - starts[base + width] !== count - width - 1) finished = false;
      }
      if (!finished) {
        this.fieldsRead = count - 1;
        this.firstLine = firstLine;
        at = starts[entry];
        break;
      }
      starts[entry + 1] = ++at;
      if (at - rowStart === count) {
        packed = false;
      } else {
        lines[rows++] = line;
        base += width + 1;
      }
      line++;
      if (byte === CR) {
        packed = false;
        if (at < end && bytes[at] === LF) at++;
      }
    }
    this.at = at;
    this.line = line;
    batch.rows = rows;
    batch.packed = packed;
    return finished;
  }

  /** Reads the rest of one record, of any shape, and puts the whole row at the end of the batch. */
  private rewriteRow(batch: Batch): void {
    const { starts } = batch;
    const { width, nullField } = this;
    const base = batch.rows * (width + 1);
    const rowStart = batch.used;
    let count = this.fieldsRead;
    const readFrom = count > 0 ? starts[base] : this.at;
    let spareHoldsText = count > width && this.at - starts[base + width] !== count - width;
    let stray = false;
    batch.packed = false;
    if (count > 0) {
      const kept = Math.min(count, width);
      batch.reserve(starts[base + kept] - readFrom);
      batch.used = copyText(batch.view, readFrom, starts[base + kept], batch.view, rowStart);
      for (let i = 0; i < kept; i++) starts[base + i] += rowStart - readFrom;
    }

    let byte: number;
    do {
      const start = batch.used;
      const openedOn = this.line;
      if (batch.bytes[this.at] !== QUOTE) {
        this.copyUnquoted(batch);
      } else if (!this.copyQuoted(batch)) {
        // A quote that was never closed takes a later field's opening quote for its end, and the rows between with it.
        if (this.at >= this.end || this.line > openedOn) return this.stop(batch, openedOn, rowStart);
        stray = true;
        this.copyUnquoted(batch);
      }
      if (count < width) {
        if (nullField) markNull(batch, start, nullField);
        starts[base + count] = start;
        batch.bytes[batch.used++] = COMMA;
      } else {
        spareHoldsText ||= batch.used > start;
        batch.used = start;
      }
      count++;
      byte = batch.bytes[this.at++];
    } while (byte === this.separator);

    starts[base + Math.min(count, width)] = batch.used;
    const fits = count >= width && count <= this.fields && !spareHoldsText && !stray;
    const separatorsAlone = this.at - readFrom === count;
    if (fits && !separatorsAlone) {
      batch.lines[batch.rows++] = this.firstLine;
    } else {
      if (!separatorsAlone) this.reject(batch, readFrom, count, stray);
      batch.used = rowStart;
    }
    this.line++;
    if (byte === CR && this.at < this.end && batch.bytes[this.at] === LF) this.at++;
  }

  /** Appends the field form of the unquoted field at `at`, leaving room for 3 more bytes, and moves to the byte that ends it. */
  private copyUnquoted(batch: Batch): void {
    const { bytes, view } = batch;
    const start = this.at;
    let needsQuotes = false;
    let at = start;
    for (; ; at++) {
      at = nextMark(view, at, this.separators);
      const byte = bytes[at];
      if (byte === this.separator || byte === LF || byte === CR) break;
      needsQuotes ||= byte === COMMA || byte === QUOTE;
    }
    this.at = at;
    batch.reserve((needsQuotes ? 2 * (at - start) + 2 : at - start) + 3);
    batch.used = needsQuotes ? copyInQuotes(batch.bytes, start, at, batch.used) : copyText(view, start, at, batch.view, batch.used);
  }

  /** The same for a quoted field. Returns false, having copied nothing, unless its closing quote ends the field. */
  private copyQuoted(batch: Batch): boolean {
    const { bytes, view } = batch;
    const { end } = this;
    const start = this.at;
    let needsQuotes = false;
    let at = start + 1;
    for (; at < end; at++) {
      at = nextMark(view, at, 0);
      const byte = bytes[at];
      if (byte === QUOTE) {
        if (bytes[++at] !== QUOTE) break;
        needsQuotes = true;
      } else if (byte === COMMA || byte === LF || byte === CR) {
        needsQuotes = true;
        if (byte === CR || (byte === LF && bytes[at - 1] !== CR)) this.line++;
      }
    }
    this.at = at;
    const next = bytes[at];
    if (at >= end || (next !== this.separator && next !== LF && next !== CR)) return false;
    const trim = needsQuotes ? 0 : 1;
    batch.reserve(at - start + 3);
    batch.used = copyText(view, start + trim, at - trim, batch.view, batch.used);
    return true;
  }

  private reject(batch: Batch, readFrom: number, count: number, stray: boolean): void {
    const { width, fields } = this;
    const { bytes, rows } = batch;
    if (count === 1 && bytes.toString('utf8', readFrom, this.at).trim() === '') return;
    const values = Array.from({ length: width }, (_, column) => (column < count ? batch.value(rows, column) : null));
    this.bad.push({ line: this.firstLine, reason: stray ? STRAY_QUOTE : raggedReason(count, width, fields), values, kind: 'ragged' });
  }

  private stop(batch: Batch, line: number, used: number): void {
    this.bad.push({ line, reason: UNCLOSED_QUOTE, values: [], kind: 'fatal' });
    this.at = this.end;
    batch.used = used;
  }
}

/** The end of the quoted field at `at`, if it needs its quotes and holds no line break; else -1. */
function endOfPlainQuoted(bytes: Buffer, view: DataView, at: number, end: number): number {
  let needsQuotes = false;
  while (++at < end) {
    at = nextMark(view, at, 0);
    const byte = bytes[at];
    if (byte === QUOTE) {
      if (bytes[++at] !== QUOTE) return needsQuotes ? at : -1;
    } else if (byte !== COMMA) return -1;
    needsQuotes = true;
  }
  return -1;
}

function copyInQuotes(bytes: Buffer, start: number, end: number, to: number): number {
  bytes[to++] = QUOTE;
  for (let at = start; at < end; at++) if ((bytes[to++] = bytes[at]) === QUOTE) bytes[to++] = QUOTE;
  bytes[to++] = QUOTE;
  return to;
}

/** Applies --null to the last field of the batch: that text becomes null, and no text becomes the empty string. */
function markNull(batch: Batch, start: number, nullField: ByteBuffer): void {
  const length = batch.used - start;
  if (length === 0) batch.bytes[batch.used++] = batch.bytes[batch.used++] = QUOTE;
  else if (length === nullField.used && equalBytes(batch.view, start, nullField.view, 0, length)) batch.used = start;
}
