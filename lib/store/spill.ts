import { type ScratchFiles, type WritableFile, readFully } from './scratch-file.js';

/** A list of byte chunks that can be read many times. It holds the first `limit` bytes in memory and the rest in a scratch file. */
export class Spill {
  private readonly scratch: ScratchFiles;
  private room: number;
  private readonly chunks: (Uint8Array | { position: number; length: number })[] = [];
  private file?: WritableFile;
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
    if (bytes.length <= this.room) {
      this.room -= bytes.length;
      return this.chunks.push(new Uint8Array(bytes)) - 1;
    }
    this.file ??= this.scratch.create();
    await this.file.write(bytes, this.written);
    this.written += bytes.length;
    return this.chunks.push({ position: this.written - bytes.length, length: bytes.length }) - 1;
  }

  /** The chunk starts its buffer, so it can be viewed as words. It is valid until the next call. */
  get(number: number): Uint8Array {
    const chunk = this.chunks[number];
    if (chunk instanceof Uint8Array) return chunk;
    if (this.buffer.length < chunk.length) this.buffer = new Uint8Array(chunk.length * 1.25);
    readFully((this.file as WritableFile).fd, this.buffer, 0, chunk.length, chunk.position);
    return this.buffer.subarray(0, chunk.length);
  }

  /** Copies a chunk to the start of `into`. */
  copy(number: number, into: Uint8Array): void {
    const chunk = this.chunks[number];
    if (chunk instanceof Uint8Array) into.set(chunk);
    else readFully((this.file as WritableFile).fd, into, 0, chunk.length, chunk.position);
  }

  close(): void {
    if (this.file) this.scratch.release(this.file.fd);
    // The descriptor's number may soon be another file's.
    this.file = undefined;
    this.chunks.length = 0;
  }
}
