// A row inside a record: two bytes for its width and form, where each field's successor starts, then the fields joined by
// commas. The offsets take one byte each in a short row and four in a long one. Fields past the row's width are null.
import type { Batch } from '../rows/batch.js';
import { type ByteBuffer, type Memory, copyText } from '../rows/bytes.js';
import { fieldValue } from '../rows/field.js';

const LONG = 1;

export const rowWidth = (view: DataView, row: number): number => view.getUint16(row, true) >> 1;

/** Where `field` starts. The field before it ends one byte earlier. `field` may be at most the row's width. */
export function fieldStart(view: DataView, row: number, field: number): number {
  const header = view.getUint16(row, true);
  if ((header & LONG) === 0) return row + 2 + (header >> 1) + (field === 0 ? 0 : view.getUint8(row + 1 + field));
  return row + 2 + (header >> 1) * 4 + (field === 0 ? 0 : view.getInt32(row - 2 + field * 4, true));
}

export const fieldEnd = (view: DataView, row: number, field: number): number => fieldStart(view, row, field + 1) - 1;

export const rowEnd = (view: DataView, row: number): number => fieldStart(view, row, rowWidth(view, row)) - 1;

export function isNull(view: DataView, row: number, field: number): boolean {
  return field >= rowWidth(view, row) || fieldStart(view, row, field) === fieldEnd(view, row, field);
}

export function storedValue({ bytes, view }: Memory, row: number, field: number): string | null {
  return field >= rowWidth(view, row) ? null : fieldValue(bytes, fieldStart(view, row, field), fieldEnd(view, row, field));
}

/** Appends a row of a batch to `out`, or `width` of its fields from `first` on, and returns its address. */
export function storeRow(batch: Batch, row: number, out: ByteBuffer, first = 0, width = batch.width): number {
  const { starts } = batch;
  const entry = row * (batch.width + 1) + first;
  const start = starts[entry];
  const length = starts[entry + width] - start;
  out.reserve(2 + width * 4 + length);
  const { bytes, view, used: stored } = out;
  const header = (width << 1) | (length < 256 ? 0 : LONG);
  let at = stored + 2;
  bytes[stored] = header;
  bytes[stored + 1] = header >> 8;
  if (header & LONG) for (let i = 1; i <= width; i++, at += 4) view.setInt32(at, starts[entry + i] - start, true);
  else for (let i = 1; i <= width; i++) bytes[at++] = starts[entry + i] - start;
  out.used = copyText(batch.view, start, start + length - 1, view, at);
  return stored;
}

/**
 * `storeRow` for the fields of the only row of `head`, which may have none, followed by `count` neighbouring fields of a row of
 * `batch`. It saves putting them together first. Returns false, having done nothing, where they would make a long row.
 */
export function storeShortRow(head: Batch, batch: Batch, row: number, first: number, count: number, out: ByteBuffer): boolean {
  const { starts } = batch;
  const entry = row * (batch.width + 1) + first;
  const start = starts[entry];
  const end = starts[entry + count];
  const shift = head.used - start;
  if (end + shift >= 256) return false;
  out.reserve(2 + 256 * 2);
  const { view } = out;
  view.setUint16(out.used, (head.width + count) << 1, true);
  let at = out.used + 2;
  for (let i = 1; i <= head.width; i++) view.setUint8(at++, head.starts[i]);
  for (let i = 1; i <= count; i++) view.setUint8(at++, starts[entry + i] + shift);
  out.used = copyText(batch.view, start, end - 1, view, copyText(head.view, 0, head.used, view, at));
  return true;
}

/** Adds `count` neighbouring fields of a stored row, from `first` on, to the row that `out` is building. */
export function addStored(out: Batch, view: DataView, row: number, first: number, count: number): void {
  const header = view.getUint16(row, true);
  const width = header >> 1;
  if (header & LONG || first + count > width || count === 0) return addAnyStored(out, view, row, first, count);
  const text = row + 2 + width;
  const start = first === 0 ? 0 : view.getUint8(row + 1 + first);
  if (out.indexed) {
    const { starts, cursor } = out;
    const shift = out.used - start;
    starts[cursor] = out.used;
    for (let i = 1; i < count; i++) starts[cursor + i] = view.getUint8(row + 1 + first + i) + shift;
    out.cursor = cursor + count;
  }
  out.addJoined(view, text + start, text + view.getUint8(row + 1 + first + count) - 1);
}

/** For a long row, or one that is older than some of the fields. */
function addAnyStored(out: Batch, view: DataView, row: number, first: number, count: number): void {
  const present = Math.min(count, rowWidth(view, row) - first);
  if (present > 0) {
    const start = fieldStart(view, row, first);
    if (out.indexed) for (let i = 0; i < present; i++) out.starts[out.cursor++] = fieldStart(view, row, first + i) - start + out.used;
    out.addJoined(view, start, fieldStart(view, row, first + present) - 1);
  }
  for (let i = Math.max(present, 0); i < count; i++) out.addField(view, 0, 0);
}
