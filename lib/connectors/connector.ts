// What a format or a database provides. Sources and sinks live on the calling thread; codecs run on any thread.
import type { BadRow, Batch } from '../rows/batch.js';
import type { Column } from '../rows/schema.js';

export const FORMATS = ['csv', 'tsv', 'jsonl', 'parquet', 'xlsx'] as const;

export type Format = (typeof FORMATS)[number];

/** How a file is read. */
export interface ReadOptions {
  format?: Format;
  delimiter?: string;
  quote?: string;
  escape?: string;
  comment?: string;
  encoding?: string;
  null?: string;
  header?: string[];
  skipLines?: number;
  skipFooter?: number;
  sheet?: string;
  dateFormat?: string;
  decimalComma?: boolean;
}

/** How a file is written. */
export interface WriteOptions {
  format?: Format;
  delimiter?: string;
  null?: string;
}

export type Row = Record<string, string | null>;

/** A row as a program hands it over: strings, numbers, bigints, booleans, dates, bytes, null or undefined. */
export type RowInput = object;

/** Answers a batch of keys, each an object by key column, with the rows that it has for them. */
export type RowFetcher = (keys: Row[]) => Iterable<RowInput> | AsyncIterable<RowInput> | Promise<Iterable<RowInput>>;

/** `path` is absolute, a pattern, or `-` for a standard stream. `label` is what the user wrote, for messages. */
export interface FileLocation {
  kind: 'file';
  path: string;
  label: string;
}

export interface DatabaseLocation {
  kind: 'database';
  dialect: 'postgres' | 'mysql' | 'sqlite';
  /** A URL, which may hold a password, or the absolute path of an SQLite file. Never shown or stored: use `label`. */
  address: string;
  /** The table or the query that follows `#`. A query keeps each `${name}`, to be bound from `params`. */
  subject: string;
  params: Record<string, string>;
  label: string;
}

export interface CacheLocation {
  kind: 'cache';
  name: string;
  temporary: boolean;
  label: string;
}

export interface SqlLocation {
  kind: 'sql';
  sql: string;
  params: Record<string, string>;
  tables: Record<string, SourceSpec & { types?: Record<string, string> }>;
  ddl?: string;
  label: string;
}

export interface RowsLocation {
  kind: 'rows';
  rows: Iterable<RowInput> | AsyncIterable<RowInput>;
  label: string;
}

export interface FunctionLocation {
  kind: 'function';
  fetch: RowFetcher;
  label: string;
}

export type SourceSpec = (FileLocation | DatabaseLocation | CacheLocation | SqlLocation | RowsLocation | FunctionLocation) & {
  read: ReadOptions;
  /** Read once per job and set of parameter values. */
  cached?: boolean;
};

export type SinkSpec =
  | (FileLocation & { write: WriteOptions })
  | DatabaseLocation
  | (CacheLocation & { key: string[] })
  | { kind: 'rows'; accept: (rows: Row[]) => Promise<void> | void; label: string };

/** Plain data that tells any thread how to decode or encode a unit. codecs.ts finds the code by `format`. */
export interface CodecPlan {
  format: string;
}

export interface Decoded {
  /** How many physical lines the unit spans, so that the next one knows its first. */
  lines: number;
  /** In line order. A fault that stops the run is a `fatal` one, because only the caller knows the line's number. */
  bad: BadRow[];
}

/** Turns the whole records in `batch.bytes[0, used)` into the rows of that same batch. `spare` is scratch. */
export type Decoder = (batch: Batch, spare: Batch) => Decoded;

/** Returns `batch` or `spare`, with the bytes to write in `bytes[0, used)` and `rows` unchanged. */
export type Encoder = (batch: Batch, spare: Batch) => Batch;

/** Describes what a source has just put into a batch. */
export interface Unit {
  /** The file or table, for messages. */
  label: string;
  /** The number of the unit's first line. Absent where it follows on from the unit before. */
  firstLine?: number;
  /** Present where the batch holds undecoded bytes. A source hands out the same object for as long as it applies. */
  decoder?: CodecPlan;
  /** Without a decoder: the lines (or rows) that the unit spans, and its bad rows. */
  decoded?: Decoded;
}

export interface SourceRequest {
  /** The columns that the call names for this source. They find a CSV's header. */
  wanted: string[];
  /** No other column is going to be used, so a source that saves work by it may leave them out. */
  onlyWanted?: boolean;
  /** Sees every byte of the files, in order and as stored, for a fingerprint of exactly what was read. */
  onBytes?: (bytes: Uint8Array) => void;
  /** Is told a database's checksum of exactly the rows that were read, before the last read resolves. */
  onVersion?: (version: string) => void;
  signal?: AbortSignal;
}

export interface Source {
  label: string;
  columns: Column[];
  /** Roughly how many bytes it will yield, where that is known. */
  size?: number;
  /**
   * Fills `into`, which the caller has reset to the source's width, with about UNIT_BYTES, or with less where more
   * would mean waiting. Resolves to undefined only after a complete read. Calls never overlap.
   */
  read(into: Batch): Promise<Unit | undefined>;
  /** Safe at any moment, also while a read waits. */
  close(): Promise<void>;
}

export const UNIT_BYTES = 2 ** 20;

/** Where a file format's bytes go: a staged file or standard output. `bytes` may be reused once `write` resolves. */
export interface ByteOutput {
  write(bytes: Uint8Array): Promise<void>;
}

export interface Sink {
  /** Runs on any thread before `write`. */
  encoder?: CodecPlan;
  /** True where the sink and its encoder can do with a packed batch that has no `starts`. */
  bytesOnly?: boolean;
  /** Takes the batches in order, one at a time. The batch is reused once this resolves. */
  write(batch: Batch): Promise<void>;
  /** Writes what remains. Publishing the result is the caller's business. */
  finish(): Promise<void>;
}
