import { LookstageError, shown } from '../../rows/errors.js';
import type { Column } from '../../rows/schema.js';
import type { Dialect, Field, ServerChecksum } from './dialect.js';
import { PostgresConnection } from './postgres-connection.js';
import { doubleQuoted, joined, qualified, type Statement } from './statement.js';

const MAX_NAME_BYTES = 63;
const COMPARED_AS_THEY_ARE = /^(text|character varying|character|bpchar|citext)(\(\d+\))?$/;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

function quote(name: string): string {
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES) return doubleQuoted(name);
  throw new LookstageError('USAGE', `PostgreSQL would cut the name ${shown(name)} to ${MAX_NAME_BYTES} bytes; use a shorter one.`);
}

function typeFor({ type, detail: { bits, precision, scale, zoned } = {} }: Column): string {
  switch (type) {
    case 'integer':
      return bits && bits <= 64 ? 'bigint' : 'numeric';
    case 'decimal':
      if (!precision || precision > 1000 || scale === undefined || scale < 0 || scale > precision) return 'numeric';
      return `numeric(${precision}, ${scale})`;
    case 'timestamp':
      // PostgreSQL stops at microseconds.
      return precision === undefined || precision > 6 ? 'text' : zoned === false ? 'timestamp' : 'timestamptz';
    default:
      return { text: 'text', float: 'double precision', boolean: 'boolean', date: 'date', binary: 'bytea' }[type ?? 'text'];
  }
}

/** What to compare with the keys, and as which type. A type that has no equal of ours is compared as it is printed. */
function comparand(field: Field): [expression: string, sqlType: string] {
  const name = quote(field.name);
  const sqlType = field.sqlType.replace(/\(.*\)/, '').replace(/^character$/, 'bpchar');
  return field.type !== 'text' || sqlType === 'uuid' || COMPARED_AS_THEY_ARE.test(sqlType) ? [name, sqlType] : [`concat(${name})`, 'text'];
}

function arrayOf(values: string[]): string {
  const escaped = values.map((value) => (/["\\]/.test(value) ? value.replace(/["\\]/g, '\\$&') : value));
  return values.length > 0 ? `{"${escaped.join('","')}"}` : '{}';
}

function among(fields: Field[], keys: string[][]): Statement {
  const possible = keys.filter((key) => key.every((part, i) => (fields[i].sqlType === 'uuid' ? UUID.test(part) : !part.includes('\0'))));
  const comparands = fields.map(comparand);
  const arrays = comparands.map(([, sqlType], i): Statement => {
    return [{ value: arrayOf(possible.map((key) => key[i])) }, `::${sqlType}[]`];
  });
  const left = comparands.map(([expression]) => expression).join(', ');
  // In order, the keys walk the index once, which takes half the time.
  return [`(${left}) IN (SELECT DISTINCT * FROM unnest(`, ...joined(arrays, ', '), ') AS k ORDER BY 1)'];
}

/** Each column's hash seeds that of the next, which is quicker than spelling out the row. */
function rowHash(fields: Field[]): string {
  return fields.reduce((seed, field) => {
    const name = quote(field.name);
    const text = /^(text|character varying)(\(\d+\))?$/.test(field.sqlType) ? `coalesce(${name}, '')` : `concat(${name})`;
    return `hashtextextended(${text} COLLATE "C", ${seed} # (${name} IS NULL)::int)`;
  }, '0::bigint');
}

/** So many columns nest well within the server's stack. Wider rows are spelled out. */
const MAX_NESTED = 100;

const checksum: ServerChecksum = {
  sums: (fields) => `count(*), sum(${fields.length <= MAX_NESTED ? rowHash(fields) : 'hashtextextended(ROW(q.*)::text COLLATE "C", 0)'})`,
  snapshot: 'BEGIN ISOLATION LEVEL REPEATABLE READ',
  async share(from, to) {
    const [[id]] = await from.run(['SELECT quote_literal(pg_export_snapshot())']);
    await to.run([`SET TRANSACTION SNAPSHOT ${id}`]);
  },
};

export const postgres: Dialect = {
  connection: (address, access) => new PostgresConnection(address, access),
  quote,
  keyLimit: () => ({ keys: 500_000, characters: 2 ** 25 }),
  among,
  checksum,

  // The run record has to be read as the writer before left it, whatever the server's default level.
  begin: 'BEGIN ISOLATION LEVEL READ COMMITTED',
  ddlCommits: false,
  writesBlockReaders: false,
  joinedWrites: false,
  async locate(connection, table) {
    const [row] = await connection.run([
      'SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass(',
      { value: qualified(table, quote) },
      ')',
    ]);
    return row && { schema: String(row[0]), name: String(row[1]), transactional: true };
  },
  defaultSchema: 'current_schema()',
  runs: {
    // IF NOT EXISTS does not see a table that another transaction has yet to commit, so the first runs take turns.
    create: (runs) => `SELECT pg_advisory_xact_lock(hashtext('lookstage_runs'));
      CREATE TABLE IF NOT EXISTS ${runs} (table_name text PRIMARY KEY, token text)`,
    lock: (runs, name) => [
      [
        `INSERT INTO ${runs} AS r (table_name) VALUES (`,
        { value: name },
        ')',
        ' ON CONFLICT (table_name) DO UPDATE SET token = r.token RETURNING token',
      ],
    ],
  },
  typeFor,
  tableOptions: '',
  createIndex(table, name, fields) {
    const on = `CREATE INDEX ${name} ON ${qualified(table, quote)}`;
    // A B-tree refuses entries of more than about 2,700 bytes; a hash index takes any, but only one column.
    if (fields.length === 1 && fields[0].type === 'text') return `${on} USING hash (${quote(fields[0].name)})`;
    return `${on} (${fields.map((field) => quote(field.name)).join(', ')})`;
  },
  retype(table, field, sqlType) {
    const name = quote(field.name);
    const value = field.type === 'timestamp' ? `replace(to_json(${name}) #>> '{}', '+00:00', 'Z')` : `${name}::${sqlType}`;
    return [`ALTER TABLE ${table} ALTER COLUMN ${name} TYPE ${sqlType} USING ${value}`];
  },
  dropTemporary: (table) => `DROP TABLE ${table}`,
  analyze: (table, columns) => `ANALYZE ${table} (${columns})`,
  insertInto: (table, columns) => `INSERT INTO ${table} (${columns}) OVERRIDING SYSTEM VALUE`,
  exact: (expression) => `${expression}::text COLLATE "C"`,
};
