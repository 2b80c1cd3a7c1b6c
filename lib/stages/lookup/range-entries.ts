// The sorted part of a range index. It is plain data that never changes, so threads may share it.
import type { Candidates } from './candidates.js';
import type { FieldOrder } from './conditions.js';
import { type Stretches, sortedPositions, stretchesOf } from './sorting.js';

// An entry is 32 bytes, so that most searches read one cache line. It starts with three floats and ends with two integers.
export const ENTRY = 32;
export const FLOATS = 4;
export const FIRST = 0;
export const SECOND = 1;
/** The widest second bound of all the entries before. */
export const WIDEST_BEFORE = 2;
export const INTS = 8;
export const MEMBER = 6;
export const RANK = 7;
/** A search touches so many entries, so there is room for them in the shortest index. */
export const TOUCHED = 3;

export interface RangeEntries {
  length: number;
  /** In the order of the first bound. */
  buffer: ArrayBufferLike;
  /** Of the first bound. They cut the binary search short. */
  stretches: Stretches;
  /** For each bound, whether entries that tie are equal. */
  exact: boolean[];
}

/** `byRank` lists the selected key's members, most wanted first. `orders` are those of one bound or two. */
export function sortRanges(rows: Candidates, byRank: Int32Array, orders: FieldOrder[], shared: boolean): RangeEntries {
  const { length } = byRank;
  const allocate = (bytes: number): ArrayBufferLike => (shared ? new SharedArrayBuffer(bytes) : new ArrayBuffer(bytes));
  const [firsts, seconds = new Float64Array(length)] = orders.map((order) => rows.roughly(byRank, order));
  const stretches = stretchesOf(firsts, allocate);
  const ranks = sortedPositions(firsts, (a, b) => rows.breakTie(orders[0], byRank[a], byRank[b]), stretches);
  const buffer = allocate(Math.max(length, TOUCHED) * ENTRY);
  const [floats, ints] = [new Float64Array(buffer), new Int32Array(buffer)];
  gather(firsts, ranks, floats, FIRST);
  gather(seconds, ranks, floats, SECOND);
  link(byRank, ranks, floats, ints);
  return { length, buffer, stretches, exact: orders.map((order) => order.exact) };
}

/** One array at a time, because a short loop keeps more cache misses in flight. */
function gather(values: Float64Array, ranks: Int32Array, floats: Float64Array, place: number): void {
  for (let entry = 0; entry < ranks.length; entry++) floats[entry * FLOATS + place] = values[ranks[entry]];
}

function link(byRank: Int32Array, ranks: Int32Array, floats: Float64Array, ints: Int32Array): void {
  for (let entry = 0, widest = Infinity; entry < ranks.length; entry++) {
    ints[entry * INTS + MEMBER] = byRank[ranks[entry]];
    ints[entry * INTS + RANK] = ranks[entry];
    floats[entry * FLOATS + WIDEST_BEFORE] = widest;
    widest = Math.min(widest, floats[entry * FLOATS + SECOND]);
  }
}
