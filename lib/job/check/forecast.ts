// What a job's sources will hold when its mappings reach them, worked out with nothing written.
import type { Contents } from '../../cache/contents.js';
import { type Definition, tableColumns } from '../../cache/definition.js';
import type { DatabaseLocation, SinkSpec, Source, SourceSpec, SqlLocation } from '../../connectors/connector.js';
import { mayMatch } from '../../connectors/patterns.js';
import { formatOf } from '../../options/sources.js';
import { LookstageError } from '../../rows/errors.js';
import type { Column } from '../../rows/schema.js';
import type { JobScope } from '../scope.js';
import { openSource } from '../io/sources.js';

/** Thrown where columns cannot be known before the job runs. The message says why. */
export class Unforeseeable extends Error {}

function foreseen<T>(value: T | undefined, label: string): T {
  if (value === undefined) throw new Unforeseeable(`${label} is written by a mapping that could not be checked`);
  return value;
}

const cacheKey = (name: string, temporary = false): string => `${temporary ? 'temp' : 'cache'}:${name}`;

export class Forecast {
  // What the mappings so far would write. A value is undefined where its columns are not known.
  private readonly files = new Map<string, Column[] | undefined>();
  private readonly databases = new Map<string, Map<string, Column[] | undefined>>();
  private readonly caches = new Map<string, Contents | undefined>();

  constructor(private readonly job: JobScope) {}

  writeOutput(output: SinkSpec, columns: Column[] | undefined): void {
    if (output.kind === 'database') this.writeTable(output, columns);
    if (output.kind !== 'file' || output.path === '-') return;
    const keepsTypes = formatOf(output) === 'parquet';
    this.files.set(output.path, keepsTypes ? columns : columns?.map(({ name }) => ({ name })));
  }

  writeTarget(target: DatabaseLocation, definition: Definition | undefined): void {
    this.writeTable(target, definition && tableColumns(definition));
  }

  writeCache(name: string, contents: Contents | undefined, temporary?: boolean): void {
    this.caches.set(cacheKey(name, temporary), contents);
  }

  /** The cache as an earlier mapping leaves it. Undefined where none touches it. */
  cache(name: string, temporary?: boolean): Contents | undefined {
    const key = cacheKey(name, temporary);
    return this.caches.has(key) ? foreseen(this.caches.get(key), key) : undefined;
  }

  /** Whether an earlier mapping may write to the source. */
  touches(spec: SourceSpec): boolean {
    switch (spec.kind) {
      case 'file':
        return [...this.files.keys()].some((file) => mayMatch(spec.path, file));
      case 'database':
        return this.databases.has(spec.address);
      case 'cache':
        return this.caches.has(cacheKey(spec.name, spec.temporary));
      case 'sql':
        return Object.values(spec.tables).some((table) => this.touches(table));
      default:
        return false;
    }
  }

  columnsOf(spec: SourceSpec, wanted: string[]): Promise<Column[]> {
    return this.columns(spec, () => openSource(spec, { wanted }, this.job));
  }

  /** `open` is called only where the source has to be asked. */
  async columns(spec: SourceSpec, open: () => Promise<Source>): Promise<Column[]> {
    const { label } = spec;
    if (spec.kind === 'rows' || spec.kind === 'function' || (spec.kind === 'file' && spec.path === '-')) {
      throw new Unforeseeable(`${label === '-' ? 'standard input' : label} cannot be looked at without using it up`);
    }
    if (spec.kind === 'sql') return this.queryColumns(spec);
    if (spec.kind === 'file' && this.files.has(spec.path)) {
      return spec.read.header?.map((name) => ({ name })) ?? foreseen(this.files.get(spec.path), label);
    }
    const tables = spec.kind === 'database' ? this.databases.get(spec.address) : undefined;
    if (spec.kind === 'database' && tables?.has(spec.subject)) return foreseen(tables.get(spec.subject), label);
    const cache = spec.kind === 'cache' ? this.cache(spec.name, spec.temporary) : undefined;
    if (cache) return tableColumns(cache.state.definition);
    try {
      const source = await open();
      await source.close();
      return source.columns;
    } catch (error) {
      if (!(error instanceof LookstageError) || !this.touches(spec)) throw error;
      throw new Unforeseeable(`${label} cannot be read yet, and an earlier mapping may write it`);
    }
  }

  private writeTable({ address, subject }: DatabaseLocation, columns: Column[] | undefined): void {
    this.databases.set(address, (this.databases.get(address) ?? new Map()).set(subject, columns));
  }

  /** The query runs over empty tables. */
  private async queryColumns(spec: SqlLocation): Promise<Column[]> {
    const { openSqlSource } = await import('../../connectors/sql/source.js');
    const empty = async (table: SourceSpec, { wanted }: { wanted: string[] }): Promise<Source> => ({
      label: table.label,
      columns: await this.columnsOf(table, wanted),
      read: async () => undefined,
      close: async () => {},
    });
    const source = await openSqlSource(spec, { wanted: [], signal: this.job.hooks.signal }, empty);
    await source.close();
    return source.columns;
  }
}
