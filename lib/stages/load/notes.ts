// What the parallel half of a load tells the ordered half. The notes have one note for each row and one for the end, then with a
// time column each row's time, then the records that the notes point to.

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

export const NOTE = 32;
export const VERDICT = 0;
/** -1 for a key that the cache lacks. */
export const ORDINAL = 4;
/** Where the key's record is. */
export const REGION = 8;
export const OFFSET = 12;
/** The region of a record that is in the notes themselves. Its offset is -1 where a sweep did not think it needed. */
export const IN_NOTES = -1;
export const HASH = 16;
/** The address of the drafted record, in the notes. */
export const DRAFT = 20;
/** How many rows and bytes of output were drafted before this row. */
export const ROWS_BEFORE = 24;
export const BYTES_BEFORE = 28;

// After a drafted record: where the drafted output has the surrogate key, how many compared columns change, and their numbers.
export const KEY_AT = 0;
export const CHANGED_COUNT = 4;
export const CHANGED = 8;

/** A time is its seconds, then its nanoseconds. */
export const TIME = 12;
export const timeAt = (rows: number, row: number): number => (rows + 1) * NOTE + row * TIME;
