// One suite for every database: SQLite always, and the servers whose URLs .ci/servers has put in the environment.
import { join } from 'node:path';
import t from 'tap';
import { openDatabase } from '../../.build/lib/connectors/database/database.js';
import { loadDialect } from '../../.build/lib/connectors/database/dialect.js';
import { Batch } from '../../.build/lib/rows/batch.js';
import { drain } from '../support/csv.js';

const SERVERS = { postgres: process.env.LOOKSTAGE_TEST_POSTGRES, mysql: process.env.LOOKSTAGE_TEST_MYSQL };

export function batchOf(rows) {
  const batch = new Batch().reset(rows[0].length);
  rows.forEach((row, line) => batch.addRow(row, line));
  return batch;
}

export const sorted = (rows) =>
  rows
    .map((row) => JSON.stringify(row))
    .sort()
    .map((row) => JSON.parse(row));

export async function connect(dialect, address) {
  const connection = (await loadDialect(dialect)).connection(address, 'write');
  await connection.open();
  return connection;
}

async function freshDatabase(t, dialect) {
  if (dialect === 'sqlite') return join(t.testdir(), 'test.sqlite');
  const name = `test_${process.pid}`;
  const admin = await connect(dialect, SERVERS[dialect]);
  await admin.run([`CREATE DATABASE ${name}`]);
  t.teardown(async () => {
    await admin.run([`DROP DATABASE ${name}${dialect === 'postgres' ? ' WITH (FORCE)' : ''}`]);
    await admin.close();
  });
  return Object.assign(new URL(SERVERS[dialect]), { pathname: name }).href;
}

export async function eachDatabase(suite) {
  for (const dialect of ['sqlite', ...Object.keys(SERVERS).filter((name) => SERVERS[name])]) {
    await t.test(dialect, async (t) => {
      const address = await freshDatabase(t, dialect);
      const connection = await connect(dialect, address);
      const opened = [connection];
      const place = (subject, more) => ({ kind: 'database', dialect, address, subject, params: {}, label: `db#${subject}`, ...more });
      const open = async (subject, more, signal) => opened[opened.push(await openDatabase(place(subject, more), signal)) - 1];
      const sql = async (...statements) => {
        let rows;
        for (const statement of statements) rows = await connection.run([statement]);
        return rows;
      };
      const read = async (subject, more) => (await drain(await (await open(subject, more)).source())).rows;
      /** Runs `work` in a transaction, and commits unless it fails. */
      const write = async (work) => {
        const transaction = await (await open('none')).begin();
        try {
          const result = await work(transaction);
          await transaction.commit();
          return result;
        } finally {
          await transaction.rollback();
        }
      };
      const fill = (table, columns, rows, format) =>
        write(async (transaction) => {
          const sink = await transaction.sink(place(table), columns, format);
          await sink.write(batchOf(rows));
          await sink.finish();
        });
      try {
        await suite(t, { dialect, address, place, open, sql, read, write, fill, pick: (choices) => choices[dialect] ?? choices.others });
      } finally {
        await Promise.all(opened.map((each) => each.close()));
      }
    });
  }
}
