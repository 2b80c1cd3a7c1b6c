import type { Socket } from 'node:net';
import driver from 'mysql2';
import type { Batch } from '../../rows/batch.js';
import { toField } from '../../rows/field.js';
import type { Access, Connection, Field, Value } from './dialect.js';
import { LOCK_WAIT_SECONDS } from './failure.js';
import { joined, textOf, valuesOf, type Statement } from './statement.js';
import { signedRange } from './values.js';

/** The long timeouts are for a reader that pauses, and for a transaction that waits for its rows. */
const SETTINGS = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO',
  autocommit = 1, sql_select_limit = 18446744073709551615, sql_safe_updates = 0, net_write_timeout = 86400, wait_timeout = 86400,
  lock_wait_timeout = ${LOCK_WAIT_SECONDS}, innodb_lock_wait_timeout = ${LOCK_WAIT_SECONDS} /*M! , join_cache_level = 4 */`;

const BINARY_CHARSET = 63;
const UNSIGNED_FLAG = 32;
const ENUM_OR_SET_FLAGS = 256 | 2048;
/** The scale of a float that has none. */
const FLOATING = 31;
const EXACT_COLLATION = /_(nopad|0900)_bin$/;
const CHUNK_CHARACTERS = 2 ** 16;
const INSERT_CHARACTERS = 2 ** 19;

type RawRow = (Buffer | null)[];

export const backQuoted = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

/** A value that has been checked against its column, as SQL. The driver's escaping is sound in the mode and character set of SETTINGS. */
export function literal({ type }: Field, value: Value): string {
  if (value === null) return 'NULL';
  if (type === 'binary') return `x'${value.slice(2)}'`;
  // In quotes, a long number would be compared as a double.
  return type === 'boolean' || ((type === 'integer' || type === 'decimal') && /^-?[\d.]+$/.test(value)) ? value : driver.escape(value);
}

function fieldOf({ name, columnType, columnLength: length = 0, decimals, characterSet, flags }: driver.FieldPacket): Field {
  const { Types } = driver;
  const unsigned = (Number(flags) & UNSIGNED_FLAG) !== 0;
  const base = (sqlType: string): Field => ({ name, sqlType, searchable: true });
  const integer = (sqlType: string, bits: number): Field => ({
    ...base(unsigned ? `${sqlType} unsigned` : sqlType),
    type: 'integer',
    range: unsigned ? [0n, (1n << BigInt(bits)) - 1n] : signedRange(bits),
    detail: unsigned && bits === 64 ? { precision: 20 } : { bits: bits <= (unsigned ? 24 : 32) ? 32 : 64 },
  });
  const float = (sqlType: string, bits: number): Field => {
    return { ...base(sqlType), type: 'float', detail: decimals < FLOATING ? { bits, scale: decimals } : { bits }, searchable: false };
  };
  const time = (sqlType: string, zoned: boolean): Field => {
    const precision = Math.min(decimals, 6);
    return { ...base(`${sqlType}(${precision})`), type: 'timestamp', detail: { zoned, precision }, respell: zoned ? 'utc' : 'timestamp' };
  };
  switch (columnType) {
    case Types.TINY:
      return length === 1 ? { ...base('boolean'), type: 'boolean', respell: 'boolean' } : integer('tinyint', 8);
    case Types.SHORT:
      return integer('smallint', 16);
    case Types.INT24:
      return integer('mediumint', 24);
    case Types.LONG:
      return integer('int', 32);
    case Types.LONGLONG:
      return integer('bigint', 64);
    case Types.YEAR:
      return { ...integer('year', 16), range: [1901n, 2155n] };
    case Types.NEWDECIMAL: {
      // The length counts the point and the sign.
      const precision = length - (decimals > 0 ? 1 : 0) - (unsigned ? 0 : 1);
      return { ...base(`decimal(${precision},${decimals})`), type: 'decimal', detail: { precision, scale: decimals } };
    }
    case Types.FLOAT:
      return float('float', 32);
    case Types.DOUBLE:
      return float('double', 64);
    case Types.DATE:
      return { ...base('date'), type: 'date', detail: { zoned: false } };
    case Types.DATETIME:
      return time('datetime', false);
    case Types.TIMESTAMP:
      return time('timestamp', true);
    case Types.BIT:
      return { ...base('bit'), type: length === 1 ? 'boolean' : 'binary', searchable: length === 1 };
    case Types.JSON:
      return { ...base('json'), type: 'text', detail: { json: true }, searchable: false };
    case Types.TIME:
      return { ...base('time'), type: 'text', maxFraction: decimals, searchable: false };
  }
  const padded = columnType === Types.STRING && !(Number(flags) & ENUM_OR_SET_FLAGS);
  // A bare parameter is described as binary of no length.
  if (characterSet === BINARY_CHARSET && length > 0) return { ...base(`binary(${length})`), type: 'binary', maxBytes: length, padded };
  // Lengths come in bytes of the connection's character set, four to a character.
  const limit = Math.floor(length / 4);
  if (columnType !== Types.STRING && columnType !== Types.VAR_STRING) {
    return { ...base('text'), type: 'text', maxBytes: limit < 2 ** 24 ? limit : undefined };
  }
  return { ...base(`${padded ? 'char' : 'varchar'}(${limit})`), type: 'text', maxCharacters: limit, padded };
}

function spelled(field: Field, raw: Buffer | null): string {
  if (raw === null) return '';
  if (field.type === 'binary') return `\\x${raw.toString('hex')}`;
  if (field.type === 'text') return toField(raw.toString());
  if (field.sqlType === 'bit') return String(raw[0] === 1 || raw[0] === 49);
  return raw.toString('latin1');
}

export class MysqlConnection implements Connection {
  private readonly client: driver.Connection;
  /** The calls to reject when the connection ends. The driver does not tell a statement that has no callback, or whose socket we close. */
  private readonly interrupts = new Set<(error: Error) => void>();
  private lost?: Error;

  constructor(
    address: string,
    private readonly access: Access,
  ) {
    const password = new URL(address).password ? undefined : process.env.MYSQL_PWD;
    this.client = driver.createConnection({ uri: address, password, charset: 'utf8mb4', flags: ['-LOCAL_FILES'] });
    this.client.on('error', (error: Error) => this.fail(error));
  }

  async open(): Promise<void> {
    await this.query(SETTINGS);
    if (this.access === 'read') await this.query('SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY');
  }

  async run(statement: Statement): Promise<Value[][]> {
    const rows = await this.query(await this.bind(statement));
    return rows.map((row) => row.map((raw) => raw?.toString() ?? null));
  }

  async describe(query: Statement): Promise<Field[]> {
    const sql = textOf(query, () => '?');
    const prepared = await this.call<driver.PrepareStatementInfo>((done) => this.client.prepare(sql, done));
    const fields = (prepared as unknown as { columns: driver.FieldPacket[] }).columns.map(fieldOf);
    this.client.unprepare(sql);
    const texts = fields.filter((field) => field.type === 'text');
    // A query with a repeated name cannot be nested, and is refused by the caller.
    if (texts.length === 0 || new Set(fields.map((field) => field.name.toLowerCase())).size < fields.length) return fields;
    const list = texts.map((field) => `CHARSET(MAX(${backQuoted(field.name)})), COLLATION(MAX(${backQuoted(field.name)}))`).join(', ');
    const [facts] = await this.run([`SELECT ${list} FROM (`, ...query, ') AS q WHERE FALSE']);
    texts.forEach((field, i) => {
      field.collation = { charset: String(facts[2 * i]), name: String(facts[2 * i + 1]) };
      field.loose = !EXACT_COLLATION.test(field.collation.name);
    });
    return fields;
  }

  async *read(query: Statement, fields: Field[]): AsyncGenerator<Uint8Array> {
    const result = this.client.query({ sql: await this.bind(query), rowsAsArray: true, typeCast: false });
    let text = '';
    let ended = false;
    let wake: (() => void) | undefined;
    result.on('error', (error) => this.fail(error));
    result.on('end', () => {
      ended = true;
      wake?.();
    });
    result.on('result', (row: RawRow) => {
      for (let i = 0; i < fields.length; i++) text += spelled(fields[i], row[i]) + (i + 1 < fields.length ? ',' : '\n');
      if (text.length < CHUNK_CHARACTERS) return;
      this.client.pause();
      wake?.();
    });
    while (!ended || text) {
      await this.call((done) => {
        wake = () => done(null);
        if (ended || text.length >= CHUNK_CHARACTERS) wake();
      });
      const chunk = Buffer.from(text);
      text = '';
      yield chunk;
      this.client.resume();
    }
    if (this.lost) throw this.lost;
  }

  async insert(table: string, fields: Field[], batch: Batch): Promise<void> {
    const start = `INSERT INTO ${table} (${fields.map((field) => backQuoted(field.name)).join(', ')}) VALUES `;
    let rows = '';
    for (let row = 0; row < batch.rows; row++) {
      rows += `${rows && ','}(${fields.map((field, i) => literal(field, batch.value(row, i))).join()})`;
      if (rows.length < INSERT_CHARACTERS && row + 1 < batch.rows) continue;
      await this.query(start + rows);
      rows = '';
    }
  }

  async close(): Promise<void> {
    this.fail(Object.assign(new Error('closed'), { code: 'PROTOCOL_CONNECTION_LOST' }));
    this.client.destroy();
    // The driver only ends its own half, which leaves a paused socket open.
    (this.client as unknown as { stream: Socket }).stream.destroy();
  }

  /** Binds through the server's PREPARE, whose rows come as text. The driver's own would turn numbers and times into JavaScript's. */
  private async bind(statement: Statement): Promise<string> {
    const sql = textOf(statement, () => '?');
    const values = valuesOf(statement).map(String);
    if (values.length === 0) return sql;
    const variables = values.map((_, i) => `@lookstage_${i}`);
    const assignments = joined(
      variables.map((variable, i) => [`${variable} = `, { value: values[i] }]),
      ', ',
    );
    await this.call((done) => this.client.execute(`SET @lookstage = ?, ${textOf(assignments, () => '?')}`, [sql, ...values], done));
    await this.query('PREPARE lookstage FROM @lookstage');
    return `EXECUTE lookstage USING ${variables.join(', ')}`;
  }

  private async query(sql: string): Promise<RawRow[]> {
    const rows = await this.call<unknown>((done) => this.client.query({ sql, rowsAsArray: true, typeCast: false }, done));
    return Array.isArray(rows) ? (rows as RawRow[]) : [];
  }

  private call<T>(start: (done: (error: Error | null, result?: T) => void) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.lost) return reject(this.lost);
      this.interrupts.add(reject);
      start((error, result) => {
        this.interrupts.delete(reject);
        if (error) reject(error);
        else resolve(result as T);
      });
    });
  }

  private fail(error: Error): void {
    this.lost ??= error;
    for (const interrupt of this.interrupts) interrupt(this.lost);
    this.interrupts.clear();
  }
}
