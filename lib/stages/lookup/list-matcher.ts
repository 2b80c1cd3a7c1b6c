import type { Batch } from '../../rows/batch.js';
import type { Memory } from '../../rows/bytes.js';
import type { Keys } from '../../rows/keys.js';
import { payloadOf } from '../../store/format.js';
import { rowWidth } from '../../store/stored-row.js';
import type { Table } from '../../store/table.js';
import { Candidates } from './candidates.js';
import type { FieldOrder, Test } from './conditions.js';
import { type Matcher, allHold } from './matchers.js';
import { RangeIndex, type Search } from './range-index.js';

/** A key with at most this many rows is searched from end to end, unless they have to be sorted. */
const SHORT_LIST = 8;

/** For a static cache, where a key may have any number of rows. */
export class ListMatcher implements Matcher, Search {
  memory!: Memory;
  readonly best: boolean;
  readonly limit: number;
  private readonly table: Table;
  private readonly keys: Keys;
  private readonly rows: Candidates;
  private readonly tests: Test[];
  private readonly orders: FieldOrder[];
  private readonly backwards: boolean;
  private readonly bounds: Test[];
  private readonly others: Test[];
  /** By the place of a key's first record: its rows, most wanted first, or their index. */
  private readonly prepared = new Map<number, Int32Array | RangeIndex>();
  private readonly matches: number[] = [];
  /** The address of the only match, where it has just been read; else -1. */
  private only = -1;
  private batch!: Batch;
  private inputRow = 0;

  constructor(table: Table, keys: Keys, tests: Test[], orders: FieldOrder[], onMultiple: string) {
    this.table = table;
    this.keys = keys;
    this.rows = new Candidates(table, keys);
    this.tests = tests;
    this.orders = orders;
    this.backwards = onMultiple === 'last';
    this.best = onMultiple === 'first' || onMultiple === 'last';
    this.limit = this.best ? 1 : onMultiple === 'all' ? Infinity : 2;
    const ranges = tests.filter((test) => test.sign !== 0).sort((a, b) => b.sign - a.sign);
    this.bounds = ranges.length > 2 ? [ranges[0], ranges[ranges.length - 1]] : ranges;
    this.others = tests.filter((test) => !this.bounds.includes(test));
  }

  match(batch: Batch, row: number, i: number): number {
    const { table } = this;
    if (table.list[i] !== 0) return this.matchList(batch, row, i);
    const record = table.record(i);
    const { view } = (this.memory = table.regions[table.region[i]]);
    this.only = payloadOf(view, record);
    // A row of no fields is how a partial cache remembers that its source lacks the key.
    return rowWidth(view, this.only) > 0 && allHold(this.tests, batch, row, this.memory, this.only) ? 1 : 0;
  }

  row(n: number): number {
    if (this.only >= 0) return this.only;
    const row = this.rows.row(this.matches[n]);
    this.memory = this.rows.memory;
    return row;
  }

  accepts(member: number): boolean {
    return this.others.length === 0 || this.meets(this.others, member);
  }

  private meets(tests: Test[], member: number): boolean {
    const stored = this.rows.row(member);
    return (
      stored >= 0 && rowWidth(this.rows.memory.view, stored) > 0 && allHold(tests, this.batch, this.inputRow, this.rows.memory, stored)
    );
  }

  private matchList(batch: Batch, row: number, i: number): number {
    const { matches, table } = this;
    const place = table.region[i] * 2 ** 28 + (table.offset[i] >> 2);
    const length = this.rows.select(i);
    const asStored = this.orders.length === 0 && (length <= SHORT_LIST || this.bounds.length === 0);
    const prepared = asStored ? undefined : (this.prepared.get(place) ?? this.prepare(place, length));
    this.batch = batch;
    this.inputRow = row;
    this.only = -1;
    if (prepared instanceof RangeIndex) {
      // With no key, every row of the group is going to search this same index.
      if (i === 0 && this.keys.lengths[0] === 0) prepared.expect(batch, row, this.keys.count);
      return prepared.search(batch, row, this, matches);
    }
    let count = 0;
    for (let n = 0, end = prepared?.length ?? length; n < end && count < this.limit; n++) {
      const member = prepared ? prepared[n] : this.backwards ? length - 1 - n : n;
      if (this.meets(this.tests, member)) matches[count++] = member;
    }
    return count;
  }

  private prepare(place: number, length: number): Int32Array | RangeIndex {
    const { rows, bounds } = this;
    const members = new Int32Array(length);
    let count = 0;
    for (let n = 0; n < length; n++) if (rows.row(n) >= 0) members[count++] = n;
    const byRank = rows.sort(members.subarray(0, count), this.orders);
    if (this.backwards) byRank.reverse();
    const prepared = count > SHORT_LIST && bounds.length > 0 ? new RangeIndex(rows, byRank, bounds[0], bounds[1]) : byRank;
    if (count > SHORT_LIST) this.prepared.set(place, prepared);
    return prepared;
  }
}
