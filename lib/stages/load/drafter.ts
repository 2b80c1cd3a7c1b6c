// Drafts the record and the output of the two commonest changes, a new key and a change after all that is known of a key.
// They need nothing but the row and the cache as it was, so any thread can make them. The rules would give the same bytes.
import { Appender, plainVersions, writeFirst } from '../../cache/dynamic/appender.js';
import * as entry from '../../cache/dynamic/entry.js';
import { HistoryFields } from '../../cache/dynamic/history-fields.js';
import type { Batch } from '../../rows/batch.js';
import type { ByteBuffer, Memory } from '../../rows/bytes.js';
import { addNumber } from '../../rows/digits.js';
import type { Keys } from '../../rows/keys.js';
import { type Instant, compareInstants } from '../../rows/time.js';
import { beginRecord, endRecord, payloadOf } from '../../store/format.js';
import { addStored } from '../../store/stored-row.js';
import { Comparison } from './comparison.js';
import type { LoadLayout, RunTimes } from './layout.js';
import * as note from './notes.js';
import { RowMaker } from './row-maker.js';
import { INSERT, type TaggedRows } from './tagged-rows.js';

export const NO_DRAFT = -1;

/** Each method takes row `row` of `batch`, which has key `i` of `keys`, and returns the record's address in `out`, or NO_DRAFT. */
export class Drafter {
  batch!: Batch;
  out!: ByteBuffer;
  /** Stands in for a new surrogate key. The loader writes the real one over it, if that has as many digits. */
  surrogateKey = 0;
  private readonly maker: RowMaker;
  private readonly history?: HistoryFields;
  private readonly appender?: Appender;
  /** The columns in which a change is more than a new row. */
  private readonly steady: Comparison;
  private readonly updates: boolean;
  private readonly last: Instant = { seconds: 0, nanos: 0 };

  constructor(
    private readonly layout: LoadLayout,
    private readonly times: RunTimes,
    private readonly keys: Keys,
    private readonly tagged: TaggedRows,
  ) {
    this.maker = new RowMaker(layout);
    this.history = layout.historyShape && new HistoryFields(layout.historyShape, layout.format);
    this.appender = this.history && new Appender(this.history);
    this.steady = new Comparison([...layout.overwritten, ...layout.fixed]);
    this.updates = layout.mode !== 'insert-only' && layout.updateWhen.length === 0;
  }

  /** For a key that the cache lacks. */
  insert(row: number, i: number, at: Instant): number {
    const { batch, out, maker, tagged } = this;
    const { firstValidFrom } = this.times;
    if (this.layout.mode === 'update-only') return NO_DRAFT;
    const floor = firstValidFrom && compareInstants(firstValidFrom, at) < 0 ? firstValidFrom : undefined;
    this.beginNew(floor ?? at, 1);
    maker.addValues(batch, row, batch.view, -1, -1, -1);
    const record = beginRecord(out, this.keys, i);
    writeFirst(out, maker.end(), at, floor);
    endRecord(out, record);
    this.beginOutput(row, record, false);
    tagged.end(INSERT);
    return record;
  }

  /** For a row that differs from the live row of the entry at `payload`. */
  update(row: number, i: number, at: Instant, memory: Memory, payload: number): number {
    const { batch, out, maker, appender, tagged, last } = this;
    const { view } = memory;
    const { time, own } = this.layout;
    const versions = this.updates ? plainVersions(view, payload) : 0;
    if (versions === 0) return NO_DRAFT;
    const live = entry.liveRow(view, payload);
    entry.readInstant(view, entry.eventAt(payload, entry.eventCount(view, payload) - 1), last);
    if (((appender || time) && compareInstants(at, last) <= 0) || this.steady.differs(batch, row, memory, live)) return NO_DRAFT;

    const record = beginRecord(out, this.keys, i);
    if (appender) {
      this.beginNew(at, versions + 1);
      maker.addValues(batch, row, view, -1, live, live);
      appender.write(out, view, payload, maker.end(), at);
    } else {
      addStored(maker.begin(), view, live, 0, own);
      maker.addValues(batch, row, view, live, live, -1);
      writeFirst(out, maker.end(), time ? at : last, undefined);
    }
    endRecord(out, record);
    this.beginOutput(row, record, tagged.merges);
    tagged.endUpdate(batch, row, memory, live, live, true);
    this.noteChanged();
    return record;
  }

  private beginNew(validFrom: Instant, number: number): void {
    const row = this.maker.begin();
    if (this.layout.surrogate) addNumber(row, this.surrogateKey);
    else if (this.history) row.addValue(null);
    this.history?.addOpening(row, validFrom, number);
  }

  /** For the record that ends `out`. */
  private beginOutput(row: number, record: number, showsCached: boolean): void {
    const { batch, out, tagged } = this;
    out.reserve(note.CHANGED);
    const { view } = out;
    const stored = entry.liveRow(view, payloadOf(view, record));
    if (showsCached) tagged.beginCached(view, stored, stored, batch, row);
    else tagged.begin(batch, row);
    view.setInt32(out.used + note.KEY_AT, tagged.out.used, true);
    view.setInt32(out.used + note.CHANGED_COUNT, 0, true);
    out.used += note.CHANGED;
    tagged.addIdentity(view, stored);
  }

  private noteChanged(): void {
    const { out } = this;
    const { changed, changedCount } = this.tagged;
    out.reserve(changedCount * 4);
    out.view.setInt32(out.used - note.CHANGED + note.CHANGED_COUNT, changedCount, true);
    for (let n = 0; n < changedCount; n++, out.used += 4) out.view.setInt32(out.used, changed[n], true);
  }
}
