// What the parallel half of a load tells the ordered half. The notes have one note for each row and one for the end, then with a
// time column each row's time, then the records that the notes point to.
import { type ByteBuffer, wordsOver } from '../../rows/bytes.js';

// The verdicts. With the first four the sorter has drafted the row's output, which holds if the run has left its key alone.
/** Equal to the cache, and tells it nothing new. */
export const SAME = 0;
/** Equal to the cache, at a time that the cache does not have. */
export const SIGHTED = 1;
/** These two come with a draft of the key's record as well. */
export const INSERTS = 2;
export const UPDATES = 3;
/** These two are for the rules to decide. */
export const LOADS = 4;
export const DELETES = 5;
export const BAD = 6;

// A note is this many words, and the next constants are their positions.
export const NOTE = 8;
export const VERDICT = 0;
/** -1 for a key that the cache lacks. */
export const ORDINAL = 1;
/** Where the key's record is. */
export const REGION = 2;
export const OFFSET = 3;
/** The region of a record that is in the notes themselves. Its offset is -1 where a sweep did not think it needed. */
export const IN_NOTES = -1;
export const HASH = 4;
/** The address of the drafted record, in the notes. */
export const DRAFT = 5;
/** How many rows and bytes of output were drafted before this row. */
export const ROWS_BEFORE = 6;
export const BYTES_BEFORE = 7;

// The words after a drafted record: where the drafted output has the surrogate key, how many compared columns change, and their numbers.
export const KEY_AT = 0;
export const CHANGED_COUNT = 1;
export const CHANGED = 2;

/** A time is its seconds, then its nanoseconds. */
const TIME = 12;
export const timeAt = (rows: number, row: number): number => (rows + 1) * NOTE * 4 + row * TIME;

/** Notes as words. Their memory changes when they grow, so ask again after anything has been appended. */
export class NoteWords {
  private view?: DataView;
  private words: Int32Array = new Int32Array(0);

  of({ view }: ByteBuffer): Int32Array {
    if (view !== this.view) {
      this.view = view;
      this.words = wordsOver(view.buffer);
    }
    return this.words;
  }
}
