import type { Batch } from '../../rows/batch.js';
import { ByteBuffer, copyText } from '../../rows/bytes.js';
import { COMMA, LF, QUOTE, fieldValue } from '../../rows/field.js';
import type { Column } from '../../rows/schema.js';
import type { ByteOutput, CodecPlan, Encoder, Sink } from '../connector.js';
import { CLOSE_OBJECT, NULL, OPEN_ARRAY, OPEN_OBJECT, nextSpecial, skipLiteral, skipValue, specialsIn } from './syntax.js';

/** Which of a column's values go without quotes: none; numbers, true and false; those, objects and arrays; any JSON. */
const STRINGS = 0;
const LITERALS = 1;
const BARE = 2;
const DOCUMENTS = 3;

interface JsonlWritePlan extends CodecPlan {
  format: 'jsonl';
  names: string[];
  styles: number[];
}

function styleOf({ type, detail }: Column): number {
  if (detail?.json) return DOCUMENTS;
  if (detail?.bare !== undefined) return detail.bare ? BARE : STRINGS;
  return type === 'integer' || type === 'decimal' || type === 'float' || type === 'boolean' ? LITERALS : STRINGS;
}

export async function openJsonlSink(columns: Column[], output: ByteOutput): Promise<Sink> {
  const encoder: JsonlWritePlan = { format: 'jsonl', names: columns.map((column) => column.name), styles: columns.map(styleOf) };
  return { encoder, write: (batch) => output.write(batch.contents()), async finish() {} };
}

export function jsonlEncoder({ names, styles }: JsonlWritePlan): Encoder {
  const labels = new ByteBuffer();
  const labelStarts = new Int32Array(names.length + 1);
  names.forEach((name, column) => {
    labels.appendText(`${column === 0 ? '{' : ','}${JSON.stringify(name)}:`);
    labelStarts[column + 1] = labels.used;
  });
  const scratch = new ByteBuffer();

  function writeRow(batch: Batch, entry: number, out: Batch): void {
    const { bytes, view, starts, width } = batch;
    // Enough for every label and for values that need no escapes.
    const room = labels.used + starts[entry + width] - starts[entry] + 4 * width + 2;
    out.reserve(room);
    let to = out.view;
    let at = out.used;
    for (let column = 0; column < width; column++) {
      const start = starts[entry + column];
      const end = starts[entry + column + 1] - 1;
      const style = styles[column];
      at = copyText(labels.view, labelStarts[column], labelStarts[column + 1], to, at);
      if (start === end) {
        to.setInt32(at, NULL, true);
        at += 4;
      } else if (style !== STRINGS && skipLiteral(batch, start) === end && view.getInt32(start, true) !== NULL) {
        at = copyText(view, start, end, to, at);
      } else if (style < BARE && copyIfPlain(view, start, end, to, at + 1)) {
        to.setUint8(at, QUOTE);
        at += end - start + 2;
        to.setUint8(at - 1, QUOTE);
      } else if (style < BARE && bytes[start] === QUOTE && needsNoEscape(batch, start, end)) {
        at = copyText(view, start, end, to, at);
      } else {
        out.used = at;
        out.appendText(spell(fieldValue(bytes, start, end)!, style, scratch));
        out.reserve(room);
        to = out.view;
        at = out.used;
      }
    }
    to.setUint8(at, CLOSE_OBJECT);
    to.setUint8(at + 1, LF);
    out.used = at + 2;
  }

  return (batch, out) => {
    // Stops the search for special bytes, whatever follows the last field.
    batch.bytes[batch.used] = LF;
    out.reset(batch.width, false);
    for (let row = 0; row < batch.rows; row++) writeRow(batch, row * (batch.width + 1), out);
    out.rows = batch.rows;
    return out;
  };
}

/** Copies a field and checks it in one pass. False if it cannot stand between quotes as it is. */
function copyIfPlain(from: DataView, start: number, end: number, to: DataView, at: number): boolean {
  for (const shift = (at - start) | 0; start < end; start = (start + 4) | 0) {
    const word = from.getInt32(start, true);
    to.setInt32((start + shift) | 0, word, true);
    const found = specialsIn(word);
    if (found !== 0) return start + ((31 - Math.clz32(found & -found)) >> 3) >= end;
  }
  return true;
}

/** Whether a quoted field is a JSON string as it stands. */
function needsNoEscape({ bytes, view }: Batch, start: number, end: number): boolean {
  let at = start;
  do at = nextSpecial(view, at + 1);
  while (bytes[at] === COMMA);
  return at === end - 1;
}

function spell(value: string, style: number, scratch: ByteBuffer): string {
  const first = value.charCodeAt(0);
  if (style === DOCUMENTS || (style === BARE && (first === OPEN_OBJECT || first === OPEN_ARRAY))) {
    // A tab is valid exactly where a line break is, and keeps the document on one line.
    const line = value.replace(/[\r\n]/g, '\t');
    scratch.used = 0;
    scratch.appendText(`${line}\n`);
    if (skipValue(scratch, 0) === scratch.used - 1) return line;
  }
  return JSON.stringify(value);
}
