import { Batch } from '../../rows/batch.js';
import { ByteBuffer, grownInts, sharedInts } from '../../rows/bytes.js';
import { addNumber } from '../../rows/digits.js';
import { Keys } from '../../rows/keys.js';
import { type Instant, compareInstants } from '../../rows/time.js';
import { RECORD_HEADER, beginRecord, endRecord, keyLength, payloadOf, recordSize } from '../../store/format.js';
import { addStored, rowEnd, storeRow } from '../../store/stored-row.js';
import { CURRENT_FIELD, type Definition, FROM_FIELD, NUMBER_FIELD, SURROGATE_FIELD, TO_FIELD, ownFields } from '../definition.js';
import * as entry from './entry.js';
import { gathered } from './event-list.js';
import { HistoryFields } from './history-fields.js';
import {
  type Event,
  type Reservation,
  type Timeline,
  type Version,
  firstVersion,
  sameInstant,
  startVersion,
  validFrom,
} from './timeline.js';

function emptyTimeline(ordinal: number, key: number, keyLength: number): Timeline {
  return {
    ordinal,
    key,
    keyLength,
    events: [],
    pages: undefined,
    floor: undefined,
    overwrite: -1,
    reserved: undefined,
    storedVersions: 0,
    storedLive: false,
  };
}

const RESERVATION = 20;

/** Turns entries into timelines and back. */
export class TimelineCodec {
  readonly arena = new ByteBuffer();
  /** The encoded record of the last `encode`, from address 0, its key, and its number of versions. */
  readonly record = new ByteBuffer();
  readonly key = new Keys();
  versions = 0;
  /** Of CURRENT_FIELD and NUMBER_FIELD, those that an adopted table lacks. They are worked out even for rows stored verbatim. */
  lacking: number[] = [];
  private readonly seed: number;
  private readonly own: number;
  private readonly width: number;
  readonly history?: HistoryFields;
  private readonly overwritten: Set<number>;
  private readonly scratch = new Batch();
  private offsets = sharedInts(16);

  /** `overwritten` are the fields of the type 1 columns. */
  constructor(definition: Definition, seed: number, overwritten: number[] = []) {
    this.seed = seed;
    this.own = ownFields(definition);
    this.width = this.own + definition.columns.length;
    this.history = definition.history && new HistoryFields(definition.history, definition.format);
    this.overwritten = new Set(overwritten);
  }

  create(keys: Keys, i: number, ordinal: number): Timeline {
    const key = this.arena.used;
    this.arena.append(keys.view, keys.starts[i], keys.starts[i] + keys.lengths[i]);
    return emptyTimeline(ordinal, key, keys.lengths[i]);
  }

  /** Copies a record into the arena, and returns its address there. */
  take(from: DataView, record: number): number {
    const at = this.arena.used;
    this.arena.append(from, record, record + recordSize(from, record));
    return at;
  }

  /** `record` is in the arena. */
  decode(record: number): Timeline {
    const { view } = this.arena;
    const payload = payloadOf(view, record);
    const count = entry.eventCount(view, payload);
    const timeline = emptyTimeline(entry.ordinalOf(view, payload), record + RECORD_HEADER, keyLength(view, record));
    let newestRow = record + recordSize(view, record);
    let spelling = 0;
    let version: Version | undefined;
    for (let n = 0; n < count; n++) {
      const stored = entry.eventAt(payload, n);
      const flags = entry.eventFlags(view, stored);
      const row = entry.rowAfter(view, payload, n);
      const event: Event = {
        seconds: entry.eventSeconds(view, stored),
        nanos: entry.eventNanos(view, stored),
        version: undefined,
        spelling: -1,
      };
      if (flags & entry.BACKDATES) {
        timeline.floor = event;
        continue;
      }
      timeline.events.push(event);
      const deletes = row < 0 || (flags & entry.COVERED) !== 0;
      if (version && (deletes || flags & entry.STARTS)) version.spelledTo = event;
      if (deletes) {
        version = undefined;
      } else if (flags & entry.STARTS) {
        version = startVersion(event, (newestRow = row), flags & ~(entry.STARTS | entry.VERBATIM));
        version.spelledFrom = validFrom(timeline, version);
        version.spelledTo = null;
        timeline.storedVersions++;
        if (!(flags & entry.VERBATIM)) version.spelledNumber = timeline.storedVersions;
        // The spellings follow the oldest version's row.
        spelling ||= rowEnd(view, row);
      } else {
        event.version = version;
        event.spelling = spelling;
        spelling = rowEnd(view, spelling);
      }
    }
    timeline.storedLive = version !== undefined;
    for (let at = entry.eventAt(payload, count); at + RESERVATION <= newestRow; at += RESERVATION) {
      (timeline.reserved ??= []).push(entry.readInstant(view, at, { seconds: 0, nanos: 0, key: view.getFloat64(at + 12, true) }));
    }
    return timeline;
  }

  /** Fills `record` and `key`. With `verbatim`, rows are stored as they are, history fields included. */
  encode(timeline: Timeline, verbatim = false): void {
    const events = gathered(timeline);
    const out = this.record;
    out.used = 0;
    beginRecord(out, this.key.only(this.arena.view, timeline.key, timeline.keyLength, this.seed), 0);
    const first = timeline.floor && firstVersion(timeline);
    let floor = first && validFrom(timeline, first) !== first.start ? timeline.floor : undefined;
    const payload = entry.beginEntry(out, timeline.ordinal, events.length + (floor ? 1 : 0));
    if (timeline.reserved) for (const reservation of timeline.reserved) this.writeReservation(reservation);
    const rows = this.writeVersions(timeline, payload, verbatim);
    const marks = entry.STARTS | (verbatim && this.history ? entry.VERBATIM : 0);
    for (let n = 0, slot = 0, row = 0, started = 0; n < events.length; n++) {
      const event = events[n];
      const { version } = event;
      if (floor && compareInstants(floor, event) <= 0) {
        row = rows[0];
        entry.setEvent(out.view, entry.eventAt(payload, slot++), floor, row, entry.BACKDATES);
        floor = undefined;
      }
      let flags = 0;
      if (version?.start === event) {
        row = rows[started++];
        flags = marks | version.flags;
      } else if (version) {
        this.copyRow(event.spelling);
      } else if (row !== 0 && started === 0) {
        flags = entry.COVERED;
      } else {
        row = 0;
      }
      entry.setEvent(out.view, entry.eventAt(payload, slot++), event, row, flags);
    }
    endRecord(out, 0);
  }

  addValidFrom(out: Batch, timeline: Timeline, version: Version): void {
    const from = validFrom(timeline, version);
    if (spells(version.spelledFrom, from)) addStored(out, this.arena.view, version.row, FROM_FIELD, 1);
    else this.history?.addStart(out, from);
  }

  /** Writes the versions' rows from the newest back, and returns their offsets in the entry from the oldest on. */
  private writeVersions(timeline: Timeline, payload: number, verbatim: boolean): Int32Array {
    const { events } = timeline;
    const { history } = this;
    let number = 0;
    for (let n = 0; n < events.length; n++) if (events[n].version?.start === events[n]) number++;
    this.versions = number;
    const offsets = (this.offsets = grownInts(this.offsets, number));
    let end: Event | null = null;
    for (let n = events.length - 1; n >= 0; n--) {
      const event = events[n];
      const { version } = event;
      if (version && version.start !== event) continue;
      if (version) {
        offsets[number - 1] = this.record.used - payload;
        if (!history || (verbatim ? this.lacking.length === 0 : stands(timeline, version, end, number))) this.copyRow(version.row);
        else this.respell(timeline, version, end, number, history, verbatim);
        number--;
      }
      end = event;
    }
    return offsets;
  }

  private copyRow(row: number): void {
    this.record.append(this.arena.view, row, rowEnd(this.arena.view, row));
  }

  /** Writes a version's row with its history fields and its type 1 values brought up to date. */
  private respell(
    timeline: Timeline,
    version: Version,
    end: Instant | null,
    number: number,
    history: HistoryFields,
    verbatim: boolean,
  ): void {
    const { view } = this.arena;
    const { own, width } = this;
    const out = this.scratch.reset(width);
    out.beginRow(0);
    addStored(out, view, version.row, SURROGATE_FIELD, 1);
    if (verbatim) addStored(out, view, version.row, FROM_FIELD, 1);
    else this.addValidFrom(out, timeline, version);
    if (verbatim || spells(version.spelledTo, end)) addStored(out, view, version.row, TO_FIELD, 1);
    else history.addEnd(out, validFrom(timeline, version), end);
    if (verbatim && !this.lacking.includes(CURRENT_FIELD)) addStored(out, view, version.row, CURRENT_FIELD, 1);
    else history.addFlag(out, end === null);
    if (verbatim && !this.lacking.includes(NUMBER_FIELD)) addStored(out, view, version.row, NUMBER_FIELD, 1);
    else addNumber(out, number);
    if (timeline.overwrite < 0) addStored(out, view, version.row, own, width - own);
    else
      for (let field = own; field < width; field++)
        addStored(out, view, this.overwritten.has(field) ? timeline.overwrite : version.row, field, 1);
    out.endRow();
    storeRow(out, 0, this.record);
  }

  private writeReservation(reservation: Reservation): void {
    const out = this.record;
    out.reserve(RESERVATION);
    entry.writeInstant(out.view, out.used, reservation);
    out.view.setFloat64(out.used + 12, reservation.key, true);
    out.used += RESERVATION;
  }
}

function spells(spelled: Instant | null | undefined, instant: Instant | null): boolean {
  return spelled && instant ? sameInstant(spelled, instant) : spelled === instant;
}

/** Whether a version's row is right as it is, for the version with this end and number. */
function stands(timeline: Timeline, version: Version, end: Instant | null, number: number): boolean {
  if (version.spelledNumber !== number || timeline.overwrite >= 0) return false;
  return spells(version.spelledTo, end) && spells(version.spelledFrom, validFrom(timeline, version));
}
