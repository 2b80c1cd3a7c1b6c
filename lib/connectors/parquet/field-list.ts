import { isUtf8 } from 'node:buffer';
import { Batch } from '../../rows/batch.js';
import { grownInts, sharedInts } from '../../rows/bytes.js';
import { COMMA, CR, LF, QUOTE } from '../../rows/field.js';
import { addText } from '../objects/values.js';
import type { Physical, Spelling } from './spelling.js';

/** Spaces. They lie between the strings, so that all can be checked and searched as one text. */
const FILLER = 0x20202020;

/** The values of a page or a dictionary, as fields. Field `i` is `view[spans[2 * i], spans[2 * i + 1])`. */
export class FieldList {
  length = 0;
  view: DataView;
  spans = sharedInts(16);
  private readonly text = new Batch();
  /** Which strings have to be quoted. */
  private marks = sharedInts(16);

  constructor() {
    this.view = this.text.view;
  }

  /** With no `spell`, the values are UTF-8. */
  fill(values: ArrayLike<Physical | string | null>, spell: Spelling['text']): this {
    if (!spell) return this.fillStrings(values as ArrayLike<Uint8Array | null>);
    const { text, spans } = this.begin(values.length);
    for (let i = 0; i < values.length; i++) {
      spans[2 * i] = text.used;
      addText(text, values[i] === null ? null : spell(values[i] as never));
      spans[2 * i + 1] = text.used - 1;
    }
    this.view = text.view;
    return this;
  }

  /** Takes strings that each follow their length: one for each entry of `present` that is not zero. They stay where they lie. */
  fillPlain(strings: Uint8Array, present: Uint8Array): this {
    const { text, spans, marks } = this.begin(present.length);
    text.appendBytes(strings);
    const { view, used } = text;
    let at = 0;
    for (let i = 0; i < present.length; i++) {
      let start = at;
      if (present[i] !== 0) {
        const length = view.getInt32(at, true);
        view.setInt32(at, FILLER, true);
        start += 4;
        if (length < 0 || length > used - start) throw new Error('a string runs past its page');
        if (length === 0) marks[i] = 1;
        at = start + length;
      }
      spans[2 * i] = start;
      spans[2 * i + 1] = at;
    }
    text.used = at;
    this.quoteStrings();
    return this;
  }

  /** Takes fields of a dictionary: the next of `picks` for each entry of `present` that is not zero. */
  fillPicked(dictionary: FieldList, picks: Int32Array, present: Uint8Array): this {
    const { spans } = this.begin(present.length);
    const { length, spans: entries } = dictionary;
    for (let i = 0, next = 0; i < present.length; i++) {
      if (present[i] === 0) {
        spans[2 * i] = spans[2 * i + 1] = 0;
        continue;
      }
      const pick = picks[next++];
      if (pick < 0 || pick >= length) throw new Error('a page points outside its dictionary');
      spans[2 * i] = entries[2 * pick];
      spans[2 * i + 1] = entries[2 * pick + 1];
    }
    this.view = dictionary.view;
    return this;
  }

  private fillStrings(strings: ArrayLike<Uint8Array | null>): this {
    const { text, spans, marks } = this.begin(strings.length);
    for (let i = 0; i < strings.length; i++) {
      const string = strings[i];
      spans[2 * i] = text.used;
      if (string !== null) text.appendBytes(string);
      if (string?.length === 0) marks[i] = 1;
      spans[2 * i + 1] = text.used;
      text.reserve(1);
      text.view.setUint8(text.used++, FILLER);
    }
    this.quoteStrings();
    return this;
  }

  private begin(length: number): { text: Batch; spans: Int32Array; marks: Int32Array } {
    this.length = length;
    this.spans = grownInts(this.spans, 2 * length);
    this.marks = grownInts(this.marks, length).fill(0, 0, length);
    return { text: this.text.reset(0, false), spans: this.spans, marks: this.marks };
  }

  /** Most strings are fields as they stand. A native search finds the others, and their quoted forms go after all the strings. */
  private quoteStrings(): void {
    const { length, spans, marks } = this;
    const strings = this.text.contents();
    if (!isUtf8(strings)) throw new Error('a text column is not UTF-8');
    for (const special of [QUOTE, COMMA, CR, LF]) {
      for (let i = 0, at = strings.indexOf(special); at >= 0; at = strings.indexOf(special, spans[2 * i + 1])) {
        while (spans[2 * i + 1] <= at) i++;
        marks[i] = 1;
      }
    }
    for (let i = 0; i < length; i++) if (marks[i] !== 0) this.quote(i);
    this.view = this.text.view;
  }

  private quote(i: number): void {
    const { text, spans } = this;
    const start = spans[2 * i];
    const end = spans[2 * i + 1];
    text.reserve(2 * (end - start) + 2);
    const { bytes } = text;
    let at = (spans[2 * i] = text.used);
    bytes[at++] = QUOTE;
    for (let from = start; from < end; from++) if ((bytes[at++] = bytes[from]) === QUOTE) bytes[at++] = QUOTE;
    bytes[at++] = QUOTE;
    text.used = spans[2 * i + 1] = at;
  }
}
