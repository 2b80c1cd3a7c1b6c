// Each connector as the input, the reference and the output of a lookup whose other two files are plain CSV, at three sizes.
import { cli, csv, duckdb, job, lookstage } from '../contenders.js';
import { literal } from '../sql.js';
import { joinSql, ourLookup, RETURNED } from './work.js';

export const DUCKDB_READERS = {
  jsonl: ({ path, columns }) =>
    `read_json(${literal(path)}, format = 'newline_delimited', columns = {${columns.map((name) => `${name}: 'VARCHAR'`)}})`,
  parquet: ({ path }) => `read_parquet(${literal(path)})`,
};

const csvWith = (option) => (table) => csv(table).replace('header = true', `header = true, ${option}`);

/**
 * `read` are options that only a job file can give to one source. `duckdb` reads the table for DuckDB, which needs
 * extensions from the network for SQLite and Excel: those two stand beside the same lookup on plain CSV.
 */
const FORMATS = {
  jsonl: { duckdb: DUCKDB_READERS.jsonl, output: 'out.jsonl' },
  gzip: { duckdb: csv, output: 'out.csv.gz' },
  parquet: { duckdb: DUCKDB_READERS.parquet, output: 'out.parquet' },
  utf16: { duckdb: csvWith("encoding = 'utf-16'"), read: { encoding: 'utf-16le' } },
  dialect: { duckdb: csvWith("quote = ''''"), read: { quote: "'" }, large: '1m' },
  sqlite: { subject: '#t', output: 'result.sqlite#t', large: '1m' },
  xlsx: { large: '1m' },
};

const SIZES = { '1k': 1000, '100k': 100_000, '1m': 1_000_000, '5m': 5_000_000 };

function ours({ input, reference, output }, inspect) {
  if (typeof input === 'string' && typeof reference === 'string') {
    return lookstage(cli`lookup ${input} --from ${reference} --on customer_id --return ${RETURNED.join()} -o ${output}`, { inspect });
  }
  return job({ input, stages: [{ lookup: { from: reference, on: ['customer_id'], return: RETURNED } }], output });
}

function contenders(data, format, role, rows) {
  const { read, subject = '', duckdb: reader, output } = FORMATS[format];
  const tables = {
    input: (options) => data.orders({ rows, customers: rows * 0.4, ...options }),
    reference: (options) => data.customers({ rows: rows * 0.4, ...options }),
  };
  const call = { output: role === 'output' ? output : 'out.csv' };
  const sql = {};
  for (const [place, table] of Object.entries(tables)) {
    const file = table(place === role ? { format } : {});
    call[place] = place !== role ? file.path : read ? { path: file.path, ...read } : file.path + subject;
    sql[place] = place === role ? reader?.(file) : csv(file);
  }
  const toTable = call.output.includes('#');
  const inspect = toTable && [cli`lookup ${output} --from ${call.reference} --on customer_id --return name --replace -o out.csv`];
  const rivals = reader
    ? duckdb(`COPY (${joinSql(sql.input, sql.reference)}) TO '${call.output}'`)
    : [ourLookup(tables.input(), tables.reference(), { name: 'lookstage, plain CSV' })];
  return [ours(call, inspect), ...rivals];
}

export const formats = Object.entries(FORMATS).flatMap(([format, { output, large = '5m' }]) =>
  ['input', 'reference', ...(output ? ['output'] : [])].flatMap((role) =>
    ['1k', '100k', large].map((size) => ({
      name: `${format}/${role}/${size}`,
      title: `${SIZES[size].toLocaleString('en')} rows looked up, with ${format} as the ${role}`,
      mutates: role === 'output' && format === 'sqlite',
      contenders: (data) => contenders(data, format, role, SIZES[size]),
    })),
  ),
);
