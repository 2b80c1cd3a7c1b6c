import { allOf, disk } from './disk.js';

const SYNC_EVERY_BYTES = 16 * 2 ** 20;

/** Writes to a file that is to last, and syncs it along the way. That leaves little for the last sync, which the run waits for. */
export class GrowingFile {
  readonly fd: number;
  private unsynced = 0;
  private syncing?: Promise<void>;
  /** Kept, because the system reports a lost write to one sync only. */
  private failure?: { error: unknown };

  constructor(fd: number) {
    this.fd = fd;
  }

  async write(bytes: Uint8Array, position: number): Promise<void> {
    if (this.failure) throw this.failure.error;
    await disk.write(this.fd, bytes, position);
    this.unsynced += bytes.length;
    if (this.syncing || this.unsynced < SYNC_EVERY_BYTES) return;
    this.unsynced = 0;
    this.syncing = disk
      .sync(this.fd)
      .catch((error: unknown) => void (this.failure = { error }))
      .finally(() => (this.syncing = undefined));
  }

  /** Makes all that was written durable. */
  async sync(): Promise<void> {
    await allOf([disk.sync(this.fd), this.idle]);
    if (this.failure) throw this.failure.error;
  }

  /** Resolves when no sync is under way, so that the descriptor may be closed. */
  get idle(): Promise<void> {
    return this.syncing ?? Promise.resolve();
  }
}
