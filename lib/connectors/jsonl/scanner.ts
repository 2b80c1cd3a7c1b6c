import { ByteBuffer, equalText, type Memory } from '../../rows/bytes.js';
import { shown } from '../../rows/errors.js';
import { COMMA, LF, QUOTE } from '../../rows/field.js';
import { MAX_COLUMNS } from '../../rows/schema.js';
import {
  BACKSLASH,
  CLOSE_OBJECT,
  NULL,
  OPEN_ARRAY,
  OPEN_OBJECT,
  nextSpecial,
  skipLiteral,
  skipName,
  skipRestOfString,
  skipSpace,
  skipValue,
} from './syntax.js';

/** What a line holds for a column. The span of a PLAIN or a LITERAL value is a field as it stands, and so is that of a QUOTED one. */
export const ABSENT = 0;
export const EMPTY = 1;
export const PLAIN = 2;
const QUOTED = 3;
export const LITERAL = 4;
export const ESCAPED = 5;
export const NESTED = 6;

const NOT_JSON = 'the line is not one whole JSON object; write each object on a line of its own';
const AN_ARRAY = 'the line starts a JSON array; write each object on a line of its own, with no brackets or commas between';

/** Finds the values of one line. */
export class LineScanner {
  readonly names: string[] = [];
  readonly kinds = new Uint8Array(MAX_COLUMNS);
  readonly starts = new Int32Array(MAX_COLUMNS);
  readonly ends = new Int32Array(MAX_COLUMNS);
  /** Why the last line was refused, and whether that stops the run. */
  fault = '';
  fatal = false;

  private readonly positions = new Map<string, number>();
  /** Each `"name":`, to try before a name is decoded. */
  private readonly spellings = new ByteBuffer();
  private readonly spellingStarts = [0];
  /** The column that came after each column (at index + 1) on the line before. */
  private readonly successors = new Int32Array(MAX_COLUMNS + 1);

  /** With `learns`, a new field becomes a column. */
  constructor(
    names: string[],
    private readonly learns: boolean,
  ) {
    for (const name of names) this.addColumn(name);
  }

  /** Returns the position of the line's LF, or -1. */
  scan(memory: Memory, at: number): number {
    const { bytes, view } = memory;
    const { kinds, spellingStarts, successors } = this;
    let width = this.names.length;
    for (let column = 0; column < width; column++) kinds[column] = ABSENT;
    const limit = bytes.length - 8;
    if (bytes[at] !== OPEN_OBJECT) return this.refuse(bytes[at] === OPEN_ARRAY ? AN_ARRAY : NOT_JSON);
    at = skipSpace(bytes, at + 1);
    for (let previous = 0, more = bytes[at] !== CLOSE_OBJECT; more;) {
      let column = successors[previous];
      const length = column < width ? spellingStarts[column + 1] - spellingStarts[column] : 0;
      if (length > 0 && at + length < limit && equalText(view, at, this.spellings.view, spellingStarts[column], length)) {
        at += length;
      } else {
        const end = skipName(memory, at);
        column = end < 0 ? this.refuse(NOT_JSON) : this.find(JSON.parse(bytes.toString('utf8', at, end - 1)) as string);
        if (column < 0) return -1;
        successors[previous] = column;
        width = this.names.length;
        at = end;
      }
      if (kinds[column] !== ABSENT) return this.refuse(`the field ${shown(this.names[column])} appears twice; keep one`);
      at = this.scanValue(memory, skipSpace(bytes, at), column);
      if (at < 0) return this.refuse(NOT_JSON);
      at = skipSpace(bytes, at);
      more = bytes[at] === COMMA;
      if (more) at = skipSpace(bytes, at + 1);
      previous = column + 1;
    }
    if (bytes[at] !== CLOSE_OBJECT) return this.refuse(NOT_JSON);
    at = skipSpace(bytes, at + 1);
    return bytes[at] === LF ? at : this.refuse(NOT_JSON);
  }

  refuse(fault: string, fatal = false): number {
    this.fault = fault;
    this.fatal = fatal;
    return -1;
  }

  private scanValue(memory: Memory, start: number, column: number): number {
    const { bytes, view } = memory;
    let end: number;
    if (bytes[start] === QUOTE) {
      end = nextSpecial(view, start + 1);
      if (bytes[end] === QUOTE && end > start + 1) {
        this.enter(column, PLAIN, start + 1, end);
        return end + 1;
      }
      while (bytes[end] === COMMA) end = nextSpecial(view, end + 1);
      const kind = bytes[end] === BACKSLASH ? ESCAPED : QUOTED;
      end = skipRestOfString(memory, end);
      this.enter(column, kind, start, end);
    } else if (bytes[start] === OPEN_OBJECT || bytes[start] === OPEN_ARRAY) {
      end = skipValue(memory, start);
      this.enter(column, NESTED, start, end);
    } else {
      end = skipLiteral(memory, start);
      this.enter(column, view.getInt32(start, true) === NULL ? EMPTY : LITERAL, start, end);
    }
    return end;
  }

  private enter(column: number, kind: number, start: number, end: number): void {
    this.kinds[column] = kind;
    this.starts[column] = start;
    this.ends[column] = end;
  }

  private find(name: string): number {
    const column = this.positions.get(name);
    if (column !== undefined) return column;
    if (!this.learns) {
      return this.refuse(
        `the field ${shown(name)} is not on the first lines, which settle the columns; add it to the first line, as null`,
        true,
      );
    }
    if (this.names.length < MAX_COLUMNS) return this.addColumn(name);
    return this.refuse('there are more than the limit of 10,000 columns; leave some fields out', true);
  }

  private addColumn(name: string): number {
    this.positions.set(name, this.names.length);
    this.spellings.appendText(`${JSON.stringify(name)}:`);
    this.spellingStarts.push(this.spellings.used);
    return this.names.push(name) - 1;
  }
}
