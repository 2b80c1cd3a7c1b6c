import fs from 'node:fs';
import path from 'node:path';
import { diskFailure } from '../../cache/folder/failure.js';
import { disk, ifPossible, unlessMissing } from '../../store/disk.js';

/** A file that stands from a job's start until it has succeeded. A job that finds it is the same attempt, run again. */
export class Attempt {
  private readonly file: string;

  constructor(cacheDir: string, identity: string) {
    this.file = path.join(cacheDir, `.job-${identity.replace(/\W/g, '').slice(0, 32)}`);
  }

  /** The name of an attempt that has not succeeded, if there is one. */
  unfinished(): string | undefined {
    const found = unlessMissing(() => fs.readFileSync(this.file, 'utf8'));
    return found?.endsWith('\n') ? found.trim() : undefined;
  }

  /** Call with the job's locks held. Returns the attempt's name. */
  async begin(): Promise<string> {
    const found = this.unfinished();
    if (found) return found;
    const name = `job-${Date.now().toString(36)}${Math.random().toString(36).slice(2, 6)}`;
    try {
      disk.remove(this.file);
      const fd = disk.create(this.file, 0o600);
      await disk
        .write(fd, Buffer.from(`${name}\n`), 0)
        .then(() => disk.sync(fd))
        .finally(() => disk.close(fd));
      await disk.syncFolder(path.dirname(this.file));
    } catch (error) {
      throw diskFailure(error, `Cannot write to ${path.dirname(this.file)}`);
    }
    return name;
  }

  async succeed(): Promise<void> {
    ifPossible(() => disk.remove(this.file));
    await disk.syncFolder(path.dirname(this.file)).catch(() => {});
  }
}
