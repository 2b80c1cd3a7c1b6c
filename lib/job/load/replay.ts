// A load that has been committed can be run again for its output alone.
import fs from 'node:fs';
import path from 'node:path';
import { type Contents, type Run, isLoad } from '../../cache/contents.js';
import { diskFailure } from '../../cache/folder/failure.js';
import type { LoadSettings } from '../../options/load.js';
import { newDigest } from '../../rows/digest.js';
import type { Column } from '../../rows/schema.js';
import { projectStep } from '../../stages/project.js';
import type { Step } from '../../stages/step.js';
import { disk, ifPossible, unlessMissing } from '../../store/disk.js';

/** The name under which a load is recorded. An automatic one comes from its job's attempt and its place in the job. */
export interface RunName {
  id: string;
  automatic: boolean;
}

/** The kept run that a load of this name may be a repeat of. */
export function earlierRun({ runs }: Contents, { id, automatic }: RunName): Run | undefined {
  const loads = runs.filter(isLoad);
  const earlier = loads.findLast((run) => run.id === id);
  // Once another load has moved the cache on, the job's input is news again.
  const attempt = id.slice(0, id.lastIndexOf(' '));
  return automatic && earlier && loads.some((run) => run.run > earlier.run && !run.id?.startsWith(attempt)) ? undefined : earlier;
}

/** A step that hashes the rows reaching a load, with the options that decide what they do. How they were cut or quoted does not count. */
export async function digestStep(settings: LoadSettings, columns: Column[], name: RunName): Promise<{ step: Step; digest: () => string }> {
  const { key, full, mode, opColumn, ignore, ignoreNull, fixed, overwrite, updateWhen, trimValues, onDuplicate, firstValidFrom } = settings;
  const compared = [ignore, ignoreNull, fixed, overwrite, updateWhen, trimValues];
  const rules = [key, full, mode, opColumn, ...compared, onDuplicate, firstValidFrom, settings.columns];
  const hash = await newDigest();
  hash.update(Buffer.from(JSON.stringify([columns.map((column) => column.name), rules, name.automatic && settings.at])));
  const step: Step = { ...projectStep(columns.map((_, i) => i)), ordered: async ({ batch }) => void hash.update(batch.contents()) };
  return { step, digest: hash.text };
}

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
