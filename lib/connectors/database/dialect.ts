// What differs between databases. Everything else in this folder is written once against these two interfaces.
import type { Batch } from '../../rows/batch.js';
import type { Column } from '../../rows/schema.js';
import type { DatabaseLocation } from '../connector.js';
import type { Respelling } from './records.js';
import type { Statement, TableName } from './statement.js';

export type Value = string | null;

export type Access = 'read' | 'write';

/** A column of a table or a result, with the limits on what it can hold. */
export interface Field extends Column {
  /** The database's own name for the type. */
  sqlType: string;
  maxCharacters?: number;
  maxBytes?: number;
  /** The most digits after the point, for a time of day or money, which are text to us. */
  maxFraction?: number;
  /** Text loses its trailing spaces here, and binary is filled up to `maxBytes`. */
  padded?: boolean;
  range?: [least: bigint, greatest: bigint];
  /** Takes NaN and the infinities. */
  nonFinite?: boolean;
  /** SQLite: turns text that looks like a number into a 64-bit integer or a double. */
  numericAffinity?: boolean;
  /** SQLite: a time is only text, so it is stored as it is spelled and cannot be found by value. */
  verbatim?: boolean;
  /** The database may take different texts for equal. */
  loose?: boolean;
  /** False where a comparison in the database could miss a row that matches. */
  searchable: boolean;
  /** MySQL: what a key must be converted to before the column's index can find it. */
  collation?: { charset: string; name: string };
  respell?: Respelling;
}

/** One session. Its methods are called one at a time, and throw the driver's errors. */
export interface Connection {
  /** Comes first. `close` interrupts it too. */
  open(): Promise<void>;
  /** Runs a statement with a small result, or none. */
  run(statement: Statement): Promise<Value[][]>;
  /** The columns of a query, without running it. */
  describe(query: Statement): Promise<Field[]>;
  /** The rows in field form, each ending in LF, cut anywhere. It ends normally only after the last row. */
  read(query: Statement, fields: Field[]): AsyncIterable<Uint8Array>;
  /** Adds the rows of a packed batch, whose values have been through `storable`, to a quoted table. */
  insert(table: string, fields: Field[], batch: Batch): Promise<void>;
  /** Ends the session at once, also in mid-statement. An open transaction is rolled back. */
  close(): Promise<void>;
}

export interface ServerChecksum {
  /** Aggregates over a relation named q that sum up its rows in any order. */
  sums(fields: Field[]): string;
  /** Starts a transaction in which every statement sees the same state. */
  snapshot: string;
  /** Lets one such transaction see the state of another. */
  share?(from: Connection, to: Connection): Promise<void>;
}

export interface Dialect {
  /** A connection that has yet to be opened. */
  connection(address: string, access: Access): Connection;
  quote(name: string): string;
  /** The most that one statement may ask for, in keys of `width` columns. */
  keyLimit(width: number): { keys: number; characters: number };
  /** A condition that holds for each row whose `fields` equal one of `keys`, which are canonical and have no nulls. */
  among(fields: Field[], keys: string[][]): Statement;
  /** Absent where there is no server. */
  checksum?: ServerChecksum;

  begin: string;
  /** Whether a change to a table's definition commits the open transaction. */
  ddlCommits: boolean;
  /** Whether a large write shuts out the readers of other tables. */
  writesBlockReaders: boolean;
  /** Whether UPDATE and DELETE name their second table in a JOIN. */
  joinedWrites: boolean;
  /** Where the table is, spelled one way however it was named, or undefined if there is none. */
  locate(connection: Connection, table: TableName): Promise<(TableName & { transactional: boolean }) | undefined>;
  /** An expression for the schema that a new table goes to, where a name with none is searched for in several. */
  defaultSchema?: string;
  /** `lock` holds one table's row of the run table until the transaction ends, and its last statement gives the token. */
  runs: { create(runs: string): string; lock(runs: string, name: string): Statement[] };
  /** A column type that holds every value that `column` can have, exactly. */
  typeFor(column: Column): string;
  tableOptions: string;
  createIndex(table: TableName, name: string, fields: Field[]): string;
  /** The statements that give a column another type and keep its values. */
  retype(table: string, field: Field, sqlType: string): string[];
  dropTemporary(table: string): string;
  /** Tells the planner how large a staging table is, and what is in the columns that it is joined on. */
  analyze?(table: string, columns: string): string;
  /** What goes before the SELECT of an INSERT that stores exactly its rows, or fails. */
  insertInto(table: string, columns: string): string;
  /** An expression that compares text byte for byte. */
  exact(expression: string): string;
}

export async function loadDialect(name: DatabaseLocation['dialect']): Promise<Dialect> {
  if (name === 'postgres') return (await import('./postgres.js')).postgres;
  if (name === 'mysql') return (await import('./mysql.js')).mysql;
  return (await import('./sqlite.js')).sqlite;
}
