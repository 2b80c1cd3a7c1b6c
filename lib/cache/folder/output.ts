// An output file is written beside its destination as ".partial", renamed ".ready" once it is durable, and then put in place.
// A partial file is never part of a decided commit, so anyone may remove an abandoned one. A ready one may be.
import fs from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { ByteOutput } from '../../connectors/connector.js';
import { LookstageError, printable } from '../../rows/errors.js';
import { disk, ifPossible, namesIn, unlessMissing } from '../../store/disk.js';
import { GrowingFile } from '../../store/growing-file.js';
import { diskFailure } from './failure.js';
import { isRunning, isStale, shortHash, thisProcess, uniqueId } from './owner.js';

const STAGED_NAME = /^\.lookstage\.(\w+)\.(\d+-\w+)\.\w+\.(partial|ready)$/;
/** Names for an open descriptor. Replacing the file behind one would cut it off from whoever opened it. */
const DESCRIPTOR = /^\/(dev\/(stdout|stderr|fd\/\d+)|proc\/\w+\/fd\/\d+)$/;

/** What it takes to put a staged output in place. */
export interface Placement {
  /** The destination's name. It and the rest are in the folder of the staged file. */
  destination: string;
  /** Ready files that earlier runs left for the same destination. Their recovery must not put them over this one. */
  superseded: string[];
}

function partialOf(ready: string): string {
  return ready.replace(/ready$/, 'partial');
}

/** Paths from a commit record are only ever acted on where they name a staged file. */
function isStaged(path: string): boolean {
  return STAGED_NAME.test(basename(path));
}

export function removePartial(ready: string): void {
  if (isStaged(ready)) disk.remove(partialOf(ready));
}

export function removeStaged(ready: string): void {
  removePartial(ready);
  if (isStaged(ready)) disk.remove(ready);
}

export function removeSuperseded(ready: string, { superseded }: Placement): void {
  for (const name of superseded) removeStaged(join(dirname(ready), name));
}

export function placeOutput(ready: string, { destination }: Placement): void {
  if (isStaged(ready)) disk.rename(ready, join(dirname(ready), basename(destination)));
}

/** Also follows a link to a file that does not exist yet. */
function followLinks(path: string): string {
  const real = join(fs.realpathSync.native(dirname(path)), basename(path));
  const isLink = fs.lstatSync(real, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? followLinks(resolve(dirname(real), fs.readlinkSync(real))) : real;
}

function cannotWrite(error: unknown, label: string): unknown {
  return diskFailure(error, `Cannot write ${label}`, 'check that its folder exists, is writable and has room');
}

export class StagedOutput implements ByteOutput {
  readonly path: string;
  readonly ready: string;
  readonly placement: Placement;
  private readonly label: string;
  private open = true;
  private size = 0;
  private readonly file: GrowingFile;
  /** The writes and syncs under way. */
  private readonly pending = new Set<Promise<void>>();
  private failure: unknown;

  constructor(path: string, label: string, existing: fs.Stats | undefined) {
    this.path = path;
    this.label = label;
    this.placement = { destination: basename(path), superseded: [] };
    const hash = shortHash(basename(path));
    this.ready = join(dirname(path), ['.lookstage', hash, thisProcess(), uniqueId(), 'ready'].join('.'));
    ifPossible(() => this.sweep(hash));
    const fd = disk.create(partialOf(this.ready), existing ? existing.mode & 0o700 : 0o666);
    this.file = new GrowingFile(fd);
    if (!existing) return;
    ifPossible(() => disk.setOwner(fd, process.getuid?.() === 0 ? existing.uid : -1, existing.gid));
    ifPossible(() => disk.setMode(fd, existing.mode & 0o777));
  }

  private sweep(hash: string): void {
    for (const name of namesIn(dirname(this.path))) {
      const [, itsHash, owner, state] = STAGED_NAME.exec(name) ?? [];
      if (itsHash !== hash) continue;
      const path = join(dirname(this.path), name);
      if (state === 'ready') this.placement.superseded.push(name);
      else if (!(isRunning(owner) ?? !isStale(path))) ifPossible(() => disk.remove(path));
    }
  }

  private track(work: Promise<void>): Promise<void> {
    const tracked = work
      .catch((error) => void (this.failure ??= cannotWrite(error, this.label)))
      .then(() => void this.pending.delete(tracked));
    this.pending.add(tracked);
    return tracked;
  }

  private assertOpen(): void {
    if (this.failure) throw this.failure;
    if (!this.open) throw new LookstageError('ABORTED', `The run ended before ${printable(this.label)} was written.`);
  }

  async write(bytes: Uint8Array): Promise<void> {
    const position = this.size;
    this.size += bytes.length;
    this.assertOpen();
    await this.track(this.file.write(bytes, position));
    this.assertOpen();
  }

  /** Makes the file durable under its ready name. Fails if another run has removed it as abandoned. */
  async prepare(): Promise<void> {
    await Promise.all(this.pending);
    this.assertOpen();
    try {
      disk.rename(partialOf(this.ready), this.ready);
    } catch (error) {
      throw cannotWrite(error, this.label);
    }
    await Promise.all([this.track(this.file.sync()), this.track(disk.syncFolder(dirname(this.ready)))]);
    await this.close();
    if (this.failure) throw this.failure;
  }

  async close(): Promise<void> {
    const wasOpen = this.open;
    this.open = false;
    await Promise.all(this.pending);
    await this.file.idle;
    if (wasOpen) await this.track((async () => disk.close(this.file.fd))());
  }
}

/** A device or a pipe. It cannot be replaced, so its bytes are provisional, like those on standard output. */
export class DirectOutput implements ByteOutput {
  private readonly path: string;
  private readonly label: string;
  private file: Promise<fs.promises.FileHandle> | undefined;

  constructor(path: string, label: string) {
    this.path = path;
    this.label = label;
  }

  async write(bytes: Uint8Array): Promise<void> {
    try {
      // Opened late and off the thread, because opening a pipe waits for its reader.
      await (await (this.file ??= fs.promises.open(this.path, 'a'))).writeFile(bytes);
    } catch (error) {
      throw cannotWrite(error, this.label);
    }
  }

  /** Opens it even where there was nothing to write, so that the reader of a pipe sees its end. */
  prepare(): Promise<void> {
    return this.write(new Uint8Array(0));
  }

  /** Does not wait, since the reader of a pipe may never come. */
  async close(): Promise<void> {
    this.file?.then((file) => file.close()).catch(() => {});
  }
}

/** `taken` holds the real paths of the commit's other outputs. */
export function openOutput(path: string, label: string, taken: string[]): StagedOutput | DirectOutput {
  try {
    const existing = unlessMissing(() => fs.statSync(path));
    if (existing?.isDirectory()) throw new LookstageError('USAGE', `The output ${printable(label)} is a folder; name a file.`);
    if (existing) fs.accessSync(path, fs.constants.W_OK);
    if (existing && (!existing.isFile() || DESCRIPTOR.test(path))) return new DirectOutput(path, label);
    const real = followLinks(resolve(path));
    if (taken.includes(real)) throw new LookstageError('USAGE', `Two outputs are written to ${printable(label)}; give each its own file.`);
    return new StagedOutput(real, label, existing);
  } catch (error) {
    throw cannotWrite(error, label);
  }
}
