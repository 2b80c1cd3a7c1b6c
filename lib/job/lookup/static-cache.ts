// Finds or builds the static cache of a reference.
import { Commit } from '../../cache/folder/commit.js';
import { type Contents, type Origin, type State, filesOf } from '../../cache/contents.js';
import type { Lock } from '../../cache/folder/lock.js';
import { type Folder, type OpenCache, StagedFiles, clearDamage, holdsHistory, openNamed, wasFoundDamaged } from '../../cache/open.js';
import { Segments } from '../../cache/workspace.js';
import type { SourceRequest } from '../../connectors/connector.js';
import { LookstageError, hasCode } from '../../rows/errors.js';
import type { WritableFile } from '../../store/scratch-file.js';
import type { SegmentHandle } from '../../store/segment.js';
import { build, requestOf } from './build.js';
import { type Verdict, emptiedSource, judge, watchSource } from './freshness.js';
import type { Reference } from './reference.js';
import { openWhole } from '../io/inputs.js';
import type { JobScope } from '../scope.js';
import { drain, openSource } from '../io/sources.js';
import type { CacheStats } from '../stats.js';

export interface Obtained<Cache = OpenCache> {
  cache: Cache;
  status: CacheStats['status'];
  reason: string;
}

/** So many probes are assumed from the start, which has a small cache read whole and checked before any row flows. */
const FIRST_PROBES = 500;

export function staticContents(state: State, more: Partial<Contents> = {}): Contents {
  return { kind: 'static', builtAt: Date.now(), state, nextKey: 1, runs: [], ...more };
}

export function unnamedCache(label: string, state: State, handle: SegmentHandle, job: JobScope): OpenCache {
  const segments = new Segments([handle], job.workspace);
  let { fd } = handle;
  const close = (): void => {
    segments.release();
    job.workspace.scratch.release(fd);
    // The number may be another file's by the next call.
    fd = -1;
  };
  return { label, generation: 0, contents: staticContents(state), segments, close };
}

export function refuseDynamic(name: string): LookstageError {
  const wayOut = 'read it with --cache alone, replace it with load --recache, or use another cache name';
  return new LookstageError(
    'CACHE_MISMATCH',
    `The cache ${name} is dynamic and may be the only copy of its history, so it is never rebuilt; ${wayOut}.`,
  );
}

interface Built {
  state: State;
  handle: SegmentHandle;
  /** How many rows the source had. */
  read: number;
}

async function read(reference: Reference, job: JobScope, durable?: () => WritableFile, watchers?: Partial<SourceRequest>): Promise<Built> {
  const { from } = reference;
  const name = reference.name ?? from.label;
  const request = requestOf(reference);
  return job.timed('build', name, async () => {
    // A cache that lasts records the version of its source, so it cannot be built from rows that were read earlier.
    const { source, counted } = durable
      ? { source: await openSource(from, { ...request, ...watchers }, job), counted: true }
      : await openWhole(from, request, job);
    try {
      const { step, finish } = build(reference, source, job.workspace, durable);
      const rows = await drain(source, [], step, job, { kind: 'build', name, counted });
      return { ...(await finish()), read: rows };
    } finally {
      await source.close();
    }
  });
}

export async function buildUnnamed(reference: Reference, job: JobScope): Promise<OpenCache> {
  const { state, handle } = await read(reference, job);
  return unnamedCache(reference.from.label, state, handle, job);
}

/** Runs `work` as the only one who adds to the cache: under the job's write lock, or else under a fill lock of its own. */
export async function filling<T>(folder: Folder, job: JobScope, wait: number | undefined, work: (lock: Lock) => Promise<T>): Promise<T> {
  const held = job.locks.get(folder.name);
  if (held?.mode === 'write') return work(held);
  const lock = await job.acquire(folder, 'fill', wait);
  return work(lock).finally(() => lock.release());
}

export function stageStatic(commit: Commit, lock: Lock, contents: Contents): void {
  commit.stageManifest(lock, { generation: lock.folder.nextGeneration(), files: filesOf(contents), keeps: [], body: contents });
}

/** A static cache commits by itself, since it is right whatever becomes of the mapping. */
export async function publish(lock: Lock, make: (files: StagedFiles) => Promise<Contents>): Promise<void> {
  const commit = new Commit();
  const files = new StagedFiles(commit, lock, 'static');
  try {
    stageStatic(commit, lock, await make(files));
    await commit.publish();
  } finally {
    await commit.discard();
    await files.close();
  }
}

async function rebuild(reference: Reference, old: Contents | undefined, files: StagedFiles, job: JobScope): Promise<Contents> {
  const builtAt = Date.now();
  const watch = await watchSource(reference, job);
  const { state, read: rows } = await read(reference, job, files.create, await watch.beforeWholeRead());
  const refusal = rows === 0 ? emptiedSource(reference, old) : undefined;
  if (refusal) throw refusal;
  return staticContents(state, { builtAt, origin: watch.origin(), description: reference.description ?? old?.description });
}

export interface Finding extends Verdict {
  cache?: OpenCache;
  exists: boolean;
}

/** Looks at a named cache and changes nothing. The caller closes `cache`. A partial cache serves only where `partial` allows it. */
export async function examine(reference: Reference, folder: Folder, job: JobScope, partial = false): Promise<Finding> {
  let cache: OpenCache | undefined;
  try {
    cache = await openNamed(folder, job.workspace, { snapshot: !job.locks.has(folder.name) });
    if (!cache) return { exists: false, holds: false, reason: 'there was no such cache' };
    if (cache.contents.kind === 'dynamic') throw refuseDynamic(folder.name);
    if (reference.recache) return { cache, exists: true, holds: false, reason: '--recache' };
    const verdict = await judge(cache.contents, reference, job);
    if (verdict.holds && wasFoundDamaged(folder)) return { cache, exists: true, holds: false, reason: 'it was damaged' };
    if (cache.contents.kind === 'partial' && !partial) return { cache, exists: true, holds: false, reason: 'it was partial' };
    if (verdict.holds) await cache.segments.warm(FIRST_PROBES);
    return { cache, exists: true, ...verdict };
  } catch (error) {
    cache?.close();
    if (!hasCode(error, 'CACHE_DAMAGED')) throw error;
    if (holdsHistory(folder)) throw refuseDynamic(folder.name);
    return { exists: true, holds: false, reason: 'it was damaged' };
  }
}

/** Saves later runs from hashing the source again, and keeps a new description. The cache is right without it. */
export async function annotate(
  { generation, contents }: OpenCache,
  origin: Origin | undefined,
  reference: Reference,
  folder: Folder,
  job: JobScope,
): Promise<void> {
  const description = reference.description ?? contents.description;
  if ((!origin && description === contents.description) || !job.locks.get(folder.name)?.name) return;
  await filling(folder, job, 0, async (lock) => {
    if ((await folder.current())?.generation === generation) {
      await publish(lock, async () => ({ ...contents, description, origin: origin ?? contents.origin }));
    }
  }).catch((error: unknown) => (hasCode(error, 'IO', 'LOCKED') ? undefined : Promise.reject(error)));
}

export async function obtainNamed(reference: Reference, name: string, job: JobScope): Promise<Obtained> {
  const folder = job.folder(name, reference.fileMode);
  const first = await examine(reference, folder, job);
  if (first.holds && first.cache) {
    await annotate(first.cache, first.origin, reference, folder, job);
    return { cache: first.cache, status: 'reused', reason: first.reason };
  }
  first.cache?.close();
  return filling(folder, job, reference.wait, async (lock) => {
    // Whoever held the fill lock before may have built just what is needed.
    const same = first.cache !== undefined && (await folder.current())?.generation === first.cache.generation;
    const found = same ? first : await examine(reference, folder, job);
    if (found.holds && found.cache) return { cache: found.cache, status: 'reused', reason: 'another process has just built it' };
    found.cache?.close();
    await publish(lock, (files) => rebuild(reference, found.cache?.contents, files, job));
    job.wrote(`built:${name}`);
    clearDamage(folder);
    return {
      cache: (await openNamed(folder, job.workspace)) as OpenCache,
      status: found.exists ? 'rebuilt' : 'built',
      reason: found.reason,
    };
  });
}
