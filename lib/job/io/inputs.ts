import type { Source, SourceSpec } from '../../connectors/connector.js';
import type { Projection } from '../../connectors/projection.js';
import type { Column } from '../../rows/schema.js';
import type { Step } from '../../stages/step.js';
import { editionOf, identityOf } from './fingerprint.js';
import type { Mapping } from '../plan/plan.js';
import type { JobScope } from '../scope.js';
import { drain, openSource } from './sources.js';
import { Spool } from '../engine/spool.js';

/** The input columns that a mapping names before any stage can have added them. They find a CSV's header. */
function wantedBy({ stages: [stage], output, select }: Mapping): string[] {
  if (!stage) return select ?? (output?.kind === 'cache' ? output.key : []);
  if (stage.kind === 'lookup') return [...new Set([...stage.on.map(({ left }) => left), stage.asOf ?? []].flat())];
  const { key, columns = [], ignore, ignoreNull, fixed, overwrite, timeColumn = [], opColumn = [] } = stage;
  return [...new Set([key, columns, ignore, ignoreNull, fixed, overwrite, timeColumn, opColumn, [...stage.type.keys()]].flat())];
}

interface Input {
  source: Source;
  /** False where the rows were counted when they were first read. */
  counted: boolean;
}

interface Kept {
  edition: string;
  rows?: Promise<{ columns: Column[]; spool: Spool }>;
}

/** What each job has read, by the identity of the source. */
const readByJob = new WeakMap<JobScope, Map<string, Kept>>();

async function keep(spec: SourceSpec, wanted: string[], job: JobScope): Promise<{ columns: Column[]; spool: Spool }> {
  const source = await openSource(spec, { wanted }, job);
  const spool = new Spool(job.workspace);
  job.defer(() => spool.close());
  // Its bad rows are kept too, for each reader to deal with in its own way.
  const reject: Step['reject'] = async (row) => spool.keepBad(row);
  await drain(source, [], spool.step(), job, { kind: 'build', name: spec.label, reject }).finally(() => source.close());
  return { columns: source.columns, spool };
}

/** Opens a source to read it whole. One that is `cached` is read once, and again only after the job has written to it. */
export async function openWhole(spec: SourceSpec, request: Projection, job: JobScope): Promise<Input> {
  const read = readByJob.get(job) ?? new Map<string, Kept>();
  readByJob.set(job, read);
  const identity = identityOf(spec, job.cacheDir);
  const edition = editionOf(spec, job);
  const earlier = read.get(identity);
  const kept = earlier?.edition === edition ? earlier : { edition };
  read.set(identity, kept);
  if (kept !== earlier) (await earlier?.rows)?.spool.close();
  if (spec.cached) {
    const { columns, spool } = await (kept.rows ??= keep(spec, request.wanted, job));
    return { source: spool.source(spec.label, columns), counted: false };
  }
  if (kept === earlier && spec.kind !== 'cache' && spec.kind !== 'rows') {
    job.sourceStats(spec.label).advice = 'it was read again with no change in between; with cached: true it is read once';
  }
  return { source: await openSource(spec, request, job), counted: true };
}

export function openInput(mapping: Mapping, job: JobScope): Promise<Input> {
  return openWhole(mapping.input, { wanted: wantedBy(mapping) }, job);
}
