import fs from 'node:fs';
import { join, resolve } from 'node:path';
import { MAX_NAME_BYTES, isCacheName } from '../../options/scalars.js';
import { LookstageError, hasCode, shown } from '../../rows/errors.js';
import { disk, ifPossible, namesIn } from '../../store/disk.js';
import { diskFailure } from './failure.js';
import { HEAD, type Head, generationOf, isDataFile, manifestName, stagingLock } from './layout.js';
import type { Lock } from './lock.js';
import { type RecoveryOptions, recover } from './recovery.js';
import { readSealed } from './sealed.js';
import { Staging } from './staging.js';

interface Manifest<Body> {
  generation: number;
  /** The data files that this generation needs. */
  files: string[];
  /** Of a cache that keeps its runs: the next surrogate key. */
  nextKey?: number;
  body: Body;
}

export interface NewManifest<Body> extends Manifest<Body> {
  /** The older generations to keep, with their files. */
  keeps: number[];
  /** Longer forms of some fields of `body`, for as long as it is current. The head holds them, so kept manifests stay small. */
  inFull?: Partial<Body>;
}

function isContent(name: string): boolean {
  return name === HEAD || generationOf(name) !== undefined || isDataFile(name);
}

/** The folder of one named cache. It knows files and generations, not what they hold. For the calling thread only. */
export class CacheFolder<Body> {
  readonly name: string;
  readonly cacheDir: string;
  readonly path: string;
  private mode?: { files: number | undefined };

  constructor(cacheDir: string, name: string, fileMode?: number) {
    if (!isCacheName(name)) {
      const rule = `use up to ${MAX_NAME_BYTES} letters, digits, "_", "-" and ".", with no dot at either end`;
      throw new LookstageError('USAGE', `${shown(name)} cannot be the name of a cache; ${rule}.`);
    }
    this.name = name;
    this.cacheDir = resolve(cacheDir);
    this.path = join(this.cacheDir, name);
    if (fileMode !== undefined) this.mode = { files: fileMode };
  }

  /** As the call states it, or else as the cache was last given, so that a plain run does not lock out those who share it. */
  get fileMode(): number | undefined {
    if (!this.mode) ifPossible(() => (this.mode = { files: this.head()?.fileMode }));
    return this.mode?.files;
  }

  get folderMode(): number {
    const shared = (this.fileMode ?? 0) & 0o066;
    return 0o700 | shared | ((shared & 0o044) >> 2);
  }

  pathOf(file: string): string {
    return join(this.path, file);
  }

  /**
   * The last committed manifest, after finishing any decided commit. Undefined if the cache does not exist.
   * Unless the caller holds a fill or write lock, a commit may prune its files before they are open: then ask again.
   */
  async current(options: RecoveryOptions = {}): Promise<Manifest<Body> | undefined> {
    try {
      for (let names = namesIn(this.path); ;) {
        await recover(this, names, options);
        const found = this.published(names);
        if (typeof found !== 'string') return found;
        // What looks like damage may be a commit passing by. Damage holds still.
        const before = names.filter(isContent).join();
        names = namesIn(this.path);
        if (names.filter(isContent).join() === before && this.published(names) === found) throw this.damaged(found, this.wayBack());
      }
    } catch (error) {
      throw diskFailure(error, `Cannot open the cache ${this.name}`);
    }
  }

  /** The manifest that the head names, or else the name of the file at fault. `names` was listed before the call. */
  private published(names: string[]): Manifest<Body> | undefined | string {
    const head = this.head();
    // Files may be ahead of the head while a decided commit, which could not be finished from here, has yet to move it.
    const committing = names.some((name) => this.stagesHead(name));
    if (!head) return names.includes(HEAD) || (names.some(isContent) && !committing) ? HEAD : undefined;
    const generation = head.generations.at(0);
    if (generation === undefined) return undefined;
    if (!committing && names.some((name) => (generationOf(name) ?? 0) > generation)) return HEAD;
    const manifest = this.intact(generation);
    if (!manifest) return manifestName(generation);
    return head.inFull ? { ...manifest, body: { ...manifest.body, ...head.inFull } } : manifest;
  }

  private stagesHead(name: string): boolean {
    return stagingLock(name) !== undefined && fs.existsSync(join(this.path, name, HEAD));
  }

  /** `run` is one to which a rollback would mend it. */
  damaged(file: string, run?: number): LookstageError {
    const cause = `The cache ${this.name} is damaged: its file ${file} is missing or corrupt`;
    const goBack = run === undefined ? '' : `go back with cache rollback ${this.name} --to ${run}, `;
    return new LookstageError('CACHE_DAMAGED', `${cause}; restore it from a backup, ${goBack}or rebuild it with --recache.`);
  }

  private wayBack(): number | undefined {
    const newest = this.newestIntact();
    return newest?.nextKey === undefined ? undefined : newest.generation;
  }

  /** For a cache that is damaged. It need not be the last one committed. */
  newestIntact(): Manifest<Body> | undefined {
    return this.intact(this.generations().findLast((generation) => this.intact(generation)) ?? 0);
  }

  /** Undefined where it is missing or damaged. */
  head(): Head | undefined {
    const head = readSealed<Head>(this.pathOf(HEAD));
    // A checksum holds just as well for another small file that was put in its place.
    return Array.isArray(head?.generations) ? head : undefined;
  }

  /** Undefined where it is missing or damaged. */
  intact(generation: number): Manifest<Body> | undefined {
    const manifest = readSealed<Manifest<Body>>(this.pathOf(manifestName(generation)));
    return manifest?.generation === generation ? manifest : undefined;
  }

  read(generation: number): Manifest<Body> {
    const manifest = this.intact(generation);
    if (!manifest) throw this.damaged(manifestName(generation));
    return manifest;
  }

  /** The generations whose manifests are on disk, whole or not, oldest first. */
  generations(): number[] {
    if (this.head()?.generations.length === 0) return [];
    return namesIn(this.path)
      .flatMap((name) => generationOf(name) ?? [])
      .sort((a, b) => a - b);
  }

  /** The number for the next manifest, also where the cache is damaged. */
  nextGeneration(): number {
    return Math.max(this.head()?.generations.at(0) ?? 0, this.generations().at(-1) ?? 0) + 1;
  }

  /** Removes the cache in one step, damaged or not. The folder itself goes when the lock is released. */
  async remove(lock: Lock): Promise<void> {
    let staging: Staging | undefined;
    try {
      // Other caches and outputs may depend on a decision that is kept here.
      await recover(this, namesIn(this.path), { snapshot: true });
      const open = namesIn(this.path).filter(stagingLock);
      staging = new Staging(lock);
      for (const name of open) disk.removeFolder(this.pathOf(name));
      await staging.clear();
    } catch (error) {
      throw diskFailure(error, `Cannot finish clearing the cache ${this.name}`);
    } finally {
      staging?.remove();
    }
  }
}

/** The caches in a directory, in name order, with the damaged ones and those whose first commit is under way. */
export function cacheNames(cacheDir: string): string[] {
  const holdsCache = (name: string): boolean => {
    try {
      return fs.readdirSync(join(cacheDir, name)).some((entry) => isContent(entry) || stagingLock(entry));
    } catch (error) {
      // Plain files and other users' caches.
      if (hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'EPERM')) return false;
      throw error;
    }
  };
  try {
    return namesIn(cacheDir)
      .filter((name) => isCacheName(name) && holdsCache(name))
      .sort();
  } catch (error) {
    throw diskFailure(error, `Cannot list the caches in ${cacheDir}`, 'check --cache-dir');
  }
}
