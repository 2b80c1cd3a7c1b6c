import { cli, duckdb, job, lookstage } from '../contenders.js';
import { noSlower, within } from '../report.js';
import { DUCKDB_READERS as READERS } from './formats.js';
import { joinSql, ourLookup, RETURNED } from './work.js';

const inAndOut = (format) => (data) => {
  const [orders, customers, output] = [data.orders({ format }), data.customers({ format }), `out.${format}`];
  return [
    lookstage(cli`lookup ${orders} --from ${customers} --on customer_id --return ${RETURNED.join()} -o ${output}`),
    ...duckdb(`COPY (${joinSql(READERS[format](orders), READERS[format](customers))}) TO '${output}'`),
  ];
};

function sqlJoin(data) {
  const rows = 1_000_000;
  const tables = { orders: data.orders({ rows, customers: rows }).path, customers: data.customers({ rows }).path };
  const input = { sql: joinSql('orders', 'customers'), tables };
  const indexed = { ...input, ddl: 'CREATE INDEX by_id ON customers (customer_id)' };
  return [job({ input, output: 'out.csv' }), job({ input: indexed, output: 'out.csv' }, { name: 'lookstage, own index' })];
}

export const connectors = [
  { name: 'jsonl', title: '5M orders and 2M customers, JSON Lines in and out', target: noSlower, contenders: inAndOut('jsonl') },
  { name: 'parquet', title: '5M orders and 2M customers, Parquet in and out', contenders: inAndOut('parquet') },
  { name: 'sql-join', title: 'a SQL join of two 1M-row files, against one indexed by hand', target: within(1.2), contenders: sqlJoin },
  {
    name: 'spreadsheet-csv',
    title: 'a lookup on files with semicolons, CRLF and a BOM, against clean ones',
    target: within(1.1),
    contenders: (data) => [
      ourLookup(data.orders({ format: 'spreadsheet' }), data.customers({ format: 'spreadsheet' })),
      ourLookup(data.orders(), data.customers(), { name: 'lookstage, clean files' }),
    ],
  },
];
