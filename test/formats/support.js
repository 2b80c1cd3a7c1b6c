// Drives a source or a sink as the engine does, on one thread.
import { decoderFor, encoderFor } from '../../.build/lib/connectors/codecs.js';
import { openFileSink, openFileSource } from '../../.build/lib/connectors/files.js';
import { Batch } from '../../.build/lib/rows/batch.js';

/** The columns, the rows as arrays, the line of each, and the bad rows with their lines counted from 1. */
export async function drain(source) {
  const result = { columns: source.columns, names: source.columns.map((column) => column.name), rows: [], lines: [], bad: [] };
  const [batch, spare] = [new Batch(), new Batch()];
  try {
    for (let unit, line = 1; (unit = await source.read(batch.reset(source.columns.length)));) {
      const { lines, bad } = unit.decoder ? decoderFor(unit.decoder)(batch, spare) : unit.decoded;
      line = unit.firstLine ?? line;
      for (let row = 0; row < batch.rows; row++) {
        result.rows.push(batch.values(row));
        result.lines.push(line + batch.lines[row]);
      }
      for (const row of bad) result.bad.push({ ...row, line: line + row.line });
      line += lines;
    }
  } finally {
    await source.close();
  }
  return result;
}

export async function readFile(path, { wanted = [], onlyWanted, onBytes, ...read } = {}) {
  return drain(await openFileSource({ kind: 'file', path, label: path, read }, { wanted, onlyWanted, onBytes }));
}

/** The bytes of a file of that name. */
export async function written(path, columns, rows, batchRows = 5000) {
  const parts = [];
  const output = { write: async (bytes) => void parts.push(Buffer.from(bytes)) };
  const sink = await openFileSink({ kind: 'file', path, label: path, write: {} }, columns, output);
  const encode = encoderFor(sink.encoder);
  const [batch, spare] = [new Batch(), new Batch()];
  for (let first = 0; first < rows.length; first += batchRows) {
    batch.reset(columns.length);
    for (const row of rows.slice(first, first + batchRows)) batch.addRow(row, 0);
    await sink.write(encode(batch, spare));
  }
  await sink.finish();
  return Buffer.concat(parts);
}
