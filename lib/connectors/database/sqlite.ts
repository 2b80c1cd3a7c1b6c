import type { Column, TypeName } from '../../rows/schema.js';
import type { Dialect, Field } from './dialect.js';
import { SqliteConnection } from './sqlite-connection.js';
import { doubleQuoted as quote, qualified, type Statement } from './statement.js';
import { SQLITE_TYPES, sqliteValue } from './sqlite-values.js';

/** A type whose name holds TEXT stores text as it is, and its first word tells a reader what the text means. */
function typeFor({ type, detail }: Column): string {
  if (type === 'integer') return detail?.bits && detail.bits <= 64 ? 'INTEGER' : 'DECIMAL TEXT';
  const types = { decimal: 'DECIMAL TEXT', date: 'DATE TEXT', timestamp: 'TIMESTAMP TEXT' };
  return { ...SQLITE_TYPES, ...types }[type ?? 'text'];
}

/** Every stored value that is read as `text`. Where a column has no affinity, the number 7 does not equal the text 7. */
function storedForms(field: Field, text: string): (string | number | bigint | Uint8Array)[] {
  if (field.type === 'text' || field.type === undefined) {
    const numbers = /^-?\d{1,19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? [BigInt(text)] : [Number(text)];
    const bytes = text.startsWith('\\x') ? [Buffer.from(text.slice(2), 'hex')] : [];
    return [text, ...bytes, ...(field.type ? [] : numbers.filter((number) => !Number.isNaN(number)))];
  }
  return [sqliteValue(field.type, text)];
}

function among(fields: Field[], keys: string[][]): Statement {
  const rows = keys.flatMap((key) => {
    let forms: Statement[] = [[]];
    key.forEach((part, i) => {
      forms = forms.flatMap((start) => storedForms(fields[i], part).map((value) => [...start, i === 0 ? '(' : ',', { value }]));
    });
    return forms;
  });
  // SQLite searches an index for the rows of a subquery, but scans for those of a bare VALUES.
  const left = `(${fields.map((field) => quote(field.name)).join(', ')}) IN (SELECT * FROM (VALUES `;
  return [left, ...rows.flatMap((row, i) => [...row, i + 1 < rows.length ? '),' : ')']), '))'];
}

export const sqlite: Dialect = {
  connection: (address, access) => new SqliteConnection(address, access),
  quote,
  // The limit is 32,766 parameters, and each part of a key may have two stored forms.
  keyLimit: (width) => ({ keys: Math.floor(32_000 / width / 2 ** width), characters: 2 ** 25 }),
  among,

  begin: 'BEGIN IMMEDIATE',
  ddlCommits: false,
  writesBlockReaders: true,
  joinedWrites: false,
  async locate(connection, { schema = 'main', name }) {
    const [row] = await connection.run([
      `SELECT name FROM ${quote(schema)}.sqlite_schema WHERE type IN ('table', 'view') AND name = `,
      { value: name },
      ' COLLATE NOCASE',
    ]);
    return row && { name: String(row[0]), transactional: true };
  },
  runs: {
    create: (runs) => `CREATE TABLE ${runs} (table_name TEXT COLLATE NOCASE PRIMARY KEY, token TEXT)`,
    lock: (runs, name) => [
      [
        `INSERT INTO ${runs} (table_name) VALUES (`,
        { value: name },
        ') ON CONFLICT (table_name) DO UPDATE SET token = token RETURNING token',
      ],
    ],
  },
  typeFor,
  tableOptions: '',
  createIndex: (table, name, fields) =>
    `CREATE INDEX ${name} ON ${qualified(table, quote)} (${fields.map((field) => quote(field.name)).join(', ')})`,
  retype(table, field, sqlType) {
    const name = quote(field.name);
    const spellings: Partial<Record<TypeName, string>> = {
      boolean: `CASE ${name} WHEN 1 THEN 'true' WHEN 0 THEN 'false' ELSE ${name} END`,
      binary: `'\\x' || lower(hex(${name}))`,
    };
    return [
      `ALTER TABLE ${table} ADD COLUMN lookstage_retyped ${sqlType}`,
      `UPDATE ${table} SET lookstage_retyped = ${spellings[field.type ?? 'text'] ?? name} WHERE ${name} IS NOT NULL`,
      `ALTER TABLE ${table} DROP COLUMN ${name}`,
      `ALTER TABLE ${table} RENAME COLUMN lookstage_retyped TO ${name}`,
    ];
  },
  dropTemporary: (table) => `DROP TABLE temp.${table}`,
  analyze: (table) => `ANALYZE temp.${table}`,
  // OR ABORT overrides a table's own ON CONFLICT clause, which could drop rows in silence.
  insertInto: (table, columns) => `INSERT OR ABORT INTO ${table} (${columns})`,
  exact: (expression) => `${expression} COLLATE BINARY`,
};
