import type { Batch } from '../../rows/batch.js';
import { GROUP, type Keys } from '../../rows/keys.js';
import { payloadOffset } from '../../store/format.js';
import { rowWidth } from '../../store/stored-row.js';
import type { Table } from '../../store/table.js';
import { Bound } from './bound.js';
import { Candidates } from './candidates.js';
import { type FieldOrder, type Test, allHold } from './conditions.js';
import { IndexBudget, ORDER_BYTES, RANGE_BYTES } from './index-budget.js';
import { type RangeEntries, sortRanges } from './range-entries.js';
import { NONE, RangeIndex, SEVERAL, type Search } from './range-index.js';

/** A key with at most this many rows is searched from end to end, unless they have to be sorted. */
const SHORT_LIST = 8;

interface ListRules {
  onMultiple: string;
  label: string;
  indexMemory?: number;
  ranges?: RangeEntries;
}

/** For a static cache, where a key may have any number of rows. */
export class ListMatcher implements Search {
  readonly best: boolean;
  readonly limit: number;
  private readonly table: Table;
  private readonly keys: Keys;
  private readonly rows: Candidates;
  private readonly tests: Test[];
  private readonly orders: FieldOrder[];
  private readonly backwards: boolean;
  /** The conditions that an index settles, at most two, and the rest. */
  private readonly bounds: Bound[];
  private readonly others: Test[];
  /** For keys with long lists, by the place of the first record: their members, most wanted first, or their index. */
  private readonly sorted = new Map<number, Int32Array>();
  private readonly indexes = new Map<number, RangeIndex>();
  private readonly budget: IndexBudget;
  /** Where there is no key, the entries of the one index may come sorted. Others are sorted by each thread that meets their key. */
  private readonly shared?: RangeEntries;
  /** For each key of the group: its index if it has one, and the member that this leads to. */
  private readonly indexOf = new Array<RangeIndex | undefined>(GROUP).fill(undefined);
  private readonly leads = new Int32Array(GROUP);
  private readonly matches: number[] = [];
  private batch!: Batch;
  private inputRow = 0;

  constructor(
    table: Table,
    keys: Keys,
    tests: Test[],
    orders: FieldOrder[],
    { onMultiple, label, indexMemory, ranges: shared }: ListRules,
  ) {
    this.budget = new IndexBudget(label, indexMemory);
    this.shared = shared;
    this.table = table;
    this.keys = keys;
    this.rows = new Candidates(table, keys);
    this.tests = tests;
    this.orders = orders;
    this.backwards = onMultiple === 'last';
    this.best = onMultiple === 'first' || onMultiple === 'last';
    this.limit = this.best ? 1 : onMultiple === 'all' ? Infinity : 2;
    const ranges = tests.filter((test) => test.sign !== 0).sort((a, b) => b.sign - a.sign);
    const indexed = ranges.length > 2 ? [ranges[0], ranges[ranges.length - 1]] : ranges;
    this.bounds = indexed.map((test) => new Bound(test, this.rows));
    this.others = tests.filter((test) => !indexed.includes(test));
  }

  /** Follows each probe. Where a key has just one row to offer and it matches, sets `found[i]` to its offset in its record; else to 0. */
  settle(batch: Batch, from: number, found: Int32Array): void {
    if (this.bounds.length > 0 && this.findIndexes()) this.searchIndexes(batch, from);
    const { table, indexOf } = this;
    const { region, list } = table;
    const { count, lengths } = this.keys;
    const tested = this.tests.length > 0;
    for (let i = 0; i < count; i++) {
      found[i] = 0;
      if (region[i] < 0 || list[i] !== 0) continue;
      const offset = payloadOffset(lengths[i]);
      const stored = table.record(i) + offset;
      const memory = table.regions[region[i]];
      // A row of no fields is how a partial cache remembers that its source lacks the key.
      if (rowWidth(memory.view, stored) === 0) continue;
      if (!tested || allHold(indexOf[i] ? this.others : this.tests, batch, from + i, memory, stored)) found[i] = offset;
    }
  }

  /** For a key that is there and not settled: how many rows match. At most 1 where one is picked, and 2 where more are an error. */
  match(batch: Batch, row: number, i: number): number {
    if (this.table.list[i] === 0) return 0;
    const { matches, rows } = this;
    this.batch = batch;
    this.inputRow = row;
    rows.select(i);
    const index = this.indexOf[i];
    if (index) return index.search(i, this, matches);
    const sorted = this.orders.length > 0 ? this.sortedMembers(i) : undefined;
    let count = 0;
    for (let n = 0, length = sorted?.length ?? rows.length; n < length && count < this.limit; n++) {
      const member = sorted ? sorted[n] : rows.member(this.backwards ? length - 1 - n : n);
      if (member !== 0 && this.meets(this.tests, member)) matches[count++] = member;
    }
    return count;
  }

  /** Moves the table's entry to match `n`, and returns the offset of its row in the record. */
  moveTo(n: number): number {
    this.rows.row(this.matches[n]);
    return payloadOffset(this.keys.lengths[this.rows.key]);
  }

  /** The entries of an index for key `i` of the last probe, unless it needs none. */
  sortRanges(i: number, shared: boolean): RangeEntries | undefined {
    const { table, rows, bounds } = this;
    rows.select(i);
    if (bounds.length === 0 || table.region[i] < 0 || table.list[i] === 0 || rows.length <= SHORT_LIST) return undefined;
    this.budget.admit(this.indexes, this.placeOf(i), rows.length, RANGE_BYTES);
    const orders = bounds.map(({ test }) => test.order);
    return sortRanges(rows, this.byRank(), orders, shared);
  }

  accepts(member: number): boolean {
    return this.others.length === 0 || this.meets(this.others, member);
  }

  private meets(tests: Test[], member: number): boolean {
    const stored = this.rows.row(member);
    return rowWidth(this.rows.memory.view, stored) > 0 && allHold(tests, this.batch, this.inputRow, this.rows.memory, stored);
  }

  private placeOf(i: number): number {
    return this.table.region[i] * 2 ** 28 + (this.table.offset[i] >> 2);
  }

  /** The members of the selected key, most wanted first. */
  private byRank(): Int32Array {
    const members = this.rows.sort(this.rows.members(), this.orders);
    return this.backwards ? members.reverse() : members;
  }

  private sortedMembers(i: number): Int32Array {
    const place = this.placeOf(i);
    if (this.rows.length <= SHORT_LIST) return this.byRank();
    let members = this.sorted.get(place);
    if (!members) {
      this.budget.admit(this.sorted, place, this.rows.length, ORDER_BYTES);
      this.sorted.set(place, (members = this.byRank()));
    }
    return members;
  }

  /** Returns whether any key of the group has an index. */
  private findIndexes(): boolean {
    const { indexOf } = this;
    const { region, list } = this.table;
    let any = false;
    let lastPlace = -1;
    let index: RangeIndex | undefined;
    for (let i = 0, count = this.keys.count; i < count; i++) {
      const place = region[i] >= 0 && list[i] !== 0 ? this.placeOf(i) : -1;
      if (place !== lastPlace) index = place < 0 ? undefined : (this.indexes.get(place) ?? this.buildIndex(i, place));
      lastPlace = place;
      indexOf[i] = index;
      any ||= index !== undefined;
    }
    return any;
  }

  private buildIndex(i: number, place: number): RangeIndex | undefined {
    const entries = this.shared ?? this.sortRanges(i, false);
    if (!entries) return undefined;
    const index = new RangeIndex(entries, this.rows, this.bounds);
    this.indexes.set(place, index);
    return index;
  }

  /** Neighbouring rows that have the same index search it together. Where there is no key, those are the whole group. */
  private searchIndexes(batch: Batch, from: number): void {
    const { bounds, indexOf, leads, table } = this;
    const { count } = this.keys;
    for (let n = 0; n < bounds.length; n++) bounds[n].read(batch, from, count, n > 0 ? bounds[0] : undefined);
    for (let start = 0, end = 1; start < count; start = end++) {
      const index = indexOf[start];
      while (end < count && indexOf[end] === index) end++;
      if (index) index.narrow(start, end, leads);
      else leads.fill(SEVERAL, start, end);
    }
    for (let i = 0; i < count; i++) {
      if (leads[i] === NONE) table.region[i] = -1;
      if (leads[i] === SEVERAL) leads[i] = 0;
    }
    table.choose(leads, count);
  }
}
