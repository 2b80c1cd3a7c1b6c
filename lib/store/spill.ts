import { type ScratchFiles, type WritableFile, readFully } from './scratch-file.js';

/** A file ends at this size, or at a sixteenth of all before it, so that the files stay few. */
const LEAST_FILE_BYTES = 2 ** 25;

interface Stored {
  file: WritableFile;
  position: number;
  length: number;
}

/** A list of byte chunks that can be read many times. It holds the first `limit` bytes in memory and the rest in scratch files. */
export class Spill {
  private readonly scratch: ScratchFiles;
  private room: number;
  private readonly chunks: (Uint8Array | Stored)[] = [];
  /** Those still open, oldest first, each with its size and the number of its last chunk. */
  private readonly files: { file: WritableFile; size: number; last: number }[] = [];
  private written = 0;
  private buffer = new Uint8Array(0);

  constructor(scratch: ScratchFiles, limit: number) {
    this.scratch = scratch;
    this.room = limit;
  }

  get length(): number {
    return this.chunks.length;
  }

  /** Copies `bytes`, and returns the chunk's number. Calls must not overlap. */
  async add(bytes: Uint8Array): Promise<number> {
    const { files, chunks } = this;
    const { length } = bytes;
    if (length <= this.room) {
      this.room -= length;
      return chunks.push(new Uint8Array(bytes)) - 1;
    }
    const isFull = (files.at(-1)?.size ?? Infinity) >= Math.max(LEAST_FILE_BYTES, this.written / 16);
    if (isFull) files.push({ file: this.scratch.create(), size: 0, last: 0 });
    const newest = files[files.length - 1];
    const { file, size: position } = newest;
    await file.write(bytes, position);
    newest.size += length;
    this.written += length;
    return (newest.last = chunks.push({ file, position, length }) - 1);
  }

  /** The chunk starts its buffer, so it can be viewed as words. It is valid until the next call. */
  get(number: number): Uint8Array {
    const chunk = this.chunks[number];
    if (chunk instanceof Uint8Array) return chunk;
    if (this.buffer.length < chunk.length) this.buffer = new Uint8Array(chunk.length * 1.25);
    this.copy(number, this.buffer);
    return this.buffer.subarray(0, chunk.length);
  }

  /** Copies a chunk to the start of `into`. */
  copy(number: number, into: Uint8Array): void {
    const chunk = this.chunks[number];
    if (chunk instanceof Uint8Array) into.set(chunk);
    else readFully(chunk.file.fd, into, 0, chunk.length, chunk.position);
  }

  /** Says that no chunk before `number` will be read again, which frees their disk space for what is made of them. */
  discardBefore(number: number): void {
    const { files } = this;
    for (; files.length > 0 && files[0].last < number; files.shift()) this.scratch.release(files[0].file.fd);
  }

  close(): void {
    this.discardBefore(Infinity);
    this.chunks.length = 0;
  }
}
