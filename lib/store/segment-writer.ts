import { ByteBuffer, grownInts, sharedInts } from '../rows/bytes.js';
import { LookstageError } from '../rows/errors.js';
import { randomSeed } from '../rows/keys.js';
import { FILLER, MAGIC, MAX_WINDOWS, PAGE, RECORD_HEADER, WINDOW, checksum, checksumStart, recordSize, wholePages } from './format.js';
import { IndexBuilder } from './index-builder.js';
import { type ScratchFiles, type WritableFile, readFully } from './scratch-file.js';
import type { SegmentHandle } from './segment.js';

const MAX_RECORDS = 150_000_000;
const READ_AHEAD = 2 ** 14;

export interface WriterOptions {
  scratch: ScratchFiles;
  /** Roughly how much memory the writer may use. */
  memory: number;
  /** Opens the file of a segment that is to last. Any other stays in memory if it fits, else goes to a scratch file. */
  durable?: () => WritableFile;
  /** How many bytes of records to hold before writing them. */
  hold?: number;
  /** A guess at the size of the records, which saves growing a buffer. */
  expected?: number;
}

/** Writes one segment: records in the order they come, then their index. Calling thread only. */
export class SegmentWriter {
  private readonly options: WriterOptions;
  private readonly hold: number;
  private readonly expected: number;
  private readonly salt = randomSeed();
  private readonly index: IndexBuilder;
  private file?: WritableFile;
  /** The records after the `written` bytes that are in the file. */
  private readonly tail: ByteBuffer;
  private written = 0;
  /** The bytes last read back from the file, and their position in it. */
  private readonly reread = new ByteBuffer();
  private rereadFrom = 0;
  private windowEnd = WINDOW;
  private checksums = sharedInts(16);

  constructor(options: WriterOptions) {
    this.options = options;
    this.hold = Math.min(options.hold ?? (options.durable ? 2 ** 19 : Infinity), options.memory / 2, WINDOW / 2);
    this.index = new IndexBuilder(options.scratch, options.memory / 4);
    this.expected = Math.ceil(Math.min(options.expected ?? 4096, this.hold + 2 ** 22));
    this.tail = new ByteBuffer(new SharedArrayBuffer(Math.min(this.expected, 2 ** 16) + 256));
    this.tail.appendText(MAGIC);
  }

  /** Where the next record goes. */
  get size(): number {
    return this.written + this.tail.used;
  }

  /** Whether it is time to call `settle`. */
  get full(): boolean {
    return this.tail.used > this.holding;
  }

  /** Once a segment has overflowed to a file, there is no gain in holding much of it. */
  private get holding(): number {
    return this.file && this.options.hold === undefined ? 2 ** 19 : this.hold;
  }

  /** Before the first record: a guess at how many there will be. */
  expect(records: number): void {
    this.index.expect(Math.ceil(records));
  }

  /** Copies the record at `record`, and returns its ref. */
  add(from: DataView, record: number, hash: number): number {
    const size = recordSize(from, record);
    if (this.written + this.tail.used + size + RECORD_HEADER > this.windowEnd) this.nextWindow(size);
    const ref = ((this.written + this.tail.used) / 4) | 0;
    if (this.tail.used + size > this.tail.capacity) this.grow();
    this.tail.append(from, record, record + size);
    this.index.add(hash, ref);
    return ref;
  }

  /** Adds all the records in a buffer, and settles. Those bound for a file go there without a copy. */
  async addAll(records: ByteBuffer, hashes: Int32Array): Promise<void> {
    const { view, used } = records;
    const start = this.written + this.tail.used;
    if (start + used + RECORD_HEADER > this.windowEnd) {
      for (let n = 0, at = 0; n < hashes.length; n++, at += recordSize(view, at)) this.add(view, at, hashes[n]);
    } else {
      this.note(view, hashes, (start / 4) | 0);
      if (this.tail.used + used > this.tail.capacity) this.grow();
      if (this.tail.used + used <= this.holding) this.tail.appendBytes(records.contents());
      else await this.flush().then(() => this.write(records.contents()));
    }
    await this.settle();
  }

  /** Takes the whole guess only once it is needed: shared memory is freed late, and many small runs would reserve gigabytes. */
  private grow(): void {
    this.tail.reserve(this.expected - this.tail.used);
  }

  private note(view: DataView, hashes: Int32Array, firstRef: number): void {
    for (let n = 0, at = 0; n < hashes.length; n++, at += recordSize(view, at)) this.index.add(hashes[n], (firstRef + (at >> 2)) | 0);
  }

  /** Appends a record that was added earlier to `out`, and returns its address there. */
  readBack(ref: number, out: ByteBuffer): number {
    const position = (ref >>> 0) * 4;
    const at = out.used;
    const held = position >= this.written;
    const record = held ? position - this.written : this.readWritten(position);
    const { view } = held ? this.tail : this.reread;
    out.append(view, record, record + recordSize(view, record));
    return at;
  }

  /** Returns the record's address in `reread`. Records are often asked for in their order, and then more is read at a time. */
  private readWritten(position: number): number {
    const { reread } = this;
    const record = position - this.rereadFrom;
    if (record >= 0 && record < reread.used && record + recordSize(reread.view, record) <= reread.used) return record;
    const follows = record >= 0 && record <= reread.used + PAGE;
    this.rereadFrom = position;
    this.fillReread(Math.min(follows ? READ_AHEAD : PAGE / 4, this.written - position));
    if (recordSize(reread.view, 0) > reread.used) this.fillReread(recordSize(reread.view, 0));
    return 0;
  }

  private fillReread(length: number): void {
    const { reread } = this;
    reread.used = 0;
    reread.reserve(length);
    readFully((this.file as WritableFile).fd, reread.bytes, 0, length, this.rereadFrom);
    reread.used = length;
  }

  /** Moves what no longer fits in memory to disk. */
  async settle(): Promise<void> {
    if (this.index.count > MAX_RECORDS) throw tooLarge();
    await this.index.settle();
    if (this.full) await this.flush();
  }

  async finish(): Promise<SegmentHandle> {
    const { salt, index, tail } = this;
    const recorded = { salt, records: index.count, recordBytes: this.written + tail.used };
    if (!this.file && !this.options.durable) {
      const { used, bytes } = await index.buildInMemory();
      const info = { ...recorded, file: '', homes: index.homes, indexBytes: used };
      return { info, label: '', fd: -1, resident: [bytes.buffer, tail.bytes.buffer] };
    }
    let indexBytes = 0;
    await this.flush();
    await this.endPage();
    for await (const piece of index.build()) {
      for (let at = 0; at < piece.length; at += 2 ** 24) await this.write(piece.subarray(at, at + 2 ** 24));
      indexBytes += piece.length;
    }
    if (indexBytes > 2 ** 31 - 2 ** 16) throw tooLarge();
    await this.endPage();
    const file = this.file as WritableFile;
    await file.write(new Uint8Array(this.checksums.buffer, 0, (this.written / PAGE) * 4), this.written);
    return { info: { ...recorded, file: file.name, homes: index.homes, indexBytes }, label: 'a scratch file', fd: file.fd, resident: [] };
  }

  /** Gives the segment up. A durable file is left for its commit to discard. */
  abandon(): void {
    this.index.close();
    if (this.file) this.options.scratch.release(this.file.fd);
  }

  private nextWindow(size: number): void {
    if (this.windowEnd === WINDOW * MAX_WINDOWS || size > WINDOW / 2) throw tooLarge();
    const { tail } = this;
    const rest = this.windowEnd - this.written - tail.used;
    tail.reserve(rest);
    tail.bytes.fill(0, tail.used, tail.used + rest);
    tail.view.setInt32(tail.used, rest, true);
    tail.view.setInt32(tail.used + 4, FILLER, true);
    tail.used += rest;
    this.windowEnd += WINDOW;
  }

  /** Writes the records that are held. */
  async flush(): Promise<void> {
    await this.write(this.tail.contents());
    this.tail.used = 0;
  }

  private endPage(): Promise<void> {
    return this.write(new Uint8Array(wholePages(this.written) - this.written));
  }

  private async write(bytes: Uint8Array): Promise<void> {
    this.file ??= this.options.durable?.() ?? this.options.scratch.create();
    this.addChecksums(bytes.buffer, bytes.byteOffset, bytes.length);
    await this.file.write(bytes, this.written);
    this.written += bytes.length;
  }

  /** Of the bytes that come next in the file. Asking a typed array for its buffer takes as long as a page's checksum. */
  private addChecksums(memory: ArrayBufferLike, start: number, size: number): void {
    const checksums = (this.checksums = grownInts(this.checksums, Math.ceil((this.written + size) / PAGE)));
    for (let at = 0, page = Math.floor(this.written / PAGE), begun = this.written % PAGE; at < size; page++, begun = 0) {
      const length = Math.min(PAGE - begun, size - at);
      checksums[page] = checksum(memory, start + at, length, begun ? checksums[page] >>> 0 : checksumStart(this.salt, page));
      at += length;
    }
  }
}

function tooLarge(): LookstageError {
  return new LookstageError(
    'DATA',
    'a cache holds at most 150 million rows and 16 GiB, and 512 MiB for one key; cache fewer --columns, or split it.',
  );
}
