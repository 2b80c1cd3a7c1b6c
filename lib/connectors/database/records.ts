// Decodes what a database connection reads: records that are already in field form, but for a few spellings.
import type { Batch } from '../../rows/batch.js';
import type { ByteBuffer } from '../../rows/bytes.js';
import { COMMA, LF, QUOTE } from '../../rows/field.js';
import { PLUS, POINT, SPACE, ZERO } from '../../rows/span.js';
import type { CodecPlan, Decoder } from '../connector.js';

/**
 * - `boolean`: t or 1 becomes true, and f or 0 false.
 * - `timestamp`: T takes the place of the space, and the fraction loses its trailing zeros.
 * - `utc`: the same, and Z takes the place of +00 or of no zone.
 * - `padded`: trailing spaces go.
 * - `lone`: PostgreSQL quotes `\.` where it is the only column.
 */
export type Respelling = 'boolean' | 'timestamp' | 'utc' | 'padded' | 'lone';

export interface RecordsPlan extends CodecPlan {
  format: 'records';
  /** One entry a column. */
  respell: (Respelling | undefined)[];
}

const NINE = 57;
const TIME_SEPARATOR = 84;
const ZULU = 90;
const DATE_LENGTH = 10;
const SECONDS_LENGTH = 19;
const WORDS = new DataView(new TextEncoder().encode('truefalse""'.padEnd(32)).buffer);

export function recordsDecoder({ respell }: RecordsPlan): Decoder {
  const plain = respell.every((kind) => !kind);
  return (batch, spare) => {
    index(batch);
    if (!plain) batch.exchange(respelled(batch, spare, respell));
    return { lines: batch.rows, bad: [] };
  };
}

/** Finds the fields of `batch.bytes[0, used)`. The records come from a database, so each is whole and of the batch's width. */
export function index(batch: Batch): void {
  const { bytes, view, used, width } = batch;
  batch.indexed = batch.packed = true;
  let { starts, lines } = batch;
  let rows = 0;
  let entry = 0;
  for (let at = 0; at < used; rows++) {
    if (rows >= lines.length || entry + width >= starts.length) {
      batch.reserveRows(rows + 1);
      ({ starts, lines } = batch);
    }
    lines[rows] = rows;
    for (let column = 0; column < width; column++) {
      starts[entry++] = at;
      while (bytes[at] === QUOTE) {
        do at++;
        while (at < used && bytes[at] !== QUOTE);
        at++;
      }
      // Both separators sort below "-", so four bytes at a time are passed over until one of them does.
      while (at < used) {
        const word = view.getInt32(at, true);
        const low = (word - 0x2d2d2d2d) & ~word & 0x80808080;
        if (low === 0) {
          at += 4;
          continue;
        }
        at += (31 - Math.clz32(low & -low)) >> 3;
        if (bytes[at] === COMMA || bytes[at] === LF) break;
        at++;
      }
      at++;
    }
    starts[entry++] = at;
  }
  batch.rows = rows;
  batch.cursor = entry;
}

/** The end of the last whole record in the buffer, which begins with a record; 0 if there is none. */
export function lastRecordEnd({ bytes, view, used }: ByteBuffer): number {
  let quoted = hasOddQuotes(view, used);
  for (let at = used - 1; at >= 0; at--) {
    if (bytes[at] === QUOTE) quoted = !quoted;
    else if (bytes[at] === LF && !quoted) return at + 1;
  }
  return 0;
}

/** Goes four bytes at a time. The top bit of each byte of `odd` is flipped by every quote in that place of a word. */
function hasOddQuotes(view: DataView, length: number): boolean {
  let odd = 0;
  let at = 0;
  for (; at + 4 <= length; at += 4) {
    const word = view.getInt32(at, true) ^ 0x22222222;
    odd ^= ~(((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word);
  }
  for (; at < length; at++) if (view.getUint8(at) === QUOTE) odd ^= 0x80;
  return ((odd ^ (odd >> 8) ^ (odd >> 16) ^ (odd >> 24)) & 0x80) !== 0;
}

function respelled(from: Batch, to: Batch, respell: RecordsPlan['respell']): Batch {
  const { width, bytes, view } = from;
  to.reset(width);
  for (let row = 0; row < from.rows; row++) {
    to.beginRow(row);
    for (let column = 0; column < width; column++) {
      const kind = respell[column];
      const start = from.start(row, column);
      const end = from.end(row, column);
      if (!kind || start === end) to.addField(view, start, end);
      else if (kind === 'boolean') addBoolean(from, start, end, to);
      else if (kind === 'padded') addUnpadded(from, start, end, to);
      else if (kind !== 'lone') addTimestamp(from, start, end, kind === 'utc', to);
      else if (end - start === 4 && bytes[start] === QUOTE && view.getUint16(start + 1) === 0x5c2e) to.addField(view, start + 1, end - 1);
      else to.addField(view, start, end);
    }
    to.endRow();
  }
  return to;
}

function addBoolean({ bytes, view }: Batch, start: number, end: number, to: Batch): void {
  const letter = end - start === 1 ? String.fromCharCode(bytes[start]) : '';
  if (letter === 't' || letter === '1') to.addField(WORDS, 0, 4);
  else if (letter === 'f' || letter === '0') to.addField(WORDS, 4, 9);
  else to.addField(view, start, end);
}

function addUnpadded({ bytes, view }: Batch, start: number, end: number, to: Batch): void {
  const quoted = bytes[start] === QUOTE;
  let last = quoted ? end - 1 : end;
  while (last > start && bytes[last - 1] === SPACE) last--;
  if (last === start) return to.addField(WORDS, 9, 11);
  if (quoted) bytes[last++] = QUOTE;
  to.addField(view, start, last);
}

/** Rewrites the field where it lies. Infinity, and years before Christ or of five digits, stay as the server spells them. */
function addTimestamp({ bytes, view }: Batch, start: number, end: number, utc: boolean, to: Batch): void {
  if (end - start < SECONDS_LENGTH || bytes[start + DATE_LENGTH] !== SPACE || bytes[end - 1] > NINE) return to.addField(view, start, end);
  bytes[start + DATE_LENGTH] = TIME_SEPARATOR;
  if (bytes[end - 3] === PLUS) end -= 3;
  if (end > start + SECONDS_LENGTH) {
    while (bytes[end - 1] === ZERO) end--;
    if (bytes[end - 1] === POINT) end--;
  }
  // At the latest this takes the place of the field's separator, which nothing reads again.
  if (utc) bytes[end++] = ZULU;
  to.addField(view, start, end);
}
