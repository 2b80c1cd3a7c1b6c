import fs from 'node:fs';
import { type Memory, SLACK, memoryOver, wordsOver } from '../rows/bytes.js';
import { LookstageError, hasCode } from '../rows/errors.js';
import { PAGE, type SegmentInfo, WINDOW, checksum, checksumStart, checksumsAt, fileBytes, recordSize, wholePages } from './format.js';
import { readFully } from './scratch-file.js';

/** An open segment as plain data, which any thread can read through. Whoever opened it closes `fd`. */
export interface SegmentHandle {
  info: SegmentInfo;
  /** The file, for messages. */
  label: string;
  /** -1 where the segment exists only in memory. */
  fd: number;
  /** By region, the shared memory that holds all of it, checked. Region 0 is the index, and the windows of records follow. */
  resident: (ArrayBufferLike | undefined)[];
}

export function damaged(label: string, how: string): LookstageError {
  return new LookstageError('CACHE_DAMAGED', `${label} is damaged (${how}).`);
}

export function openSegment(path: string, info: SegmentInfo): SegmentHandle {
  let fd: number;
  try {
    fd = fs.openSync(path, 'r');
  } catch (error) {
    throw hasCode(error, 'ENOENT') ? damaged(path, 'the file is missing') : error;
  }
  const { size } = fs.fstatSync(fd);
  if (size === fileBytes(info)) return { info, label: path, fd, resident: [] };
  fs.closeSync(fd);
  throw damaged(path, `it has ${size} bytes instead of ${fileBytes(info)}`);
}

/** Where each region lies in the file. */
export function regionsOf(info: SegmentInfo): { position: number; size: number }[] {
  const regions = [{ position: wholePages(info.recordBytes), size: info.indexBytes }];
  for (let position = 0; position < info.recordBytes; position += WINDOW)
    regions.push({ position, size: Math.min(WINDOW, info.recordBytes - position) });
  return regions;
}

const CHECKSUM_BLOCK = 1024;

/** Reads whole pages of a segment, and lets none through that fails its checksum. One per thread. */
export class PageReader {
  private readonly handle: SegmentHandle;
  private readonly checksums = new Map<number, Uint32Array>();

  constructor(handle: SegmentHandle) {
    this.handle = handle;
  }

  read(position: number, length: number, into: Buffer, at: number): void {
    const { fd, label, info } = this.handle;
    if (!readFully(fd, into, at, length, position)) throw damaged(label, 'it is cut short');
    const memory = into.buffer;
    for (let page = position / PAGE, end = at + length; at < end; page++, at += PAGE) {
      if (checksum(memory, at, PAGE, checksumStart(info.salt, page)) !== this.expected(page))
        throw damaged(label, `page ${page} fails its checksum`);
    }
  }

  private expected(page: number): number {
    const number = Math.floor(page / CHECKSUM_BLOCK);
    let block = this.checksums.get(number);
    if (!block) {
      const { fd, info } = this.handle;
      const position = checksumsAt(info) + number * CHECKSUM_BLOCK * 4;
      block = new Uint32Array(Math.min(CHECKSUM_BLOCK, (fileBytes(info) - position) / 4));
      readFully(fd, new Uint8Array(block.buffer), 0, block.byteLength, position);
      this.checksums.set(number, block);
    }
    return block[page % CHECKSUM_BLOCK];
  }
}

const NOTHING = memoryOver(new ArrayBuffer(SLACK));
const LARGE_RECORD = 8 * PAGE;

/**
 * One thread's way into a region. A resident region is addressed directly. Any other reads the pages that are asked for
 * into a buffer of its own, where they stay until `release`; its views may be new objects after every fetch.
 */
export class Region implements Memory {
  bytes: Buffer;
  view: DataView;
  words: Int32Array;
  readonly resident: boolean;
  readonly size: number;
  /** The address at which the bytes of the last fetch run out. */
  limit: number;
  /** How many bytes of fetched pages are held. */
  used = 0;
  /** How many records it has had to read by themselves. */
  strays = 0;
  /** The offsets of the stretch that is held, and what turns one of them into an address. */
  private stretchStart = 0;
  private stretchEnd = 0;
  private stretchShift = 0;
  private readonly position: number;
  private readonly pages: PageReader;
  /** Keeps a large record that many rows ask for from being read once for each. */
  private readonly large = new Map<number, number>();

  constructor(handle: SegmentHandle, region: number, pages: PageReader) {
    const memory = handle.resident[region];
    const { bytes, view } = memory ? memoryOver(memory) : NOTHING;
    const { position, size } = regionsOf(handle.info)[region];
    this.bytes = bytes;
    this.view = view;
    this.words = wordsOver(bytes.buffer);
    this.resident = memory !== undefined;
    this.size = this.limit = size;
    this.position = position;
    this.pages = pages;
  }

  /** The address of the region's bytes from `offset`, of which at least `length` are there. */
  fetch(offset: number, length: number): number {
    return this.resident ? offset : this.readPages(offset, length);
  }

  release(): void {
    this.used = this.stretchEnd = 0;
    if (this.large.size > 0) this.large.clear();
  }

  /** For a region that is not resident: reads these offsets in one go, for the records among them. */
  readStretch(start: number, end: number): void {
    this.stretchShift = this.readPages(start, Math.min(end, this.size) - start) - start;
    this.stretchStart = start;
    this.stretchEnd = this.limit - this.stretchShift;
  }

  /** For a region that is not resident: the address of the whole record at `offset`. */
  readRecord(offset: number): number {
    if (offset >= this.stretchStart && offset < this.stretchEnd) {
      const held = offset + this.stretchShift;
      if (offset + recordSize(this.view, held) <= this.stretchEnd) return held;
    }
    this.strays++;
    const known = this.large.size > 0 ? this.large.get(offset) : undefined;
    if (known !== undefined) return known;
    const record = this.readPages(offset, 4);
    const size = recordSize(this.view, record);
    const lacking = record + size - this.limit;
    if (lacking > 0) this.readPages(offset + size - lacking, lacking);
    if (size > LARGE_RECORD) this.large.set(offset, record);
    return record;
  }

  private readPages(offset: number, length: number): number {
    const skipped = offset & (PAGE - 1);
    const size = (skipped + length + PAGE - 1) & -PAGE;
    const at = this.used;
    if (at + size + SLACK > this.bytes.length) {
      const { bytes, view } = memoryOver(new ArrayBuffer(Math.max(at + size + SLACK, this.bytes.length * 2)));
      bytes.set(this.bytes.subarray(0, at));
      this.bytes = bytes;
      this.view = view;
      this.words = wordsOver(bytes.buffer);
    }
    this.pages.read(this.position + offset - skipped, size, this.bytes, at);
    this.used = this.limit = at + size;
    return at + skipped;
  }
}
