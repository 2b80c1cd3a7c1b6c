// The kinds of option that name where rows come from and where they go.
import { type DatabaseLocation, type FileLocation, type Format, FORMATS, type ReadOptions, type Row } from '../connectors/connector.js';
import type { RowFetcher, RowInput, SinkSpec, SourceSpec, SqlLocation, WriteOptions } from '../connectors/connector.js';
import { type Context, described, isRecord, refusal, within } from './context.js';
import { type Declarations, type Kind, type Options, parseOptions, settle } from './declare.js';
import { columns, someColumns, sqlTypes } from './lists.js';
import { formatOfPath, isQuery, type Location, parseLocation } from './locations.js';
import { anyText, character, choice, dateFormat, flag, opaque, query, text, wholeNumber } from './scalars.js';

export type FileSink = FileLocation & { write: WriteOptions };

const group = 'Reading files';

export const CSV_OPTIONS = {
  delimiter: { kind: character, group, help: 'The separator between fields. Without it, the header tells: comma, semicolon, tab or bar.' },
  quote: { kind: character, group, help: 'The character that quotes a field, if not the double quote.' },
  escape: { kind: character, group, help: 'The character that escapes a quote inside a field, if quotes are not doubled.' },
  comment: { kind: character, group, help: 'Lines that start with this character are skipped.' },
  encoding: { kind: text, group, placeholder: 'NAME', help: 'The encoding of the text, if not UTF-8: windows-1252, utf-16le ...' },
  null: { kind: anyText, group, help: 'The text that stands for null in CSV, read and written. An empty field is then the empty string.' },
  header: { kind: someColumns, group, help: 'The names of the columns, for a file that has no header.' },
  skipLines: { kind: wholeNumber(0), group, help: 'Lines to skip at the start of a file.' },
  skipFooter: { kind: wholeNumber(0), group, help: 'Lines to skip at the end of a file.' },
} satisfies Declarations;

export const FORMAT_OPTION = {
  format: {
    kind: choice(...FORMATS),
    group,
    help: 'The format of files and standard streams whose extension does not tell. Otherwise CSV.',
  },
} satisfies Declarations;

export const SPELLING_OPTIONS = {
  dateFormat: { kind: dateFormat, group: 'Values', help: 'How dates and times are spelled, if not in ISO 8601: DD/MM/YYYY.' },
  decimalComma: { kind: flag, group: 'Values', help: 'Read 8,5 as eight and a half.' },
} satisfies Declarations;

const location: Kind<string, Location> = {
  placeholder: 'SOURCE',
  schema: { type: 'string' },
  parse(value, context) {
    if (typeof value !== 'string') throw refusal(context, `takes a path, a database table or a cache, not ${described(value)}`);
    return parseLocation(value, context);
  },
};

const path = { kind: location, group, required: true, libraryOnly: true, help: 'A file, a database table or a cache.' } as const;
const cached = { kind: flag, group, libraryOnly: true, help: 'Read it once per job and set of parameter values.' } as const;

export const SOURCE_OPTIONS = {
  path,
  ...FORMAT_OPTION,
  ...CSV_OPTIONS,
  ...SPELLING_OPTIONS,
  sheet: { kind: text, group, libraryOnly: true, help: 'The sheet of a workbook, if not the first.' },
  cached,
} satisfies Declarations;

export const TABLE_OPTIONS = {
  type: { kind: sqlTypes, group, libraryOnly: true, help: 'The SQL types of its columns.' },
} satisfies Declarations;

export const SQL_OPTIONS = {
  sql: { kind: query, group, required: true, libraryOnly: true, help: 'A query over the tables, in the SQL of SQLite.' },
  tables: { kind: opaque<Tables>('sources by name', isRecord), group, libraryOnly: true, help: 'The source of each table, by name.' },
  ddl: { kind: query, group, libraryOnly: true, help: 'Statements that run after the tables are made and before they are filled.' },
  cached,
} satisfies Declarations;

export const SINK_OPTIONS = {
  path,
  format: { kind: choice('csv', 'tsv', 'jsonl', 'parquet'), group, help: 'The format, where the extension does not tell.' },
  delimiter: { kind: character, group, help: 'The separator between fields.' },
  null: { kind: anyText, group, help: 'The text to write for null.' },
  key: { kind: columns, group, help: 'The key of a cache: or temp: output.' },
} satisfies Declarations;

type Rows = Iterable<RowInput> | AsyncIterable<RowInput>;
type SqlInput = { sql: string; tables?: Tables; ddl?: string; cached?: boolean };
type SourceObject = Options<typeof SOURCE_OPTIONS> | SqlInput;
interface Tables {
  [name: string]: string | Rows | (SourceObject & Options<typeof TABLE_OPTIONS>);
}

export type SourceInput = string | Rows | SourceObject;
export type SinkInput = string | Options<typeof SINK_OPTIONS> | ((rows: Row[]) => Promise<void> | void);

const OPTIONS_BY_FORMAT: Record<Format, readonly string[]> = {
  csv: Object.keys(CSV_OPTIONS),
  tsv: Object.keys(CSV_OPTIONS),
  jsonl: ['encoding'],
  parquet: [],
  xlsx: ['sheet', 'header', 'skipLines', 'skipFooter'],
};

export function formatOf(spec: SourceSpec | SinkSpec): Format | undefined {
  if (spec.kind !== 'file') return undefined;
  return formatOfPath(spec.path) ?? ('read' in spec ? spec.read : spec.write).format ?? 'csv';
}

/** A source itself, or for SQL over other sources all of those. */
export function basesOf(spec: SourceSpec | undefined): SourceSpec[] {
  if (!spec) return [];
  return spec.kind === 'sql' ? Object.values(spec.tables).flatMap(basesOf) : [spec];
}

export function isCsv(spec: SourceSpec | SinkSpec): boolean {
  return formatOf(spec) === 'csv' || formatOf(spec) === 'tsv';
}

/** Whether an option of reading means anything for this source. */
export function readsWith(spec: SourceSpec, option: string): boolean {
  if (option in SPELLING_OPTIONS) return true;
  const format = formatOf(spec);
  return format !== undefined && OPTIONS_BY_FORMAT[format].includes(option);
}

export function checkDialect({ delimiter, quote = '"', escape, comment }: ReadOptions, context: Context): void {
  const clash = [quote, escape, comment].includes(delimiter ?? '') ? delimiter : comment === quote ? quote : undefined;
  if (clash) throw refusal(context, `gives ${described(clash)} two meanings among --delimiter, --quote, --escape and --comment`);
}

function refuseIdle(option: string | undefined, { label }: SourceSpec | SinkSpec, context: Context): void {
  if (option !== undefined) throw refusal(within(context, option, option), `has no effect on ${label}; remove it`);
}

function sourceAt(place: Location, read: ReadOptions): SourceSpec {
  if (place.kind !== 'file') return { ...place, read };
  const { sheet, ...file } = place;
  return { ...file, read: sheet === undefined ? read : { sheet, ...read } };
}

function sqlSource(value: unknown, context: Context): SourceSpec {
  const { sql, tables = {}, ddl, cached } = settle(SQL_OPTIONS, parseOptions(SQL_OPTIONS, value, context), context);
  const specs: SqlLocation['tables'] = Object.fromEntries(
    Object.entries(tables).map(([name, table]) => {
      const place = within(within(context, 'tables'), name, `The table ${described(name)}`);
      if (!isRecord(table)) return [name, source.parse(table, place)];
      const { type, ...rest }: Record<string, unknown> = table;
      const types = parseOptions(TABLE_OPTIONS, { type }, place).type;
      return [name, { ...source.parse(rest, place), types: types && Object.fromEntries(types) }];
    }),
  );
  const label = `SQL over ${Object.keys(specs).join(', ') || 'no tables'}`;
  return { kind: 'sql', sql: sql.sql, params: { ...sql.params, ...ddl?.params }, tables: specs, ddl: ddl?.sql, label, read: {}, cached };
}

function describedSource(value: unknown, context: Context): SourceSpec {
  const given = parseOptions(SOURCE_OPTIONS, value, context);
  const { path: _, cached, ...read } = given;
  const spec = { ...sourceAt(settle(SOURCE_OPTIONS, given, context).path, read), cached };
  const applies = (option: string): boolean => (option === 'format' ? formatOf(spec) === read.format : readsWith(spec, option));
  refuseIdle(
    Object.keys(read).find((option) => !applies(option)),
    spec,
    context,
  );
  checkDialect(read, context);
  return spec;
}

export const source: Kind<SourceInput, SourceSpec> = {
  placeholder: 'SOURCE',
  schema: { $ref: '#/definitions/source' },
  parse(value, context) {
    if (isRecord(value)) return 'sql' in value || 'tables' in value ? sqlSource(value, context) : describedSource(value, context);
    if (typeof value !== 'object' || value === null) return sourceAt(location.parse(value, context), {});
    if (Array.isArray(value) && typeof value[0] === 'string') {
      throw refusal(context, 'takes one source, not a list of names; a pattern such as parts/*.csv reads several files');
    }
    return { kind: 'rows', rows: value as Rows, label: `the rows given as ${context.path.at(-1)}`, read: {} };
  },
};

/** A source, or a function that answers batches of keys. */
export const reference: Kind<SourceInput | RowFetcher, SourceSpec> = {
  ...source,
  parse(value, context) {
    if (typeof value !== 'function') return source.parse(value, context);
    return { kind: 'function', fetch: value as RowFetcher, label: `the function ${value.name || 'from'}`, read: {} };
  },
};

export const sink: Kind<SinkInput, SinkSpec> = {
  placeholder: 'FILE',
  schema: { $ref: '#/definitions/output' },
  parse(value, context) {
    if (typeof value === 'function') return { kind: 'rows', accept: value as (rows: Row[]) => void, label: 'the output function' };
    const given = isRecord(value) ? parseOptions(SINK_OPTIONS, value, context) : { path: location.parse(value, context) };
    const { path: _, key = [], ...write } = given;
    const place = settle(SINK_OPTIONS, given, context).path;
    if (place.kind === 'database' && isQuery(place.subject)) throw refusal(context, 'takes a table after #, not a query');
    const spec: SinkSpec = place.kind === 'file' ? { ...place, write } : place.kind === 'cache' ? { ...place, key } : place;
    if (formatOf(spec) === 'xlsx') throw refusal(context, `cannot be ${spec.label}, because a workbook is only read; write a .csv file`);
    refuseIdle(
      Object.keys(write).find((option) => (option === 'format' ? formatOf(spec) !== write.format : !isCsv(spec))),
      spec,
      context,
    );
    if (key.length > 0 && spec.kind !== 'cache') refuseIdle('key', spec, context);
    return spec;
  },
};

export const fileSink: Kind<string | Omit<Options<typeof SINK_OPTIONS>, 'key'>, FileSink> = {
  placeholder: 'FILE',
  schema: sink.schema,
  parse(value, context) {
    const spec = sink.parse(value, context);
    if (spec.kind !== 'file') throw refusal(context, `takes a file, not ${spec.label}`);
    return spec;
  },
};

export const table: Kind<string, DatabaseLocation> = {
  placeholder: 'TABLE',
  schema: location.schema,
  parse(value, context) {
    const spec = sink.parse(value, context);
    if (spec.kind !== 'database') {
      throw refusal(context, `takes a database table such as dw.sqlite#customers, not ${described(spec.label)}`);
    }
    return spec;
  },
};
