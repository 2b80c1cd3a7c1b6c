// The parallel half of a load. It compares each row with the cache as it was before the run, drafts the output and the records
// of nearly all of them, and leaves a note on each for the ordered half.
import * as entry from '../../cache/dynamic/entry.js';
import type { BadRow, Batch } from '../../rows/batch.js';
import type { ByteBuffer } from '../../rows/bytes.js';
import { GROUP, KEY_WHOLE, KeyEncoder } from '../../rows/keys.js';
import { ShardCheck } from '../../rows/shards.js';
import type { Instant } from '../../rows/time.js';
import { FollowingTable } from '../../store/following-table.js';
import { PAGE, payloadOf, recordSize } from '../../store/format.js';
import type { Region, SegmentHandle } from '../../store/segment.js';
import { Table } from '../../store/table.js';
import type { Operator, Outcome, Work } from '../step.js';
import { Comparison } from './comparison.js';
import { Drafter, NO_DRAFT } from './drafter.js';
import type { LoadLayout, RunTimes } from './layout.js';
import * as note from './notes.js';
import { RowCheck } from './row-check.js';
import { TaggedRows, UNCHANGED } from './tagged-rows.js';

export interface SorterPlan {
  kind: 'load';
  segments: SegmentHandle[];
  layout: LoadLayout;
  times: RunTimes;
  /** Shared memory, in which the loader keeps the number of digits of its next surrogate key. Only the speed depends on it. */
  keyDigits: Int32Array;
  /** Whether the keys are likely to come in the order of the oldest segment, whose index is not in memory. */
  follows?: boolean;
}

const UNSETTLED = entry.BACKDATES | entry.COVERED | entry.PLACEHOLDER | entry.FROZEN;
/** Past this, no more stored records are copied to a unit's notes. A key with a long history may be on every row. */
const MOST_NOTES = 2 ** 23;

class Sorter {
  private readonly layout: LoadLayout;
  private readonly keys: KeyEncoder;
  private readonly shard?: ShardCheck;
  private readonly table: Table;
  private readonly rowCheck: RowCheck;
  private readonly comparison: Comparison;
  private readonly tagged: TaggedRows;
  private readonly drafter: Drafter;
  private readonly keyDigits: Int32Array;
  /** The time of the row in hand. */
  private readonly at: Instant;
  private bad: BadRow[] = [];

  constructor({ layout, segments, times, keyDigits, follows }: SorterPlan) {
    this.layout = layout;
    this.keys = new KeyEncoder(layout.key);
    this.shard = layout.shard && new ShardCheck(layout.key, layout.shard);
    this.table = follows ? new FollowingTable(segments) : new Table(segments);
    this.rowCheck = new RowCheck(layout);
    this.comparison = new Comparison(layout.compared);
    this.tagged = new TaggedRows(layout);
    this.drafter = new Drafter(layout, times, this.keys, this.tagged);
    this.keyDigits = keyDigits;
    this.at = this.rowCheck.time ?? times.now;
  }

  /** Leaves the input in `batch`, and the drafted output in `spare`. */
  run({ batch, spare, notes }: Work, indexed: boolean): Outcome & { strays: number } {
    const { table, tagged, drafter } = this;
    const { strays } = table;
    this.bad = [];
    tagged.out = spare.reset(tagged.width, indexed);
    spare.reserve(batch.used * 1.5);
    spare.reserveRows(batch.rows);
    drafter.batch = batch;
    drafter.out = notes;
    drafter.surrogateKey = 10 ** (Atomics.load(this.keyDigits, 0) - 1);
    const fixed = note.timeAt(batch.rows, this.layout.time ? batch.rows : 0);
    notes.used = 0;
    notes.reserve(fixed + batch.used * 2.5);
    notes.used = fixed;
    for (let from = 0; from < batch.rows; from += GROUP) this.sortGroup(batch, from, Math.min(batch.rows, from + GROUP), notes);
    this.noteOutput(notes.view, batch.rows * note.NOTE);
    return { bad: this.bad, strays: table.strays - strays };
  }

  private sortGroup(batch: Batch, from: number, to: number, notes: ByteBuffer): void {
    const { keys, table } = this;
    keys.encode(batch, from, to);
    this.shard?.find(batch, from, to);
    table.probe(keys);
    for (let row = from, i = 0; row < to; row++, i++) {
      const at = row * note.NOTE;
      this.noteOutput(notes.view, at);
      const checked = this.check(batch, row, i, notes);
      const verdict = table.region[i] < 0 ? this.sortNew(checked, row, i, notes) : this.sortKnown(checked, batch, row, i, notes);
      notes.view.setInt32(at + note.VERDICT, verdict, true);
      notes.view.setInt32(at + note.HASH, keys.hashes[i], true);
    }
  }

  private noteOutput(notes: DataView, at: number): void {
    notes.setInt32(at + note.ROWS_BEFORE, this.tagged.out.rows, true);
    notes.setInt32(at + note.BYTES_BEFORE, this.tagged.out.used, true);
  }

  /** LOADS, DELETES or BAD. */
  private check(batch: Batch, row: number, i: number, notes: ByteBuffer): number {
    const { keys, rowCheck } = this;
    const stray = keys.states[i] === KEY_WHOLE ? this.shard?.fault(batch, row, i) : undefined;
    const fault = keys.states[i] === KEY_WHOLE ? (stray ?? rowCheck.fault(batch, row)) : keys.fault(batch, row, keys.states[i]);
    if (fault !== undefined) {
      this.bad.push(batch.badRow(row, fault, stray === undefined ? undefined : 'fatal'));
      return note.BAD;
    }
    if (rowCheck.time) entry.writeInstant(notes.view, note.timeAt(batch.rows, row), rowCheck.time);
    return rowCheck.deletes ? note.DELETES : note.LOADS;
  }

  private sortNew(checked: number, row: number, i: number, notes: ByteBuffer): number {
    const draft = checked === note.LOADS ? this.drafter.insert(row, i, this.at) : NO_DRAFT;
    notes.view.setInt32(row * note.NOTE + note.ORDINAL, -1, true);
    notes.view.setInt32(row * note.NOTE + note.DRAFT, draft, true);
    return draft === NO_DRAFT ? checked : note.INSERTS;
  }

  private sortKnown(checked: number, batch: Batch, row: number, i: number, notes: ByteBuffer): number {
    const { table } = this;
    const at = row * note.NOTE;
    const record = table.record(i);
    const region = table.regions[table.region[i]];
    const payload = payloadOf(region.view, record);
    const verdict = checked === note.LOADS ? this.compare(batch, row, i, region, payload, notes) : checked;
    // A record that came from disk goes along to the rules, which saves reading it again.
    const carried = verdict >= note.LOADS && !region.resident && recordSize(region.view, record) <= PAGE && notes.used <= MOST_NOTES;
    const { view } = notes;
    view.setInt32(at + note.ORDINAL, entry.ordinalOf(region.view, payload), true);
    view.setInt32(at + note.REGION, carried ? note.IN_NOTES : table.region[i], true);
    view.setInt32(at + note.OFFSET, carried ? notes.used : table.offset[i], true);
    if (carried) notes.append(region.view, record, record + recordSize(region.view, record));
    return verdict;
  }

  /** SAME, SIGHTED, UPDATES or LOADS. */
  private compare(batch: Batch, row: number, i: number, region: Region, payload: number, notes: ByteBuffer): number {
    const { at, layout, tagged } = this;
    const { view } = region;
    const dated = layout.time !== undefined;
    const n = dated && layout.history ? entry.lastEventBy(view, payload, at.seconds, at.nanos) : entry.eventCount(view, payload) - 1;
    const stored = entry.rowAfter(view, payload, n);
    if (stored < 0 || (layout.full && stored !== entry.liveRow(view, payload))) return note.LOADS;
    const event = entry.eventAt(payload, n);
    if (entry.eventFlags(view, event) & UNSETTLED) return note.LOADS;
    if (this.comparison.differs(batch, row, region, stored)) return this.draftUpdate(row, i, region, payload, notes);
    if (layout.emitsUnchanged) {
      tagged.begin(batch, row);
      tagged.addIdentity(view, stored);
      tagged.end(UNCHANGED);
    }
    const isLater = dated && (at.seconds - entry.eventSeconds(view, event) || at.nanos - entry.eventNanos(view, event)) > 0;
    return isLater ? note.SIGHTED : note.SAME;
  }

  private draftUpdate(row: number, i: number, region: Region, payload: number, notes: ByteBuffer): number {
    if (notes.used > MOST_NOTES) return note.LOADS;
    const draft = this.drafter.update(row, i, this.at, region, payload);
    notes.view.setInt32(row * note.NOTE + note.DRAFT, draft, true);
    return draft === NO_DRAFT ? note.LOADS : note.UPDATES;
  }
}

export function sorterOperator(plan: SorterPlan): Operator {
  const sorter = new Sorter(plan);
  return (work, indexed) => sorter.run(work, indexed);
}
