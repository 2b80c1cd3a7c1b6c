import fs from 'node:fs';
import path from 'node:path';
import { LookstageError, hasCode, printable } from '../rows/errors.js';
import { disk, ifPossible, namesIn } from '../store/disk.js';
import type { SegmentInfo } from '../store/format.js';
import type { GrowingFile } from '../store/growing-file.js';
import type { WritableFile } from '../store/scratch-file.js';
import { type SegmentHandle, openSegment } from '../store/segment.js';
import type { Commit } from './folder/commit.js';
import { type Contents, isLoad, segmentsOf } from './contents.js';
import { diskFailure } from './folder/failure.js';
import type { CacheFolder } from './folder/folder.js';
import { isDataFile } from './folder/layout.js';
import type { Lock } from './folder/lock.js';
import type { RecoveryOptions } from './folder/recovery.js';
import { Segments, type Workspace } from './workspace.js';

export type Folder = CacheFolder<Contents>;

/** A cache that can be probed. A named one stays as it was when it was opened, whatever is committed later. */
export interface OpenCache {
  /** For messages: `the cache NAME`, or an unnamed cache's source. */
  label: string;
  folder?: Folder;
  generation: number;
  contents: Contents;
  segments: Segments;
  close(): void;
}

/** A dynamic cache's files have their own ending, so that even with every manifest lost it is never taken for one to rebuild. */
const ENDINGS = { static: 'rows', partial: 'rows', dynamic: 'dim' } as const;

export function holdsHistory(folder: Folder): boolean {
  return (
    namesIn(folder.path).some((name) => name.endsWith(`.${ENDINGS.dynamic}`)) ||
    folder.generations().some((n) => folder.intact(n)?.body.kind === 'dynamic')
  );
}

/** For a damaged dynamic cache: a surrogate key above all that it has given. */
export function firstUnusedKey(folder: Folder): number {
  const newest = folder.newestIntact();
  const marked = folder.head()?.nextKey;
  if (marked !== undefined || !newest) return Math.max(marked ?? 1, newest?.nextKey ?? 1);
  // The head is lost, and newer manifests may be too. Their rows take dozens of bytes each, so the size of their files bounds their number.
  const known = new Set(folder.generations().flatMap((generation) => folder.intact(generation)?.files ?? []));
  const orphans = namesIn(folder.path).filter((name) => isDataFile(name) && !known.has(name));
  return orphans.reduce((sum, name) => sum + fs.statSync(folder.pathOf(name)).size, newest.body.nextKey);
}

/** The files that a run adds to one cache. They stay open, and readable, until `close`. */
export class StagedFiles {
  private readonly files: GrowingFile[] = [];

  constructor(
    private readonly commit: Commit,
    private readonly lock: Lock,
    private readonly kind: Contents['kind'],
  ) {}

  readonly create = (): WritableFile => {
    const { name, file } = this.commit.stageFile(this.lock, ENDINGS[this.kind]);
    this.files.push(file);
    const what = `Cannot write to the cache ${this.lock.folder.name}`;
    const refuse = (error: unknown): Promise<never> => Promise.reject(diskFailure(error, what));
    return { name, fd: file.fd, write: (bytes, position) => file.write(bytes, position).catch(refuse) };
  };

  async close(): Promise<void> {
    for (const { idle, fd } of this.files.splice(0)) await idle.then(() => ifPossible(() => disk.close(fd)));
  }
}

export function closeSegments(handles: readonly SegmentHandle[]): void {
  for (const { fd } of handles) fs.closeSync(fd);
}

export function openSegments(folder: Folder, segments: readonly SegmentInfo[]): SegmentHandle[] {
  const handles: SegmentHandle[] = [];
  try {
    for (const info of segments) handles.push(openSegment(folder.pathOf(info.file), info));
    return handles;
  } catch (error) {
    closeSegments(handles);
    throw diskFailure(error, `Cannot open the cache ${folder.name}`);
  }
}

/** Opens all of a cache's segments at once, since a later commit may unlink them. Undefined if it does not exist. */
export async function openNamed(folder: Folder, workspace: Workspace, options?: RecoveryOptions): Promise<OpenCache | undefined> {
  for (let manifest = await folder.current(options); manifest;) {
    const { generation, body: contents } = manifest;
    try {
      const handles = openSegments(folder, contents.state.segments);
      const segments = new Segments(handles, workspace);
      const close = (): void => {
        segments.release();
        closeSegments(handles.splice(0));
      };
      segments.handles = [...handles];
      return { label: `the cache ${folder.name}`, folder, generation, contents, segments, close };
    } catch (error) {
      manifest = await folder.current(options);
      if (manifest?.generation === generation) throw explainDamage(error, folder, contents);
    }
  }
  return undefined;
}

export function missingCache({ name, cacheDir }: Folder, wayOut: string): LookstageError {
  return new LookstageError('CACHE_MISSING', printable(`There is no cache ${name} in ${cacheDir}; ${wayOut}.`));
}

const markOf = (folder: Folder): string => path.join(folder.cacheDir, `.${folder.name}.damaged`);

/** Whether an earlier run found damage in the middle of its work. Clearing the mark is part of rebuilding. */
export function wasFoundDamaged(folder: Folder): boolean {
  return fs.existsSync(markOf(folder));
}

export function clearDamage(folder: Folder): void {
  ifPossible(() => disk.remove(markOf(folder)));
}

/** If the error is damage in one of this cache's files, adds the way out, and sees to it that a static cache is rebuilt. */
export function explainDamage(error: unknown, folder: Folder, contents: Contents): unknown {
  if (!hasCode(error, 'CACHE_DAMAGED')) return error;
  const { message } = error as LookstageError;
  const file = segmentsOf(contents.state).find(({ file }) => message.startsWith(folder.pathOf(file)))?.file;
  if (file === undefined) return error;
  let wayOut = 'the next run that has --from rebuilds it';
  if (contents.kind === 'dynamic') {
    const sound = contents.runs.filter(isLoad).findLast(({ run }) => {
      const state = folder.intact(run)?.body.state;
      return state && segmentsOf(state).every((segment) => segment.file !== file);
    });
    const goBack = sound ? `go back with cache rollback ${folder.name} --to ${sound.run}, ` : '';
    wayOut = `restore it from a backup, ${goBack}or refill it with load --recache`;
  } else {
    ifPossible(() => disk.close(disk.create(markOf(folder), 0o600)));
  }
  const cause = `The cache ${folder.name} is unusable: ${message.slice(0, -1)}`;
  return new LookstageError('CACHE_DAMAGED', printable(`${cause}; ${wayOut}.`), { cause: error });
}
