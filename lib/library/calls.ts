// The calls that do what the commands do.
import type { Contents } from '../cache/contents.js';
import { CacheFolder } from '../cache/folder/folder.js';
import type { ObjectsLocation } from '../connectors/objects/source.js';
import { type Job, planJob, planLoad, planLookup } from '../job/plan/plan.js';
import { runJob } from '../job/run.js';
import type { Hooks } from '../job/scope.js';
import type { Stats } from '../job/stats.js';
import type { JobDefinition, RunOptions as RunCall } from '../options/job.js';
import type { LoadOptions as LoadCall, LoadSettings } from '../options/load.js';
import type { LookupOptions as LookupCall } from '../options/lookup.js';
import { LookstageError } from '../rows/errors.js';

export type LookupOptions = LookupCall & Hooks;
export type LoadOptions = LoadCall & Hooks;
/** A job may stand under `job`, or among the options themselves. */
export type RunOptions = (RunCall | (JobDefinition & Omit<RunCall, 'job'>)) & Hooks;

/** A load of no objects has the columns of its cache. It must not make a cache that has only a key. */
async function expectedColumns(cacheDir: string, name: string, { columns }: LoadSettings, input: string): Promise<string[]> {
  if (columns) return columns;
  const manifest = await new CacheFolder<Contents>(cacheDir, name).current({ snapshot: true });
  const cached = manifest?.body.state.definition.columns;
  if (cached) return cached.filter(({ retired, foreign }) => !retired && !foreign).map(({ name }) => name);
  throw new LookstageError('DATA', `There is no row in ${input} to tell the columns of the new cache ${name}; list them in --columns.`);
}

export function start(plan: Job, { signal, onProgress }: Hooks): Promise<Stats> {
  for (const { input, stages } of plan.mappings) {
    const stage = stages.at(0);
    if (input.kind !== 'rows' || stage?.kind !== 'load' || stage.cache === undefined) continue;
    const { cache } = stage;
    (input as ObjectsLocation).columnsIfEmpty = () => expectedColumns(plan.cacheDir, cache, stage, input.label);
  }
  return runJob(plan, { signal: signal ?? undefined, onProgress });
}

/** Writes each input row with columns from a reference added. */
export async function lookup(options: LookupOptions): Promise<Stats> {
  return start(planLookup(options), options);
}

/** Compares each input row with a dynamic cache, tags it, and commits the changes. */
export async function load(options: LoadOptions): Promise<Stats> {
  return start(planLoad(options), options);
}

/** Runs a job, given as the path of its file or with options. */
export async function run(options: string | RunOptions): Promise<Stats> {
  return start(await planJob(options), typeof options === 'string' ? {} : options);
}
