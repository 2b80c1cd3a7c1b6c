// Fills a dynamic cache from the table that another tool, or an earlier cache, has kept. Its rows are stored as they stand.
import type { State } from '../../cache/contents.js';
import {
  CURRENT_FIELD,
  type Definition,
  FROM_FIELD,
  NUMBER_FIELD,
  SURROGATE_FIELD,
  TO_FIELD,
  keyPlan,
  ownFields,
} from '../../cache/definition.js';
import { EntryCursor, PAUSE_EVERY, pause } from '../../cache/dynamic/entries.js';
import { FROZEN, PLACEHOLDER, RETURNED, eventAt, eventFlags, liveRow } from '../../cache/dynamic/entry.js';
import { HistoryFields } from '../../cache/dynamic/history-fields.js';
import type { LayeredChanges } from '../../cache/dynamic/layered-changes.js';
import { countOf, insertAt, lastOf, nth, nthIfAny, removeAt } from '../../cache/dynamic/pages.js';
import { BEGINNING, type Timeline, type Version, eventOf, sameInstant, startVersion } from '../../cache/dynamic/timeline.js';
import type { Workspace } from '../../cache/workspace.js';
import { type BadRow, Batch } from '../../rows/batch.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { KEY_NULL, KEY_WHOLE, KeyEncoder, Keys } from '../../rows/keys.js';
import { type Column, nameFinder } from '../../rows/schema.js';
import { type Instant, TimeReader, compareInstants } from '../../rows/time.js';
import { DAY } from '../../rows/time-zone.js';
import { misfit } from '../../rows/values.js';
import type { SegmentHandle } from '../../store/segment.js';
import { Spill } from '../../store/spill.js';
import { storeRow, storedValue } from '../../store/stored-row.js';
import { TypeCheck } from '../type-check.js';
import { positionOf, versionFrom } from './history.js';
import { SurrogateSet } from './surrogate-set.js';

/** An end after this is taken for an open end that nobody declared. */
const FAR_FUTURE_YEARS = 50;

class Fault extends Error {}

function span(value: (field: number) => string | null): string {
  const [key, from, to] = [SURROGATE_FIELD, FROM_FIELD, TO_FIELD].map(value);
  const times = `from ${from === null ? 'the beginning' : shown(from)} ${to === null ? 'on' : `to ${shown(to)}`}`;
  return key === null ? times : `${times} (surrogate key ${key})`;
}

export class Adoption {
  highestKey = 0;
  /** By stored field, the table's column, or -1. */
  private readonly columns: number[];
  private readonly own: number;
  private readonly keys: KeyEncoder;
  private readonly types: TypeCheck;
  private readonly times: TimeReader;
  private readonly history?: HistoryFields;
  private readonly openEnd?: Instant;
  private readonly farFuture = Date.now() / 1000 + FAR_FUTURE_YEARS * 365.25 * DAY;
  private readonly surrogates: SurrogateSet;
  private readonly spare = new Keys();
  private readonly scratch = new Batch();
  /** Rows with keys below 1. They wait until the end, so that they never take a key that an ordinary row has. */
  private readonly frozen: Spill;
  private readonly lastFrozen: (string | null)[][] = [];
  /** The stored field of the time column, or -1. */
  private readonly timeField: number;
  /** Whether some row has no valid_to, and yet says that it is not current. */
  private superseded = false;
  private readonly definition: Definition;
  private readonly seed: number;
  private batch!: Batch;
  private row = 0;

  constructor(
    { definition, seed }: State,
    private readonly table: Column[],
    private readonly changes: LayeredChanges,
    private readonly workspace: Workspace,
  ) {
    this.definition = definition;
    this.seed = seed;
    this.surrogates = new SurrogateSet(workspace, seed);
    this.frozen = new Spill(workspace.scratch, workspace.memory / 16);
    const { surrogateKey = '', history, columns, format } = definition;
    const find = nameFinder(table.map(({ name }) => name));
    this.own = ownFields(definition);
    const names = [...[surrogateKey, ...(history?.names ?? [])].slice(0, this.own), ...columns.map(({ name }) => name)];
    this.columns = names.map((name) => (name === '' ? -1 : find(name)));
    this.keys = new KeyEncoder(
      keyPlan(
        definition,
        seed,
        definition.key.map((name) => ({ name, column: find(name) })),
        format,
      ),
    );
    const typed = columns.map(({ name, type }) => ({ name, column: find(name), rules: { ...format, type } }));
    this.types = new TypeCheck(typed.filter(({ column, rules }) => column >= 0 && rules.type !== table[column].type));
    this.times = new TimeReader(format);
    this.history = history && new HistoryFields(history, format);
    this.openEnd = history?.openEnd === undefined ? undefined : this.times.parse(history.openEnd);
    const time = columns.findIndex(({ name }) => name === definition.timeColumn);
    this.timeField = time < 0 ? -1 : this.own + time;
    if (history) changes.codec.lacking = [CURRENT_FIELD, NUMBER_FIELD].filter((field) => names[field] !== '' && this.columns[field] < 0);
  }

  async add(batch: Batch): Promise<BadRow[]> {
    try {
      await this.eachRow(batch, () => this.addRow());
      return [];
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      return [batch.badRow(this.row, error.message, 'fatal')];
    }
  }

  async finish(): Promise<void> {
    const { frozen } = this;
    const batch = new Batch();
    this.surrogates.close();
    for (let chunk = 0, number = 0; chunk < frozen.length; chunk++) {
      batch.reset(this.table.length);
      for (const values of JSON.parse(new TextDecoder().decode(frozen.get(chunk)))) batch.addRow(values, 0);
      await this.eachRow(batch, () => this.addFrozen(number++));
    }
    frozen.close();
  }

  /** With no valid_to, a version ends where the next one starts. So each key's last, in the finished segment, must be current. */
  async checkEnds(handles: SegmentHandle[]): Promise<void> {
    if (!this.superseded) return;
    const { key, columns } = this.definition;
    for (let cursor = new EntryCursor(handles), n = 1; cursor.next(); n++) {
      if (n % PAUSE_EVERY === 0) await pause(this.workspace.signal);
      const { region, entry } = cursor;
      const value = (field: number): string | null => storedValue(region, liveRow(region.view, entry), field);
      if (eventFlags(region.view, eventAt(entry, 0)) & FROZEN || this.saysCurrent(value(CURRENT_FIELD)) !== false) continue;
      const parts = key.map((part) => shown(value(this.own + columns.findIndex(({ name }) => name === part))));
      const fault = `the version of the key ${parts.join(', ')} ${span(value)} is not current, and nothing says when it ended`;
      throw new LookstageError(
        'DATA',
        `In the table to adopt, ${fault}; name the column that has its end with --history-columns valid_to=COL.`,
      );
    }
  }

  private async eachRow(batch: Batch, take: () => void): Promise<void> {
    const { lastFrozen } = this;
    this.batch = batch;
    for (let from = 0; from < batch.rows; from += PAUSE_EVERY) {
      for (this.row = from; this.row < Math.min(batch.rows, from + PAUSE_EVERY); this.row++) take();
      if (lastFrozen.length > 0) await this.frozen.add(Buffer.from(JSON.stringify(lastFrozen.splice(0))));
      await this.surrogates.settle();
      await this.changes.settle();
    }
  }

  /** It goes under its own key where that is free, and else under one made from its `number`. */
  private addFrozen(number: number): void {
    const { keys, changes } = this;
    keys.encode(this.batch, this.row, this.row + 1);
    let timeline = keys.states[0] === KEY_WHOLE ? changes.open(keys, 0) : undefined;
    if (!timeline || countOf(timeline) > 0) {
      if (timeline) changes.close(timeline, false);
      // No key of text or of a type starts with these bytes, so no row can ask for this one.
      const unreachable = Buffer.concat([Buffer.alloc(8, 0xff), Buffer.from(String(number).padEnd(32))]);
      timeline = changes.open(this.spare.only(new DataView(unreachable.buffer, unreachable.byteOffset), 0, 20, this.seed), 0);
    }
    this.version(timeline, 0, BEGINNING).flags = FROZEN;
    changes.close(timeline, true);
  }

  private addRow(): void {
    const { batch, row, keys, changes, definition } = this;
    if (definition.surrogateKey !== undefined && this.readSurrogate() < 1) return void this.lastFrozen.push(batch.values(row));
    keys.encode(batch, row, row + 1);
    const fault = keys.states[0] >= KEY_NULL ? keys.fault(batch, row, keys.states[0]) : this.types.fault(batch, row);
    if (fault !== undefined) throw new Fault(fault);
    const timeline = changes.open(keys, 0);
    if (this.history) {
      this.addVersion(timeline, this.history);
    } else {
      if (countOf(timeline) > 0) throw new Fault(`the key ${this.key()} has a second live row; leave one row for each key in the table`);
      this.version(timeline, 0, this.instant(this.timeField) ?? BEGINNING);
    }
    changes.close(timeline, true);
  }

  private addVersion(timeline: Timeline, history: HistoryFields): void {
    const start = this.instant(FROM_FIELD) ?? BEGINNING;
    const written = this.writtenEnd();
    const end = written && history.meantEnd(written);
    if (end && compareInstants(written, start) < 0) throw new Fault(`${this.described()} ends before it starts; mend the table`);
    if (end && sameInstant(end, start)) {
      throw new Fault(`${this.described()} is empty; leave such rows out of --from, or give --end-inclusive if valid_to is the last day`);
    }
    const current = this.readFlag(written);
    let position = positionOf(timeline, start);
    const before = versionFrom(timeline, position);
    const next = nthIfAny(timeline, position + 1);
    // An inclusive end can be read in two ways, and with no valid_to there is none, so a neighbour's start has the last word.
    const endless = this.columns[TO_FIELD] < 0;
    const meets = (from: Instant, to: Instant | undefined, after: Instant): boolean => endless || (!!to && history.meets(from, to, after));
    if (before) {
      if (sameInstant(before.start, start) || !meets(before.start, this.storedEnd(before), start)) throw this.overlap(before);
      if (next && !next.version) removeAt(timeline, position + 1);
    } else if (position >= 0 && sameInstant(nth(timeline, position), start)) {
      removeAt(timeline, position--);
    }
    const after = nthIfAny(timeline, position + 1);
    const joined = after !== undefined && (meets(start, written, after) || (!!end && sameInstant(end, after)));
    if (after?.version && !joined && (!end || compareInstants(end, after) > 0)) throw this.overlap(after.version);
    const version = this.version(timeline, position + 1, start);
    if (end && !joined) insertAt(timeline, position + 2, eventOf(end));
    if (endless && current !== undefined) this.checkOrder(timeline, version, current);
    if (before) before.flags &= ~PLACEHOLDER;
    if (start === BEGINNING && !end && countOf(timeline) === 1 && this.isBlank()) version.flags = PLACEHOLDER;
    // A table that dates its versions by the load would otherwise find every row of the next extract late.
    const own = this.timeField < 0 ? undefined : this.times.parse(this.value(this.timeField) ?? '');
    if (own && compareInstants(own, start) < 0) version.flags |= RETURNED;
  }

  /** With no valid_to, a key's newest version is the live one, and the flags have to agree. */
  private checkOrder(timeline: Timeline, version: Version, current: boolean): void {
    const newest = lastOf(timeline) === version.start;
    const other = countOf(timeline) > 1 ? versionFrom(timeline, countOf(timeline) - (newest ? 2 : 1)) : undefined;
    if (other && (newest ? this.saysCurrent(storedValue(this.changes.codec.arena, other.row, CURRENT_FIELD)) : current)) {
      throw new Fault(`of ${this.described()} and ${this.describedStored(other)}, the older is flagged as current; mend the table`);
    }
    this.superseded ||= !current;
  }

  /** Undefined for the open end. */
  private writtenEnd(): Instant | undefined {
    const end = this.instant(TO_FIELD);
    // A table may spell its open end with a time of day: 9999-12-31 23:59:59.
    if (!end || (this.openEnd && Math.abs(end.seconds - this.openEnd.seconds) <= DAY)) return undefined;
    if (end.seconds < this.farFuture) return end;
    if (this.openEnd && compareInstants(end, this.openEnd) > 0) return undefined;
    const text = this.value(TO_FIELD);
    throw new Fault(`${this.described()} ends in the far future; if that means no end, give --open-end ${text}`);
  }

  /** Whether the row says that it is current. That must agree with its end. */
  private readFlag(end: Instant | undefined): boolean | undefined {
    const flag = this.value(CURRENT_FIELD);
    const current = this.saysCurrent(flag);
    if (current === undefined || this.columns[TO_FIELD] < 0 || current === (end === undefined)) return current;
    throw new Fault(`${this.described()} has the current flag ${shown(flag)}; mend the table, or give --open-end`);
  }

  private saysCurrent(flag: string | null): boolean | undefined {
    const flags = this.definition.history?.currentFlag ?? [];
    if (flag === null) return undefined;
    if (flags.includes(flag)) return flag === flags[0];
    const plain = (text: string): string =>
      text
        .trim()
        .toLowerCase()
        .replace(/^(t|1)$/, 'true')
        .replace(/^(f|0)$/, 'false');
    const said = flags.map(plain).indexOf(plain(flag));
    if (said >= 0) return said === 0;
    throw new Fault(`the current flag ${shown(flag)} is neither ${flags.join(' nor ')}; give its two values with --current-flag`);
  }

  private readSurrogate(): number {
    const text = this.value(SURROGATE_FIELD);
    const key = /^\s*[+-]?\d+(\.0*)?\s*$/.test(text ?? '') ? Number(text) : NaN;
    if (!Number.isSafeInteger(key)) throw new Fault(`the surrogate key ${shown(text)} is not a whole number below 2^53`);
    if (!this.surrogates.add(key)) throw new Fault(`the surrogate key ${key} stands on a second row; mend the table`);
    this.highestKey = Math.max(this.highestKey, key);
    return key;
  }

  private instant(field: number): Instant | undefined {
    const { batch, row, times } = this;
    const column = field < 0 ? -1 : this.columns[field];
    if (column < 0 || batch.start(row, column) === batch.end(row, column)) return undefined;
    if (times.read(batch.bytes, batch.start(row, column), batch.end(row, column))) return { seconds: times.seconds, nanos: times.nanos };
    throw new Fault(misfit(this.table[column].name, batch.value(row, column) ?? '', { ...this.definition.format, type: 'timestamp' }));
  }

  private storedEnd({ row }: Version): Instant | undefined {
    return this.times.parse(storedValue(this.changes.codec.arena, row, TO_FIELD) ?? '');
  }

  /** A placeholder comes back from a table as a row with nothing but its keys. */
  private isBlank(): boolean {
    const { batch, row, definition } = this;
    return definition.columns.every(({ name }, i) => {
      const column = this.columns[this.own + i];
      return column < 0 || definition.key.includes(name) || batch.value(row, column) === null;
    });
  }

  private version(timeline: Timeline, position: number, start: Instant): Version {
    const out = this.scratch.reset(this.columns.length);
    out.beginRow(0);
    for (const column of this.columns) {
      if (column < 0) out.addValue(null);
      else out.addFields(this.batch, this.row, column, 1);
    }
    out.endRow();
    const event = eventOf(start);
    insertAt(timeline, position, event);
    return startVersion(event, storeRow(out, 0, this.changes.codec.arena));
  }

  private overlap(other: Version): Fault {
    return new Fault(`${this.described()} overlaps ${this.describedStored(other)}; mend the table, or check --end-inclusive`);
  }

  private value(field: number): string | null {
    return this.columns[field] < 0 ? null : this.batch.value(this.row, this.columns[field]);
  }

  private described(): string {
    return `the version of the key ${this.key()} ${span((field) => this.value(field))}`;
  }

  private describedStored({ row }: Version): string {
    return `the one ${span((field) => storedValue(this.changes.codec.arena, row, field))}`;
  }

  private key(): string {
    return this.keys.values(this.batch, this.row).map(shown).join(', ');
  }
}
