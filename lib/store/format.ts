// The layout of a segment file, shared by its writer and its reader. docs/format.md describes it in full.
import { crc32 } from 'node:zlib';
import type { ByteBuffer } from '../rows/bytes.js';
import { type Keys, padded } from '../rows/keys.js';

export const PAGE = 2048;
export const MAGIC = 'lookstage rows\n\0';

/** Records are read through windows of this size and never straddle two, which keeps every address a small integer. */
export const WINDOW = 2 ** 30;
/** A ref is a record's offset divided by four, held in 32 bits. */
export const MAX_WINDOWS = 16;
export const windowOf = (ref: number): number => ref >>> 28;
export const offsetOf = (ref: number): number => (ref & 0xfffffff) << 2;

/** Set in a slot's hash where the slot points to a list of refs, because several records have that hash. */
export const LIST = 1;

/** Slots after the last home. With a seeded hash and a third of the slots empty, no cluster gets near this long. */
export const OVERFLOW = 2048;
export const overflowFor = (records: number): number => Math.min(records, OVERFLOW) + 1;

/** What a manifest keeps about a segment. The file holds records, then the index, then a checksum for each page of both. */
export interface SegmentInfo {
  file: string;
  /** Mixed into every checksum, so that a page of another segment never passes for one of this. */
  salt: number;
  records: number;
  recordBytes: number;
  /** How many slots hashes are spread over. A few more follow, for the overflow of the last ones. */
  homes: number;
  indexBytes: number;
}

export const slotsOf = ({ homes, records }: SegmentInfo): number => homes + overflowFor(records);
export const wholePages = (bytes: number): number => Math.ceil(bytes / PAGE) * PAGE;
export const checksumsAt = (info: SegmentInfo): number => wholePages(info.recordBytes) + wholePages(info.indexBytes);
export const fileBytes = (info: SegmentInfo): number => checksumsAt(info) + (checksumsAt(info) / PAGE) * 4;

/** Rises with the hash, so an index can be built one range of hashes at a time. */
export const homeOf = (hash: number, homes: number): number => ((hash >>> 1) * (homes / 2 ** 31)) | 0;

export const checksumStart = (salt: number, page: number): number => (salt + page) >>> 0;

export function checksum(memory: ArrayBufferLike, start: number, length: number, from: number): number {
  return crc32(new Uint8Array(memory, start, length), from);
}

// A record is its size, its key's length, the key and a payload. The key and the payload are padded to whole words.
export const RECORD_HEADER = 8;
/** The key length of a record that only fills the rest of a window. */
export const FILLER = -1;

export const recordSize = (view: DataView, record: number): number => view.getInt32(record, true);
export const keyLength = (view: DataView, record: number): number => view.getInt32(record + 4, true);
export const payloadOffset = (keyBytes: number): number => RECORD_HEADER + padded(keyBytes);
export const payloadOf = (view: DataView, record: number): number => record + payloadOffset(keyLength(view, record));

export function hasKey(words: Int32Array, record: number, keys: Keys, i: number): boolean {
  const length = keys.lengths[i];
  if (words[(record >> 2) + 1] !== length) return false;
  const asked = keys.words;
  let difference = 0;
  for (let n = 0, held = (record + RECORD_HEADER) >> 2, at = keys.starts[i] >> 2, count = (length + 3) >> 2; n < count; n++) {
    difference |= asked[(at + n) | 0] ^ words[(held + n) | 0];
  }
  return difference === 0;
}

/** Starts a record with key `i` of `keys`, and returns its address. The payload is appended next, then `endRecord`. */
export function beginRecord(out: ByteBuffer, keys: Keys, i: number): number {
  const record = out.used;
  const length = keys.lengths[i];
  out.reserve(RECORD_HEADER + length + 4);
  const { view } = out;
  const { words } = keys;
  let at = record + RECORD_HEADER;
  view.setInt32(record + 4, length, true);
  for (let word = keys.starts[i] >> 2, end = at + length; at < end; at += 4) view.setInt32(at, words[word++], true);
  out.used = at;
  return record;
}

export function endRecord(out: ByteBuffer, record: number): void {
  out.reserve(4);
  out.view.setInt32(out.used, 0);
  out.used = record + padded(out.used - record);
  out.view.setInt32(record, out.used - record, true);
}
