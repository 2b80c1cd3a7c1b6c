import { type BadRow, Batch } from '../../rows/batch.js';
import { shown } from '../../rows/errors.js';
import { GROUP, KEY_MISFIT, KEY_WHOLE, KeyEncoder, type KeyPlan } from '../../rows/keys.js';
import { type Shard, ShardCheck } from '../../rows/shards.js';
import { TimeReader } from '../../rows/time.js';
import { misfit } from '../../rows/values.js';
import { payloadOf } from '../../store/format.js';
import type { SegmentHandle } from '../../store/segment.js';
import { addStored, rowWidth } from '../../store/stored-row.js';
import { Table } from '../../store/table.js';
import { type Operator, type Outcome, swap } from '../step.js';
import { TypeCheck, type TypedColumn } from '../type-check.js';
import { FieldOrder, type OrderPlan, Test, type TestPlan } from './conditions.js';
import { ListMatcher } from './list-matcher.js';
import { type Matcher, VersionMatcher } from './matchers.js';
import { type MissedKey, MissTally } from './miss-tally.js';

/** Where a piece of an output row comes from. */
export const INPUT = 0;
export const REFERENCE = 1;
export const CONSTANT = 2;

export interface LookupPlan {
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
  onMultiple: string;
  onMiss: string;
  width: number;
  /** The output row for a match and for a miss, as triples of where from, first column and count. */
  hit: number[];
  miss: number[];
  constants: (string | null)[];
}

export interface LookupOutcome extends Outcome {
  read: number;
  matched: number;
  missed: number;
  misses: MissedKey[];
}

/** One thread's half of a lookup stage: it probes the cache and writes the enriched rows. */
class Lookup {
  private readonly plan: LookupPlan;
  private readonly keys: KeyEncoder;
  private readonly shard?: ShardCheck;
  private readonly table: Table;
  private readonly matcher: Matcher;
  private readonly types: TypeCheck;
  private readonly asOf?: TimeReader;
  private readonly hit: Int32Array;
  private readonly miss: Int32Array;
  private readonly constants = new Batch();
  private readonly tally = new MissTally();
  /** Whether a key's only row is its match, with nothing else to check. */
  private readonly keyDecides: boolean;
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
    this.types = new TypeCheck(plan.checks);
    this.asOf = plan.asOf && new TimeReader(plan.asOf.rules);
    this.matcher = plan.dynamic
      ? new VersionMatcher(this.table, tests, this.asOf)
      : new ListMatcher(this.table, this.keys, tests, orders, plan);
    this.hit = Int32Array.from(plan.hit);
    this.miss = Int32Array.from(plan.miss);
    this.constants.reset(plan.constants.length + 1).addRow([...plan.constants, null], 0);
    this.keyDecides = !plan.dynamic;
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
      this.matcher.narrow?.(batch, from);
      this.enrich(batch, from, out);
    }
    return { bad: this.bad, read: batch.rows, matched: this.matched, missed: this.missed, misses: this.tally.drain(batch, keys) };
  }

  private enrich(batch: Batch, from: number, out: Batch): void {
    const { keys, matcher, asOf, table, hit, keyDecides } = this;
    const { region, list } = table;
    for (let i = 0; i < keys.count; i++) {
      const row = from + i;
      if (keyDecides && region[i] >= 0 && list[i] === 0) {
        const record = table.record(i);
        const { view } = table.regions[region[i]];
        const stored = payloadOf(view, record);
        if (rowWidth(view, stored) > 0) {
          this.matched++;
          this.write(hit, batch, row, view, stored, out);
          continue;
        }
      }
      const fault = keys.states[i] >= KEY_MISFIT ? keys.fault(batch, row, keys.states[i]) : this.types.fault(batch, row);
      if (fault !== undefined) {
        this.bad.push(batch.badRow(row, fault));
        continue;
      }
      const timed = asOf === undefined ? 1 : this.readTime(batch, row, asOf);
      if (timed < 0) continue;
      const count = region[i] >= 0 && timed > 0 ? matcher.match(batch, row, i) : 0;
      if (count === 0) {
        this.onMiss(batch, row, i, out);
      } else if (count > 1 && this.manyAreBad) {
        const several = `${this.describe(batch, row)} matches several rows of ${this.plan.label}`;
        this.bad.push(batch.badRow(row, `${several}; choose with --on-multiple first, last or all`));
      } else {
        this.matched++;
        for (let n = 0; n < count; n++) {
          const stored = matcher.row(n);
          this.write(hit, batch, row, matcher.memory.view, stored, out);
        }
      }
    }
  }

  /** 1 where the row has a time, 0 where it is null, and -1 where the row is bad. */
  private readTime(batch: Batch, row: number, reader: TimeReader): number {
    const { name, column, rules } = this.plan.asOf as TypedColumn;
    const start = batch.start(row, column);
    const end = batch.end(row, column);
    if (start === end) return 0;
    if (reader.read(batch.bytes, start, end)) return 1;
    this.bad.push(batch.badRow(row, misfit(name, batch.value(row, column) ?? '', rules)));
    return -1;
  }

  private onMiss(batch: Batch, row: number, i: number, out: Batch): void {
    if (this.shard && this.keys.states[i] === KEY_WHOLE) {
      this.shard.find(batch, row, row + 1);
      const stray = this.shard.fault(batch, row, 0);
      if (stray !== undefined) return void this.bad.push(batch.badRow(row, stray, 'fatal'));
    }
    this.missed++;
    if (this.plan.key.parts.length > 0) this.tally.add(this.keys.hashes[i], row);
    if (this.missIsKept) this.write(this.miss, batch, row, batch.view, 0, out);
    if (!this.missIsBad) return;
    const reason = `${this.describe(batch, row)} has no match in ${this.plan.label}`;
    const fatal = this.plan.onMiss === 'fail';
    this.bad.push(batch.badRow(row, fatal ? `${reason}; add it there, or choose another --on-miss` : reason, fatal ? 'fatal' : 'miss'));
  }

  private write(pieces: Int32Array, batch: Batch, row: number, view: DataView, stored: number, out: Batch): void {
    out.beginRow(batch.lines[row]);
    for (let p = 0; p < pieces.length; p += 3) {
      if (pieces[p] === REFERENCE) addStored(out, view, stored, pieces[p + 1], pieces[p + 2]);
      else out.addFields(pieces[p] === INPUT ? batch : this.constants, pieces[p] === INPUT ? row : 0, pieces[p + 1], pieces[p + 2]);
    }
    out.endRow();
  }

  private describe(batch: Batch, row: number): string {
    return this.plan.named.map(({ name, column }) => `${name} ${shown(batch.value(row, column))}`).join(', ');
  }
}

export function lookupOperator(plan: LookupPlan): Operator<LookupOutcome> {
  const lookup = new Lookup(plan);
  return (work, indexed) => {
    const outcome = lookup.run(work.batch, work.spare.reset(plan.width, indexed));
    swap(work);
    return outcome;
  };
}
