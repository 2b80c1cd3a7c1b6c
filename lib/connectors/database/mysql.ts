import type { Column } from '../../rows/schema.js';
import type { Dialect, Field } from './dialect.js';
import { MysqlConnection, backQuoted as quote, literal } from './mysql-connection.js';
import { qualified } from './statement.js';

/** The servers name the collation that neither folds nor pads differently. Each skips the comment that is meant for the other. */
const EXACT_TEXT = 'CHARACTER SET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M!100202 COLLATE utf8mb4_nopad_bin */';
const TEXT = `LONGTEXT ${EXACT_TEXT}`;

/** InnoDB's limit on an index entry is 3,072 bytes, and a character may take four. */
const INDEXED_CHARACTERS = 700;

function typeFor({ type, detail: { bits, precision, scale, zoned } = {} }: Column): string {
  switch (type) {
    case 'integer':
      return bits && bits <= 64 ? 'BIGINT' : precision && precision <= 65 ? `DECIMAL(${precision}, 0)` : TEXT;
    case 'decimal': {
      const fits = precision && precision <= 65 && scale !== undefined && scale >= 0 && scale <= Math.min(precision, 30);
      return fits ? `DECIMAL(${precision}, ${scale})` : TEXT;
    }
    case 'timestamp':
      // The one type with a zone ends in 2038, and a DATETIME would lose the Z.
      return precision !== undefined && precision <= 6 && zoned === false ? 'DATETIME(6)' : TEXT;
    default:
      return { text: TEXT, float: 'DOUBLE', boolean: 'BOOLEAN', date: 'DATE', binary: 'LONGBLOB' }[type ?? 'text'];
  }
}

/** A key in the column's own character set, since one that does not convert would otherwise be an error. */
function keyLiteral(field: Field, value: string): string {
  const { collation } = field;
  if (!collation || collation.charset === 'utf8mb4') return literal(field, value);
  return `CONVERT(${literal(field, value)} USING ${collation.charset}) COLLATE ${collation.name}`;
}

/** A column's bytes in a form with no comma. A long one is hashed, since a result beyond the packet limit becomes null. */
function fingerprint(field: Field): string {
  const name = quote(field.name);
  return `IFNULL(IF(LENGTH(${name}) > 256, CONCAT('S', SHA2(${name}, 256)), HEX(CAST(${name} AS BINARY))), 'N')`;
}

export const mysql: Dialect = {
  connection: (address, access) => new MysqlConnection(address, access),
  quote,
  // The smallest usual limit on a packet is 4 MiB.
  keyLimit: (width) => ({ keys: 5000 / width, characters: 2 ** 18 }),
  among: (fields, keys) => [
    `(${fields.map((field) => quote(field.name)).join(', ')}) IN `,
    `(${keys.map((key) => `(${key.map((part, i) => keyLiteral(fields[i], part)).join()})`).join()})`,
  ],
  checksum: {
    sums(fields) {
      const hash = `SHA2(CONCAT_WS(',', ${fields.map(fingerprint).join(', ')}), 256)`;
      return `COUNT(*), SUM(CAST(CONV(LEFT(${hash}, 16), 16, 10) AS UNSIGNED))`;
    },
    snapshot: 'START TRANSACTION WITH CONSISTENT SNAPSHOT',
  },

  begin: 'START TRANSACTION',
  ddlCommits: true,
  writesBlockReaders: false,
  joinedWrites: true,
  async locate(connection, { schema, name }) {
    const rows = await connection.run([
      'SELECT table_schema, table_name, transactions, @@lower_case_table_names FROM information_schema.tables',
      ' LEFT JOIN information_schema.engines USING (engine) WHERE table_schema = ',
      schema === undefined ? 'DATABASE()' : { value: schema },
      ' AND table_name = ',
      { value: name },
    ]);
    const row = rows.find(([, found, , folded]) => found === name || folded !== '0');
    return row && { schema: String(row[0]), name: String(row[1]), transactional: row[2] !== 'NO' };
  },
  runs: {
    create: (runs) => `CREATE TABLE IF NOT EXISTS ${runs}
      (table_name VARCHAR(64) ${EXACT_TEXT} PRIMARY KEY, token ${TEXT}) ENGINE = InnoDB`,
    lock: (runs, name) => [
      [`INSERT INTO ${runs} (table_name) VALUES (`, { value: name }, ') ON DUPLICATE KEY UPDATE token = token'],
      [`SELECT token FROM ${runs} WHERE table_name = `, { value: name }, ' FOR UPDATE'],
    ],
  },
  typeFor,
  tableOptions: ' ENGINE = InnoDB ROW_FORMAT = DYNAMIC',
  createIndex(table, name, fields) {
    const prefix = `(${Math.min(Math.floor(INDEXED_CHARACTERS / fields.length), 100)})`;
    const parts = fields.map((field) => quote(field.name) + (field.type === 'text' || field.type === 'binary' ? prefix : ''));
    return `CREATE INDEX ${name} ON ${qualified(table, quote)} (${parts.join(', ')})`;
  },
  retype: (table, field, sqlType) => [`ALTER TABLE ${table} MODIFY COLUMN ${quote(field.name)} ${sqlType}`],
  dropTemporary: (table) => `DROP TEMPORARY TABLE ${table}`,
  insertInto: (table, columns) => `INSERT INTO ${table} (${columns})`,
  exact: (expression) => `CAST(CONVERT(${expression} USING utf8mb4) AS BINARY)`,
};
