import { isUtf8 } from 'node:buffer';
import type { BadRow, Batch } from '../../rows/batch.js';
import type { Memory } from '../../rows/bytes.js';
import { LF } from '../../rows/field.js';
import type { CodecPlan, Decoder } from '../connector.js';
import { EMPTY, ESCAPED, LineScanner, NESTED } from './scanner.js';
import { skipSpace } from './syntax.js';
import { Template } from './template.js';

export interface JsonlReadPlan extends CodecPlan {
  format: 'jsonl';
  names: string[];
}

/** Every line of a unit ends in LF. */
export function jsonlDecoder({ names }: JsonlReadPlan): Decoder {
  const scanner = new LineScanner(names, false);
  const template = new Template(names.length);
  return (batch, text) => {
    batch.exchange(text);
    batch.reset(names.length);
    const { bytes, used } = text;
    const valid = isUtf8(text.contents());
    const bad: BadRow[] = [];
    let lines = 0;
    template.known = false;
    for (let at = 0; at < used; at++, lines++) {
      const end = template.known ? template.addRow(text, at, batch, lines) : -1;
      if (end >= 0) {
        at = end;
        continue;
      }
      const start = skipSpace(bytes, at);
      if (bytes[start] === LF) {
        at = start;
        continue;
      }
      const readable = valid || isUtf8(bytes.subarray(start, bytes.indexOf(LF, start)));
      at = readable ? scanner.scan(text, start) : scanner.refuse('the line is not UTF-8; save the file as UTF-8', true);
      if (at >= 0 && valid && !template.known) template.learn(scanner, text, start, at);
      if (at >= 0 && addRow(scanner, text, batch, lines)) continue;
      at = bytes.indexOf(LF, start);
      // The line cannot be split, so it goes whole into the first column, where a rejects file keeps it.
      const values = names.map((_, column) => (column === 0 ? bytes.toString('utf8', start, at) : null));
      bad.push({ line: lines, reason: scanner.fault, values, kind: scanner.fatal ? 'fatal' : 'ragged' });
      if (scanner.fatal) break;
    }
    return { lines, bad };
  };
}

function addRow(scanner: LineScanner, text: Memory, batch: Batch, line: number): boolean {
  const { kinds, starts, ends } = scanner;
  const { width, used } = batch;
  batch.beginRow(line);
  for (let column = 0; column < width; column++) {
    const kind = kinds[column];
    if (kind < ESCAPED) {
      if (kind <= EMPTY) batch.addField(text.view, 0, 0);
      else batch.addField(text.view, starts[column], ends[column]);
      continue;
    }
    const json = text.bytes.toString('utf8', starts[column], ends[column]);
    const value = kind === NESTED ? json : (JSON.parse(json) as string);
    if (/\p{Surrogate}/u.test(value)) {
      batch.used = used;
      scanner.refuse('a \\u escape on the line is half of a character; mend or remove it');
      return false;
    }
    batch.addValue(value);
  }
  batch.endRow();
  return true;
}
