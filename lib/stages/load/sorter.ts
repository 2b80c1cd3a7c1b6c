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
import { Drafter } from './drafter.js';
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
/** Past this, a unit's notes take no more records. Its rows may be tiny, or each have a key with a long history. */
const MOST_NOTES = 6 * 2 ** 20;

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
  private readonly words = new note.NoteWords();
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
    // Memory costs only once it is touched, whereas growing leaves the old memory to the collector.
    notes.reserve(Math.max(fixed, Math.min(fixed + batch.used * 8, MOST_NOTES)) + batch.used / 8);
    notes.used = fixed;
    for (let from = 0; from < batch.rows; from += GROUP) this.sortGroup(batch, from, Math.min(batch.rows, from + GROUP), notes);
    const words = this.words.of(notes);
    words[batch.rows * note.NOTE + note.ROWS_BEFORE] = spare.rows;
    words[batch.rows * note.NOTE + note.BYTES_BEFORE] = spare.used;
    return { bad: this.bad, strays: table.strays - strays };
  }

  private sortGroup(batch: Batch, from: number, to: number, notes: ByteBuffer): void {
    const { keys, table } = this;
    const { out } = this.tagged;
    keys.encode(batch, from, to);
    this.shard?.find(batch, from, to);
    table.probe(keys);
    for (let row = from, i = 0; row < to; row++, i++) {
      const { rows, used } = out;
      const appended = notes.used;
      let verdict = this.check(batch, row, i, notes);
      let ordinal = -1;
      let carried = false;
      if (table.region[i] >= 0) {
        const record = table.record(i);
        const region = table.regions[table.region[i]];
        const payload = payloadOf(region.view, record);
        ordinal = entry.ordinalOf(region.view, payload);
        if (verdict === note.LOADS) verdict = this.compare(batch, row, i, region, payload, notes);
        carried = verdict >= note.LOADS && carry(region, record, notes);
      } else if (verdict === note.LOADS && notes.used <= MOST_NOTES && this.drafter.insert(row, i, this.at)) {
        verdict = note.INSERTS;
      }
      const words = this.words.of(notes);
      const at = row * note.NOTE;
      words[at + note.VERDICT] = verdict;
      words[at + note.ORDINAL] = ordinal;
      words[at + note.REGION] = carried ? note.IN_NOTES : table.region[i];
      words[at + note.OFFSET] = carried ? appended : table.offset[i];
      words[at + note.HASH] = keys.hashes[i];
      words[at + note.DRAFT] = appended;
      words[at + note.ROWS_BEFORE] = rows;
      words[at + note.BYTES_BEFORE] = used;
    }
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
    if (this.comparison.differs(batch, row, region, stored)) {
      return notes.used <= MOST_NOTES && this.drafter.update(row, i, at, region, payload) ? note.UPDATES : note.LOADS;
    }
    if (layout.emitsUnchanged) {
      tagged.begin(batch, row);
      tagged.addIdentity(view, stored);
      tagged.end(UNCHANGED);
    }
    const isLater = dated && (at.seconds - entry.eventSeconds(view, event) || at.nanos - entry.eventNanos(view, event)) > 0;
    return isLater ? note.SIGHTED : note.SAME;
  }
}

/** A record that came from disk goes along to the rules, which saves reading it again. Returns whether it does. */
function carry({ resident, view }: Region, record: number, notes: ByteBuffer): boolean {
  if (resident || recordSize(view, record) > PAGE || notes.used > MOST_NOTES) return false;
  notes.append(view, record, record + recordSize(view, record));
  return true;
}

export function sorterOperator(plan: SorterPlan): Operator {
  const sorter = new Sorter(plan);
  return (work, indexed) => sorter.run(work, indexed);
}
