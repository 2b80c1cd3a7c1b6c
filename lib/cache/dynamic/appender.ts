// Writes the two entries that nearly every change comes to, from bytes to bytes: that of a key with one row, and an entry with
// one more version at its end. Any other change goes through a timeline.
import { Batch } from '../../rows/batch.js';
import type { ByteBuffer } from '../../rows/bytes.js';
import type { Instant } from '../../rows/time.js';
import { addStored, rowEnd, storeRow } from '../../store/stored-row.js';
import { NUMBER_FIELD, SURROGATE_FIELD, TO_FIELD } from '../definition.js';
import * as entry from './entry.js';
import type { HistoryFields } from './history-fields.js';

const IRREGULAR = entry.PLACEHOLDER | entry.FROZEN | entry.COVERED | entry.VERBATIM;

/** How many versions an entry has, if its last is live and it is plain enough to be appended to; else 0. */
export function plainVersions(view: DataView, payload: number): number {
  const count = entry.eventCount(view, payload);
  // Reserved surrogate keys would stand between the events and the live row.
  if (entry.liveRow(view, payload) !== entry.eventAt(payload, count)) return 0;
  let versions = 0;
  for (let n = 0; n < count; n++) {
    const flags = entry.eventFlags(view, entry.eventAt(payload, n));
    if (flags & IRREGULAR) return 0;
    if (flags & entry.STARTS) versions++;
  }
  return versions;
}

/** Appends all but the row of an entry with one version, which starts `at` and is valid from `floor` if there is one. */
export function beginSingle(out: ByteBuffer, at: Instant, floor: Instant | undefined): void {
  const count = floor ? 2 : 1;
  const payload = entry.beginEntry(out, 0, count);
  const offset = out.used - payload;
  if (floor) entry.setEvent(out.view, entry.eventAt(payload, 0), floor, offset, entry.BACKDATES);
  entry.setEvent(out.view, entry.eventAt(payload, count - 1), at, offset, entry.STARTS);
}

export class Appender {
  private readonly closed = new Batch();
  private readonly instant: Instant = { seconds: 0, nanos: 0 };

  /** `width` is that of a stored row. */
  constructor(
    private readonly history: HistoryFields,
    private readonly width: number,
  ) {}

  /** Begins the successor of the plain entry at `old`, and returns its address. The new version's row is appended next, then `end`. */
  begin(out: ByteBuffer, view: DataView, old: number): number {
    return entry.beginEntry(out, 0, entry.eventCount(view, old) + 1);
  }

  /** The new version succeeds the live one `at` an instant after every event. */
  end(out: ByteBuffer, payload: number, view: DataView, old: number, at: Instant): void {
    const count = entry.eventCount(view, old);
    const live = entry.liveRow(view, old);
    const closed = storeRow(this.close(view, old, at), 0, out) - payload;
    const rest = rowEnd(view, live);
    const shift = out.used - payload - rest;
    let end = live;
    for (let n = 0; n < count; n++) {
      const event = entry.eventAt(old, n);
      const flags = entry.eventFlags(view, event);
      const stored = entry.rowAfter(view, old, n);
      const offset = stored < 0 ? 0 : stored === live ? closed : stored + shift;
      entry.setEvent(out.view, entry.eventAt(payload, n), entry.readInstant(view, event, this.instant), offset, flags);
      // Each real event that is no delete has one row or spelling, so this finds where the last of them ends.
      if (stored >= 0 && !(flags & entry.BACKDATES)) end = rowEnd(view, end);
    }
    entry.setEvent(out.view, entry.eventAt(payload, count), at, entry.eventAt(0, count + 1), entry.STARTS);
    out.append(view, rest, end);
  }

  /** The live row, ended `at`. */
  private close(view: DataView, old: number, at: Instant): Batch {
    const { history, width } = this;
    const live = entry.liveRow(view, old);
    let first = entry.eventCount(view, old) - 1;
    while (entry.rowAfter(view, old, first - 1) === live) first--;
    const start = entry.readInstant(view, entry.eventAt(old, first), this.instant);
    const out = this.closed.reset(width);
    out.beginRow(0);
    addStored(out, view, live, SURROGATE_FIELD, TO_FIELD);
    history.addEnd(out, start, at);
    history.addFlag(out, false);
    addStored(out, view, live, NUMBER_FIELD, width - NUMBER_FIELD);
    out.endRow();
    return out;
  }
}
