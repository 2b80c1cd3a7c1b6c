// Every change to a cache is a rename out of or into a staging folder of the lock's holder. Whoever takes over a lock
// removes those folders before it commits, so a holder that was paused can change nothing when it wakes.
import fs from 'node:fs';
import { join, relative } from 'node:path';
import { LookstageError } from '../../rows/errors.js';
import { allOf, disk, exists, ifPossible, namesIn } from '../../store/disk.js';
import { GrowingFile } from '../../store/growing-file.js';
import type { CacheFolder } from './folder.js';
import { DECIDED, HEAD, RECORD, type Head, type Link, dataFileName, generationOf, isDataFile, stagingLock, stagingName } from './layout.js';
import type { Lock } from './lock.js';
import { uniqueId } from './owner.js';
import { seal } from './sealed.js';

export class Staging {
  readonly lock: Lock;
  readonly folder: CacheFolder<unknown>;
  /** Free of symbolic links, like every path in a commit record. */
  readonly path: string;
  private readonly name: string;
  private readonly home: string;
  /** By name. The caller closes them. */
  readonly dataFiles = new Map<string, GrowingFile>();
  private readonly unsynced: number[] = [];

  constructor(lock: Lock) {
    if (lock.mode === 'read' || lock.name === undefined) throw new Error('A change to a cache needs a fill or write lock.');
    lock.assertHeld();
    this.lock = lock;
    this.folder = lock.folder;
    this.name = stagingName(lock.name, uniqueId());
    this.home = fs.realpathSync.native(this.folder.path);
    this.path = join(this.home, this.name);
    disk.makeFolder(this.path, this.folder.folderMode);
  }

  linkTo(path: string): Link {
    return { absolute: path, relative: relative(this.home, path) };
  }

  private create(name: string): number {
    const { fileMode } = this.folder;
    const fd = disk.create(join(this.path, name), fileMode ?? 0o600);
    if (fileMode !== undefined) ifPossible(() => disk.setMode(fd, fileMode));
    return fd;
  }

  createDataFile(extension: string): { name: string; file: GrowingFile } {
    const name = dataFileName(uniqueId(), extension);
    const file = new GrowingFile(this.create(name));
    this.dataFiles.set(name, file);
    return { name, file };
  }

  /** Writes a small file, which the next `sync` makes durable. */
  put(name: string, value: unknown): void {
    const fd = this.create(name);
    this.unsynced.push(fd);
    disk.writeSmall(fd, seal(value));
  }

  async sync(dataFiles: string[]): Promise<void> {
    const data = dataFiles.flatMap((name) => this.dataFiles.get(name)?.sync() ?? []);
    await allOf([...data, ...this.unsynced.map(disk.sync), disk.syncFolder(this.path), disk.syncFolder(this.home)]);
    this.close();
  }

  close(): void {
    // What had to reach the disk has been synced, so a failure to close loses nothing.
    for (const fd of this.unsynced.splice(0)) ifPossible(() => disk.close(fd));
  }

  /** Holds once recovery has removed what earlier holders left, and no other commit under this lock is under way. */
  assertAlone(): void {
    this.lock.assertHeld();
    for (const name of namesIn(this.home)) {
      const owner = stagingLock(name);
      if (owner === undefined || name === this.name) continue;
      if (owner === this.lock.name && ![RECORD, DECIDED].some((file) => exists(join(this.home, name, file)))) continue;
      const found = `The cache ${this.folder.name} holds another unfinished commit, ${name}`;
      throw new LookstageError('IO', `${found}; run again, as a user who may remove that folder.`);
    }
  }

  /** Takes a file out of the cache. It goes for good when this folder does. */
  withdraw(name: string): void {
    disk.rename(join(this.home, name), join(this.path, `old.${name}`));
  }

  /** Withdraws the manifests and data files that `head` has no use for. */
  prune(head: Head): void {
    const generations = new Set(head.generations);
    for (const name of namesIn(this.home)) {
      const generation = generationOf(name);
      if (generation === undefined ? isDataFile(name) && !head.users.has(name) : !generations.has(generation)) this.withdraw(name);
    }
  }

  /** Empties the cache. A head with no generation decides it, and hides the other files until they are gone. */
  async clear(): Promise<void> {
    const head: Head = { generations: [], users: new Map() };
    this.put(HEAD, head);
    await this.sync([]);
    this.assertAlone();
    disk.rename(join(this.path, HEAD), join(this.home, HEAD));
    await disk.syncFolder(this.home);
    this.prune(head);
    await disk.syncFolder(this.home);
    this.withdraw(HEAD);
  }

  remove(): void {
    this.close();
    ifPossible(() => disk.removeFolder(this.path));
  }
}
