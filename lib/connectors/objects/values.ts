// A program's values as fields.
import type { Batch } from '../../rows/batch.js';
import { COMMA, QUOTE } from '../../rows/field.js';
import { formatInstant } from '../../rows/time.js';

/** A program's value as the text of a field. Throws a TypeError for one that has no such text. */
export function valueText(value: unknown): string | null {
  if (typeof value === 'string') return value;
  if (value === null || value === undefined) return null;
  if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean') return String(value);
  if (value instanceof Date) {
    const time = value.getTime();
    if (Number.isNaN(time)) throw new TypeError('it is an invalid Date');
    const seconds = Math.floor(time / 1000);
    const year = value.getUTCFullYear();
    return year < 1 || year > 9999 ? value.toISOString() : formatInstant({ seconds, nanos: (time - seconds * 1000) * 1e6 });
  }
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value.buffer, value.byteOffset, value.length).toString('hex')}`;
  // Decimal classes, URLs and the like give their text through toJSON.
  if (typeof value === 'object' && 'toJSON' in value && typeof value.toJSON === 'function') {
    const plain: unknown = value.toJSON();
    if (typeof plain !== 'object') return valueText(plain);
  }
  return JSON.stringify(value, (_, part: unknown) => {
    if (typeof part === 'bigint') return String(part);
    // JSON would write each of these as nothing, or as {}, which would make different values equal.
    const opaque = typeof part === 'function' || typeof part === 'symbol' || (part instanceof Object && Symbol.toStringTag in part);
    if (opaque) throw new TypeError(`it holds a ${Object.prototype.toString.call(part).slice(8, -1)}`);
    return part;
  });
}

/** `Batch.addValue`, but quicker for short ASCII text. */
export function addText(batch: Batch, text: string | null): void {
  if (text === null || text === '' || text.length > 64) return batch.addValue(text);
  batch.reserve(text.length + 1);
  const { bytes, used } = batch;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code > 127 || code < 32 || code === COMMA || code === QUOTE) return batch.addValue(text);
    bytes[used + i] = code;
  }
  if (batch.indexed) batch.starts[batch.cursor++] = used;
  bytes[used + text.length] = COMMA;
  batch.used = used + text.length + 1;
}
