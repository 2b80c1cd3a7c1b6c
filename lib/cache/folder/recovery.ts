// Finishes or discards commits. Any number of processes may do so at once, beside the commit's owner, and stop anywhere:
// each step renames or removes a path that is never used again, so it happens once at most.
import fs from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { LookstageError, printable } from '../../rows/errors.js';
import { allOf, disk, exists, ifPossible, isReadOnly, namesIn, unlessMissing } from '../../store/disk.js';
import type { CacheFolder } from './folder.js';
import { DECIDED, HEAD, OUTPUT_NOTE, RECORD, type CommitRecord, type Link, stagingLock } from './layout.js';
import { type LockEntry, isDead, isLive, parseLock, wasCopied } from './lock.js';
import { type Placement, placeOutput, removePartial, removeStaged, removeSuperseded } from './output.js';
import { readSealed } from './sealed.js';

export interface RecoveryOptions {
  /** Settle for the last published state where a commit cannot be finished from here. */
  snapshot?: boolean;
  /** Whether the database holds `token`. False must be final: it has to wait for a transaction that may yet store it. */
  decided?: (token: string) => Promise<boolean>;
}

/** The parts of a commit, as paths that hold in this process. */
interface Parts {
  caches: { staging: string; files: string[] }[];
  outputs: { ready: string; placement: Placement }[];
}

export function markDecided(staging: string): void {
  disk.rename(join(staging, RECORD), join(staging, DECIDED));
}

/** Takes away the record that the owner would rename, and tells whether it was too late. The answer is then final. */
export function forestall(staging: string): boolean {
  disk.remove(join(staging, RECORD));
  return exists(join(staging, DECIDED));
}

/** Carries out a decided commit, durably. */
export async function finish({ caches, outputs }: Parts): Promise<void> {
  // Nothing may move while a power cut could still undo the decision.
  await disk.syncFolder(caches[0].staging);
  for (const { ready, placement } of outputs) {
    removeSuperseded(ready, placement);
    unlessMissing(() => placeOutput(ready, placement));
  }
  for (const { staging, files } of caches) {
    for (const file of files) unlessMissing(() => disk.rename(join(staging, basename(file)), join(dirname(staging), basename(file))));
  }
  const folders = new Set([...outputs.map(({ ready }) => dirname(ready)), ...caches.map(({ staging }) => dirname(staging))]);
  await allOf([...folders].map(disk.syncFolder));
}

/** A staging folder that was found in a cache. */
class Leftover {
  private readonly folder: CacheFolder<unknown>;
  private readonly path: string;
  private readonly lock: LockEntry;
  private readonly copied: boolean;

  constructor(folder: CacheFolder<unknown>, name: string, lock: LockEntry) {
    this.folder = folder;
    this.path = join(fs.realpathSync.native(folder.path), name);
    this.lock = lock;
    this.copied = wasCopied(folder, lock);
  }

  /** Where a link may lead from here. A copy never reaches into what belongs to its original. */
  private follow(link: Link): string[] {
    const paths = new Set([resolve(dirname(this.path), link.relative), link.absolute]);
    if (this.copied) paths.delete(link.absolute);
    return [...paths];
  }

  /** The staging folder of one of the record's caches, if it is still there. */
  private stagingOf(record: CommitRecord, index: number): string | undefined {
    if (index === record.own) return this.path;
    return this.follow(record.caches[index].staging).find((path) => stagingLock(basename(path)) && exists(path));
  }

  private partsOf(record: CommitRecord): Parts {
    const caches = record.caches.flatMap(({ files }, index) => {
      const staging = this.stagingOf(record, index);
      return staging ? [{ staging, files }] : [];
    });
    // An output that is in place already still needs its folder synced.
    const outputs = record.outputs.flatMap(({ ready, placement }) => this.follow(ready).map((path) => ({ ready: path, placement })));
    return { caches, outputs };
  }

  /** Undefined where the outcome is open and the caller can do without it. */
  private async isDecided(record: CommitRecord, abandoned: boolean, options: RecoveryOptions): Promise<boolean | undefined> {
    const first = this.stagingOf(record, 0);
    if (first && exists(join(first, DECIDED))) return true;
    if (!record.database) return abandoned && first !== undefined && forestall(first);
    // Without its head, this is what remains of a commit that was finished or discarded.
    if (!exists(join(this.path, HEAD))) return first !== undefined && exists(join(first, DECIDED));
    if (options.decided) {
      if (!(await options.decided(record.database.token))) return false;
      if (first) unlessMissing(() => markDecided(first));
      return true;
    }
    if (options.snapshot || (!abandoned && this.lock.holder.mode === 'fill')) return undefined;
    const target = printable(record.database.target);
    const cause = `The last run on the cache ${this.folder.name} stopped while committing to ${target}, which alone knows the outcome`;
    throw new LookstageError('CACHE_MISMATCH', `${cause}; run a command on this cache with that --target, or read with --snapshot.`);
  }

  async settle(options: RecoveryOptions): Promise<void> {
    const lockPath = this.folder.pathOf(this.lock.name);
    if (isDead(this.folder, this.lock)) ifPossible(() => disk.removeEmptyFolder(lockPath));
    // The owner checks its lock after writing its records. So with the lock gone, a record that is missing now never counts.
    const abandoned = !exists(lockPath);
    let decided: boolean | undefined = false;
    let record: CommitRecord | undefined;
    try {
      record = readSealed<CommitRecord>(join(this.path, RECORD)) ?? readSealed<CommitRecord>(join(this.path, DECIDED));
      if (record) decided = await this.isDecided(record, abandoned, options);
      if (record && decided) await finish(this.partsOf(record));
    } catch (error) {
      if (!isReadOnly(error)) throw error;
      // The published state will do, unless it is behind a commit that nobody is left to finish.
      if (!decided || options.snapshot || isLive(this.folder, this.lock) || !exists(join(this.path, HEAD))) return;
      const cause = `The cache ${this.folder.name} has a commit to finish, which takes the right to write to it and its outputs`;
      throw new LookstageError('CACHE_MISMATCH', `${cause}; open it once with that right, or read with --snapshot.`, { cause: error });
    }
    if (abandoned && decided !== undefined) ifPossible(() => this.discard(record));
  }

  private discard(record: CommitRecord | undefined): void {
    // Without a record, a ready output may belong to a commit that went ahead with other caches.
    const remove = record ? removeStaged : removePartial;
    for (const name of namesIn(this.path)) {
      const link = name.startsWith(OUTPUT_NOTE) ? readSealed<Link>(join(this.path, name)) : undefined;
      if (link) for (const path of this.follow(link)) ifPossible(() => remove(path));
    }
    disk.removeFolder(this.path);
  }
}

/** Settles the staging folders among `names`, the entries of the cache's folder. */
export async function recover(folder: CacheFolder<unknown>, names: string[], options: RecoveryOptions): Promise<void> {
  for (const name of names) {
    const lock = parseLock(stagingLock(name) ?? '');
    if (lock) await unlessMissing(() => new Leftover(folder, name, lock))?.settle(options);
  }
}
