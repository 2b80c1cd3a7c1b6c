// Drafts the record and the output of the two commonest changes, a new key and a change after all that is known of a key.
// They need nothing but the row and the cache as it was, so any thread can make them. The rules would give the same bytes.
import { Appender, beginSingle, plainVersions } from '../../cache/dynamic/appender.js';
import * as entry from '../../cache/dynamic/entry.js';
import { HistoryFields } from '../../cache/dynamic/history-fields.js';
import type { Batch } from '../../rows/batch.js';
import type { ByteBuffer, Memory } from '../../rows/bytes.js';
import { addNumber } from '../../rows/digits.js';
import type { Keys } from '../../rows/keys.js';
import { type Instant, compareInstants } from '../../rows/time.js';
import { beginRecord, endRecord } from '../../store/format.js';
import { addStored } from '../../store/stored-row.js';
import { Comparison } from './comparison.js';
import type { LoadLayout, RunTimes } from './layout.js';
import * as note from './notes.js';
import { RowMaker } from './row-maker.js';
import { INSERT, type TaggedRows } from './tagged-rows.js';

/** Each method takes row `row` of `batch`, which has key `i` of `keys`, and returns whether it has appended a draft to `out`. */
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
  private readonly words = new note.NoteWords();
  private readonly updates: boolean;
  private readonly last: Instant = { seconds: 0, nanos: 0 };
  /** What the maker's head was made from. */
  private readonly head = { seconds: 0, nanos: 0, number: 0, surrogateKey: 0 };

  constructor(
    private readonly layout: LoadLayout,
    private readonly times: RunTimes,
    private readonly keys: Keys,
    private readonly tagged: TaggedRows,
  ) {
    this.maker = new RowMaker(layout);
    this.history = layout.historyShape && new HistoryFields(layout.historyShape, layout.format);
    this.appender = this.history && new Appender(this.history, layout.width);
    this.steady = new Comparison([...layout.overwritten, ...layout.fixed]);
    this.updates = layout.mode !== 'insert-only' && layout.updateWhen.length === 0;
  }

  /** For a key that the cache lacks. */
  insert(row: number, i: number, at: Instant): boolean {
    const { batch, out, maker, tagged } = this;
    const { firstValidFrom } = this.times;
    if (this.layout.mode === 'update-only') return false;
    const floor = firstValidFrom && compareInstants(firstValidFrom, at) < 0 ? firstValidFrom : undefined;
    const record = beginRecord(out, this.keys, i);
    beginSingle(out, at, floor);
    this.headNew(floor ?? at, 1);
    const keyAt = this.beginOutput(row, maker.store(out, batch, row, batch.view, -1, -1, -1), false);
    tagged.end(INSERT);
    this.endDraft(record, keyAt, 0);
    return true;
  }

  /** For a row that differs from the live row of the entry at `payload`. */
  update(row: number, i: number, at: Instant, memory: Memory, payload: number): boolean {
    const { batch, out, maker, appender, tagged, last } = this;
    const { view } = memory;
    const { time, own } = this.layout;
    const versions = this.updates ? plainVersions(view, payload) : 0;
    if (versions === 0) return false;
    const live = entry.liveRow(view, payload);
    entry.readInstant(view, entry.eventAt(payload, entry.eventCount(view, payload) - 1), last);
    if (((appender || time) && compareInstants(at, last) <= 0) || this.steady.differs(batch, row, memory, live)) return false;

    const record = beginRecord(out, this.keys, i);
    let stored: number;
    if (appender) {
      const successor = appender.begin(out, view, payload);
      this.headNew(at, versions + 1);
      stored = maker.store(out, batch, row, view, -1, live, live);
      appender.end(out, successor, view, payload, at);
    } else {
      beginSingle(out, time ? at : last, undefined);
      addStored(maker.beginHead(), view, live, 0, own);
      this.head.number = 0;
      stored = maker.store(out, batch, row, view, live, live, -1);
    }
    const keyAt = this.beginOutput(row, stored, tagged.merges);
    tagged.endUpdate(batch, row, memory, live, live, true);
    this.endDraft(record, keyAt, tagged.changedCount);
    return true;
  }

  /** Gives the maker the own fields of a new version, unless it has them from the row before. */
  private headNew(validFrom: Instant, number: number): void {
    const { head, surrogateKey } = this;
    if (head.number === number && head.surrogateKey === surrogateKey && compareInstants(head, validFrom) === 0) return;
    const fields = this.maker.beginHead();
    if (this.layout.surrogate) addNumber(fields, surrogateKey);
    else if (this.history) fields.addValue(null);
    this.history?.addOpening(fields, validFrom, number);
    head.seconds = validFrom.seconds;
    head.nanos = validFrom.nanos;
    head.number = number;
    head.surrogateKey = surrogateKey;
  }

  /** Writes the output of the new row `stored` as far as valid_from, and returns where that has the surrogate key. */
  private beginOutput(row: number, stored: number, showsCached: boolean): number {
    const { batch, tagged } = this;
    const { view } = this.out;
    if (showsCached) tagged.beginCached(view, stored, stored, batch, row);
    else tagged.begin(batch, row);
    const keyAt = tagged.out.used;
    tagged.addIdentity(view, stored);
    return keyAt;
  }

  private endDraft(record: number, keyAt: number, changedCount: number): void {
    const { out } = this;
    endRecord(out, record);
    out.reserve((note.CHANGED + changedCount) * 4);
    const words = this.words.of(out);
    const at = out.used >> 2;
    words[at + note.KEY_AT] = keyAt;
    words[at + note.CHANGED_COUNT] = changedCount;
    for (let n = 0; n < changedCount; n++) words[at + note.CHANGED + n] = this.tagged.changed[n];
    out.used += (note.CHANGED + changedCount) * 4;
  }
}
