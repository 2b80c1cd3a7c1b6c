import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { parquetWriteBuffer } from 'hyparquet-writer';
import t from 'tap';
import { compressors } from '../../.build/lib/connectors/parquet/library.js';
import { scratch } from '../support/command.js';
import { readFile, written } from './support.js';

const folder = scratch(t);
const duckdb = await (await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })).connect();
const query = async (sql) => (await duckdb.runAndReadAll(sql)).getRowsJson();

async function fromDuckdb(sql, options = 'format parquet') {
  await duckdb.run(`copy (${sql}) to '${folder.path('duck.parquet')}' (${options})`);
  return folder.path('duck.parquet');
}

/** SQL, and the text that it must be read as. These keep their type when written again. */
const KEPT = [
  [`'a,"é"' || chr(10)`, 'a,"é"\n'],
  [`''`, ''],
  ['true', 'true'],
  ['(-2147483648)::int', '-2147483648'],
  ['(-9223372036854775808)::bigint', '-9223372036854775808'],
  ['-5000000000::bigint', '-5000000000'],
  ['-0.05::decimal(4,2)', '-0.05'],
  [`'1000.12300'::decimal(18,5)`, '1000.12300'],
  [`'-1234567890123456789012345678.0123456789'::decimal(38,10)`, '-1234567890123456789012345678.0123456789'],
  ['0.1::float', '0.1'],
  ['0.1::double', '0.1'],
  [`'-inf'::double`, '-Infinity'],
  [`'nan'::double`, 'NaN'],
  [`date '0001-01-01'`, '0001-01-01'],
  [`date 'infinity'`, 'infinity'],
  [`timestamp '-infinity'`, '-infinity'],
  [`timestamp '1969-12-31 23:59:59.000001'`, '1969-12-31T23:59:59.000001'],
  [`timestamp '9999-12-31 23:59:59.999999'`, '9999-12-31T23:59:59.999999'],
  [`timestamp_ns '2026-03-01 10:00:00.123456789'`, '2026-03-01T10:00:00.123456789'],
  [`timestamptz '2026-03-01 10:00:00+09'`, '2026-03-01T01:00:00Z'],
  [`'\\x00\\xFF'::blob`, '\\x00ff'],
  [`''::blob`, '\\x'],
];

const READ = [
  ['18446744073709551615::ubigint', '18446744073709551615'],
  ['4294967295::uinteger', '4294967295'],
  [`time '10:00:00.5'`, '10:00:00.5'],
  [`'123e4567-e89b-12d3-a456-426614174000'::uuid`, '123e4567-e89b-12d3-a456-426614174000'],
  [`interval '1 month 2 days 3.5 seconds'`, 'P1M2DT3.5S'],
  [
    `{ a: [1.50, null], b: 'x', c: date '2026-03-01', d: 9007199254740993 }`,
    '{"a":[1.50,null],"b":"x","c":"2026-03-01","d":9007199254740993}',
  ],
  [`map { '__proto__': 1, '2': 2, '1': 3 }`, '{"__proto__":1,"2":2,"1":3}'],
  ['[]::int[]', '[]'],
];

/** Rows of the values, with a null in every third. */
const tableOf = (cases, rows) => `select ${cases.map(([sql], i) => `case when range % 3 <> 1 then ${sql} end c${i}`)} from range(${rows})`;

t.test('what DuckDB writes is read exactly', async (t) => {
  const cases = [...KEPT, ...READ];
  const texts = cases.map(([, text]) => text);
  const settings = ['snappy', 'zstd', 'gzip', 'brotli', 'lz4', 'uncompressed'].map((codec) => `compression ${codec}`);
  for (const options of [...settings, 'parquet_version v2', 'dictionary_size_limit 0', 'parquet_version v2, dictionary_size_limit 0']) {
    const { rows } = await readFile(await fromDuckdb(tableOf(cases, 99), options));
    t.strictSame([rows.length, ...rows.slice(-3)], [99, texts, texts.map(() => null), texts], options);
  }
});

t.test('DuckDB reads back the same values and types', async (t) => {
  const original = await fromDuckdb(tableOf(KEPT, 20));
  const { columns, rows } = await readFile(original);
  const copy = folder.write('copy.parquet', await written('copy.parquet', columns, rows, 9));
  t.strictSame(await query(`from '${copy}'`), await query(`from '${original}'`));
  t.strictSame(await query(`describe from '${copy}'`), await query(`describe from '${original}'`));
  t.strictSame((await readFile(copy)).rows, rows);
});

t.test('many pages and row groups', async (t) => {
  const original = await fromDuckdb(
    `select range id, 'n' || range n, nullif(range % 7, 0)::text m from range(140000)`,
    'row_group_size 50000',
  );
  const { columns, rows, lines } = await readFile(original);
  t.equal(lines.at(-1), 140_000);
  const copy = folder.write('copy.parquet', await written('copy.parquet', columns, rows));
  const differing = `from '${copy}' a positional join '${original}' b where a is distinct from b`;
  t.strictSame(await query(`select (select count(*) ${differing}), count(distinct row_group_id) from parquet_metadata('${copy}')`), [
    ['0', '2'],
  ]);
});

t.test('no rows', async (t) => {
  const path = folder.write('none.parquet', await written('none.parquet', [{ name: 'a' }], []));
  t.strictSame(await query(`select count(a) from '${path}'`), [['0']]);
  t.has(await readFile(path), { names: ['a'], rows: { length: 0 } });
});

t.test('a value is never rounded to fit', async (t) => {
  const cases = [
    [{ type: 'integer' }, '9223372036854775808'],
    [{ type: 'integer', detail: { bits: 32 } }, '2147483648'],
    [{ type: 'decimal', detail: { precision: 4, scale: 2 } }, '1.234'],
    [{ type: 'decimal', detail: { precision: 4, scale: 2 } }, '123'],
    [{ type: 'timestamp', detail: { zoned: true } }, '2026-03-01T00:00:00.000000001Z'],
  ];
  for (const [kind, value] of cases) {
    await t.rejects(written('x.parquet', [{ name: 'a', ...kind }], [[value]]), { code: 'DATA', message: value });
  }
  const declared = [
    { name: 'a', type: 'decimal' },
    { name: 'b', type: 'date' },
  ];
  t.strictSame((await readFile(folder.write('x.parquet', await written('x.parquet', declared, [['8,50', '03/04/2026']])))).rows, [
    ['8,50', '03/04/2026'],
  ]);
});

t.test('a stream is read, every byte is fingerprinted, and a cut file is refused', async (t) => {
  const path = await fromDuckdb('select 1 a');
  const bytes = readFileSync(path);
  t.strictSame((await readFile(folder.write('a.parquet.gz', gzipSync(bytes)))).rows, [['1']]);
  const seen = [];
  await readFile(path, { onBytes: (part) => seen.push(Buffer.from(part)) });
  t.ok(Buffer.concat(seen).equals(bytes));
  for (const broken of ['', bytes.subarray(0, -1), bytes.subarray(30), 'a,b\n1,2\n']) {
    await t.rejects(readFile(folder.write('cut.parquet', broken)), { code: 'DATA', message: /cut\.parquet is cut off/ });
  }
});

t.test('strings keep their every byte, in whichever kind of page', async (t) => {
  const texts = [null, '', ',', '"', '\r', '\n', ' ', 'é', 'a', '\0', 'x'.repeat(34), 'x'.repeat(44), `${'y'.repeat(200)}"`, null, 'z,'];
  const rows = Array.from({ length: 300 }, (_, i) => [texts[(i * i + (i >> 3)) % texts.length]]);
  const own = folder.write('own.parquet', await written('own.parquet', [{ name: 'a' }], rows, 7));
  t.strictSame((await readFile(own)).rows, rows);
  for (const options of ['parquet_version v1', 'parquet_version v2', 'parquet_version v2, dictionary_size_limit 0']) {
    t.strictSame((await readFile(await fromDuckdb(`from '${own}'`, options))).rows, rows, options);
  }
  // DuckDB writes only pages of the first version, and this library only those of the second.
  for (const [encoding, codec] of [
    ['PLAIN', 'SNAPPY'],
    ['PLAIN', 'UNCOMPRESSED'],
    ['RLE_DICTIONARY', 'SNAPPY'],
  ]) {
    const columnData = [
      { name: 'a', type: 'STRING', data: rows.flat(), encoding },
      { name: 'b', type: 'STRING', data: rows.map(([text]) => text ?? 'none'), nullable: false, encoding },
    ];
    const path = folder.write('second.parquet', Buffer.from(parquetWriteBuffer({ columnData, codec, pageSize: 500 })));
    t.strictSame(
      (await readFile(path)).rows,
      rows.map(([text]) => [text, text ?? 'none']),
      `${encoding}, ${codec}`,
    );
  }
});

t.test('an empty LZ4 block is an empty page', async (t) => {
  t.equal(compressors.LZ4_RAW(Uint8Array.of(0), 0).length, 0);
});

t.test('columns that nobody will use are not read', async (t) => {
  const path = await fromDuckdb(`select 1 a, [2, 3] b, 'x' c, 4 d`);
  t.has(await readFile(path, { wanted: ['D', 'c'], onlyWanted: true }), { names: ['c', 'd'], rows: [['x', '4']] });
  t.strictSame((await readFile(path, { wanted: ['c', 'e'], onlyWanted: true })).names, ['a', 'b', 'c', 'd']);
});
