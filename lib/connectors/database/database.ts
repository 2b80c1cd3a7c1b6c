import { existsSync } from 'node:fs';
import { isQuery } from '../../options/locations.js';
import { Batch } from '../../rows/batch.js';
import { LookstageError, printable } from '../../rows/errors.js';
import { columnFinder, type Column, type TypeName, type ValueFormat } from '../../rows/schema.js';
import type { DatabaseLocation, Source, SourceRequest } from '../connector.js';
import { projected, type Projection } from '../projection.js';
import { hashedInPassing, summed, summedAlongside } from './checksum.js';
import { loadDialect, type Connection, type Field, type Value } from './dialect.js';
import { fetchSource, isSearchable } from './fetch.js';
import { Sessions } from './sessions.js';
import { QuerySource, batchesOf, checkNames, columnsOf } from './source.js';
import { boundQuery, qualified, tableName, type Statement } from './statement.js';
import { Table, type Workspace } from './table.js';
import { Target, type TargetState } from './target.js';
import { Transaction } from './transaction.js';

/** Loads the driver. No connection is made until one is needed. */
export async function openDatabase(location: DatabaseLocation, signal?: AbortSignal): Promise<Database> {
  return new Database(new Sessions(await loadDialect(location.dialect), location, signal));
}

/** A database and the table or query that the location names in it. Several sources may be read at once. */
export class Database {
  private described?: Promise<Field[]>;

  constructor(private readonly sessions: Sessions) {}

  async columns(): Promise<Column[]> {
    return columnsOf(await this.fields());
  }

  /** All the rows. `onVersion` is given their `checksum`, and the database must then serve no other call. */
  async source({ onVersion, ...projection }: SourceRequest = { wanted: [] }): Promise<Source> {
    if (!onVersion) return this.rows(projection);
    const fields = await this.fields();
    const { checksum } = this.sessions.dialect;
    if (!checksum) return hashedInPassing(await this.rows(), fields, onVersion);
    const sum = (connection: Connection): Promise<string> => summed(connection, this.select(checksum.sums(fields)), fields);
    return summedAlongside(await this.rows(projection), this.sessions, checksum, sum, onVersion);
  }

  /** Whether `fetch` finds every match when `keyColumns` are compared as `types` (none: their own). If not, scan `source`. */
  async canFetch(keyColumns: string[], types: (TypeName | undefined)[] = [], format: ValueFormat = {}): Promise<boolean> {
    const fields = await this.fields();
    return this.positions(fields, keyColumns).every((position, i) => isSearchable(fields[position], types[i], format));
  }

  /** The rows that have one of `keys`, and maybe others, each once. A null part asks for a null. Ask `canFetch` first. */
  async fetch(keyColumns: string[], keys: Value[][], projection?: Projection): Promise<Source> {
    const fields = projected(await this.fields(), projection);
    return fetchSource(this.sessions, this.select(this.namesOf(fields)), fields, this.positions(fields, keyColumns), keys);
  }

  /** Changes with the columns or the rows. Only in SQLite does it change with their order. */
  async checksum(): Promise<string> {
    this.described = undefined;
    const fields = await this.fields();
    const { checksum } = this.sessions.dialect;
    if (checksum) return this.sessions.reading((connection) => summed(connection, this.select(checksum.sums(fields)), fields));
    let version = '';
    const source = await hashedInPassing(await this.rows(), fields, (found) => (version = found));
    for (const batch = new Batch(); await source.read(batch.reset(fields.length)););
    return version;
  }

  /** The value of a query that gives at most one row. Several columns come as one JSON array. */
  async scalar(sql: string): Promise<Value> {
    const { location } = this.sessions;
    const query = boundQuery({ ...location, subject: sql });
    const fields = await this.sessions.reading((connection) => connection.describe(query));
    let values: Value[] | undefined;
    for await (const batch of batchesOf(new QuerySource(this.sessions, query, fields))) {
      if (values || batch.rows > 1) {
        throw new LookstageError('USAGE', `The --version-query of ${printable(location.label)} gives more than one row; make it give one.`);
      }
      values = batch.values(0);
    }
    return fields.length > 1 && values ? JSON.stringify(values) : (values?.[0] ?? null);
  }

  /** How the table stands as a target, read with no transaction. */
  async targetState(): Promise<TargetState> {
    const { dialect, location } = this.sessions;
    if (location.dialect === 'sqlite' && !existsSync(location.address)) return { exists: false, empty: true };
    return this.sessions.reading((connection) => {
      const workspace: Workspace = { dialect, connection, definer: connection, undo: [], stages: 0, turn: (_, work) => work() };
      return new Target(workspace, new Table(workspace, location)).peek();
    });
  }

  /** Starts a transaction, which may write any number of this database's tables. */
  begin(): Promise<Transaction> {
    return Transaction.begin(this.sessions);
  }

  /** Ends every source, and rolls back a transaction that is still open. */
  close(): Promise<void> {
    return this.sessions.close();
  }

  private async rows(projection?: Projection): Promise<Source> {
    const { location } = this.sessions;
    // A query runs as it is written, because MySQL drops the ORDER BY of one that is nested.
    if (isQuery(location.subject)) return new QuerySource(this.sessions, boundQuery(location), await this.fields());
    const fields = projected(await this.fields(), projection);
    return new QuerySource(this.sessions, this.select(this.namesOf(fields)), fields);
  }

  private fields(): Promise<Field[]> {
    const { location } = this.sessions;
    return (this.described ??= this.sessions.reading(async (connection) => {
      const fields = await connection.describe(isQuery(location.subject) ? boundQuery(location) : this.select('*'));
      checkNames(fields, location.label);
      return fields;
    }));
  }

  private select(list: string): Statement {
    const { location, dialect } = this.sessions;
    const relation = isQuery(location.subject) ? ['(', ...boundQuery(location), ')'] : [qualified(tableName(location), dialect.quote)];
    return [`SELECT ${list} FROM `, ...relation, ' AS q'];
  }

  private namesOf(fields: Field[]): string {
    return fields.map((field) => this.sessions.dialect.quote(field.name)).join(', ');
  }

  private positions(fields: Field[], names: string[]): number[] {
    return names.map(columnFinder(fields, printable(this.sessions.location.label)));
  }
}
