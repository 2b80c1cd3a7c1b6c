// A dynamic cache has one record per key, and its payload is an entry: the key's ordinal, the number of events, the events in
// order of time, any reserved surrogate keys, the versions' rows from the newest back, and the spellings of the other events.
import type { ByteBuffer } from '../../rows/bytes.js';
import type { Instant } from '../../rows/time.js';

/** The event opens a version. Any other event with a row saw that version unchanged, and one without deletes the key. */
export const STARTS = 1;
/** Not a real event: it only makes the first version valid from an earlier time. */
export const BACKDATES = 2;
export const PLACEHOLDER = 4;
/** The version began at a run's time instead of its own, because a full load brought its key back. */
export const RETURNED = 8;
/** An adopted row with a surrogate key below 1, which no load touches. */
export const FROZEN = 16;
/** A delete from before the first version, which is backdated over it. It points to that version's row, for lookups to find. */
export const COVERED = 32;
/** The version's history fields are as an adopted table had them, which need not be how lookstage would write them. */
export const VERBATIM = 64;

const ENTRY_HEADER = 8;
/** An event is its seconds (a float), its nanoseconds, its row's offset in the entry, and its flags. */
export const EVENT = 17;

export const ordinalOf = (view: DataView, entry: number): number => view.getInt32(entry, true);
export const eventCount = (view: DataView, entry: number): number => view.getInt32(entry + 4, true);
export const eventAt = (entry: number, n: number): number => entry + ENTRY_HEADER + n * EVENT;
export const eventSeconds = (view: DataView, event: number): number => view.getFloat64(event, true);
export const eventNanos = (view: DataView, event: number): number => view.getInt32(event + 8, true);
export const eventFlags = (view: DataView, event: number): number => view.getUint8(event + 16);

/** The address of the row that holds from event `n` on, or -1. */
export function rowAfter(view: DataView, entry: number, n: number): number {
  const offset = n < 0 ? 0 : view.getInt32(eventAt(entry, n) + 12, true);
  return offset === 0 ? -1 : entry + offset;
}

export const liveRow = (view: DataView, entry: number): number => rowAfter(view, entry, eventCount(view, entry) - 1);

/** The number of the last event at or before the instant, or -1. */
export function lastEventBy(view: DataView, entry: number, seconds: number, nanos: number): number {
  let low = 0;
  let high = eventCount(view, entry);
  while (low < high) {
    const middle = (low + high) >> 1;
    const event = eventAt(entry, middle);
    const time = eventSeconds(view, event);
    if (time < seconds || (time === seconds && eventNanos(view, event) <= nanos)) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The addresses of the rows of all its versions, oldest first. */
export function versionRows(view: DataView, entry: number): number[] {
  const rows = [];
  for (let n = 0, count = eventCount(view, entry); n < count; n++) {
    if (eventFlags(view, eventAt(entry, n)) & STARTS) rows.push(rowAfter(view, entry, n));
  }
  return rows;
}

/** Reads the 12 bytes that start an event. */
export function readInstant<T extends Instant>(view: DataView, at: number, into: T): T {
  into.seconds = eventSeconds(view, at);
  into.nanos = eventNanos(view, at);
  return into;
}

export function writeInstant(view: DataView, at: number, { seconds, nanos }: Instant): void {
  view.setFloat64(at, seconds, true);
  view.setInt32(at + 8, nanos, true);
}

/** Appends a header and room for `count` events, and returns the entry's address. */
export function beginEntry(out: ByteBuffer, ordinal: number, count: number): number {
  const entry = out.used;
  out.reserve(eventAt(0, count));
  setOrdinal(out.view, entry, ordinal);
  out.view.setInt32(entry + 4, count, true);
  out.used = eventAt(entry, count);
  return entry;
}

export const setOrdinal = (view: DataView, entry: number, ordinal: number): void => view.setInt32(entry, ordinal, true);

/** `row` is an offset in the entry, or 0 for none. */
export function setEvent(view: DataView, event: number, at: Instant, row: number, flags: number): void {
  writeInstant(view, event, at);
  view.setInt32(event + 12, row, true);
  view.setUint8(event + 16, flags);
}
