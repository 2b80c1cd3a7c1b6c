import type { Batch } from '../../rows/batch.js';
import { ByteBuffer, copyText, equalText } from '../../rows/bytes.js';
import { COMMA, QUOTE } from '../../rows/field.js';
import { ABSENT, type LineScanner, PLAIN } from './scanner.js';
import { NULL, copyUntilSpecial, nextSpecial, skipLiteral } from './syntax.js';

/**
 * What lies around the values of a line that the scanner has accepted. Programs write every line alike, so most lines are
 * these same bytes around simple values, and become a row in one pass. The scanner takes all the others.
 */
export class Template {
  known = false;
  /** What goes before each value, and then what ends the line. */
  private readonly gaps = new ByteBuffer();
  private readonly gapStarts: Int32Array;

  constructor(private readonly width: number) {
    this.gapStarts = new Int32Array(width + 2);
  }

  /** Takes after the line that was just scanned, from `start` to its LF at `end`, if that has every column in order. */
  learn({ kinds, starts, ends }: LineScanner, text: ByteBuffer, start: number, end: number): void {
    const { gaps, gapStarts, width } = this;
    gaps.used = 0;
    for (let column = 0; column < width; column++) {
      const quote = kinds[column] === PLAIN ? 1 : 0;
      if (kinds[column] === ABSENT || starts[column] < start) return;
      gaps.append(text.view, start, starts[column] - quote);
      gapStarts[column + 1] = gaps.used;
      start = ends[column] + quote;
    }
    gaps.append(text.view, start, end + 1);
    gapStarts[width + 1] = gaps.used;
    this.known = true;
  }

  /** Adds the line at `at`, which is valid UTF-8, and returns the position of its LF. If it does not fit, adds nothing and returns -1. */
  addRow(text: ByteBuffer, at: number, batch: Batch, line: number): number {
    const { gapStarts, width } = this;
    const { view, used } = text;
    const gaps = this.gaps.view;
    batch.beginRow(line);
    // A row is never longer than its line.
    batch.reserve(used - at);
    const { view: out, starts, cursor } = batch;
    let to = batch.used;
    for (let column = 0; ; column++) {
      const length = gapStarts[column + 1] - gapStarts[column];
      if (at + length > used || !equalText(view, at, gaps, gapStarts[column], length)) return -1;
      at = (at + length) | 0;
      if (column === width) break;
      starts[cursor + column] = to;
      let end: number;
      if (view.getUint8(at) === QUOTE) {
        end = copyUntilSpecial(view, at + 1, out, to);
        if (view.getUint8(end) === QUOTE && end > at + 1) {
          to = (to + end - at - 1) | 0;
        } else {
          // With a comma in it, or nothing, a string is a field with its quotes.
          while (view.getUint8(end) === COMMA) end = nextSpecial(view, end + 1);
          if (view.getUint8(end) !== QUOTE) return -1;
          to = copyText(view, at, end + 1, out, to);
        }
        end++;
      } else {
        end = skipLiteral(text, at);
        if (end < 0) return -1;
        if (view.getInt32(at, true) !== NULL) to = copyText(view, at, end, out, to);
      }
      out.setUint8(to++, COMMA);
      at = end;
    }
    batch.used = to;
    batch.cursor = cursor + width;
    batch.endRow();
    return at - 1;
  }
}
