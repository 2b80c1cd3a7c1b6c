import { warm } from '../../rows/bytes.js';
import { GROUP } from '../../rows/keys.js';
import type { Bound } from './bound.js';
import type { Candidates } from './candidates.js';
import { ENTRY, FIRST, FLOATS, INTS, MEMBER, RANK, type RangeEntries, SECOND, TOUCHED, WIDEST_BEFORE } from './range-entries.js';
import { type Stretches, stretchOf } from './sorting.js';

/** What a search wants. It is told of each row that meets both bounds, and returns whether the row meets the other conditions. */
export interface Search {
  /** With `best`, only the row of the least rank is wanted. Otherwise the search stops after `limit` rows. */
  best: boolean;
  limit: number;
  accepts(member: number): boolean;
}

/** What `narrow` gives in place of a member. No record has either ref. */
export const NONE = 0;
export const SEVERAL = 1;

// Scratch for `narrow`, which all of a thread's indexes share.
const stretchFor = new Int32Array(GROUP);
const addresses = new Int32Array(GROUP);

/** A binary tree over the entries. It has each subtree's entry with the widest second bound, and its least rank. */
interface Tree {
  leaves: number;
  widest: Int32Array;
  leastRank: Int32Array;
}

/**
 * The rows of one key, ordered for range conditions. Sorted by the first bound, the rows that meet it are a prefix. Where ranges
 * do not overlap, only the last of those can match. Elsewhere a search enters only the subtrees that can hold a better match,
 * however the ranges nest. `i` is a row of the group that the bounds have read.
 */
export class RangeIndex {
  private readonly rows: Candidates;
  private readonly first: Bound;
  private readonly second?: Bound;
  private readonly length: number;
  private readonly bytes: Uint8Array;
  private readonly floats: Float64Array;
  private readonly ints: Int32Array;
  private readonly stretches: Stretches;
  private tree?: Tree;
  /** The entries that the search under way has found. */
  private readonly found: number[] = [];
  private count = 0;

  constructor({ length, buffer, stretches, exact }: RangeEntries, rows: Candidates, bounds: Bound[]) {
    this.rows = rows;
    [this.first, this.second] = bounds;
    this.length = length;
    this.bytes = new Uint8Array(buffer);
    this.floats = new Float64Array(buffer);
    this.ints = new Int32Array(buffer);
    this.stretches = stretches;
    // Another thread may have sorted them.
    bounds.forEach(({ test }, n) => (test.order.exact &&= exact[n]));
  }

  /**
   * For each row from `start` up to `end`, finds the one member that meets both bounds, or NONE, or SEVERAL where it takes a
   * `search` to tell. It first touches all that it will read, in short loops, so that the cache misses overlap.
   */
  narrow(start: number, end: number, members: Int32Array): void {
    const { stretches } = this;
    const { inputs } = this.first;
    const { starts } = stretches;
    const count = end - start;
    for (let n = 0; n < count; n++) stretchFor[n] = stretchOf(stretches, inputs[start + n]);
    for (let n = 0; n < count; n++) addresses[n] = starts[stretchFor[n]];
    for (let n = 0, last = Math.max(this.length - TOUCHED, 0); n < count; n++)
      addresses[n] = Math.min(Math.max(addresses[n] - 1, 0), last) * ENTRY;
    warm(this.bytes, addresses, count, (TOUCHED - 1) * ENTRY);
    for (let n = 0; n < count; n++) {
      this.rows.select(start + n);
      members[start + n] = this.only(start + n, this.prefix(start + n, stretchFor[n]) - 1);
    }
  }

  /** Puts the members found into `matches`, most wanted first, and returns how many there are. */
  search(i: number, search: Search, matches: number[]): number {
    const tree = (this.tree ??= this.buildTree());
    this.count = 0;
    this.visit(tree, 1, 0, tree.leaves, this.prefix(i, stretchOf(this.stretches, this.first.inputs[i])), i, search);
    const entries = this.count > 1 ? this.found.slice(0, this.count).sort((a, b) => this.rank(a) - this.rank(b)) : this.found;
    for (let n = 0; n < this.count; n++) matches[n] = this.member(entries[n]);
    return this.count;
  }

  private member(entry: number): number {
    return this.ints[entry * INTS + MEMBER];
  }

  private rank(entry: number): number {
    return this.ints[entry * INTS + RANK];
  }

  /** How many entries meet the first bound. */
  private prefix(i: number, stretch: number): number {
    const { first, floats, stretches } = this;
    let end = stretches.starts[stretch];
    for (let high = stretches.starts[stretch + 1]; end < high;) {
      const middle = (end + high) >> 1;
      if (first.meets(i, floats[middle * FLOATS + FIRST], this.member(middle))) end = middle + 1;
      else high = middle;
    }
    return end;
  }

  /** `last` is the last entry that meets the first bound. */
  private only(i: number, last: number): number {
    const { second, floats } = this;
    if (last < 0) return NONE;
    if (second ? second.mayMeet(i, floats[last * FLOATS + WIDEST_BEFORE]) : last > 0) return SEVERAL;
    return this.meetsSecond(i, last) ? this.member(last) : NONE;
  }

  private meetsSecond(i: number, entry: number): boolean {
    return !this.second || this.second.meets(i, this.floats[entry * FLOATS + SECOND], this.member(entry));
  }

  /** Searches the entries from `start` up to `start + size` that are below `end`. */
  private visit(tree: Tree, node: number, start: number, size: number, end: number, i: number, search: Search): void {
    const { found } = this;
    const { widest, leastRank } = tree;
    if (start >= end || (search.best ? this.count > 0 && leastRank[node] >= this.rank(found[0]) : this.count >= search.limit)) return;
    if (!this.meetsSecond(i, widest[node])) return;
    if (size === 1) {
      if (!search.accepts(this.member(start))) return;
      if (search.best) this.count = 0;
      found[this.count++] = start;
      return;
    }
    const half = size >> 1;
    const better = leastRank[node * 2] < leastRank[node * 2 + 1] ? 0 : 1;
    this.visit(tree, node * 2 + better, start + better * half, half, end, i, search);
    this.visit(tree, node * 2 + 1 - better, start + (1 - better) * half, half, end, i, search);
  }

  private buildTree(): Tree {
    const { length } = this;
    const leaves = 2 ** Math.ceil(Math.log2(length));
    const widest = new Int32Array(leaves * 2).fill(-1);
    const leastRank = new Int32Array(leaves * 2).fill(length);
    for (let entry = 0; entry < length; entry++) {
      widest[leaves + entry] = entry;
      leastRank[leaves + entry] = this.rank(entry);
    }
    for (let node = leaves - 1; node > 0; node--) {
      leastRank[node] = Math.min(leastRank[node * 2], leastRank[node * 2 + 1]);
      widest[node] = this.wider(widest[node * 2], widest[node * 2 + 1]);
    }
    return { leaves, widest, leastRank };
  }

  /** Of two entries, the one whose second bound more inputs meet. `b` is -1 past the last entry. */
  private wider(a: number, b: number): number {
    const { second, floats } = this;
    if (!second || b < 0) return a;
    const difference = floats[a * FLOATS + SECOND] - floats[b * FLOATS + SECOND];
    return (difference || this.rows.breakTie(second.test.order, this.member(a), this.member(b))) < 0 ? a : b;
  }
}
