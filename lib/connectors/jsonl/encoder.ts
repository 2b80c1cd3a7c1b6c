import type { Batch } from '../../rows/batch.js';
import { ByteBuffer, copyText } from '../../rows/bytes.js';
import { COMMA, LF, QUOTE, fieldValue } from '../../rows/field.js';
import type { Column } from '../../rows/schema.js';
import type { ByteOutput, CodecPlan, Encoder, Sink } from '../connector.js';
import { CLOSE_OBJECT, NULL, OPEN_ARRAY, OPEN_OBJECT, copyUntilSpecial, nextSpecial, skipLiteral, skipValue } from './syntax.js';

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
    labels.appendText(`${column === 0 ? '{' : ','}${JSON.stringify(name)}:"`);
    labelStarts[column + 1] = labels.used;
  });
  const scratch = new ByteBuffer();

  /** Each label ends in the quote that most values start with. */
  function writeRow(batch: Batch, entry: number, out: Batch): void {
    const { view, starts, width } = batch;
    // Enough for every label and for values that need no escapes.
    const room = labels.used + starts[entry + width] - starts[entry] + 4 * width + 2;
    out.reserve(room);
    let to = out.view;
    let at = out.used;
    for (let column = 0, start = starts[entry]; column < width; column++) {
      const end = (starts[entry + column + 1] - 1) | 0;
      at = copyText(labels.view, labelStarts[column], labelStarts[column + 1], to, at);
      if (styles[column] === STRINGS && start < end && copyUntilSpecial(view, start, to, at) === end) {
        at = (at + end - start + 1) | 0;
        to.setUint8(at - 1, QUOTE);
      } else {
        out.used = at - 1;
        writeValue(batch, start, end, styles[column], out);
        out.reserve(room);
        to = out.view;
        at = out.used;
      }
      start = (end + 1) | 0;
    }
    to.setUint8(at, CLOSE_OBJECT);
    to.setUint8(at + 1, LF);
    out.used = at + 2;
  }

  function writeValue(batch: Batch, start: number, end: number, style: number, out: Batch): void {
    const { bytes, view } = batch;
    if (start === end) {
      out.view.setInt32(out.used, NULL, true);
      out.used += 4;
      return;
    }
    const literal = style !== STRINGS && skipLiteral(batch, start) === end && view.getInt32(start, true) !== NULL;
    if (literal || (style < BARE && bytes[start] === QUOTE && needsNoEscape(batch, start, end))) {
      out.used = copyText(view, start, end, out.view, out.used);
    } else {
      out.appendText(spell(fieldValue(bytes, start, end)!, style, scratch));
    }
  }

  return (batch, out) => {
    const { bytes, starts, rows, width } = batch;
    out.reset(width, false);
    for (let row = 0, entry = 0; row < rows; row++, entry += width + 1) {
      // Any byte may follow a row's last field. This one stops a search for special bytes.
      bytes[starts[entry + width] - 1] = LF;
      writeRow(batch, entry, out);
    }
    out.rows = rows;
    return out;
  };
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
