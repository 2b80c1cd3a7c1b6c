import { type Definition, SURROGATE_FIELD, keyPlan, ownFields } from '../../cache/definition.js';
import { insertAt } from '../../cache/dynamic/event-list.js';
import { type Timeline, type Version, eventOf, startVersion } from '../../cache/dynamic/timeline.js';
import { Batch } from '../../rows/batch.js';
import type { ByteBuffer } from '../../rows/bytes.js';
import { shown } from '../../rows/errors.js';
import { KEY_NULL, KeyEncoder } from '../../rows/keys.js';
import { type Column, nameFinder } from '../../rows/schema.js';
import { type Instant, TimeReader } from '../../rows/time.js';
import { misfit } from '../../rows/values.js';
import { storeRow } from '../../store/stored-row.js';
import { TypeCheck } from '../type-check.js';

/** What is wrong with the row in hand. Whoever catches it adds the line. */
export class Fault extends Error {}

/** The row in hand of a table that is being adopted, read by the fields of a stored row. */
export class TableRow {
  batch!: Batch;
  row = 0;
  readonly keys: KeyEncoder;
  readonly times: TimeReader;
  /** The field of the time column, or -1. */
  readonly timeField: number;
  readonly keyFields: number[];
  /** By field, the table's column, or -1. */
  private readonly columns: number[];
  private readonly types: TypeCheck;
  private readonly scratch = new Batch();

  constructor(
    private readonly definition: Definition,
    seed: number,
    private readonly table: Column[],
  ) {
    const { surrogateKey = '', history, columns, key, timeColumn, format } = definition;
    const find = nameFinder(table.map(({ name }) => name));
    const own = ownFields(definition);
    const names = [...[surrogateKey, ...(history?.names ?? [])].slice(0, own), ...columns.map(({ name }) => name)];
    const parts = key.map((name) => ({ name, column: find(name) }));
    const typed = columns.map(({ name, type }) => ({ name, column: find(name), rules: { ...format, type } }));
    this.columns = names.map((name) => (name === '' ? -1 : find(name)));
    this.keys = new KeyEncoder(keyPlan(definition, seed, parts, format));
    this.types = new TypeCheck(typed.filter(({ column, rules }) => column >= 0 && rules.type !== table[column].type));
    this.times = new TimeReader(format);
    this.timeField = timeColumn === undefined ? -1 : names.indexOf(timeColumn, own);
    this.keyFields = key.map((name) => names.indexOf(name, own));
  }

  has(field: number): boolean {
    return field >= 0 && this.columns[field] >= 0;
  }

  value(field: number): string | null {
    return this.has(field) ? this.batch.value(this.row, this.columns[field]) : null;
  }

  /** Makes the row's key the only one in `keys`, and returns its state. */
  encodeKey(): number {
    this.keys.encode(this.batch, this.row, this.row + 1);
    return this.keys.states[0];
  }

  /** Encodes the key too. */
  check(): void {
    const { batch, row } = this;
    const state = this.encodeKey();
    const fault = state >= KEY_NULL ? this.keys.fault(batch, row, state) : this.types.fault(batch, row);
    if (fault !== undefined) throw new Fault(fault);
  }

  surrogateKey(): number {
    const text = this.value(SURROGATE_FIELD);
    const key = /^\s*[+-]?\d+(\.0*)?\s*$/.test(text ?? '') ? Number(text) : NaN;
    if (!Number.isSafeInteger(key)) throw new Fault(`the surrogate key ${shown(text)} is not a whole number below 2^53`);
    return key;
  }

  instant(field: number): Instant | undefined {
    const { batch, row, times } = this;
    if (!this.has(field)) return undefined;
    const column = this.columns[field];
    const start = batch.start(row, column);
    const end = batch.end(row, column);
    if (start === end) return undefined;
    if (times.read(batch.bytes, start, end)) return { seconds: times.seconds, nanos: times.nanos };
    throw new Fault(misfit(this.table[column].name, this.value(field) ?? '', { ...this.definition.format, type: 'timestamp' }));
  }

  /** A placeholder comes back from a table as a row with nothing but its keys. */
  isBlank(): boolean {
    const own = ownFields(this.definition);
    return this.columns.every((_, field) => field < own || this.keyFields.includes(field) || this.value(field) === null);
  }

  /** Stores the row in `arena` as it stands, as a version that starts at a position of the timeline. */
  startVersion(timeline: Timeline, position: number, start: Instant, arena: ByteBuffer): Version {
    const out = this.scratch.reset(this.columns.length);
    out.beginRow(0);
    for (const column of this.columns) {
      if (column < 0) out.addValue(null);
      else out.addFields(this.batch, this.row, column, 1);
    }
    out.endRow();
    const event = eventOf(start);
    insertAt(timeline, position, event);
    return startVersion(event, storeRow(out, 0, arena));
  }

  shownKey(): string {
    return this.keys.values(this.batch, this.row).map(shown).join(', ');
  }
}
