// Makes the tables that DuckDB cannot write, each from a file that it can. Nothing here is timed.
import { createReadStream, createWriteStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

async function* objectsIn(jsonl) {
  for await (const line of createInterface({ input: createReadStream(jsonl) })) yield JSON.parse(line);
}

export async function toUtf16(from, to) {
  async function* encode(texts) {
    for await (const text of texts) yield Buffer.from(text, 'utf16le');
  }
  await pipeline(createReadStream(from, 'utf8'), encode, createWriteStream(to));
}

/** The table is named t. */
export async function toSqlite(jsonl, to, columns) {
  const { DatabaseSync } = await import('@photostructure/sqlite');
  const database = new DatabaseSync(to);
  database.exec(`BEGIN; CREATE TABLE t (${columns.map((name) => `${name} TEXT`)})`);
  const insert = database.prepare(`INSERT INTO t VALUES (${columns.map(() => '?')})`);
  for await (const row of objectsIn(jsonl)) insert.run(...Object.values(row));
  database.exec('COMMIT');
  database.close();
}

/** As a spreadsheet program does, it keeps each distinct text once. No value of the tables needs escaping. */
export async function toXlsx(jsonl, to, columns) {
  const strings = new Map();
  const positionOf = (text) => strings.get(text) ?? strings.set(text, strings.size).size - 1;
  const cell = (text, column, row) => `<c r="${String.fromCharCode(65 + column)}${row}" t="s"><v>${positionOf(text)}</v></c>`;
  const rows = [];
  const add = (values) =>
    rows.push(`<row r="${rows.length + 1}">${values.map((text, i) => cell(text, i, rows.length + 1)).join('')}</row>`);
  add(columns);
  for await (const row of objectsIn(jsonl)) add(Object.values(row));

  const relation = (type, target) => `<Relationship Id="${type}" Type="relationships/${type}" Target="${target}"/>`;
  const parts = {
    '_rels/.rels': ['Relationships', [relation('officeDocument', 'book.xml')]],
    '_rels/book.xml.rels': ['Relationships', [relation('worksheet', 'sheet.xml'), relation('sharedStrings', 'strings.xml')]],
    'book.xml': ['workbook', ['<sheet name="t" r:id="worksheet"/>']],
    'strings.xml': ['sst', Array.from(strings.keys(), (text) => `<si><t>${text}</t></si>`)],
    'sheet.xml': ['worksheet', rows],
  };
  const zip = new (await import('yazl')).ZipFile();
  for (const [path, [root, elements]] of Object.entries(parts)) {
    zip.addReadStream(Readable.from([`<${root}>${elements.join('')}</${root}>`], { objectMode: false }), path);
  }
  zip.end();
  await pipeline(zip.outputStream, createWriteStream(to));
}
