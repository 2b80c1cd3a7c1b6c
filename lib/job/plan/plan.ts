// A plan is what a call or a job file comes to: checked, with every default filled in and every path absolute.
import type { SinkSpec, SourceSpec } from '../../connectors/connector.js';
import { type CALL_OPTIONS, cacheDirOf, INHERITED_OPTIONS, INPUT_OPTION, threadsOf } from '../../options/common.js';
import { callContext, type Context } from '../../options/context.js';
import { type Given, parseOptions, settle } from '../../options/declare.js';
import { applyFileOptions, applyOutputKey } from '../../options/files.js';
import { LOAD_CALL, type LoadSettings } from '../../options/load.js';
import { LOOKUP_CALL, type LookupSettings } from '../../options/lookup.js';
import { Rules } from '../../options/rules.js';
import type { Limit } from '../../options/scalars.js';
import type { FileSink } from '../../options/sources.js';
import { Conflicts } from './conflicts.js';
import { type GivenStage, planMapping } from './mapping.js';

export type Stage = ({ kind: 'lookup' } & LookupSettings) | ({ kind: 'load' } & LoadSettings);

export interface Mapping {
  name: string;
  input: SourceSpec;
  stages: Stage[];
  output?: SinkSpec;
  /** Applies to the output. A stage's own `select` applies to what that stage hands on. */
  select?: string[];
  /** A stage with no `rejects` of its own holds this same object. */
  rejects?: FileSink;
  maxRejects?: Limit;
  /** For a `cache:` input or output. */
  wait: number;
  fileMode?: number;
}

export interface Job {
  mappings: Mapping[];
  cacheDir: string;
  threads: number;
  memory?: number;
  /** `run --recache`, which rebuilds static caches only. */
  recache: boolean;
  check: boolean;
  stats?: string;
  report?: string;
  /** Of a job file that commits loads: a digest of its path and parameters, by which it is recognised when it is run again. */
  identity?: string;
}

/** Everything that a mapping writes rows to. */
export function sinksOf({ output, rejects, stages }: Mapping): SinkSpec[] {
  return [output, rejects, ...stages.flatMap((stage) => [stage.rejects, stage.target])].filter((sink) => sink !== undefined);
}

type Call = Given<typeof CALL_OPTIONS> & GivenStage['given'] & { key?: string[] };

function planCall(call: Call, stage: GivenStage, context: Context): Job {
  const { input } = settle(INPUT_OPTION, call, context);
  applyFileOptions(call, [input, call.from], context, call.rejects);
  applyOutputKey(call.output, call.key, context);
  const inherited = settle(INHERITED_OPTIONS, call, context);
  const { output, select, rejects, maxRejects } = call;
  const mapping = planMapping({ ...inherited, input, output, select, rejects, maxRejects }, [stage], context);
  const conflicts = new Conflicts();
  conflicts.add(mapping, context);
  conflicts.finish(call);
  const { memory, stats, report } = call;
  const [cacheDir, threads] = [cacheDirOf(call.cacheDir), threadsOf(call.threads)];
  return { mappings: [mapping], cacheDir, threads, memory, recache: false, check: false, stats, report };
}

/** In a call these two belong to the process and to the output, not to the stage. */
const NOT_OF_THE_STAGE = { memory: undefined, select: undefined };

export function planLookup(options: unknown): Job {
  const context = callContext('lookup');
  const call = parseOptions(LOOKUP_CALL, options, context);
  new Rules(call, context).need(['key'], call.output?.kind === 'cache', 'a cache: output (--on says what must match)');
  return planCall(call, { kind: 'lookup', given: { ...call, ...NOT_OF_THE_STAGE }, context }, context);
}

export function planLoad(options: unknown): Job {
  const context = callContext('load');
  const call = parseOptions(LOAD_CALL, options, context);
  return planCall(call, { kind: 'load', given: { ...call, ...NOT_OF_THE_STAGE }, context }, context);
}

/** Takes a job file's path, a job, or `{ job, set, recache ... }` where `job` is either. */
export async function planJob(options: unknown): Promise<Job> {
  const { planJobFile } = await import('./job-file.js');
  return planJobFile(options);
}
