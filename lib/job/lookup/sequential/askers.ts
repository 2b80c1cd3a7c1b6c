// How a sequential cache gets at its source: by key where the source can be asked so, else in one scan.
import type { Definition } from '../../../cache/definition.js';
import type { FunctionLocation, Row, RowInput, Source } from '../../../connectors/connector.js';
import type { Database } from '../../../connectors/database/database.js';
import { isQuery } from '../../../options/locations.js';
import { LookstageError, messageOf, opening, printable, shown } from '../../../rows/errors.js';
import { type Column, type ValueFormat, findName } from '../../../rows/schema.js';
import { requestOf } from '../build.js';
import type { Reference } from '../reference.js';
import type { JobScope } from '../../scope.js';
import { connect, valueFormatOf, openSource } from '../../io/sources.js';

export type Key = (string | null)[];

export interface ByKey {
  /** The most keys in one call. */
  limit: number;
  /** The rows of these keys, and maybe others. The parts of a key are in the order of the definition's. */
  fetch(definition: Definition, keys: Key[]): Promise<Source>;
}

export interface Asker {
  /** Fetches no row. Of a function, only the columns that the call names are known. */
  columns(): Promise<Column[]>;
  /** Undefined where keys that are spelled in `format` cannot be asked for. */
  byKey(format: ValueFormat): Promise<ByKey | undefined>;
  /** All the rows. The caller closes the source. */
  scan(): Promise<Source>;
  close(): Promise<void>;
}

/** A function usually passes its keys on to a service, which takes only so many. */
const KEYS_PER_CALL = 1000;

/** The source that is opened for its columns is the one that is scanned, since a pipe can be opened only once. */
function scanner(reference: Reference, job: JobScope, onBytes?: (bytes: Uint8Array) => void): Asker {
  let source: Promise<Source> | undefined;
  const scan = (): Promise<Source> => (source ??= openSource(reference.from, { ...requestOf(reference), onBytes }, job));
  return { columns: async () => (await scan()).columns, byKey: async () => undefined, scan, close: async () => (await source)?.close() };
}

function databaseAsker(reference: Reference, database: Database, sorted: boolean, job: JobScope): Asker {
  const { key, type, trim, ignoreCase } = reference;
  const types = key.map((name) => [...type.values()][findName([...type.keys()], name)]);
  const byKey: ByKey = { limit: Infinity, fetch: (definition, keys) => database.fetch(definition.key, keys, requestOf(reference)) };
  const askable = key.length > 0 && !trim && !ignoreCase && !sorted;
  return {
    columns: () => database.columns(),
    byKey: async (format) =>
      askable && (await database.canFetch(key, types, valueFormatOf(undefined, format, reference.format))) ? byKey : undefined,
    scan: () => openSource(reference.from, requestOf(reference), job),
    close: () => database.close(),
  };
}

async function rowsFrom({ fetch, label }: FunctionLocation, keys: Row[], signal?: AbortSignal): Promise<RowInput[]> {
  const collect = async (): Promise<RowInput[] | undefined> => {
    const answer: unknown = await fetch(keys);
    if (typeof answer !== 'object' || answer === null) return undefined;
    if (Symbol.iterator in answer) return [...(answer as Iterable<RowInput>)];
    if (!(Symbol.asyncIterator in answer)) return undefined;
    const rows = [];
    for await (const row of answer as AsyncIterable<RowInput>) if (rows.push(row) && signal?.aborted) break;
    return rows;
  };
  let abort = (): void => {};
  const rows = await new Promise<RowInput[] | undefined>((resolve, reject) => {
    signal?.throwIfAborted();
    // A function may never answer, and an abort must not wait for it.
    signal?.addEventListener('abort', (abort = () => reject(signal.reason)));
    collect().then(resolve, (cause: unknown) => {
      reject(new LookstageError('DATA', printable(`${opening(label)} failed (${messageOf(cause)}); nothing was changed.`), { cause }));
    });
  }).finally(() => signal?.removeEventListener('abort', abort));
  if (rows) return rows;
  throw new LookstageError(
    'DATA',
    printable(`${opening(label)} did not return rows; return an array of objects, empty where no key is known.`),
  );
}

/** The properties that any of the rows has. A row with no key is refused, because it would quietly turn a match into a miss. */
function propertiesOf(rows: RowInput[], key: string[], label: string): string[] {
  const names = new Set<string>();
  rows.forEach((row: unknown, i) => {
    // What is no row at all is refused by the reader of the rows.
    if (typeof row !== 'object' || row === null || Symbol.iterator in row || row instanceof Promise) return;
    const own = Object.keys(row);
    for (const name of own) names.add(name);
    const lacking = key.find((name) => !(name in row) && findName(own, name) < 0);
    if (lacking === undefined) return;
    throw new LookstageError(
      'DATA',
      `Row ${i + 1} of ${printable(label)} lacks the key column ${shown(lacking)}; return each row with its key.`,
    );
  });
  return [...names];
}

/** `names`, then those of `more` that name another column. */
function joined(names: string[], more: string[]): string[] {
  return more.reduce((all, name) => (findName(all, name) < 0 ? [...all, name] : all), names);
}

function functionAsker(reference: Reference, from: FunctionLocation, job: JobScope): Asker {
  const { signal } = job.hooks;
  const needed = joined([], requestOf(reference).wanted);
  const byKey: ByKey = {
    limit: KEYS_PER_CALL,
    async fetch({ key: names, columns }, keys) {
      // The function gets the key under the names that the call gave it, however its rows spell them.
      const given = names.map((name) => reference.key[findName(reference.key, name)]);
      const rows = await rowsFrom(
        from,
        keys.map((key) => Object.fromEntries(given.map((name, i) => [name, key[i]]))),
        signal,
      );
      const wanted = joined(propertiesOf(rows, names, from.label), [...columns.map(({ name }) => name), ...needed]);
      return (await import('../../../connectors/objects/source.js')).openObjectSource(
        { kind: 'rows', rows, label: from.label },
        { wanted, signal },
      );
    },
  };
  return { ...scanner(reference, job), columns: async () => needed.map((name) => ({ name })), byKey: async () => byKey };
}

/** `ordered` says that the order of a key's rows may count. `onBytes` is as for a source. */
export async function openAsker(
  reference: Reference,
  ordered: boolean,
  job: JobScope,
  onBytes?: (bytes: Uint8Array) => void,
): Promise<Asker> {
  const { from } = reference;
  if (from.kind === 'function') return functionAsker(reference, from, job);
  if (from.kind !== 'database') return scanner(reference, job, onBytes);
  // A query that is asked by key is nested in another, which need not keep its order.
  const sorted = ordered && isQuery(from.subject) && /\border\b[^]*\bby\b/i.test(from.subject);
  return databaseAsker(reference, await connect(from, job), sorted, job);
}
