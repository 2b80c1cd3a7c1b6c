// All that a distributed run must decide in one place: which caches it uses, that they are in step, its time, and its guards.
import fs from 'node:fs';
import { type Contents, type State, isLoad, segmentsOf } from '../../cache/contents.js';
import { cacheNames } from '../../cache/folder/folder.js';
import { HEAD, manifestName } from '../../cache/folder/layout.js';
import { missingCache } from '../../cache/open.js';
import { cacheDirOf } from '../../options/common.js';
import { callContext, refusal } from '../../options/context.js';
import { parseOptions, settle } from '../../options/declare.js';
import { Rules } from '../../options/rules.js';
import { SHARDS, type ShardsSettings } from '../../options/shard-commands.js';
import { LookstageError, printable, shown } from '../../rows/errors.js';
import { type Shard, shardText } from '../../rows/shards.js';
import { formatInstant } from '../../rows/time.js';
import { guardDeletes, guardUpdates } from '../../stages/load/guards.js';
import { SEE_LIST, withJob } from '../admin/snapshot.js';
import { earlierRun } from '../load/replay.js';
import type { Hooks, JobScope } from '../scope.js';
import type { LoadStats, Stats } from '../stats.js';

export interface Prepared {
  /** For each shard in turn, the options that its load or lookup takes. */
  shards: { cache: string; shard: string; at?: string; maxDelete?: number; maxUpdate?: number }[];
  /** Of a cache that is not split: the files in its folder that make a copy of it. */
  files?: string[];
}

/** Where a shard stands, leaving aside the load in hand. */
interface Standing {
  cache: string;
  /** Undefined before its first load. */
  state?: State;
  lastId?: string;
  /** The time of the load in hand, if this shard has committed it. */
  at?: string;
}

const mismatch = (message: string): LookstageError => new LookstageError('CACHE_MISMATCH', printable(message));

async function findShards(name: string, job: JobScope, cacheDir: string): Promise<Map<string, { shard: Shard; contents: Contents }>> {
  const found = new Map<string, { shard: Shard; contents: Contents }>();
  for (const cache of cacheNames(cacheDir)) {
    if (!cache.startsWith(`${name}.`) || !/^\d+$/.test(cache.slice(name.length + 1))) continue;
    const contents = (await job.folder(cache).current())?.body;
    const shard = contents?.state.definition.shard;
    if (shard) found.set(cache, { shard, contents });
  }
  return found;
}

function standingOf(cache: string, contents: Contents | undefined, id: string | undefined, job: JobScope): Standing {
  if (!contents) return { cache };
  const loads = contents.runs.filter(isLoad);
  const run = id === undefined ? undefined : earlierRun(contents, { id, automatic: false });
  if (!run) return { cache, state: contents.state, lastId: loads.at(-1)?.id };
  return { cache, state: job.folder(cache).read(run.run).body.load?.start, lastId: loads[loads.indexOf(run) - 1]?.id, at: run.at };
}

/** A load that reached only some shards must be finished or undone before the dimension is read or loaded again. */
function checkInStep(name: string, standings: Standing[]): void {
  const timeOf = ({ state }: Standing): string | undefined => state?.time && formatInstant(state.time);
  const first = standings.find(({ lastId }) => lastId !== undefined) ?? standings[0];
  const other = standings.find((each) => timeOf(each) !== timeOf(first) || (each.lastId ?? first.lastId) !== first.lastId);
  if (!other) return;
  const place = (each: Standing): string => {
    const run = each.lastId === undefined ? 'the load' : `the run ${shown(each.lastId)}`;
    return `${each.cache} ${timeOf(each) === undefined ? 'has no load' : `stands at ${run} of ${timeOf(each)}`}`;
  };
  const wayOut = 'finish that load by running it again with its ID, undo it with cache rollback, or restore a lost shard from a backup';
  throw mismatch(`The shards of ${name} are not in step: ${place(first)}, and ${place(other)}; ${wayOut}.`);
}

/** A load that has begun keeps its time. */
function loadTime(standings: Standing[], at: string | undefined): string {
  const last = standings[0].state?.time;
  const soonest = last ? last.seconds * 1000 + Math.floor(last.nanos / 1e6) + 1 : 0;
  return standings.find((each) => each.at !== undefined)?.at ?? at ?? new Date(Math.max(Date.now(), soonest)).toISOString();
}

function readTrials(path: string, shards: Prepared['shards']): LoadStats[] {
  const wrong = (): LookstageError => {
    return new LookstageError('USAGE', printable(`${path} is not a JSON array of the --stats of one dry run on each shard; write it so.`));
  };
  const text = fs.readFileSync(path, 'utf8');
  let stages: Map<string, LoadStats>;
  try {
    const sound = (JSON.parse(text) as Stats[]).filter(({ error }) => error === undefined);
    stages = new Map(sound.flatMap((stats) => stats.stages.filter((stage) => stage.kind === 'load')).map((stage) => [stage.cache, stage]));
  } catch {
    throw wrong();
  }
  return shards.map(({ cache }) => {
    const stage = stages.get(cache);
    if (!stage || !Number.isInteger(lackingIn(stage))) throw wrong();
    return stage;
  });
}

/** Every row that was loaded got one tag. The tags beyond those are the deletes of --full, as opposed to those of --op-column. */
function lackingIn({ inserted, updated, unchanged, deleted, read, duplicates, rejected }: LoadStats): number {
  return inserted + updated + unchanged + deleted - (read - duplicates - rejected);
}

/** Judges the whole load, then holds each shard to what its trial did, in case it is sent other rows the second time. */
function applyGuards(settings: ShardsSettings, trials: LoadStats[], standings: Standing[], shards: Prepared['shards']): void {
  const { full, maxDelete, maxUpdate } = settings;
  const total = (count: (trial: LoadStats) => number): number => trials.reduce((sum, trial) => sum + count(trial), 0);
  const whole = { live: standings.reduce((sum, { state }) => sum + (state?.live ?? 0), 0) } as State;
  const [lacking, read, updated] = [total(lackingIn), total((trial) => trial.read), total((trial) => trial.updated)];
  guardDeletes(lacking, read, whole, maxDelete, 'the input');
  guardUpdates(updated, whole, maxUpdate, 'The input');
  trials.forEach((trial, i) => {
    if (full) shards[i].maxDelete = lackingIn(trial);
    if (maxUpdate) shards[i].maxUpdate = trial.updated;
  });
}

async function prepare(settings: ShardsSettings & { cacheDir: string }, job: JobScope): Promise<Prepared> {
  const { name, cacheDir, runId } = settings;
  const loading = settings.count !== undefined;
  const whole = await job.folder(name).current();
  if (whole && loading) throw mismatch(`The cache ${name} is not split into shards; load it on one machine, or choose another name.`);
  if (whole) {
    const data = segmentsOf(whole.body.state).map(({ file }) => file);
    return { shards: [], files: [HEAD, manifestName(whole.generation), ...data] };
  }

  const found = await findShards(name, job, cacheDir);
  const count = settings.count ?? [...found.values()].at(0)?.shard.count;
  if (count === undefined) throw missingCache(job.folder(name), SEE_LIST);
  for (const { shard } of found.values()) {
    if (shard.count === count) continue;
    throw mismatch(`The dimension ${name} has ${shard.count} shards, and this call has ${count}; give the number that it was made with.`);
  }
  const numbers = Array.from({ length: count }, (_, i) => i + 1);
  const shards: Prepared['shards'] = numbers.map((number) => ({ cache: `${name}.${number}`, shard: shardText({ number, count }) }));
  const standings = shards.map(({ cache }) => standingOf(cache, found.get(cache)?.contents, runId, job));
  checkInStep(name, standings);
  if (!loading) return { shards };
  const at = loadTime(standings, settings.at);
  for (const shard of shards) shard.at = at;
  if (settings.trials !== undefined) applyGuards(settings, readTrials(settings.trials, shards), standings, shards);
  return { shards };
}

/** Changes nothing. */
export function prepareShards(options: unknown, hooks: Hooks): Promise<Prepared> {
  const context = callContext('shards');
  const given = parseOptions(SHARDS, options, context);
  const rules = new Rules(given, context);
  rules.need(['runId', 'at', 'trials'], given.count, '--count');
  rules.need(['full', 'maxUpdate'], given.trials, '--trials');
  rules.need(['maxDelete'], given.full, '--full');
  if (given.count && given.runId === undefined) throw refusal(context, 'needs --run-id for a load, so that it can be run again');
  const settings = { ...settle(SHARDS, given, context), cacheDir: cacheDirOf(given.cacheDir) };
  return withJob(settings, hooks, (job) => prepare(settings, job));
}
