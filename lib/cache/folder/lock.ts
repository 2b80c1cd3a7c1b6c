// Each holder locks a path of its own and then lists its rivals, so of two that conflict at least one sees the other.
// Paths are never used twice: removing a dead holder's lock cannot remove its successor's.
import fs from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { LookstageError, hasCode } from '../../rows/errors.js';
import { disk, exists, ifPossible, isReadOnly, namesIn, unlessMissing } from '../../store/disk.js';
import { diskFailure } from './failure.js';
import type { CacheFolder } from './folder.js';
import { STALE_MS, isRunning, isStale, shortHash, thisProcess, uniqueId } from './owner.js';
import { lockSync } from './packages.js';

export type LockMode = 'read' | 'fill' | 'write';

export interface Holder {
  pid: number;
  host: string;
  mode: LockMode;
  /** When it took the lock, in ISO 8601. */
  since: string;
}

interface LockOptions {
  /** How many milliseconds to wait for a rival. Fillers wait for each other without limit. */
  wait?: number;
  signal?: AbortSignal;
  /** Called once, when the waiting starts. */
  onWait?: (holder: Holder) => void;
}

/** All that is known of a lock is in its name, which appears in one step. */
export interface LockEntry {
  name: string;
  holder: Holder;
  owner: string;
  /** The folder in which it was taken. */
  place: { pathHash: string; inode: string };
}

type Folder = CacheFolder<unknown>;

const LOCK_NAME = /^lock\.(read|fill|write)\.(\d+-\w+)\.(\d{1,15})\.(\w+)\.(\d+)\.\w+\.([\w.-]*)\.held$/;
const HEARTBEAT_MS = 1000;
const POLL_MS = 20;
/** How long past its wait a caller goes on trying while its rivals keep changing. */
const CONTENTION_MS = 1000;

export class Lock {
  readonly folder: Folder;
  readonly mode: LockMode;
  /** Undefined for a reader that cannot write to the folder. It needs no lock to be right, since files never change. */
  readonly name: string | undefined;
  private letGo: (() => void) | undefined;

  constructor(folder: Folder, mode: LockMode, name: string | undefined, letGo: () => void) {
    this.folder = folder;
    this.mode = mode;
    this.name = name;
    this.letGo = letGo;
  }

  assertHeld(): void {
    if (this.letGo && (this.name === undefined || exists(this.folder.pathOf(this.name)))) return;
    const cause = `This run lost its lock on the cache ${this.folder.name}, as one does that is paused for ${STALE_MS / 1000} s`;
    throw new LookstageError('LOCKED', `${cause}, and committed nothing; run it again.`);
  }

  /** Never fails, and may be repeated. */
  async release(): Promise<void> {
    this.letGo?.();
    this.letGo = undefined;
  }
}

export function parseLock(name: string): LockEntry | undefined {
  const match = LOCK_NAME.exec(name);
  if (!match) return undefined;
  const [, mode, owner, time, pathHash, inode, host] = match;
  const holder = { pid: parseInt(owner), host, mode: mode as LockMode, since: new Date(Number(time)).toISOString().replace(/\.\d+/, '') };
  return { name, holder, owner, place: { pathHash, inode } };
}

function placeOf(folder: Folder): LockEntry['place'] {
  return { pathHash: shortHash(fs.realpathSync.native(folder.path)), inode: String(fs.statSync(folder.path, { bigint: true }).ino) };
}

/** A folder that was moved, or is mounted elsewhere, keeps its inode. One on a system without stable inodes keeps its path. */
export function wasCopied(folder: Folder, entry: LockEntry): boolean {
  const here = unlessMissing(() => placeOf(folder));
  return here?.pathHash !== entry.place.pathHash && here?.inode !== entry.place.inode;
}

export function isDead(folder: Folder, entry: LockEntry): boolean {
  return isRunning(entry.owner) === false || wasCopied(folder, entry);
}

export function isLive(folder: Folder, entry: LockEntry): boolean {
  return !isDead(folder, entry) && !isStale(folder.pathOf(entry.name));
}

function locksIn(folder: Folder): LockEntry[] {
  return namesIn(folder.path).flatMap((name) => parseLock(name) ?? []);
}

export function holders(folder: Folder): Holder[] {
  return locksIn(folder)
    .filter((entry) => isLive(folder, entry))
    .map((entry) => entry.holder);
}

/** Evicts the dead and the silent on its way. */
function rivalsOf(folder: Folder, mode: LockMode, own?: string): LockEntry[] {
  return locksIn(folder).filter((entry) => {
    if (entry.name === own) return false;
    const other = entry.holder.mode;
    if (isLive(folder, entry)) return mode === 'write' || other === 'write' || (mode === 'fill' && other === 'fill');
    const evict = (): void => disk.removeEmptyFolder(folder.pathOf(entry.name));
    if (mode === 'read') ifPossible(evict);
    else evict();
    return false;
  });
}

/** Adds the folders that it had to make to `made`, outermost first. */
function makeFolders(path: string, mode: number, made: string[]): void {
  if (exists(path)) return;
  if (dirname(path) !== path) makeFolders(dirname(path), mode, made);
  try {
    disk.makeFolder(path, mode);
    made.push(path);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  }
}

/** Leaves no trace of a cache that was never committed or has been cleared. A folder that is in use is not empty. */
function removeUnused(folder: Folder, made: string[]): void {
  for (const path of new Set([folder.path, ...made.toReversed()])) ifPossible(() => disk.removeEmptyFolder(path));
}

function announce(folder: Folder, mode: LockMode, made: string[]): Lock {
  makeFolders(folder.path, folder.folderMode, made);
  const { pathHash, inode } = placeOf(folder);
  const host = hostname()
    .replace(/[^\w.-]/g, '_')
    .slice(0, 64);
  const name = ['lock', mode, thisProcess(), Date.now(), pathHash, inode, uniqueId(), host, 'held'].join('.');
  const path = join(folder.path, name);
  // The synchronous form, so that a heartbeat never queues behind slow writes in the thread pool.
  const unlock = lockSync(path, {
    lockfilePath: path,
    realpath: false,
    stale: STALE_MS,
    update: HEARTBEAT_MS,
    fs: {
      mkdirSync: () => disk.makeFolder(path, folder.folderMode),
      rmdirSync: disk.removeEmptyFolder,
      statSync: fs.statSync,
      utimesSync: fs.utimesSync,
    },
    // A lock is held for exactly as long as its path exists, which assertHeld checks.
    onCompromised: () => {},
  });
  return new Lock(folder, mode, name, () => {
    ifPossible(unlock);
    ifPossible(() => disk.removeEmptyFolder(path));
    removeUnused(folder, made);
  });
}

/** Returns the lock, or the rivals in its way: none where it is only worth another try. */
function tryLock(folder: Folder, mode: LockMode, made: string[]): Lock | LockEntry[] {
  // Looking first keeps those who wait from getting in each other's way.
  let rivals = rivalsOf(folder, mode);
  if (rivals.length > 0) return rivals;
  let lock: Lock;
  try {
    lock = announce(folder, mode, made);
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    removeUnused(folder, made);
    if (mode === 'read' && (isReadOnly(error) || hasCode(error, 'ENOSPC', 'EDQUOT'))) return new Lock(folder, mode, undefined, () => {});
    throw error;
  }
  try {
    rivals = rivalsOf(folder, mode, lock.name);
  } catch (error) {
    void lock.release();
    throw error;
  }
  if (rivals.length === 0) return lock;
  void lock.release();
  return rivals;
}

function conflict(folder: Folder, { pid, host, mode, since }: Holder): LookstageError {
  const holder = `process ${pid} on ${host} (a ${mode} lock, since ${since})`;
  return new LookstageError('LOCKED', `The cache ${folder.name} is locked by ${holder}; let it finish, or give --wait 30s.`);
}

export async function acquireLock(folder: Folder, mode: LockMode, options: LockOptions = {}): Promise<Lock> {
  const made: string[] = [];
  let { onWait } = options;
  let deadline = Date.now() + (options.wait ?? 0);
  let seen: LockEntry[] = [];
  for (;;) {
    if (options.signal?.aborted) throw new LookstageError('ABORTED', `The run was stopped before it had locked the cache ${folder.name}.`);
    let rivals: Lock | LockEntry[];
    try {
      rivals = tryLock(folder, mode, made);
    } catch (error) {
      throw diskFailure(error, `Cannot lock the cache ${folder.name}`);
    }
    if (rivals instanceof Lock) return rivals;
    // A rival seen only once may be another caller that is backing off in the same way.
    const settled = rivals.find((rival) => seen.some(({ name }) => name === rival.name));
    if (mode === 'fill' && rivals.length > 0 && rivals.every((rival) => rival.holder.mode === 'fill')) {
      deadline = Math.max(deadline, Date.now());
    } else if (Date.now() >= deadline + (settled ? 0 : CONTENTION_MS)) {
      const rival = settled ?? rivals.at(0);
      if (rival) throw conflict(folder, rival.holder);
      if (seen.length === 0) throw new LookstageError('IO', `Cannot make the folder of the cache ${folder.name}; check --cache-dir.`);
    }
    if (settled) {
      onWait?.(settled.holder);
      onWait = undefined;
    }
    seen = rivals;
    await new Promise((resolve) => setTimeout(resolve, POLL_MS * (1 + Math.random())));
  }
}
