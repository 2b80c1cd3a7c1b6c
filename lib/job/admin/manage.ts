// The cache commands that make and remove a whole cache: build and clear.
import { clearDamage, holdsHistory, missingCache } from '../../cache/open.js';
import type { CacheBuildSettings, CacheClearSettings } from '../../options/cache-commands.js';
import { LookstageError, hasCode } from '../../rows/errors.js';
import type { Hooks } from '../scope.js';
import { valueFormatOf } from '../io/sources.js';
import { obtainNamed } from '../lookup/static-cache.js';
import type { CacheStats } from '../stats.js';
import { SEE_LIST, withJob } from './snapshot.js';

/** A cache that is fresh is left as it is. */
export function buildCache(settings: CacheBuildSettings, hooks: Hooks): Promise<CacheStats> {
  const { name, from } = settings;
  return withJob(settings, hooks, async (job) => {
    const names = new Set([name, ...(from.kind === 'cache' && !from.temporary ? [from.name] : [])]);
    for (const locked of [...names].sort()) await job.lock(locked, locked === name ? 'write' : 'read', settings);
    const { cache, status, reason } = await obtainNamed({ ...settings, format: valueFormatOf(from, settings) }, name, job);
    job.defer(cache.close);
    const {
      kind,
      state: { rows },
    } = cache.contents;
    return { name, source: from.label, kind, status, reason, rows, bytes: cache.segments.bytes, ms: job.elapsed };
  });
}

export function clearCache(settings: CacheClearSettings, hooks: Hooks): Promise<void> {
  const { name, force } = settings;
  return withJob(settings, hooks, async (job) => {
    const lock = await job.lock(name, 'write', settings);
    const folder = job.folder(name);
    const exists = await folder
      .current({ snapshot: force })
      .then(
        Boolean,
        (error: unknown) => hasCode(error, 'CACHE_DAMAGED') || (force && hasCode(error, 'CACHE_MISMATCH')) || Promise.reject(error),
      );
    if (!exists) throw missingCache(folder, SEE_LIST);
    if (!force && holdsHistory(folder)) {
      const cause = `The cache ${name} is dynamic, and may be the only copy of its history and keys`;
      throw new LookstageError('CACHE_MISMATCH', `${cause}; save them with cache export, and remove it with --force.`);
    }
    await folder.remove(lock);
    clearDamage(folder);
  });
}
