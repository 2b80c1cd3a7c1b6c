import type { BadRow, Batch } from '../../rows/batch.js';
import { shown } from '../../rows/errors.js';
import { GROUP, KEY_MISFIT, KEY_WHOLE, KeyEncoder, type KeyPlan } from '../../rows/keys.js';
import { type Shard, ShardCheck } from '../../rows/shards.js';
import type { SegmentHandle } from '../../store/segment.js';
import { Table } from '../../store/table.js';
import { type Operator, type Outcome, swap } from '../step.js';
import { TypeCheck, type TypedColumn } from '../type-check.js';
import { FieldOrder, type OrderPlan, Test, type TestPlan } from './conditions.js';
import { type JoinPlan, Joiner } from './joiner.js';
import { ListMatcher } from './list-matcher.js';
import { type MissedKey, MissTally } from './miss-tally.js';
import type { RangeEntries } from './range-entries.js';
import { VersionMatcher } from './version-matcher.js';

export interface LookupPlan extends JoinPlan {
  kind: 'lookup';
  segments: SegmentHandle[];
  dynamic: boolean;
  /** The reference, for messages. */
  label: string;
  key: KeyPlan;
  shard?: Shard;
  tests: TestPlan[];
  orders: OrderPlan[];
  checks: TypedColumn[];
  asOf?: TypedColumn;
  /** The input columns of all the conditions, for messages. */
  named: { name: string; column: number }[];
  /** Roughly how much of a record, from its start, the lookup reads. */
  share?: number;
  /** What one thread may spend on the indexes of keys with many rows. */
  indexMemory?: number;
  /** From `withSharedRanges`. */
  ranges?: RangeEntries;
  onMultiple: string;
  onMiss: string;
  width: number;
}

export interface LookupOutcome extends Outcome {
  read: number;
  matched: number;
  missed: number;
  misses: MissedKey[];
}

/** In the place of a count of matches: the row has none, and is written all the same. */
const KEPT = -1;

/** One thread's half of a lookup stage: it probes the cache and writes the enriched rows. */
class Lookup {
  private readonly plan: LookupPlan;
  private readonly keys: KeyEncoder;
  private readonly shard?: ShardCheck;
  private readonly table: Table;
  /** A dynamic cache has the first, and any other the second. */
  private readonly versions?: VersionMatcher;
  private readonly lists?: ListMatcher;
  private readonly joiner: Joiner;
  private readonly types: TypeCheck;
  private readonly tally = new MissTally();
  private readonly manyAreBad: boolean;
  private readonly missIsBad: boolean;
  private readonly missIsKept: boolean;
  private bad: BadRow[] = [];
  private matched = 0;
  private missed = 0;

  constructor(plan: LookupPlan) {
    const tests = plan.tests.map((test) => new Test(test));
    const orders = plan.orders.map((order) => new FieldOrder(order));
    this.plan = plan;
    this.keys = new KeyEncoder(plan.key);
    this.shard = plan.shard && new ShardCheck(plan.key, plan.shard);
    this.table = new Table(plan.segments, plan.share);
    this.versions = plan.dynamic ? new VersionMatcher(this.table, this.keys, tests, plan.asOf) : undefined;
    this.lists = plan.dynamic ? undefined : new ListMatcher(this.table, this.keys, tests, orders, plan);
    this.joiner = new Joiner(this.table, plan);
    this.types = new TypeCheck(plan.checks);
    this.manyAreBad = plan.onMultiple === 'error';
    this.missIsBad = plan.onMiss === 'fail' || plan.onMiss === 'reject';
    this.missIsKept = !this.missIsBad && plan.onMiss !== 'drop';
  }

  run(batch: Batch, out: Batch): LookupOutcome {
    const { keys } = this;
    this.bad = [];
    this.matched = this.missed = 0;
    out.reserve(batch.used * 2);
    out.reserveRows(batch.rows);
    for (let from = 0; from < batch.rows; from += GROUP) {
      keys.encode(batch, from, Math.min(batch.rows, from + GROUP));
      this.table.probe(keys);
      (this.versions ?? this.lists)?.settle(batch, from, this.joiner.found);
      this.enrich(batch, from, out);
    }
    return { bad: this.bad, read: batch.rows, matched: this.matched, missed: this.missed, misses: this.tally.drain(batch, keys) };
  }

  /** For a cache with no key. */
  sortRanges(): RangeEntries | undefined {
    this.table.probe(this.keys.only(this.keys.view, 0, 0, this.plan.key.seed));
    return this.lists?.sortRanges(0, true);
  }

  /** Rows that give one output row each are written in stretches. */
  private enrich(batch: Batch, from: number, out: Batch): void {
    const { joiner } = this;
    const { found } = joiner;
    const { count } = this.keys;
    let first = 0;
    let settled = 0;
    for (let i = 0; i < count; i++) {
      if (found[i] !== 0) {
        settled++;
        continue;
      }
      const matches = this.decide(batch, from + i, i);
      if (matches === KEPT) continue;
      if (first < i) joiner.write(batch, from, first, i, out);
      first = i + 1;
      for (let n = 0; n < matches; n++) {
        found[i] = (this.lists as ListMatcher).moveTo(n);
        joiner.write(batch, from, i, i + 1, out);
      }
    }
    joiner.write(batch, from, first, count, out);
    this.matched += settled;
  }

  /** For a row that is not settled: how many of its key's listed rows to write, or KEPT. */
  private decide(batch: Batch, row: number, i: number): number {
    const { keys, lists } = this;
    const state = keys.states[i];
    const fault = state >= KEY_MISFIT ? keys.fault(batch, row, state) : (this.types.fault(batch, row) ?? this.versions?.fault(batch, row));
    if (fault !== undefined) return this.refuse(batch, row, fault);
    const matches = lists && this.table.region[i] >= 0 ? lists.match(batch, row, i) : 0;
    if (matches === 0) return this.onMiss(batch, row, i);
    if (matches > 1 && this.manyAreBad) {
      const several = `${this.describe(batch, row)} matches several rows of ${this.plan.label}`;
      return this.refuse(batch, row, `${several}; choose with --on-multiple first, last or all`);
    }
    this.matched++;
    return matches;
  }

  private onMiss(batch: Batch, row: number, i: number): number {
    if (this.shard && this.keys.states[i] === KEY_WHOLE) {
      this.shard.find(batch, row, row + 1);
      const stray = this.shard.fault(batch, row, 0);
      if (stray !== undefined) return this.refuse(batch, row, stray, 'fatal');
    }
    this.missed++;
    if (this.plan.key.parts.length > 0) this.tally.add(this.keys.hashes[i], row);
    if (!this.missIsBad) return this.missIsKept ? KEPT : 0;
    const reason = `${this.describe(batch, row)} has no match in ${this.plan.label}`;
    if (this.plan.onMiss === 'reject') return this.refuse(batch, row, reason, 'miss');
    return this.refuse(batch, row, `${reason}; add it there, or choose another --on-miss`, 'fatal');
  }

  private refuse(batch: Batch, row: number, reason: string, kind?: BadRow['kind']): 0 {
    this.bad.push(batch.badRow(row, reason, kind));
    return 0;
  }

  private describe(batch: Batch, row: number): string {
    return this.plan.named.map(({ name, column }) => `${name} ${shown(batch.value(row, column))}`).join(', ');
  }
}

/** With no key, all rows search one range index. This sorts it for every thread. */
export function withSharedRanges(plan: LookupPlan): LookupPlan {
  return { ...plan, ranges: new Lookup(plan).sortRanges() };
}

export function lookupOperator(plan: LookupPlan): Operator<LookupOutcome> {
  const lookup = new Lookup(plan);
  return (work, indexed) => {
    const outcome = lookup.run(work.batch, work.spare.reset(plan.width, indexed));
    swap(work);
    return outcome;
  };
}
