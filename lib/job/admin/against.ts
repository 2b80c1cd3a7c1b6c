// verify --against. The table becomes an unnamed cache with the same key, which spills like any other, and the two are compared key by key.
import { type Definition, type TableColumn, keyRules, tableColumns } from '../../cache/definition.js';
import { RecordFinder, sameField } from '../../cache/dynamic/diff.js';
import type { OpenCache } from '../../cache/open.js';
import { type WalkedRecord, recordWalker, rowsIn, steppedSource, visitRecords } from '../../cache/rows.js';
import type { SinkSpec, SourceSpec } from '../../connectors/connector.js';
import type { Batch } from '../../rows/batch.js';
import { ByteBuffer, type Memory } from '../../rows/bytes.js';
import { LookstageError } from '../../rows/errors.js';
import { missingColumn, nameFinder } from '../../rows/schema.js';
import { type ValueType, valueType } from '../../rows/values.js';
import { payloadOf } from '../../store/format.js';
import { fieldEnd, fieldStart, isNull, storedValue } from '../../store/stored-row.js';
import type { JobScope } from '../scope.js';
import { valueFormatOf } from '../io/sources.js';
import { buildUnnamed } from '../lookup/static-cache.js';
import type { NamedCache } from './snapshot.js';
import { writeRows } from './tables.js';

interface Row {
  values: (string | null)[];
  /** Equal exactly where the values compare as equal. */
  canonical: string[];
}

/** One side of the comparison. */
class Side {
  readonly next: () => WalkedRecord | undefined;
  readonly finder: RecordFinder;
  private readonly types: ValueType[];
  private readonly scratch = new ByteBuffer();

  /** `fields` hold the `columns` of the cache that `definition` describes. */
  constructor(
    readonly cache: OpenCache,
    readonly fields: number[],
    columns: TableColumn[],
    definition: Definition,
  ) {
    const { contents } = cache;
    const { handles } = cache.segments;
    const { format } = contents.state.definition;
    this.next = recordWalker(contents, handles);
    this.finder = new RecordFinder(handles, contents.state.seed);
    this.types = columns.map(({ name, type }) =>
      valueType(definition.key.includes(name) ? keyRules(definition, name, format) : { ...format, type }),
    );
  }

  /** Whether this is the first record of its key, which stands for them all. It leaves the finder at that key. */
  isFirst({ region, record, offset }: WalkedRecord): boolean {
    this.finder.find(region.view, record);
    return this.finder.table.offset[0] === offset;
  }

  /** The address of the found key's row, where it has just one; else -1. */
  onlyRow(): number {
    const { table, view } = this.finder;
    if (table.region[0] < 0 || table.list[0] !== 0) return -1;
    const rows = rowsIn(this.cache.contents.kind, view, payloadOf(view, table.record(0)));
    return rows.length === 1 ? rows[0] : -1;
  }

  /** The rows of the key that the finder last looked for. */
  rows(): Row[] {
    const rows: Row[] = [];
    if (this.finder.table.regions.length === 0) return rows;
    visitRecords(this.finder.table, this.finder.key, (memory, payload) => {
      for (const row of rowsIn(this.cache.contents.kind, memory.view, payload)) {
        const values = this.fields.map((field) => storedValue(memory, row, field));
        const canonical = this.fields.map((field, i) => this.canonical(memory, row, field, this.types[i]) ?? `!${values[i]}`);
        rows.push({ values, canonical });
      }
    });
    return rows;
  }

  /** Undefined for a value that does not fit its type, which is then compared as text. */
  private canonical({ bytes, view }: Memory, row: number, field: number, type: ValueType): string | undefined {
    const { scratch } = this;
    if (isNull(view, row, field)) return '';
    scratch.used = 0;
    if (!type.encode(bytes, fieldStart(view, row, field), fieldEnd(view, row, field), scratch)) return undefined;
    return `=${scratch.bytes.toString('latin1', 0, scratch.used)}`;
  }
}

/** The rows of `rows` that are left when each of `others` has cancelled one equal to it. */
function without(rows: Row[], others: Row[]): Row[] {
  const counts = new Map<string, number>();
  const add = ({ canonical }: Row, step: number): number => {
    const text = JSON.stringify(canonical);
    const count = (counts.get(text) ?? 0) + step;
    counts.set(text, count);
    return count;
  };
  for (const row of others) add(row, 1);
  return rows.filter((row) => add(row, -1) < 0);
}

function haveSameBytes(ours: Side, theirs: Side): boolean {
  const a = ours.onlyRow();
  const b = theirs.onlyRow();
  if (a < 0 || b < 0) return false;
  for (let i = 0; i < ours.fields.length; i++) {
    if (!sameField(ours.finder.view, a, ours.fields[i], theirs.finder.view, b, theirs.fields[i])) return false;
  }
  return true;
}

function readTable(definition: Definition, from: SourceSpec, job: JobScope): Promise<OpenCache> {
  const { key, where, trim, ignoreCase, matchNulls, columns } = definition;
  const find = nameFinder(columns.map(({ name }) => name));
  const types = new Map([...key, ...where.map(({ left }) => left)].map((name) => [name, columns[find(name)]?.type ?? 'text'] as const));
  return buildUnnamed({ from, key, where, trim, ignoreCase, matchNulls, type: types, format: valueFormatOf(from, definition.format) }, job);
}

/** The cache's columns that are compared, which the table must have, each with its field in the table's rows. */
function comparedColumns(definition: Definition, table: OpenCache, label: string): { columns: TableColumn[]; inTable: number[] } {
  const names = table.contents.state.definition.columns.map(({ name }) => name);
  const find = nameFinder(names);
  // is_current and version follow from the times, so a table may lack them.
  const optional = new Set(definition.history?.names.slice(2));
  for (const { name, retired } of definition.columns) if (retired) optional.add(name);
  const columns = tableColumns(definition).filter(({ name }) => find(name) >= 0 || !optional.has(name));
  const lacking = columns.find(({ name }) => find(name) < 0);
  if (lacking) throw missingColumn(lacking.name, names, label);
  return { columns, inTable: columns.map(({ name }) => find(name)) };
}

/** Writes each row that only one side has, with `_side` and `_changed` after it, and returns how many there were. */
export async function writeDifferences(cache: NamedCache, against: SourceSpec, output: SinkSpec, job: JobScope): Promise<number> {
  const { kind, state } = cache.contents;
  const { definition, rows } = state;
  if (kind === 'partial') {
    const wayOut = 'drop --against, or build it whole with cache build';
    throw new LookstageError('CACHE_MISMATCH', `The cache ${cache.folder.name} is partial, so it equals no table; ${wayOut}.`);
  }
  const table = await readTable(definition, against, job);
  job.defer(table.close);
  const { columns, inTable } = comparedColumns(definition, table, against.label);
  const inCache = columns.map(({ field }) => field);
  for (const { segments } of [cache, table]) await segments.warm(rows + table.contents.state.rows);

  const ours = new Side(cache, inCache, columns, definition);
  const theirs = new Side(table, inTable, columns, definition);
  const sameSpelling =
    JSON.stringify(valueFormatOf(undefined, definition.format)) === JSON.stringify(table.contents.state.definition.format);
  const write = (into: Batch, side: string, own: Row[], others: Row[]): void =>
    own.forEach(({ values, canonical }, n) => {
      const changed = own.length === others.length ? columns.filter((_, i) => canonical[i] !== others[n].canonical[i]) : [];
      into.addRow([...values, side, changed.map(({ name }) => name).join(' ') || null], into.rows);
    });
  // The table is walked only for as long as it has rows that the cache's keys did not lead to.
  let unseen = table.contents.state.rows;
  const step = (into: Batch): boolean => {
    const own = ours.next();
    const cursor = own ?? (unseen > 0 ? theirs.next() : undefined);
    if (!cursor) return false;
    const walked = own ? ours : theirs;
    const probed = own ? theirs : ours;
    const onBothSides = probed.finder.find(cursor.region.view, cursor.record) >= 0;
    if ((onBothSides && !own) || !walked.isFirst(cursor)) return true;
    if (onBothSides && sameSpelling && haveSameBytes(ours, theirs)) {
      unseen--;
      return true;
    }
    const [cached, listed] = [ours.rows(), theirs.rows()];
    unseen -= listed.length;
    const [onlyCached, onlyListed] = [without(cached, listed), without(listed, cached)];
    write(into, 'cache', onlyCached, onlyListed);
    write(into, 'table', onlyListed, onlyCached);
    return true;
  };
  const written = [...columns.map(({ name }) => name), '_side', '_changed'].map((name) => ({ name }));
  return writeRows(steppedSource(cache.label, written, step), { output }, definition.format, job);
}
