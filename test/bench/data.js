// The benchmark's tables. Every value is a hash of its row number, so a table is the same on each run and each machine.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { toSqlite, toUtf16, toXlsx } from './converters.js';
import { flush, remove } from './folder.js';
import { literal, query } from './sql.js';

const CUSTOMERS = 2_000_000;
const ORDERS = 5_000_000;

const random = (salt, below) => `(hash(i, ${literal(salt)}) % ${below})::BIGINT`;
const pick = (salt, words) => `[${words.split('|').map(literal)}][1 + ${random(salt, words.split('|').length)}]`;
const money = (salt, below) => `((${random(salt, below * 100)})::DECIMAL(12, 2) * 0.01)::DECIMAL(12, 2)`;
const numbered = (count, expression) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`extra${n + 1}`, expression(n)]));

/** Row numbers to distinct nine-digit numbers in no order, so that no engine profits from sorted keys. */
const scattered = (row) => `(100000000 + (${row}) * 2654435761 % 99999989)`;

/** The key columns of a reference row, for each shape of key. */
const KEYS = {
  text: (row) => ({ customer_id: `'C' || substr(${scattered(row)}::VARCHAR, 2)` }),
  integer: (row) => ({ customer_id: scattered(row) }),
  composite: (row) => ({ tenant: `'T' || (${row}) % 40`, customer_id: `'C' || ${scattered(`(${row}) // 40`)}` }),
  long: (row) => ({ customer_id: `'urn:example:accounts:customers:production:' || md5((${row})::VARCHAR)` }),
  unicode: (row) => ({ customer_id: `'Клиент-顧客-' || ${scattered(row)}` }),
};

const FORMATS = {
  csv: { extension: 'csv', copy: 'FORMAT csv' },
  quoted: { extension: 'csv', copy: 'FORMAT csv, FORCE_QUOTE *' },
  spreadsheet: { extension: 'csv', copy: String.raw`FORMAT csv, DELIMITER ';', NEW_LINE '\r\n'`, start: '\ufeff' },
  jsonl: { extension: 'jsonl', copy: 'FORMAT json' },
  parquet: { extension: 'parquet', copy: 'FORMAT parquet' },
  gzip: { extension: 'csv.gz', copy: 'FORMAT csv, COMPRESSION gzip' },
  dialect: { extension: 'csv', copy: "FORMAT csv, QUOTE ''''" },
  utf16: { extension: 'csv', copy: 'FORMAT csv', convert: toUtf16 },
  sqlite: { extension: 'sqlite', copy: 'FORMAT json', convert: toSqlite },
  xlsx: { extension: 'xlsx', copy: 'FORMAT json', convert: toXlsx },
};

const FIRST = 'Ada|Bruno|Chiara|Dmitri|Elif|Farah|Goran|Hana|Ines|Jonas|Kwame|Leila';
const LAST = 'Almeida|Brandt|Costa|Dubois|Eriksen|Fischer|Garcia|Haddad|Ivanov|Jansen|Kowalski';

function customerColumns(key, changed, night) {
  const [first, last] = [pick('first', FIRST), pick('last', LAST)];
  const moved = `${random(`night ${night}`, 1000)} < ${changed * 1000}`;
  return {
    ...KEYS[key]('i'),
    // One name in ten holds a comma, and so is quoted.
    name: `CASE WHEN ${random('comma', 10)} = 0 THEN ${last} || ', ' || ${first} ELSE ${first} || ' ' || ${last} END`,
    city: `CASE WHEN ${moved} THEN 'Newtown ${night}' ELSE 'Town ' || ${random('city', 5000)} END`,
    segment: pick('segment', 'retail|trade|public|online'),
    email: `lower(${first}) || i || '@example.com'`,
    street: `${random('house', 900)} || ' ' || ${pick('street', LAST)} || ' Road'`,
    country: pick('country', 'DE|FR|GB|NL|PL|PT|SE|US'),
    balance: money('balance', 10_000),
  };
}

/** Keeps the first `width` columns, or adds short ones up to it. */
function toWidth(columns, width) {
  const entries = Object.entries(columns);
  if (width <= entries.length) return Object.fromEntries(entries.slice(0, width));
  return width ? { ...columns, ...numbered(width - entries.length, (n) => random(`extra ${n}`, 100_000)) } : columns;
}

/** Each method describes a table and returns `{ path, columns }`. `generate` then writes those that are not there yet. */
export class Data {
  paths = new Set();
  #missing = new Map();

  constructor(folder, scale) {
    this.folder = folder;
    this.scale = scale;
  }

  #scaled(rows) {
    return Math.max(10, Math.round(rows * this.scale));
  }

  #table(name, columns, from, format = 'csv') {
    const select = `SELECT ${Object.entries(columns).map(([column, value]) => `(${value})::VARCHAR AS ${column}`)} FROM ${from}`;
    // The name follows the definition, so a changed table never finds a stale file.
    const version = createHash('sha256')
      .update(select + format)
      .digest('hex')
      .slice(0, 8);
    const path = join(this.folder, `${name}-${version}.${FORMATS[format].extension}`);
    this.paths.add(path);
    if (!existsSync(path)) this.#missing.set(path, { select, names: Object.keys(columns), ...FORMATS[format] });
    return { path, columns: Object.keys(columns) };
  }

  /** The reference. A later `night` has a share of its rows `changed` and a share `added`, in the same order unless `shuffled`. */
  customers({ rows = CUSTOMERS, key = 'text', width, format, night = 1, changed = 0.025, added = 0.005, shuffled, dated } = {}) {
    const later = night > 1;
    const columns = toWidth(customerColumns(key, later ? changed : 0, night), width);
    if (dated) columns.extracted_at = `DATE '2026-02-28' + ${night}`;
    const count = Math.round(this.#scaled(rows) * (later ? 1 + added : 1));
    const order = later && shuffled ? ' ORDER BY hash(i)' : '';
    return this.#table(later ? `customers-night${night}` : 'customers', columns, `range(${count}) t(i)${order}`, format);
  }

  /** 10,000 distinct customers from all over the reference, half of them changed. */
  delta(night) {
    const [rows, all] = [this.#scaled(10_000), this.#scaled(CUSTOMERS)];
    const stride = Math.floor(all / rows);
    const chosen = `(SELECT n * ${stride} + (hash(n, ${night}) % ${stride})::BIGINT AS i FROM range(${rows}) t(n)) ORDER BY hash(i)`;
    return this.#table(`delta${night}`, customerColumns('text', 0.5, night), chosen);
  }

  /** Facts with random keys, a share of which are `misses`. With `skewed`, a few customers place most orders. */
  orders({ rows = ORDERS, customers = CUSTOMERS, key = 'text', width, format, misses = 0.05, skewed, dimensions = {} } = {}) {
    const keys = Math.round(this.#scaled(customers) / (1 - misses));
    const row = skewed ? `floor(${keys} * pow(${random('customer', 1e9)} / 1e9, 12))::BIGINT` : random('customer', keys);
    const others = Object.entries(dimensions).map(([name, size]) => [
      `${name}_id`,
      `'K' || ${scattered(random(name, this.#scaled(size)))}`,
    ]);
    const columns = {
      order_id: 'i + 1',
      ...KEYS[key](row),
      ordered_at: `strftime(TIMESTAMP '2026-03-01' + to_seconds(${random('time', 4 * 86_400)}), '%Y-%m-%dT%H:%M:%SZ')`,
      amount: money('amount', 1000),
      ...Object.fromEntries(others),
    };
    return this.#table('orders', toWidth(columns, width), `range(${this.#scaled(rows)}) t(i)`, format);
  }

  /** A small reference for the `NAME_id` column of orders. */
  dimension(name, rows) {
    const columns = { [`${name}_id`]: `'K' || ${scattered('i')}`, [name]: `'${name} ' || i`, [`${name}_group`]: random(name, 50) };
    return this.#table(name, columns, `range(${this.#scaled(rows)}) t(i)`);
  }

  /** Address ranges that do not overlap, with gaps between them, and visits from random addresses. */
  ranges() {
    const [count, span] = [this.#scaled(1_000_000), 4000];
    const low = `i * ${span}`;
    const networks = { low, high: `${low} + 3000 + ${random('size', 1000)}`, network: `'AS' || ${random('as', 60_000)}` };
    const visits = { visit_id: 'i + 1', ip: random('ip', count * span), page: `'/page/' || ${random('page', 10_000)}` };
    return {
      networks: this.#table('networks', networks, `range(${count}) t(i) ORDER BY hash(i)`),
      visits: this.#table('visits', visits, `range(${this.#scaled(ORDERS)}) t(i)`),
    };
  }

  async generate() {
    if (this.#missing.size === 0) return;
    mkdirSync(this.folder, { recursive: true });
    for (const [path, { select, names, copy, start, convert }] of this.#missing) {
      const partial = `${path}.partial`;
      const copied = convert ? `${path}.unconverted` : partial;
      remove(partial);
      await query(`COPY (${select}) TO ${literal(copied)} (${copy})`);
      await convert?.(copied, partial, names).finally(() => remove(copied));
      if (start) writeFileSync(partial, Buffer.concat([Buffer.from(start), readFileSync(partial)]));
      flush(partial);
      renameSync(partial, path);
    }
    this.#missing.clear();
    // A cache built from a file that has only just been written cannot trust its times, and would hash it on each later run.
    await sleep(3000 * Math.min(1, this.scale));
  }
}
