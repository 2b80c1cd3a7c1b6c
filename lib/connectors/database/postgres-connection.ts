import { pipeline } from 'node:stream/promises';
import pg from 'pg';
import copyStreams from 'pg-copy-streams';
import type { Batch } from '../../rows/batch.js';
import type { Access, Connection, Field, Value } from './dialect.js';
import { LOCK_WAIT_SECONDS } from './failure.js';
import { doubleQuoted, joined, textOf, valuesOf, type Statement } from './statement.js';
import { signedRange } from './values.js';

/** Everything that decides how a value is spelled or a statement is read, and the order in which a table is scanned. */
const SETTINGS = `SET client_encoding = 'UTF8'; SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'iso_8601';
  SET extra_float_digits = 3; SET bytea_output = 'hex'; SET standard_conforming_strings = on; SET lc_monetary = 'C';
  SET synchronize_seqscans = off; SET lock_timeout = '${LOCK_WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = 0`;

/** A statement with many keys looks costly enough to compile, and compiling takes longer than running it. Old servers cannot. */
const NO_JIT = `SELECT set_config('jit', 'off', false) WHERE current_setting('jit', true) IS NOT NULL`;

const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

/** The size of a value's header, which a type's modifier includes. */
const HEADER = 4;

interface Description {
  parameters: number[];
  fields: pg.FieldDef[];
}

function fieldOf({ name, dataTypeID, dataTypeModifier: modifier }: pg.FieldDef, sqlType: string): Field {
  const field = { name, sqlType, searchable: true };
  const integer = (bits: number): Field => ({ ...field, type: 'integer', detail: { bits }, range: signedRange(bits) });
  const time = (zoned: boolean): Field => {
    const detail = { zoned, precision: modifier < 0 ? 6 : modifier };
    return { ...field, type: 'timestamp', detail, nonFinite: true, respell: zoned ? 'utc' : 'timestamp' };
  };
  const maxCharacters = modifier < 0 ? undefined : modifier - HEADER;
  const { builtins } = pg.types;
  switch (dataTypeID) {
    case builtins.INT2:
      return integer(16);
    case builtins.INT4:
      return integer(32);
    case builtins.INT8:
      return integer(64);
    case builtins.NUMERIC: {
      // The scale is the low 11 bits, with a sign.
      const detail = modifier < 0 ? undefined : { precision: (modifier - HEADER) >> 16, scale: ((modifier - HEADER) << 21) >> 21 };
      return { ...field, type: 'decimal', detail, nonFinite: true };
    }
    case builtins.FLOAT4:
      return { ...field, type: 'float', detail: { bits: 32 }, nonFinite: true };
    case builtins.FLOAT8:
      return { ...field, type: 'float', detail: { bits: 64 }, nonFinite: true };
    case builtins.BOOL:
      return { ...field, type: 'boolean', respell: 'boolean' };
    case builtins.DATE:
      return { ...field, type: 'date', detail: { zoned: false }, nonFinite: true };
    case builtins.TIMESTAMP:
      return time(false);
    case builtins.TIMESTAMPTZ:
      return time(true);
    case builtins.BYTEA:
      return { ...field, type: 'binary' };
    case builtins.TEXT:
      return { ...field, type: 'text' };
    case builtins.VARCHAR:
      return { ...field, type: 'text', maxCharacters };
    case builtins.BPCHAR:
      return { ...field, type: 'text', maxCharacters, padded: true, respell: 'padded' };
    case builtins.TIME:
    case builtins.TIMETZ:
      return { ...field, type: 'text', maxFraction: modifier < 0 ? 6 : modifier };
    case builtins.MONEY:
      return { ...field, type: 'text', maxFraction: 2 };
    case builtins.JSON:
    case builtins.JSONB:
      return { ...field, type: 'text', detail: { json: true } };
    default:
      return { ...field, type: 'text', loose: sqlType === 'citext' };
  }
}

export class PostgresConnection implements Connection {
  private readonly client: pg.Client;

  constructor(
    address: string,
    private readonly access: Access,
  ) {
    this.client = new pg.Client({ connectionString: address, types: AS_TEXT, keepAlive: true, fallback_application_name: 'lookstage' });
    // The statement under way, or else the next one, reports a lost connection.
    this.client.on('error', () => undefined);
  }

  async open(): Promise<void> {
    await this.client.connect();
    await this.client.query(`${SETTINGS}; ${NO_JIT}${this.access === 'read' ? '; SET default_transaction_read_only = on' : ''}`);
  }

  async run(statement: Statement): Promise<Value[][]> {
    const { rows } = await this.client.query<Value[]>({ text: numbered(statement), values: valuesOf(statement), rowMode: 'array' });
    return rows ?? [];
  }

  async describe(query: Statement): Promise<Field[]> {
    const { fields } = await this.prepare(query);
    const array = (pick: (field: pg.FieldDef) => number): Statement[number] => ({ value: `{${fields.map(pick).join()}}` });
    const facts = await this.run([
      `SELECT format_type(type, modifier), NOT collisdeterministic FROM unnest(`,
      array((field) => field.dataTypeID),
      '::oid[], ',
      array((field) => field.dataTypeModifier),
      '::int[], ',
      array((field) => field.tableID),
      '::oid[], ',
      array((field) => field.columnID),
      '::int[]',
      `) WITH ORDINALITY AS f(type, modifier, relation, number, place)
       LEFT JOIN pg_attribute ON attrelid = relation AND attnum = number LEFT JOIN pg_collation c ON c.oid = attcollation ORDER BY place`,
    ]);
    return fields.map((definition, i) => {
      const field = fieldOf(definition, String(facts[i][0]));
      if (facts[i][1] === 't') field.loose = true;
      if (fields.length === 1) field.respell ??= 'lone';
      return field;
    });
  }

  async *read(query: Statement): AsyncGenerator<Uint8Array> {
    const stream = this.client.query(copyStreams.to(`COPY (${await this.withSettings(query)}) TO STDOUT (FORMAT csv)`));
    yield* stream as AsyncIterable<Buffer>;
    // The stream ends before the server has confirmed the statement, so one more round trip makes sure of it.
    await this.client.query('');
  }

  async insert(table: string, fields: Field[], batch: Batch): Promise<void> {
    const bytes = batch.width > 1 ? batch.contents() : withEndMarksQuoted(batch.contents());
    const names = fields.map((field) => doubleQuoted(field.name)).join(', ');
    await pipeline([bytes], this.client.query(copyStreams.from(`COPY ${table} (${names}) FROM STDIN (FORMAT csv)`)));
  }

  async close(): Promise<void> {
    // `end` says goodbye if it can. Its promise would wait for a server that may never answer.
    this.client.end().catch(() => undefined);
    this.client.connection.stream.destroy();
  }

  /** COPY takes no parameters. So they are bound to settings of the session, and the query reads those, as the types that it expects. */
  private async withSettings(query: Statement): Promise<string> {
    const values = valuesOf(query);
    if (values.length === 0) return numbered(query);
    const { parameters } = await this.prepare(query);
    const calls = values.map((value, i): Statement => {
      return [`format_type(${parameters[i]}, -1), length(set_config('lookstage.p${i + 1}', `, { value }, ', false))'];
    });
    const [types] = await this.run(['SELECT ', ...joined(calls, ', ')]);
    return textOf(query, (position) => `(current_setting('lookstage.p${position}')::${types[2 * position - 2]})`);
  }

  /** Has the server parse a query and tell the types of its parameters and columns. */
  private prepare(query: Statement): Promise<Description> {
    return new Promise((resolve, reject) => {
      const description: Description = { parameters: [], fields: [] };
      const onParameters = (message: { dataTypeIDs: number[] }): void => void (description.parameters = message.dataTypeIDs);
      const { connection } = this.client;
      const request = {
        submit() {
          connection.once('parameterDescription', onParameters);
          connection.parse({ name: '', text: numbered(query), types: [] }, true);
          connection.describe({ type: 'S', name: '' }, true);
          connection.sync();
        },
        handleRowDescription: ({ fields }: Description) => void (description.fields = fields),
        handleReadyForQuery: () => resolve(description),
        handleError(error: Error) {
          connection.off('parameterDescription', onParameters);
          reject(error);
        },
      };
      this.client.query(request);
    });
  }
}

const numbered = (statement: Statement): string => textOf(statement, (position) => `$${position}`);

/** Alone on a line, `\.` would end the data. */
function withEndMarksQuoted(records: Buffer): Buffer {
  return Buffer.from(records.toString().replace(/"[^"]*"|(?<=^|\n)\\\.(?=\n)/g, (match) => (match[0] === '"' ? match : `"${match}"`)));
}
