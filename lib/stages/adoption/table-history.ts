// Puts the versions of an adopted table into timelines, in whatever order they come, and refuses a history that contradicts itself.
import { CURRENT_FIELD, FROM_FIELD, type HistoryShape, SURROGATE_FIELD, TO_FIELD } from '../../cache/definition.js';
import { EntryCursor } from '../../cache/dynamic/entry-cursor.js';
import { PAUSE_EVERY, pause } from '../../cache/pause.js';
import { FROZEN, PLACEHOLDER, RETURNED, eventAt, eventFlags, liveRow } from '../../cache/dynamic/entry.js';
import { HistoryFields } from '../../cache/dynamic/history-fields.js';
import { countOf, insertAt, lastOf, nth, nthIfAny, removeAt } from '../../cache/dynamic/event-list.js';
import { BEGINNING, type Timeline, type Version, eventOf, sameInstant } from '../../cache/dynamic/timeline.js';
import type { ByteBuffer } from '../../rows/bytes.js';
import { LookstageError, shown } from '../../rows/errors.js';
import type { ValueFormat } from '../../rows/schema.js';
import { type Instant, compareInstants } from '../../rows/time.js';
import { DAY } from '../../rows/time-zone.js';
import type { SegmentHandle } from '../../store/segment.js';
import { storedValue } from '../../store/stored-row.js';
import { positionOf, versionFrom } from '../load/history.js';
import { Fault, type TableRow } from './table-row.js';

/** An end after this is taken for an open end that nobody declared. */
const FAR_FUTURE_YEARS = 50;

function span(value: (field: number) => string | null): string {
  const [key, from, to] = [SURROGATE_FIELD, FROM_FIELD, TO_FIELD].map(value);
  const times = `from ${from === null ? 'the beginning' : shown(from)} ${to === null ? 'on' : `to ${shown(to)}`}`;
  return key === null ? times : `${times} (surrogate key ${key})`;
}

const secondAfter = ({ seconds, nanos }: Instant): Instant => ({ seconds: seconds + 1, nanos });

const versionId = ({ ordinal }: Timeline, { seconds, nanos }: Instant): string => `${ordinal} ${seconds} ${nanos}`;

function plainFlag(text: string): string {
  const flag = text.trim().toLowerCase();
  return flag.replace(/^(t|1)$/, 'true').replace(/^(f|0)$/, 'false');
}

export class TableHistory {
  private readonly fields: HistoryFields;
  private readonly flags: string[];
  private readonly openEnd?: Instant;
  private readonly farFuture = Date.now() / 1000 + FAR_FUTURE_YEARS * 365.25 * DAY;
  /** With no valid_to, a version ends where the next one starts. */
  private readonly endless: boolean;
  /** Whether some row has no valid_to, and yet says that it is not current. */
  private superseded = false;
  /**
   * An inclusive end at midnight covers that day, unless a version starts one second later, and that one may be yet to come.
   * Until it does, the overlap that there would be without it is kept here.
   */
  private readonly doubts = new Map<string, Fault>();
  /** Holds the rows of the timeline in hand. */
  private arena!: ByteBuffer;

  constructor(
    private readonly row: TableRow,
    shape: HistoryShape,
    format: ValueFormat,
  ) {
    this.fields = new HistoryFields(shape, format);
    this.flags = shape.currentFlag;
    this.openEnd = shape.openEnd === undefined ? undefined : row.times.parse(shape.openEnd);
    this.endless = !row.has(TO_FIELD);
  }

  /** Adds the row in hand to the timeline of its key. */
  add(timeline: Timeline, arena: ByteBuffer): void {
    const { row } = this;
    this.arena = arena;
    const start = row.instant(FROM_FIELD) ?? BEGINNING;
    const written = this.writtenEnd();
    let end = written && this.fields.meantEnd(written);
    if (written && compareInstants(written, start) < 0) throw new Fault(`${this.described()} ends before it starts; mend the table`);
    if (end && sameInstant(end, start)) {
      throw new Fault(`${this.described()} is empty; leave such rows out of --from, or give --end-inclusive if valid_to is the last day`);
    }
    const current = this.readFlag(written);
    const position = this.makeWay(timeline, start);
    const after = nthIfAny(timeline, position);
    const joined = after !== undefined && (this.meets(start, written, after) || (!!end && sameInstant(end, after)));
    if (after?.version && !joined && (!end || compareInstants(end, after) > 0)) {
      end = this.endInDoubt(versionId(timeline, start), written, after, after.version);
    }
    const version = row.startVersion(timeline, position, start, arena);
    if (end && !joined) insertAt(timeline, position + 1, eventOf(end));
    if (this.endless && current !== undefined) this.checkOrder(timeline, version, current);
    if (start === BEGINNING && !end && countOf(timeline) === 1 && row.isBlank()) version.flags = PLACEHOLDER;
    // A table that dates its versions by the load would otherwise find every row of the next extract late.
    const own = row.has(row.timeField) ? row.times.parse(row.value(row.timeField) ?? '') : undefined;
    if (own && compareInstants(own, start) < 0) version.flags |= RETURNED;
  }

  /** No doubt may be left. With no valid_to, each key's last version in the finished segment must be current. */
  async checkEnds(handles: SegmentHandle[], signal: AbortSignal | undefined): Promise<void> {
    const [doubt] = this.doubts.values();
    if (doubt) throw new LookstageError('DATA', `In the table to adopt, ${doubt.message}.`);
    if (!this.superseded) return;
    for (let cursor = new EntryCursor(handles), n = 1; cursor.next(); n++) {
      if (n % PAUSE_EVERY === 0) await pause(signal);
      const { region, entry } = cursor;
      const value = (field: number): string | null => storedValue(region, liveRow(region.view, entry), field);
      if (eventFlags(region.view, eventAt(entry, 0)) & FROZEN || this.saysCurrent(value(CURRENT_FIELD)) !== false) continue;
      const version = `the version of the key ${this.row.keyFields.map(value).map(shown).join(', ')} ${span(value)}`;
      const wayOut = 'name the column that has its end with --history-columns valid_to=COL';
      throw new LookstageError('DATA', `In the table to adopt, ${version} is not current, and nothing says when it ended; ${wayOut}.`);
    }
  }

  /** The position for a version that starts at `start`. The end of the version before it, if that is there, gives way. */
  private makeWay(timeline: Timeline, start: Instant): number {
    const position = positionOf(timeline, start);
    const before = versionFrom(timeline, position);
    if (!before) {
      if (position < 0 || !sameInstant(nth(timeline, position), start)) return position + 1;
      removeAt(timeline, position);
      if (this.doubts.size > 0) this.doubts.delete(versionId(timeline, nth(timeline, position - 1)));
      return position;
    }
    const storedEnd = this.row.times.parse(storedValue(this.arena, before.row, TO_FIELD) ?? '');
    if (sameInstant(before.start, start)) throw this.overlap(before);
    const joined = this.meets(before.start, storedEnd, start);
    const end = joined ? undefined : this.endInDoubt(versionId(timeline, before.start), storedEnd, start, before);
    const next = nthIfAny(timeline, position + 1);
    if (next && !next.version) removeAt(timeline, position + 1);
    before.flags &= ~PLACEHOLDER;
    if (!end) return position + 1;
    insertAt(timeline, position + 1, eventOf(end));
    return position + 2;
  }

  /** For a version that seems to run past `next`: the end that it has if its valid_to means a second and not a day. */
  private endInDoubt(id: string, written: Instant | undefined, next: Instant, other: Version): Instant {
    if (!written || compareInstants(secondAfter(written), next) >= 0) throw this.overlap(other);
    this.doubts.set(id, this.overlap(other));
    return secondAfter(written);
  }

  /** An inclusive end can be read in two ways, and with no valid_to there is none, so a neighbour's start has the last word. */
  private meets(from: Instant, to: Instant | undefined, after: Instant): boolean {
    return this.endless || (to !== undefined && this.fields.meets(from, to, after));
  }

  /** With no valid_to, a key's newest version is the live one, and the flags have to agree. */
  private checkOrder(timeline: Timeline, version: Version, current: boolean): void {
    const newest = lastOf(timeline) === version.start;
    const other = countOf(timeline) > 1 ? versionFrom(timeline, countOf(timeline) - (newest ? 2 : 1)) : undefined;
    if (other && (newest ? this.saysCurrent(storedValue(this.arena, other.row, CURRENT_FIELD)) : current)) {
      throw new Fault(`of ${this.described()} and ${this.describedStored(other)}, the older is flagged as current; mend the table`);
    }
    this.superseded ||= !current;
  }

  /** Undefined for the open end. */
  private writtenEnd(): Instant | undefined {
    const end = this.row.instant(TO_FIELD);
    // A table may spell its open end with a time of day: 9999-12-31 23:59:59.
    if (!end || (this.openEnd && Math.abs(end.seconds - this.openEnd.seconds) <= DAY)) return undefined;
    if (end.seconds < this.farFuture) return end;
    if (this.openEnd && compareInstants(end, this.openEnd) > 0) return undefined;
    throw new Fault(`${this.described()} ends in the far future; if that means no end, give --open-end ${this.row.value(TO_FIELD)}`);
  }

  /** Whether the row says that it is current. That must agree with its end. */
  private readFlag(end: Instant | undefined): boolean | undefined {
    const flag = this.row.value(CURRENT_FIELD);
    const current = this.saysCurrent(flag);
    if (current === undefined || this.endless || current === (end === undefined)) return current;
    throw new Fault(`${this.described()} has the current flag ${shown(flag)}; mend the table, or give --open-end`);
  }

  private saysCurrent(flag: string | null): boolean | undefined {
    const { flags } = this;
    if (flag === null) return undefined;
    const said = flags.includes(flag) ? flags.indexOf(flag) : flags.map(plainFlag).indexOf(plainFlag(flag));
    if (said >= 0) return said === 0;
    throw new Fault(`the current flag ${shown(flag)} is neither ${flags.join(' nor ')}; give its two values with --current-flag`);
  }

  private overlap(other: Version): Fault {
    return new Fault(`${this.described()} overlaps ${this.describedStored(other)}; mend the table, or check --end-inclusive`);
  }

  private described(): string {
    return `the version of the key ${this.row.shownKey()} ${span((field) => this.row.value(field))}`;
  }

  private describedStored({ row }: Version): string {
    return `the one ${span((field) => storedValue(this.arena, row, field))}`;
  }
}
