// How the physical values of each Parquet type are spelled as text. The library's own conversions lose digits and nanoseconds.
import type { SchemaElement } from 'hyparquet';
import type { Column } from '../../rows/schema.js';
import { DAY } from '../../rows/time-zone.js';
import { formatDate, formatTimeOfDay } from '../../rows/time.js';
import { valueText } from '../objects/values.js';
import { DEFAULT_PARSERS, parseFloat16 } from './library.js';

export type Physical = boolean | number | bigint | Uint8Array;

export interface Spelling extends Omit<Column, 'name'> {
  /** Absent where the value is UTF-8 already. */
  text?: (value: never) => string;
}

const FRACTION_DIGITS = { MILLIS: 3, MICROS: 6, NANOS: 9 };
const TICKS_PER_SECOND = Array.from({ length: 10 }, (_, digits) => 10 ** digits);
const ENDLESS = 2n ** 63n - 1n;
const FIRST_DAY = -719_162;
const LAST_DAY = 2_932_896;

const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** A double prints several times as fast as a bigint. */
function integerText(value: number | bigint): string {
  const number = Number(value);
  return String(Number.isSafeInteger(number) ? number : value);
}

function decimalText(value: number | bigint | Uint8Array, scale: number): string {
  const unscaled = integerText(
    typeof value === 'object' ? BigInt.asIntN(value.length * 8, BigInt(`0x0${bufferOf(value).toString('hex')}`)) : value,
  );
  if (scale === 0) return unscaled;
  const sign = unscaled[0] === '-' ? '-' : '';
  const digits = unscaled.slice(sign.length).padStart(scale + 1, '0');
  return `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

const doubleText = (value: number): string => (Object.is(value, -0) ? '-0' : String(value));

/** The fewest digits that give the same 32-bit float. */
function singleText(value: number): string {
  for (let digits = 6; digits < 9 && value !== 0; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return String(shorter);
  }
  return doubleText(value && Number(value.toPrecision(9)));
}

/** The extremes of the integer are how DuckDB and PostgreSQL store infinity. */
function dateText(days: number): string {
  if (days >= FIRST_DAY && days <= LAST_DAY) return formatDate(days | 0);
  if (Math.abs(days) >= 2 ** 31 - 1) return days < 0 ? '-infinity' : 'infinity';
  return new Date(days * DAY * 1000).toISOString().split('T')[0];
}

function timeOfDayText(ticks: number, digits: number): string {
  const perSecond = TICKS_PER_SECOND[digits];
  const seconds = Math.floor(ticks / perSecond);
  return formatTimeOfDay(seconds | 0, ((ticks - seconds * perSecond) * (1e9 / perSecond)) | 0);
}

function timestampSpelling(digits: number, zoned: boolean): Spelling {
  const perDay = DAY * 10 ** digits;
  const spell = (days: number, rest: number): string =>
    rest < 0 ? spell(days - 1, rest + perDay) : `${dateText(days)}T${timeOfDayText(rest, digits)}${zoned ? 'Z' : ''}`;
  const text = (ticks: bigint): string => {
    // Doubles divide several times as fast as bigints.
    const number = Number(ticks);
    if (Number.isSafeInteger(number)) return spell((number - (number % perDay)) / perDay, number % perDay);
    if (ticks === ENDLESS || ticks === -ENDLESS) return ticks < 0 ? '-infinity' : 'infinity';
    return spell(Number(ticks / BigInt(perDay)), Number(ticks % BigInt(perDay)));
  };
  return { type: 'timestamp', detail: { zoned, precision: digits }, text };
}

function intervalText(value: Uint8Array): string {
  const bytes = bufferOf(value);
  return `P${bytes.readUInt32LE(0)}M${bytes.readUInt32LE(4)}DT${bytes.readUInt32LE(8) / 1000}S`;
}

function integerSpelling({ type, converted_type: converted, logical_type: logical }: SchemaElement): Spelling {
  const unsigned = logical?.type === 'INTEGER' ? !logical.isSigned : converted?.startsWith('UINT');
  if (!unsigned) return { type: 'integer', detail: { bits: type === 'INT32' ? 32 : 64 }, text: integerText };
  if (type === 'INT32') return { type: 'integer', detail: { bits: 64 }, text: (value: number) => String(value >>> 0) };
  return { type: 'integer', detail: { precision: 20, scale: 0 }, text: (value: bigint) => integerText(BigInt.asUintN(64, value)) };
}

export function spellingOf(element: SchemaElement): Spelling {
  const { type, converted_type: converted, logical_type: logical } = element;
  if (logical?.type === 'TIMESTAMP') return timestampSpelling(FRACTION_DIGITS[logical.unit], logical.isAdjustedToUTC);
  if (logical?.type === 'TIME') return { text: (ticks: bigint) => timeOfDayText(Number(ticks), FRACTION_DIGITS[logical.unit]) };
  switch (logical?.type ?? converted) {
    case 'STRING':
    case 'UTF8':
    case 'ENUM':
    case 'NULL':
      return {};
    case 'JSON':
      return { detail: { json: true } };
    case 'UUID':
      return { text: (bytes: Uint8Array) => String(DEFAULT_PARSERS.uuidFromBytes(bytes)) };
    case 'INTERVAL':
      return { text: intervalText };
    case 'DATE':
      return { type: 'date', detail: { zoned: false }, text: dateText };
    case 'TIMESTAMP_MILLIS':
      return timestampSpelling(3, true);
    case 'TIMESTAMP_MICROS':
      return timestampSpelling(6, true);
    case 'TIME_MILLIS':
      return { text: (ticks: number) => timeOfDayText(ticks, 3) };
    case 'TIME_MICROS':
      return { text: (ticks: bigint) => timeOfDayText(Number(ticks), 6) };
    case 'FLOAT16':
      return { type: 'float', detail: { bits: 32 }, text: (bytes: Uint8Array) => singleText(parseFloat16(bytes)!) };
    case 'DECIMAL': {
      const { precision, scale = 0 } = logical?.type === 'DECIMAL' ? logical : element;
      if (!(scale >= 0 && scale <= 1000)) throw new Error(`a decimal has the scale ${scale}`);
      return { type: 'decimal', detail: { precision, scale }, text: (value: bigint) => decimalText(value, scale) };
    }
  }
  switch (type) {
    case 'BOOLEAN':
      return { type: 'boolean', text: String };
    case 'INT32':
    case 'INT64':
      return integerSpelling(element);
    case 'FLOAT':
      return { type: 'float', detail: { bits: 32 }, text: singleText };
    case 'DOUBLE':
      return { type: 'float', detail: { bits: 64 }, text: doubleText };
    // Spark's old timestamps count nanoseconds but hold microseconds, in years that 64 bits of nanoseconds do not reach.
    case 'INT96':
      return { ...timestampSpelling(9, true), detail: { zoned: true, precision: 6 } };
    default:
      return { type: 'binary', text: (bytes: Uint8Array) => valueText(bytes)! };
  }
}
