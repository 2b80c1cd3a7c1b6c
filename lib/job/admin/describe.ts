// The cache commands that describe: list, info and log.
import fs from 'node:fs';
import type { Contents, Run } from '../../cache/contents.js';
import { tableColumns } from '../../cache/definition.js';
import { cacheNames } from '../../cache/folder/folder.js';
import { type Holder, holders } from '../../cache/folder/lock.js';
import { type Folder, missingCache, openNamed, wasFoundDamaged } from '../../cache/open.js';
import type { CacheInfoSettings, CacheListSettings, CacheLogSettings } from '../../options/cache-commands.js';
import { LookstageError } from '../../rows/errors.js';
import type { TypeName } from '../../rows/schema.js';
import { shardText } from '../../rows/shards.js';
import { namesIn } from '../../store/disk.js';
import { asGiven, whereText } from '../lookup/freshness.js';
import type { Hooks, JobScope } from '../scope.js';
import { SEE_LIST, withJob } from './snapshot.js';

/** What is not known of a cache is null, so that every one has the same fields in JSON. */
export interface CacheSummary {
  name: string;
  /** `pending`: a process holds its lock, and nothing is committed yet. */
  status: 'ready' | 'pending' | 'damaged' | 'unreadable';
  problem: string | null;
  kind: Contents['kind'] | null;
  rows: number | null;
  /** On disk, with every kept run. */
  bytes: number;
  builtAt: string | null;
  changedAt: string | null;
  source: string | null;
  target: string | null;
  description: string | null;
  holders: Holder[];
}

export interface CacheDetails extends CacheSummary {
  path: string;
  key: string[];
  /** `index` is a column's position in the key, from 1. */
  columns: { name: string; type: TypeName; index: number | null; retired: boolean }[];
  /** The options that define it, beside its key and types. */
  options: Record<string, string | boolean | undefined>;
  liveRows: number | null;
  nextKey: number | null;
  segments: number;
}

const isoTime = (ms: number | undefined): string | null => (ms === undefined ? null : new Date(ms).toISOString());

function bytesOnDisk(folder: Folder): number {
  const files = namesIn(folder.path).map((name) => fs.statSync(folder.pathOf(name), { throwIfNoEntry: false }));
  return files.reduce((sum, stats) => sum + (stats?.isFile() ? stats.size : 0), 0);
}

/** Undefined where there is no such cache, and nobody is making it. */
async function inspect(folder: Folder, job: JobScope): Promise<{ summary: CacheSummary; contents?: Contents } | undefined> {
  // The locks come first, so that a first load that commits in between is seen one way or the other.
  const held = holders(folder);
  let contents: Contents | undefined;
  let condition: Pick<CacheSummary, 'status' | 'problem'>;
  try {
    const cache = await openNamed(folder, job.workspace, { snapshot: true });
    cache?.close();
    if (!cache && held.length === 0) return undefined;
    contents = cache?.contents;
    condition =
      cache && wasFoundDamaged(folder)
        ? { status: 'damaged', problem: `An earlier run found the cache ${folder.name} damaged; the next run that has --from rebuilds it.` }
        : { status: cache ? 'ready' : 'pending', problem: null };
  } catch (error) {
    if (!(error instanceof LookstageError)) throw error;
    condition = { status: error.code === 'CACHE_DAMAGED' ? 'damaged' : 'unreadable', problem: error.message };
  }
  const summary = {
    name: folder.name,
    ...condition,
    kind: contents?.kind ?? null,
    rows: contents?.state.rows ?? null,
    bytes: bytesOnDisk(folder),
    builtAt: isoTime(contents?.builtAt),
    changedAt: isoTime(contents?.runs.at(-1)?.committedAt ?? contents?.builtAt),
    source: contents?.origin?.label ?? null,
    target: contents?.target?.label ?? null,
    description: contents?.description ?? null,
    holders: held,
  };
  return { summary, contents };
}

function details(contents: Contents | undefined): Omit<CacheDetails, keyof CacheSummary | 'path'> {
  if (!contents) return { key: [], columns: [], options: {}, liveRows: null, nextKey: null, segments: 0 };
  const { kind, state, nextKey } = contents;
  const { key, trim, ignoreCase, matchNulls, format, where, surrogateKey, history, timeColumn, shard } = state.definition;
  const retired = new Set(state.definition.columns.filter((column) => column.retired).map(({ name }) => name));
  return {
    key,
    columns: tableColumns(state.definition).map(({ name, type = 'text' }) => ({
      name,
      type,
      index: key.indexOf(name) + 1 || null,
      retired: retired.has(name),
    })),
    options: {
      history: history !== undefined,
      surrogateKey,
      timeColumn,
      shard: shard && shardText(shard),
      trim,
      ignoreCase,
      matchNulls,
      where: whereText(where, asGiven),
      ...format,
      openEnd: history?.openEnd,
      endInclusive: history?.endInclusive,
    },
    liveRows: kind === 'dynamic' ? state.live : null,
    nextKey: surrogateKey === undefined ? null : nextKey,
    segments: state.segments.length,
  };
}

export function listCaches(settings: CacheListSettings, hooks: Hooks): Promise<CacheSummary[]> {
  return withJob(settings, hooks, async (job) => {
    const summaries = [];
    for (const name of cacheNames(settings.cacheDir)) summaries.push((await inspect(job.folder(name), job))?.summary);
    return summaries.filter((summary) => summary !== undefined);
  });
}

export function describeCache(settings: CacheInfoSettings, hooks: Hooks): Promise<CacheDetails> {
  return withJob(settings, hooks, async (job) => {
    const folder = job.folder(settings.name);
    const found = await inspect(folder, job);
    if (!found) throw missingCache(folder, SEE_LIST);
    return { ...found.summary, path: folder.path, ...details(found.contents) };
  });
}

export type LoggedRun = Omit<Run, 'committedAt' | 'at' | 'id'> & Record<'committedAt' | 'at' | 'id', string | null>;

/** Oldest first. It reads the manifest alone, so that it can show where to go back to when a segment is damaged. */
export function cacheLog(settings: CacheLogSettings, hooks: Hooks): Promise<LoggedRun[]> {
  return withJob(settings, hooks, async (job) => {
    const folder = job.folder(settings.name);
    const manifest = await folder.current({ snapshot: true });
    if (!manifest) throw missingCache(folder, SEE_LIST);
    return manifest.body.runs.map(({ run, kind, committedAt, at, id, inserted, updated, unchanged, deleted }) => ({
      run,
      kind,
      committedAt: isoTime(committedAt),
      at: at ?? null,
      id: id ?? null,
      inserted,
      updated,
      unchanged,
      deleted,
    }));
  });
}
