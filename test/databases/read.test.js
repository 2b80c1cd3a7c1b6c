import { existsSync } from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { once } from 'node:events';
import fc from 'fast-check';
import { Batch } from '../../.build/lib/rows/batch.js';
import { drain } from '../support/csv.js';
import { eachDatabase, sorted } from './support.js';

const TEXTS = [null, '', ' ', 'a,b', '"', 'line\nbreak\r\n', '\\.', '\\N', 'NULL', "it's \\", 'ü😀', ' pad ', '007', '?', '$1'];

/** A port that forwards to the server until `limit` bytes have come back, and then hangs up. */
async function cuttingProxy(t, address, limit) {
  const url = new URL(address);
  const server = createServer((client) => {
    const upstream = createConnection(Number(url.port), url.hostname);
    for (const socket of [client, upstream]) socket.on('error', () => undefined);
    client
      .on('close', () => upstream.destroy())
      .pipe(upstream)
      .on('data', (chunk) => {
        if (upstream.bytesRead < limit) client.write(chunk);
        else client.end();
      });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close());
  return { server, address: Object.assign(new URL(address), { port: server.address().port }).href };
}

await eachDatabase(async (t, { dialect, address, open, sql, read, fill, pick }) => {
  await t.test('values arrive exact, with their types', async (t) => {
    const types = pick({
      postgres: ['numeric(30,5)', 'timestamp', 'timestamptz', 'bytea', "'\\x00ff'", "'2026-03-01 02:00:00.120+02'"],
      mysql: ['decimal(30,5)', 'datetime(6)', 'timestamp(6) null', 'blob', "x'00ff'", "'2026-03-01 00:00:00.120'"],
      sqlite: ['decimal text', 'datetime', 'timestamp', 'blob', "x'00ff'", "'2026-03-01T00:00:00.12Z'"],
    });
    await sql(
      `create table exact (i bigint, d ${types[0]}, f double precision, b boolean, day date, at ${types[1]}, z ${types[2]},
        bin ${types[3]}, c char(5))`,
      `insert into exact values (-9223372036854775808, '12345678901234567890.12300', 0.1, true, '2026-03-01',
        '2026-03-01T10:00:00.000001', ${types[5]}, ${types[4]}, 'a,b')`,
      `insert into exact (i, b, at, c) values (9223372036854775807, false, '2026-03-01T10:00:00', '')`,
      'insert into exact (i) values (null)',
    );
    if (dialect === 'postgres') {
      const alter = `alter database ${new URL(address).pathname.slice(1)} set`;
      await sql(`${alter} timezone = 'Asia/Kolkata'`, `${alter} datestyle = 'German'`, `${alter} bytea_output = 'escape'`);
    }
    const columns = await (await open('exact')).columns();
    t.strictSame(
      columns.map((column) => column.type),
      ['integer', 'decimal', 'float', 'boolean', 'date', 'timestamp', 'timestamp', 'binary', 'text'],
    );
    const rows = [
      [
        '-9223372036854775808',
        '12345678901234567890.12300',
        '0.1',
        'true',
        '2026-03-01',
        '2026-03-01T10:00:00.000001',
        '2026-03-01T00:00:00.12Z',
        '\\x00ff',
        'a,b',
      ],
      ['9223372036854775807', null, null, 'false', null, '2026-03-01T10:00:00', null, null, ''],
      Array(9).fill(null),
    ];
    t.strictSame(await read('exact'), rows);
    await fill('exact_copy', columns, rows);
    t.strictSame(await read('exact_copy'), rows, 'and survive a table that is created for them');
  });

  await t.test('awkward text round-trips, also alone on a line and across units', async (t) => {
    await fill(
      'lone',
      [{ name: 'a "b` ?' }],
      TEXTS.map((text) => [text]),
    );
    t.strictSame(
      await read('lone'),
      TEXTS.map((text) => [text]),
    );
    const text = fc.oneof(fc.constantFrom(...TEXTS), fc.string({ unit: fc.constantFrom(...'a",\n\r\\.é '), maxLength: 900, size: 'max' }));
    const rows = [...fc.sample(fc.tuple(text, text), { seed: 1, numRuns: 6000 }), ['"\n'.repeat(700_000), null]];
    await fill('"wide.table"', [{ name: 'a' }, { name: 'b' }], rows);
    t.equal(JSON.stringify(await read('"wide.table"')) === JSON.stringify(rows), true);
  });

  await t.test('a NUL is kept or refused, never cut', async (t) => {
    const filled = fill('nul', [{ name: 'a' }], [['a\0b']]);
    if (dialect === 'mysql') return t.strictSame(await filled.then(() => read('nul')), [['a\0b']]);
    await t.rejects(filled, { code: 'DATA' });
    if (dialect === 'postgres') return;
    await sql("create table nul as select 'a' || char(0) || 'b' as a");
    await t.rejects(read('nul'), { code: 'DATA', message: /column "a" holds a NUL/ });
  });

  await t.test('parameters are bound', async (t) => {
    await sql(
      'create table people (id int, name varchar(40))',
      `insert into people values (1, 'a'), (2, 'x'' or ''1''=''1'), (3, '\${b};')`,
    );
    const params = { name: "x' or '1'='1", least: '2', n: '1' };
    t.strictSame(await read('select id from people where name = ${name}; -- ${none}', { params }), [['2']]);
    t.strictSame(await read("select id, ${n} as n from people where id >= '${least}' order by id desc", { params }), [
      ['3', '1'],
      ['2', '1'],
    ]);
    t.strictSame(await read("select id from people where name = '${b};' limit ${n}", { params }), [['3']]);
    await t.rejects(read("select id from people where name like '%${name}%'", { params }), { code: 'USAGE', message: /cannot be bound/ });
    await t.rejects(read('select 1; drop table people'), { code: 'USAGE', message: /more than one statement/ });
    await t.rejects(read('select id, id from people'), { message: /two columns named "id"/ });
    const schema = pick({ postgres: 'public', sqlite: 'main', mysql: address.split('/').pop() });
    t.equal((await read(`${schema}.people`)).length, 3);
  });

  await t.test('fetch', async (t) => {
    const name = pick({ postgres: 'varchar(9)', mysql: 'varchar(9) character set latin1', sqlite: 'text collate nocase' });
    await sql(
      `create table keyed (id int, name ${name}, price decimal(6,2))`,
      `insert into keyed values (1, 'a', 1.5), (2, 'A', 2), (3, null, 3), (null, null, 4), (9007, 'é', 5)`,
    );
    const database = await open('keyed');
    const ids = async (columns, keys, from = database) => (await drain(await from.fetch(columns, keys))).rows.map(([id]) => id).sort();
    t.strictSame(await ids(['id'], [['1'], ['01'], ['1.0'], ['x'], ['2.5'], ['1'.repeat(30)], [''], ['NaN'], ['9007']]), ['1', '9007']);
    t.strictSame(await ids(['price'], [['1.500'], ['1.999']]), ['1']);
    t.strictSame(
      await ids(
        ['id', 'name'],
        [
          ['1', 'a'],
          ['2', 'b'],
          ['3', null],
          [null, null],
        ],
      ),
      ['1', '3', null],
    );
    t.strictSame(await ids(['name'], [['é'], ['😀'], ['\0'], ['\'\\"'], ['far too long for it']]), ['9007']);
    const many = Array.from({ length: 25_000 }, (_, i) => [`k${i}`]);
    t.strictSame(await ids(['name'], [['a'], ...many, ['A'], ['a']]), ['1', '2'], 'a loose collation repeats no row across statements');
    t.strictSame(await ids(['id'], []), []);
    const query = await open('select id + 0 as id from keyed where id < ${top}', { params: { top: '3' } });
    t.strictSame(await ids(['id'], [['2'], ['3']], query), ['2']);
    t.strictSame([await database.canFetch(['id', 'name']), await database.canFetch(['name'], ['integer'])], [true, false]);
    await t.rejects(database.fetch(['nope'], []), { code: 'USAGE' });
  });

  await t.test('a checksum follows the contents', async (t) => {
    await sql('create table summed (a varchar(9), b varchar(9))');
    const database = await open('summed');
    const sumOf = async (rows) => {
      await sql('delete from summed', `insert into summed values ${rows}`);
      return database.checksum();
    };
    const again = pick({ sqlite: `('a', 'b'), ('c', 'd')`, others: `('c', 'd'), ('a', 'b')` });
    t.equal(await sumOf(`('a', 'b'), ('c', 'd')`), await sumOf(again));
    const sums = [];
    for (const rows of [
      `('a', null)`,
      `('a', '')`,
      `(null, 'a')`,
      `('A', null)`,
      `('a ', null)`,
      `('a,', 'b')`,
      `('a', ',b')`,
      `('a', 'b'), ('c', 'd')`,
      `('a', 'd'), ('c', 'b')`,
      `('a', 'b'), ('a', 'b'), ('c', 'd')`,
      `('a', 'b'), ('c', 'd'), ('c', 'd')`,
    ])
      sums.push(await sumOf(rows));
    await sql('alter table summed rename column b to c');
    t.equal(new Set([...sums, await database.checksum()]).size, sums.length + 1);
    t.equal(await database.scalar('select count(*) from summed'), '3');
    t.equal(await database.scalar('select a from summed where 1 = 0'), null);
    await t.rejects(database.scalar('select a from summed'), { code: 'USAGE' });
  });

  await t.test('a source tells the checksum of the very rows that it gives', async (t) => {
    await sql('create table moving (a varchar(9), b varchar(9))', `insert into moving values ('1', 'x')`);
    const checksums = [await (await open('moving')).checksum()];
    let version;
    const source = await (await open('moving')).source({ wanted: ['a'], onlyWanted: true, onVersion: (found) => (version = found) });
    await sql(`insert into moving values ('2', 'y')`);
    checksums.push(await (await open('moving')).checksum());
    const { rows } = await drain(source);
    t.not(checksums[0], checksums[1]);
    t.equal(version, checksums[rows.length - 1]);
  });

  await t.test('only the columns that will be used are selected', async (t) => {
    await sql('create table some_of (a varchar(9), b varchar(9), c varchar(9))', `insert into some_of values ('1', '2', '3')`);
    const database = await open('some_of');
    const projection = { wanted: ['C', 'a'], onlyWanted: true };
    t.same((await drain(await database.source(projection))).rows, [['1', '3']]);
    t.same((await drain(await database.fetch(['c'], [['3']], projection))).rows, [['1', '3']]);
  });

  const LONG = 'select a.a, b.b from "wide.table" a, "wide.table" b'.replaceAll('"', pick({ mysql: '`', others: '"' }));

  await t.test('an abort or a close ends a read at once, as an error', async (t) => {
    const controller = new AbortController();
    const slow = pick({
      postgres: 'select pg_sleep(3)',
      mysql: 'select sleep(3)',
      sqlite: 'with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n',
    });
    const source = await (await open(slow, {}, controller.signal)).source();
    setTimeout(() => controller.abort(), 100);
    await t.rejects(drain(source), { code: 'ABORTED' });
    const endless = await (await open(LONG)).source();
    t.ok(await endless.read(new Batch().reset(2)), 'a result of gigabytes is read a unit at a time');
    await endless.close();
    await t.rejects(endless.read(new Batch().reset(2)), { code: 'ABORTED' });
  });

  await t.test('failures', async (t) => {
    await t.rejects(read('absent'), { code: 'IO', message: /db#absent names a table that is not there/ });
    await t.rejects(read('select nope from people'), { code: 'USAGE', message: /nope/ });
    const failing = pick({
      postgres: 'select 1 / (3 - id) from people',
      sqlite: 'select abs(-9223372036854775805 - id) from people',
      mysql: 'select 9223372036854775805 + id as n from people',
    });
    await t.rejects(read(failing), { code: 'DATA' }, 'an error after the first rows');
    if (dialect === 'sqlite') {
      await t.rejects(read('people', { address: `${address}.missing` }), { code: 'IO', message: /no SQLite file/ });
      return t.notOk(existsSync(`${address}.missing`));
    }
    const withPassword = (password) => ({ address: Object.assign(new URL(address), { password }).href });
    const refusal = await read('people', withPassword('hunter2')).catch((error) => error);
    t.match(refusal.message, /refused the login/);
    t.notMatch(refusal.stack + JSON.stringify(refusal), /hunter2/);
    const variable = pick({ postgres: 'PGPASSWORD', mysql: 'MYSQL_PWD' });
    process.env[variable] = new URL(address).password;
    t.equal(sorted(await read('people', withPassword(''))).length, 3);
    delete process.env[variable];
    const proxy = await cuttingProxy(t, address, 1_500_000);
    await t.rejects(read(LONG, { address: proxy.address }), { code: 'IO', message: /was cut/ });
    proxy.server.close();
    await t.rejects(read('people', { address: proxy.address }), { code: 'IO', message: /Cannot connect/ });
  });
});
