// Makes one plain data page of each column of a batch.
import type { SchemaElement } from 'hyparquet';
import type { Batch } from '../../rows/batch.js';
import { ByteBuffer, copyText } from '../../rows/bytes.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { QUOTE, fieldValue } from '../../rows/field.js';
import { FloatType, Numeral, SAFE_DIGITS } from '../../rows/numbers.js';
import { DAY } from '../../rows/time-zone.js';
import { TimeReader } from '../../rows/time.js';
import { valueType } from '../../rows/values.js';
import type { CodecPlan, Encoder } from '../connector.js';
import { snappyCompressor } from 'hysnappy';

export interface ParquetWritePlan extends CodecPlan {
  format: 'parquet';
  label: string;
  elements: SchemaElement[];
}

/** Appends the field to `out`, which has room for its length and 16 bytes more. False if the column cannot hold it exactly. */
type ValueWriter = (from: Batch, start: number, end: number, out: ByteBuffer) => boolean;

const writeText: ValueWriter = ({ bytes, view }, start, end, out) => {
  let at = out.used + 4;
  if (bytes[start] !== QUOTE) at = copyText(view, start, end, out.view, at);
  else for (let i = start + 1; i < end - 1; i++) if ((out.bytes[at++] = bytes[i]) === QUOTE) i++;
  out.view.setInt32(out.used, at - out.used - 4, true);
  out.used = at;
  return true;
};

function binaryWriter(): ValueWriter {
  const binary = valueType({ type: 'binary' });
  return ({ bytes }, start, end, out) => {
    const at = (out.used += 4);
    if (!binary.encode(bytes, start, end, out)) return false;
    // The canonical form puts a zero in front of a value that is empty or starts with one.
    if (out.bytes[at] === 0) out.bytes.copyWithin(at, at + 1, out.used--);
    out.view.setInt32(at - 4, out.used - at, true);
    return true;
  };
}

/** Writes a byte for each value, which `packBits` then makes a bit. */
function booleanWriter(): ValueWriter {
  const boolean = valueType({ type: 'boolean' });
  return ({ bytes }, start, end, out) => boolean.encode(bytes, start, end, out);
}

function packBits(out: ByteBuffer, start: number): void {
  const count = out.used - start;
  for (let i = 0; i < count; i++) {
    const bit = out.bytes[start + i];
    if (i % 8 === 0) out.bytes[start + (i >> 3)] = 0;
    out.bytes[start + (i >> 3)] |= bit << (i % 8);
  }
  out.used = start + ((count + 7) >> 3);
}

function floatWriter(single: boolean): ValueWriter {
  const [point, comma] = [new FloatType(false), new FloatType(true)];
  return ({ bytes }, start, end, out) => {
    const float = point.read(bytes, start, end) ? point : comma;
    if (float === comma && !comma.read(bytes, start, end)) return false;
    const value = float.value === 0 && bytes[start] === 45 ? -0 : float.value;
    if (single) out.view.setFloat32(out.used, value, true);
    else out.view.setFloat64(out.used, value, true);
    out.used += single ? 4 : 8;
    return !single || Number.isFinite(Math.fround(value)) === Number.isFinite(value);
  };
}

/** `value` is a safe integer, unless it is a bigint. */
function writeInteger(value: number | bigint, type: SchemaElement['type'], out: ByteBuffer): boolean {
  const { view, used } = out;
  if (type === 'INT32') {
    view.setInt32(used, Number(value), true);
    out.used += 4;
    return value >= -(2 ** 31) && value < 2 ** 31;
  }
  if (type === 'FIXED_LEN_BYTE_ARRAY') {
    view.setBigInt64(used, BigInt(value) >> 64n);
    view.setBigInt64(used + 8, BigInt(value));
    out.used += 16;
    return true;
  }
  out.used += 8;
  if (typeof value === 'number') {
    view.setInt32(used, value | 0, true);
    view.setInt32(used + 4, Math.floor(value / 2 ** 32), true);
    return true;
  }
  view.setBigInt64(used, value, true);
  return BigInt.asIntN(64, value) === value;
}

function exactWriter({ type, precision = 19, scale = 0 }: SchemaElement): ValueWriter {
  const [point, comma] = [new Numeral(false), new Numeral(true)];
  return ({ bytes }, start, end, out) => {
    const numeral = point.read(bytes, start, end) ? point : comma;
    if (numeral === comma && !comma.read(bytes, start, end)) return false;
    const digits = numeral.digits;
    const length = (numeral.magnitude += scale);
    if (digits === 0) return writeInteger(0, type, out);
    if (length < digits || length > precision) return false;
    if (length <= SAFE_DIGITS) return writeInteger(numeral.cut(bytes, digits), type, out);
    const unscaled = BigInt(bytes.toString('latin1', numeral.first, numeral.last).replace(/\D/, '').padEnd(length, '0'));
    return writeInteger(numeral.negative ? -unscaled : unscaled, type, out);
  };
}

/** `nanosPerTick` is absent for a date. Infinity is the extreme of the integer, as in DuckDB. */
function timeWriter(nanosPerTick?: number): ValueWriter {
  const reader = new TimeReader({});
  return ({ bytes }, start, end, out) => {
    const type = nanosPerTick ? 'INT64' : 'INT32';
    if (!reader.read(bytes, start, end)) {
      const endless = /^(-?)infinity$/i.exec(fieldValue(bytes, start, end)!);
      const extreme = 2n ** (nanosPerTick ? 63n : 31n) - 1n;
      return endless !== null && writeInteger(endless[1] ? -extreme : extreme, type, out);
    }
    const { seconds, nanos } = reader;
    if (!nanosPerTick) return nanos === 0 && seconds % DAY === 0 && writeInteger(seconds / DAY, type, out);
    if (nanos % nanosPerTick !== 0) return false;
    const whole = seconds * (1e9 / nanosPerTick);
    const safe = Math.abs(whole) < 2 ** 52;
    return writeInteger(
      safe ? whole + nanos / nanosPerTick : BigInt(seconds) * BigInt(1e9 / nanosPerTick) + BigInt(nanos / nanosPerTick),
      type,
      out,
    );
  };
}

function valueWriter(element: SchemaElement): ValueWriter {
  const { type, logical_type: logical } = element;
  if (logical?.type === 'STRING') return writeText;
  if (logical?.type === 'DATE') return timeWriter();
  if (logical?.type === 'TIMESTAMP') return timeWriter(logical.unit === 'NANOS' ? 1 : 1000);
  if (type === 'BYTE_ARRAY') return binaryWriter();
  if (type === 'BOOLEAN') return booleanWriter();
  return type === 'FLOAT' || type === 'DOUBLE' ? floatWriter(type === 'FLOAT') : exactWriter(element);
}

function typeName({ type, logical_type: logical }: SchemaElement): string {
  if (logical?.type === 'DECIMAL') return `DECIMAL(${logical.precision},${logical.scale})`;
  return logical?.type === 'TIMESTAMP' ? `TIMESTAMP(${logical.unit})` : `${logical?.type ?? type}`;
}

/** Starts the definition levels, which are one bit-packed run, and returns the position of their bits, all clear. */
function beginLevels(rows: number, out: ByteBuffer): number {
  const groups = (rows + 7) >> 3;
  out.reserve(groups + 9);
  let at = out.used + 4;
  let header = groups * 2 + 1;
  for (; header > 127; header >>>= 7) out.bytes[at++] = header | 128;
  out.bytes[at++] = header;
  out.bytes.fill(0, at, at + groups);
  out.view.setInt32(out.used, at + groups - out.used - 4, true);
  out.used = at + groups;
  return at;
}

/** The result holds, for each column, the plain and the compressed length of its page in four bytes each, then the compressed page. */
export function parquetEncoder({ label, elements }: ParquetWritePlan): Encoder {
  const writers = elements.map(valueWriter);
  const compress = snappyCompressor();
  const page = new ByteBuffer();

  function writePage(batch: Batch, column: number, out: ByteBuffer): void {
    const { rows, starts, width } = batch;
    const write = writers[column];
    const levels = beginLevels(rows, out);
    const values = out.used;
    const isText = write === writeText;
    out.reserve(batch.used + rows * 16);
    const { bytes } = out;
    for (let row = 0, entry = column; row < rows; row++, entry += width + 1) {
      const start = starts[entry];
      const end = starts[entry + 1] - 1;
      if (start === end) continue;
      bytes[levels + (row >> 3)] |= 1 << (row & 7);
      // Naming the commonest writer lets the compiler inline it.
      if (isText ? writeText(batch, start, end, out) : write(batch, start, end, out)) continue;
      const element = elements[column];
      throw new LookstageError(
        'DATA',
        `${label} cannot hold ${shown(batch.value(row, column))} exactly in its ${typeName(element)} ` +
          `column ${shown(element.name)}; declare the column as text with --type, or write another format.`,
      );
    }
    if (elements[column].type === 'BOOLEAN') packBits(out, values);
  }

  return (batch, out) => {
    out.reset(batch.width, false);
    for (let column = 0; column < writers.length; column++) {
      page.used = 0;
      writePage(batch, column, page);
      const compressed = compress(page.contents());
      out.reserve(8);
      out.view.setInt32(out.used, page.used, true);
      out.view.setInt32(out.used + 4, compressed.length, true);
      out.used += 8;
      out.appendBytes(compressed);
    }
    out.rows = batch.rows;
    return out;
  };
}
