// Reduces a contender's outputs to a text that is equal for equal rows, in whatever order and with whatever quoting.
import { readFileSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { outputsIn } from './folder.js';
import { literal, query } from './sql.js';

const READERS = {
  '.csv': (path) => `read_csv(${path}, header = true, all_varchar = true, delim = ',', quote = '"', escape = '"')`,
  '.jsonl': (path) => `read_json(${path}, format = 'newline_delimited')`,
  '.parquet': (path) => `read_parquet(${path})`,
};

/** Each engine has its own spelling for the times that it makes. */
const INSTANTS = new Set(['valid_from', 'valid_to']);

async function digestFile(path, ignored) {
  if (extname(path) === '.json') return JSON.stringify(JSON.parse(readFileSync(path, 'utf8')).answer);
  const table = READERS[extname(basename(path, '.gz'))](literal(path));
  const names = (await query(`DESCRIBE FROM ${table}`)).map(([name]) => name).sort();
  const values = names.filter((name) => !ignored.includes(name)).map((name) => `"${name}"${INSTANTS.has(name) ? '::TIMESTAMP' : ''}`);
  const [[rows, sum]] = await query(`SELECT count(*), sum(hash(${values.map((value) => `${value}::VARCHAR`)})) FROM ${table}`);
  return `${rows} rows of ${names.join(' ')}, hash ${sum}`;
}

export async function digest(folder, ignored = []) {
  const parts = [];
  for (const path of outputsIn(folder)) parts.push(`${basename(path)}: ${await digestFile(path, ignored)}`);
  if (parts.length === 0) throw new Error(`there is no output in ${folder}`);
  return parts.join('; ');
}
