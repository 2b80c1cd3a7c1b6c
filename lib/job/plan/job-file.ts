// From a job, in a file or in code, to one flat list of mappings: parameters filled in, forEach and sub-jobs unrolled.
import { existsSync, realpathSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { cacheDirOf, PROCESS_OPTIONS, REPORT_OPTION, threadsOf } from '../../options/common.js';
import { callContext, type Context, described, isRecord, OptionError, refusal, within } from '../../options/context.js';
import { type Given, parseOptions, settle } from '../../options/declare.js';
import { applyFileOptions, applyOutputKey } from '../../options/files.js';
import { FOR_EACH_OPTION, JOB_OPTIONS, MAPPING_OPTIONS, RUN_CALL, SHARED_OPTIONS, SUB_JOB_OPTIONS } from '../../options/job.js';
import { LOAD_STAGE } from '../../options/load.js';
import { LOOKUP_STAGE } from '../../options/lookup.js';
import { Rules } from '../../options/rules.js';
import { path as pathKind, textOf } from '../../options/scalars.js';
import { suggestion } from '../../rows/suggest.js';
import { LookstageError } from '../../rows/errors.js';
import { Conflicts } from './conflicts.js';
import { type GivenStage, planMapping } from './mapping.js';
import type { Job, Mapping } from './plan.js';
import { readJobFile } from './yaml.js';

const MAX_STEPS = 10_000;
const WHOLE_RUN_OPTIONS = { ...PROCESS_OPTIONS, ...REPORT_OPTION };

type Shared = Given<typeof SHARED_OPTIONS>;

/** Notes which parameters were read, so that a value for one that the job never uses can be refused. */
class Params extends Map<string, string> {
  readonly used = new Set<string>();
  private readonly outer?: Params;

  /** `values` hide those of `outer`, which then do not count as read. */
  constructor(values: Iterable<[string, string]>, outer?: Params) {
    super(values);
    this.outer = outer;
  }

  override get(name: string): string | undefined {
    this.used.add(name);
    return super.get(name) ?? this.outer?.get(name);
  }

  override keys(): MapIterator<string> {
    return new Map([...(this.outer ?? []), ...this]).keys();
  }
}

type JobContext = Context & { params: Params };

/** What the call, or the step of another job, asks of a job. */
interface Request {
  set: Map<string, string>;
  shared: Shared;
  /** The job files that led here, outermost first. */
  callers: string[];
}

interface Outcome {
  given: Given<typeof JOB_OPTIONS>;
  params: Params;
}

function pick<Value extends object>(value: Value, keep: (name: string) => boolean): Partial<Value> {
  return Object.fromEntries(Object.entries(value).filter(([name]) => keep(name))) as Partial<Value>;
}

const sharedOf = (given: Shared): Shared => pick(given, (name) => name in SHARED_OPTIONS);

/** A default may use the environment and the parameters before it. */
function paramsOf(job: Record<string, unknown>, set: Map<string, string>, context: Context): Params {
  const params = new Params(set);
  const declared = parseOptions(JOB_OPTIONS, { params: job.params }, context).params ?? {};
  for (const [name, value] of Object.entries(declared)) {
    params.used.add(name);
    if (set.has(name) || value === null || value === undefined) continue;
    params.set(name, textOf(value, within(within({ ...context, params }, 'params'), name, `The parameter ${described(name)}`)));
  }
  return params;
}

/** One context per combination of values, the first parameter changing slowest. */
function repetitions(forEach: unknown, context: JobContext): JobContext[] {
  let rounds: [string, string][][] = [[]];
  for (const [name, list] of Object.entries(parseOptions(FOR_EACH_OPTION, { forEach }, context).forEach ?? {})) {
    const place = within(within(context, 'forEach'), name, `forEach ${described(name)}`);
    const values = Array.isArray(list)
      ? list.map((item) => textOf(item, place))
      : textOf(list, place)
          .split(',')
          .map((item) => item.trim());
    if (rounds.length * values.length > MAX_STEPS) throw refusal(place, `makes more than ${MAX_STEPS} mappings, the limit for a job`);
    rounds = rounds.flatMap((round) => values.map((value): [string, string][] => [...round, [name, value]]));
  }
  return rounds.map((round) => ({ ...context, params: new Params(round, context.params) }));
}

function parseStage(stage: unknown, context: Context): GivenStage {
  const kinds = isRecord(stage) ? Object.keys(stage) : [];
  const stray = kinds.find((kind, i) => i > 0 || (kind !== 'lookup' && kind !== 'load'));
  if (stray !== undefined) {
    const wayOut = suggestion(stray, kinds.length > 1 ? [] : ['lookup', 'load'], 'its options go one level deeper');
    throw refusal(within(context, stray), `is one lookup: or one load:, and cannot hold ${described(stray)}; ${wayOut}`);
  }
  if (!isRecord(stage) || kinds.length === 0) throw refusal(context, `is lookup: or load: with its options, not ${described(stage)}`);
  const place = within(context, kinds[0], kinds[0]);
  if (kinds[0] === 'lookup') return { kind: 'lookup', given: parseOptions(LOOKUP_STAGE, stage.lookup, place), context: place };
  return { kind: 'load', given: parseOptions(LOAD_STAGE, stage.load, place), context: place };
}

class JobPlanner {
  readonly mappings: Mapping[] = [];
  readonly conflicts = new Conflicts();
  private steps = 0;

  async addFile(path: string, label: string, request: Request): Promise<Outcome> {
    const text = await readJobFile(path, label);
    this.conflicts.addJobFile(path);
    const callers = [...request.callers, realpathSync.native(path)];
    try {
      return await this.addJob(text.value, dirname(path), { ...request, callers });
    } catch (error) {
      if (!(error instanceof OptionError)) throw error;
      const key = error.path.findLast((part) => typeof part === 'string');
      const where = key === undefined || !/^\w+$/.test(key) ? '' : `, at ${key}`;
      throw new LookstageError('USAGE', `${label} line ${text.lineOf(error.path)}${where}: ${error.message}`);
    }
  }

  async addJob(job: unknown, base: string, request: Request): Promise<Outcome> {
    const outer: Context = { base, path: [], subject: 'A job' };
    if (!isRecord(job)) throw refusal(outer, 'needs mappings, or the input and stages of a single mapping');
    const context = { ...outer, params: paramsOf(job, request.set, outer) };
    const single = !('mappings' in job);
    const ofMapping = (name: string): boolean => single && Object.hasOwn(MAPPING_OPTIONS, name) && !Object.hasOwn(JOB_OPTIONS, name);
    const ofJob = pick(job, (name) => !ofMapping(name) && name !== '$schema');
    const given = parseOptions(single ? { ...MAPPING_OPTIONS, ...JOB_OPTIONS } : JOB_OPTIONS, ofJob, context);
    const isOutermost = request.callers.length <= 1 && this.steps === 0;
    // The call overrides its job, while a job that another one runs keeps what it says itself.
    const shared = isOutermost ? { ...sharedOf(given), ...request.shared } : { ...request.shared, ...sharedOf(given) };

    if (single) await this.addStep(pick(job, ofMapping), context, { ...request, shared });
    else if (!given.mappings?.length) throw refusal(within(context, 'mappings'), 'needs at least one mapping');
    for (const [i, step] of (given.mappings ?? []).entries()) {
      await this.addStep(step, { ...context, path: ['mappings', i] }, { ...request, shared });
    }
    return { given, params: context.params };
  }

  private async addStep(step: unknown, context: JobContext, request: Request): Promise<void> {
    if (!isRecord(step)) throw new OptionError(context.path, `A mapping has an input and stages; it cannot be ${described(step)}.`);
    for (const round of repetitions(step.forEach, context)) {
      if (++this.steps > MAX_STEPS) throw new OptionError(context.path, `The job has more than ${MAX_STEPS} mappings, the limit.`);
      if ('run' in step) await this.addSubJob(step, { ...round, subject: 'run' }, request);
      else this.addMapping(step, { ...round, subject: 'A mapping' }, request.shared);
    }
  }

  private async addSubJob(step: unknown, context: Context, request: Request): Promise<void> {
    const { run: path, set } = settle(SUB_JOB_OPTIONS, parseOptions(SUB_JOB_OPTIONS, step, context), context);
    const label = relative('.', path);
    if (!existsSync(path)) throw refusal(within(context, 'run'), `names ${label}, which does not exist; check the path`);
    if (request.callers.includes(realpathSync.native(path))) {
      throw refusal(within(context, 'run'), `leads back to ${label}, which would never end; remove the cycle`);
    }
    const { params } = await this.addFile(path, label, { ...request, set });
    refuseUnused(set, params, within(context, 'set', 'set'));
  }

  private addMapping(step: Record<string, unknown>, context: Context, shared: Shared): void {
    const given = parseOptions(MAPPING_OPTIONS, { ...step, output: step.output === 'none' ? undefined : step.output }, context);
    const { input, stages = [] } = settle(MAPPING_OPTIONS, given, context);
    new Rules(given, context).need(['key'], given.output?.kind === 'cache', 'a cache: or temp: output');
    applyFileOptions(given, [], context);
    applyOutputKey(given.output, given.key, context);
    const givenStages = stages.map((stage, i) => parseStage(stage, within(within(context, 'stages'), i, 'A stage')));
    const mapping = planMapping({ ...shared, ...given, input }, givenStages, context);
    this.conflicts.add(mapping, context);
    this.mappings.push(mapping);
  }
}

function refuseUnused(set: Map<string, string>, params: Params, context: Context): void {
  const stray = [...set.keys()].find((name) => !params.used.has(name));
  if (stray === undefined) return;
  const wayOut = suggestion(stray, [...params.used], 'remove it');
  throw refusal(context, `names ${described(stray)}, which is no parameter of the job; ${wayOut}`);
}

/** A job may also stand among the options of its call, with no `job` around it. */
function callOf(options: unknown): unknown {
  if (typeof options === 'string') return { job: options };
  if (!isRecord(options) || !('mappings' in options || 'input' in options)) return options;
  const ofCall = (name: string): boolean => Object.hasOwn(RUN_CALL, name);
  return { ...pick(options, ofCall), job: pick(options, (name) => !ofCall(name)) };
}

/** A digest, because a parameter may be a password. */
async function identityOf(file: string, params: Params): Promise<string> {
  const { createHash } = await import('node:crypto');
  const values = [...params].sort(([a], [b]) => (a < b ? -1 : 1));
  return createHash('sha256')
    .update(JSON.stringify([file, values]))
    .digest('hex');
}

export async function planJobFile(options: unknown): Promise<Job> {
  const context = callContext('run');
  const call = parseOptions(RUN_CALL, callOf(options), context);
  const { job, set, recache, check } = settle(RUN_CALL, call, context);
  const file = typeof job === 'string' ? pathKind.parse(job, { ...context, subject: 'JOB' }) : undefined;
  const planner = new JobPlanner();
  const request = { set, shared: sharedOf(call), callers: [] };
  const { given, params } = await (file ? planner.addFile(file, String(job), request) : planner.addJob(job, resolve(), request));
  refuseUnused(set, params, within(context, 'set', '--set'));
  const { cacheDir, threads, memory, stats, report } = settle(WHOLE_RUN_OPTIONS, { ...given, ...call }, context);
  planner.conflicts.finish({ stats, report });
  const { mappings } = planner;
  const commits = mappings.some(({ stages }) =>
    stages.some((stage) => stage.kind === 'load' && stage.cache !== undefined && !stage.dryRun),
  );
  return {
    mappings,
    cacheDir: cacheDirOf(cacheDir, file && dirname(file)),
    threads: threadsOf(threads),
    memory,
    recache,
    check,
    stats,
    report,
    identity: file && commits ? await identityOf(file, params) : undefined,
  };
}
