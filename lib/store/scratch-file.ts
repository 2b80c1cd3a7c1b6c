import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { LookstageError, messageOf, printable } from '../rows/errors.js';
import { disk } from './disk.js';

/** Fills `bytes[at, at + length)` from the file, and says whether the file was long enough. */
export function readFully(fd: number, bytes: Uint8Array, at: number, length: number, position: number): boolean {
  for (let done = 0; done < length;) {
    const read = fs.readSync(fd, bytes, at + done, length - done, position + done);
    if (read === 0) return false;
    done += read;
  }
  return true;
}

/** A file that is written through `write` and may be read through `fd`. */
export interface WritableFile {
  name: string;
  fd: number;
  write(bytes: Uint8Array, position: number): Promise<void>;
}

/** A scratch file as plain data. Any thread can append to it, and read what another has appended. */
export interface SharedFile {
  fd: number;
  folder: string;
  /** Its length so far, in shared memory. */
  end: BigInt64Array;
}

function cannotSpill(folder: string, cause: unknown): LookstageError {
  const message = `Cannot spill to ${folder} (${messageOf(cause)}); free space there, or point TMPDIR elsewhere.`;
  return new LookstageError('IO', printable(message), { cause });
}

/** Returns the position at which the bytes went. */
export function appendTo({ fd, folder, end }: SharedFile, bytes: Uint8Array): number {
  const position = Number(Atomics.add(end, 0, BigInt(bytes.length)));
  try {
    for (let done = 0; done < bytes.length;) done += fs.writeSync(fd, bytes, done, bytes.length - done, position + done);
  } catch (error) {
    throw cannotSpill(folder, error);
  }
  return position;
}

/** Reads chunks, given as a position and a length each, end to end into `bytes` from `at`. Returns where they end. */
export function readChunks({ fd }: SharedFile, chunks: ArrayLike<number>, bytes: Uint8Array, at = 0): number {
  for (let i = 0; i < chunks.length; at += chunks[i + 1], i += 2) {
    if (!readFully(fd, bytes, at, chunks[i + 1], chunks[i])) throw new Error('a scratch file is cut short');
  }
  return at;
}

/** Private files for what does not fit in memory. Each loses its name as soon as it is open, so not even a kill leaves one behind. */
export class ScratchFiles {
  private readonly open = new Set<number>();

  share(): SharedFile {
    const folder = tmpdir();
    try {
      const name = path.join(folder, `lookstage-${process.pid}-${Math.random().toString(36).slice(2)}`);
      const fd = disk.create(name, 0o600);
      this.open.add(fd);
      fs.unlinkSync(name);
      return { fd, folder, end: new BigInt64Array(new SharedArrayBuffer(8)) };
    } catch (error) {
      throw cannotSpill(folder, error);
    }
  }

  create(): WritableFile {
    const { fd, folder } = this.share();
    const refuse = (error: unknown): Promise<never> => Promise.reject(cannotSpill(folder, error));
    return { name: '', fd, write: (bytes, position) => disk.write(fd, bytes, position).catch(refuse) };
  }

  /** Frees one file early. Any other descriptor is ignored. */
  release(fd: number): void {
    if (this.open.delete(fd)) disk.close(fd);
  }

  close(): void {
    for (const fd of this.open) this.release(fd);
  }
}
