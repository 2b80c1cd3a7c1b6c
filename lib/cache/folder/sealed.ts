// The frame of the small files of a cache: "LKST", a CRC-32 of all that follows it, the format version, one MessagePack value.
import fs from 'node:fs';
import { crc32 } from 'node:zlib';
import { LookstageError, printable } from '../../rows/errors.js';
import { unlessMissing } from '../../store/disk.js';
import { Packr } from './packages.js';

const FORMAT_VERSION = 2;
const MAGIC = 'LKST';
const CHECKSUM_AT = 4;
const VERSION_AT = 8;
const VALUE_AT = 12;
const MAX_BYTES = 64 * 2 ** 20;

let packr: Packr | undefined;

function codec(): Packr {
  return (packr ??= new Packr({ moreTypes: true, useBigIntExtension: true }));
}

export function seal(value: unknown): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(VALUE_AT), codec().pack(value)]);
  if (bytes.length > MAX_BYTES) throw new LookstageError('DATA', 'The manifest of a cache would pass its limit of 64 MiB; lower --keep.');
  bytes.write(MAGIC);
  bytes.writeUInt32LE(FORMAT_VERSION, VERSION_AT);
  bytes.writeUInt32LE(crc32(bytes.subarray(VERSION_AT)), CHECKSUM_AT);
  return bytes;
}

/** Undefined where the file is missing or damaged. Nothing is decoded until the checksum holds. */
export function readSealed<Value>(path: string): Value | undefined {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size > MAX_BYTES) return undefined;
  const bytes = unlessMissing(() => fs.readFileSync(path));
  if (!bytes || bytes.length < VALUE_AT || bytes.toString('latin1', 0, CHECKSUM_AT) !== MAGIC) return undefined;
  if (bytes.readUInt32LE(CHECKSUM_AT) !== crc32(bytes.subarray(VERSION_AT))) return undefined;
  const version = bytes.readUInt32LE(VERSION_AT);
  if (version !== FORMAT_VERSION) {
    const found = `${printable(path)} has format version ${version}`;
    const refill = 'export its rows with the lookstage that wrote it, remove it with cache clear --force, and fill it with --from';
    const wayOut = version > FORMAT_VERSION ? 'upgrade lookstage' : refill;
    throw new LookstageError('CACHE_MISMATCH', `${found}, and this lookstage reads version ${FORMAT_VERSION}; ${wayOut}.`);
  }
  return codec().unpack(bytes.subarray(VALUE_AT)) as Value;
}
