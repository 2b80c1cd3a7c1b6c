// What the cache commands share: a scope to work in, and a cache as it was last committed.
import type { Contents, State } from '../../cache/contents.js';
import { type Folder, type OpenCache, closeSegments, explainDamage, openSegments } from '../../cache/open.js';
import { threadsOf } from '../../options/common.js';
import { LookstageError } from '../../rows/errors.js';
import type { Snapshot } from '../load/dynamic-cache.js';
import { inScope } from '../run.js';
import { type Hooks, JobScope, type ScopeOptions } from '../scope.js';
import { openCacheAt } from '../io/sources.js';

export type NamedCache = OpenCache & { folder: Folder };

type Place = Pick<ScopeOptions, 'cacheDir'> & Partial<ScopeOptions>;
type Reading<T> = (cache: NamedCache, job: JobScope) => Promise<T>;

export const SEE_LIST = 'see cache list, or check --cache-dir';

export function withJob<T>(settings: Place, hooks: Hooks, work: (job: JobScope) => Promise<T>): Promise<T> {
  return inScope(new JobScope({ ...settings, threads: threadsOf(settings.threads) }, hooks), work);
}

/** Takes no lock, so it blocks nobody. */
export function withSnapshot<T>(settings: Place & { name: string }, hooks: Hooks, work: Reading<T>): Promise<T> {
  return withJob(settings, hooks, async (job) => {
    const cache = (await openCacheAt({ name: settings.name, temporary: false }, job, SEE_LIST)) as NamedCache;
    job.defer(cache.close);
    return work(cache, job).catch((error: unknown) => Promise.reject(explainDamage(error, cache.folder, cache.contents)));
  });
}

/** Its segments stay open until the job ends. */
export function openState(folder: Folder, state: State, job: JobScope): Snapshot {
  const handles = openSegments(folder, state.segments);
  job.defer(() => closeSegments(handles));
  return { state, handles };
}

export function needDynamic({ name }: Folder, { kind }: Contents): void {
  if (kind === 'dynamic') return;
  throw new LookstageError('CACHE_MISMATCH', `The cache ${name} is ${kind}, so it has no loads; name a cache that load has made.`);
}
