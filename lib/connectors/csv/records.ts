// Splits text into records in any dialect. It is slow and general: it serves the search for the header, and gives fast-csv whole records.
import { MAX_COLUMNS } from '../../rows/schema.js';

export interface Dialect {
  separator: string;
  /** Empty where nothing is quoted. */
  quote: string;
  escape: string;
  comment?: string;
}

export interface TextRecord {
  /** As written, quotes and all. It stops growing just past the limit on columns. */
  fields: string[];
  count: number;
  /** The end of its text, and the start of what follows its line end. */
  end: number;
  next: number;
  /** `unclosed`: the text ends inside quotes. `swallowed`: a quote closes in mid-field on a later line. `stray`: on the same one. */
  fault?: 'unclosed' | 'swallowed' | 'stray';
  /** Where the quote of an `unclosed` or `swallowed` field opens. */
  faultAt?: number;
}

const LINE_END = /\r\n?|\n/g;

export function countLineEnds(text: string): number {
  let count = 0;
  for (LINE_END.lastIndex = 0; LINE_END.test(text);) count++;
  return count;
}

const escaped = (characters: string): string => characters.replace(/[\\\]^-]/g, '\\$&');

/** Returns a function that reads the record at a position. As in fast-csv, spaces may stand around a quoted field. */
export function recordReader({ separator, quote, escape }: Dialect): (text: string, at: number) => TextRecord {
  const fieldEnd = new RegExp(`[${escaped(separator)}\\r\\n]|$`, 'g');
  const opening = new RegExp(`[^\\S${escaped(separator)}\\r\\n]*[${escaped(quote)}]`, 'y');
  const special = new RegExp(`[${escaped(quote + escape)}]`, 'g');

  function afterClosingQuote(text: string, at: number): number {
    for (special.lastIndex = at; special.test(text);) {
      const after = special.lastIndex;
      if (text[after - 1] === escape && (text[after] === quote || text[after] === escape)) special.lastIndex++;
      else if (text[after - 1] === quote) return after;
    }
    return -1;
  }

  return (text, at) => {
    const record: TextRecord = { fields: [], count: 0, end: text.length, next: text.length };
    for (; ; at++) {
      const start = (opening.lastIndex = at);
      const quoted = opening.test(text);
      const closed = quoted ? afterClosingQuote(text, opening.lastIndex) : at;
      if (closed < 0) return { ...record, fault: 'unclosed', faultAt: start };
      fieldEnd.lastIndex = closed;
      at = fieldEnd.exec(text)!.index;
      if (quoted && text.slice(closed, at).trim() !== '') {
        if (/[\r\n]/.test(text.slice(start, closed))) return { ...record, fault: 'swallowed', faultAt: start };
        record.fault = 'stray';
      }
      if (record.count++ <= MAX_COLUMNS) record.fields.push(text.slice(start, at));
      if (text[at] !== separator) return { ...record, end: at, next: Math.min(text.length, at + (text.startsWith('\r\n', at) ? 2 : 1)) };
    }
  };
}

/** The start of the line after the one that holds `at`. */
export function nextLine(text: string, at: number): number {
  LINE_END.lastIndex = at;
  return LINE_END.test(text) ? LINE_END.lastIndex : text.length;
}
