// Runs a planned job.
import { diskFailure } from '../cache/folder/failure.js';
import type { LockMode } from '../cache/folder/lock.js';
import type { SourceSpec } from '../connectors/connector.js';
import { mayHoldPassword } from '../options/context.js';
import { basesOf } from '../options/sources.js';
import { LookstageError, messageOf } from '../rows/errors.js';
import { runMapping } from './mapping.js';
import { type Job, sinksOf } from './plan/plan.js';
import { References, lookupsOf } from './lookup/references.js';
import { adviseOnCaches } from './report/advice.js';
import { refuseUnwritable, writeRecords } from './report/files.js';
import { type Hooks, JobScope } from './scope.js';
import type { Stats } from './stats.js';

interface Claim {
  mode: LockMode;
  wait: number;
  fileMode?: number;
}

/** The strongest lock that the job needs on each named cache. */
function claimsOf({ mappings, recache }: Job): Map<string, Claim> {
  const claims = new Map<string, Claim>();
  const claim = (name: string, writes: boolean, { wait, fileMode }: Omit<Claim, 'mode'>): void => {
    const known = claims.get(name);
    const mode = writes || known?.mode === 'write' ? 'write' : 'read';
    claims.set(name, { mode, wait: Math.max(wait, known?.wait ?? 0), fileMode: known?.fileMode ?? fileMode });
  };
  const reads = (spec: SourceSpec | undefined, owner: Omit<Claim, 'mode'>): void => {
    for (const base of basesOf(spec)) if (base.kind === 'cache' && !base.temporary) claim(base.name, false, owner);
  };
  for (const mapping of mappings) {
    const { input, output, stages } = mapping;
    reads(input, mapping);
    if (output?.kind === 'cache' && !output.temporary) claim(output.name, true, mapping);
    for (const stage of stages) {
      const writes = stage.kind === 'load' || stage.recache || stage.onMiss === 'insert' || (recache && stage.from !== undefined);
      if (stage.kind === 'lookup' && stage.snapshot && !writes) continue;
      reads(stage.from, stage);
      if (stage.cache !== undefined) claim(stage.cache, writes, stage);
    }
  }
  return claims;
}

/** Every failure leaves the library as a LookstageError, unless it is the caller's own or a bug. */
export function asFailure(error: unknown, signal?: AbortSignal): unknown {
  if (signal?.aborted) {
    return new LookstageError('ABORTED', 'The run was stopped; what it had not committed is discarded.', { cause: signal.reason });
  }
  return error instanceof Error && 'code' in error && error.code === 'EPIPE' ? error : diskFailure(error, 'The run failed');
}

/** Runs `work` in a scope, which is closed whatever happens: no thread, timer, lock or scratch file outlives the call. */
export async function inScope<T>(job: JobScope, work: (job: JobScope) => Promise<T>): Promise<T> {
  try {
    job.hooks.signal?.throwIfAborted();
    return await work(job);
  } catch (error) {
    throw asFailure(error, job.hooks.signal);
  } finally {
    await job.close();
  }
}

/** Runs one mapping, and notes which stages are its own. A load states its outcome up front, which a failure takes back. */
async function accounted({ mappings, stages }: Stats, work: () => Promise<void>): Promise<void> {
  const [index, first] = [mappings.length, stages.length];
  try {
    await work();
  } catch (error) {
    mappings[index].failed = true;
    for (const stage of stages.slice(first)) if (stage.kind === 'load') Object.assign(stage, { outcome: 'failed', run: undefined });
    throw error;
  } finally {
    mappings[index].stages = stages.slice(first).map((_, i) => first + i);
  }
}

async function runMappings(plan: Job, job: JobScope): Promise<void> {
  // In name order, so that two jobs never wait for each other.
  for (const [name, claim] of [...claimsOf(plan)].sort(([a], [b]) => (a < b ? -1 : 1))) await job.lock(name, claim.mode, claim);
  if (plan.mappings.flatMap(sinksOf).some(({ kind }) => kind === 'database')) {
    await (await import('./load/target-recovery.js')).settleTargets(plan.mappings, job);
  }
  const { cacheDir, identity } = plan;
  const attempt = identity === undefined ? undefined : new (await import('./load/attempt.js')).Attempt(cacheDir, identity);
  const name = await attempt?.begin();
  const references = new References(plan, job);
  for (const [index, mapping] of plan.mappings.entries()) {
    await accounted(job.stats, () => runMapping(mapping, { job, references, attempt: name && `${name} ${index + 1}` }));
    await references.keepOnly(lookupsOf(plan, index + 1));
    job.threads.forget();
  }
  await attempt?.succeed();
}

/** A driver's own error may quote the address that it was given. */
function publicMessage(error: unknown): string {
  return error instanceof LookstageError || !mayHoldPassword(messageOf(error)) ? messageOf(error) : 'An unexpected error stopped the run.';
}

/** Statistics and the report are written for a failed run too, but never for a check. */
export async function runJob(plan: Job, hooks: Hooks = {}): Promise<Stats> {
  // Found out after the commit, this would pass a run that took effect for a failed one.
  for (const path of [plan.stats, plan.report]) if (path !== undefined) await refuseUnwritable(path);
  const job = new JobScope(plan, hooks);
  const { stats } = job;
  const record = async (): Promise<void> => {
    stats.ms = job.elapsed;
    if (stats.error === undefined) adviseOnCaches(plan, stats);
    if (!plan.check) await writeRecords(plan, stats);
  };
  try {
    await inScope(job, async () => (plan.check ? (await import('./check/check.js')).checkJob(plan, job) : runMappings(plan, job)));
  } catch (error) {
    stats.error = publicMessage(error);
    await record().catch(() => {});
    throw error;
  }
  await record().catch((cause: unknown) => {
    throw new LookstageError('IO', `The run finished and is committed, but its record is missing: ${messageOf(cause)}`, { cause });
  });
  return stats;
}
