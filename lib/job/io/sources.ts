// Opens any source, and counts what it costs.
import { type OpenCache, missingCache, openNamed } from '../../cache/open.js';
import { cacheSource } from '../../cache/rows.js';
import type { CacheLocation, DatabaseLocation, Source, SourceRequest, SourceSpec } from '../../connectors/connector.js';
import type { Database } from '../../connectors/database/database.js';
import { openFileSource } from '../../connectors/files.js';
import { LookstageError } from '../../rows/errors.js';
import type { ValueFormat } from '../../rows/schema.js';
import type { Step } from '../../stages/step.js';
import { type EndStep, type FlowOptions, flow } from '../engine/flow.js';
import type { JobScope } from '../scope.js';
import { Spool } from '../engine/spool.js';

/** How a source spells its values: as it says itself, or else as `fallbacks` do, the first of them first. */
export function valueFormatOf(spec: SourceSpec | undefined, ...fallbacks: ValueFormat[]): ValueFormat {
  const formats: ValueFormat[] = [spec?.read ?? {}, ...fallbacks];
  return {
    dateFormat: formats.find((format) => format.dateFormat !== undefined)?.dateFormat,
    decimalComma: formats.some((format) => format.decimalComma),
    timeZone: formats.find((format) => format.timeZone !== undefined)?.timeZone,
  };
}

export async function connect(location: DatabaseLocation, job: JobScope): Promise<Database> {
  return (await import('../../connectors/database/database.js')).openDatabase(location, job.hooks.signal);
}

/** The caller closes it, which for a `temp:` cache does nothing. */
export async function openCacheAt(
  { name, temporary }: Pick<CacheLocation, 'name' | 'temporary'>,
  job: JobScope,
  wayOut: string,
): Promise<OpenCache> {
  const held = temporary ? job.temporary.get(name) : undefined;
  if (held) return { ...held, close: () => {} };
  const folder = job.folder(name);
  const cache = temporary ? undefined : await openNamed(folder, job.workspace, { snapshot: !job.locks.has(name) });
  if (!cache) throw missingCache(folder, wayOut);
  return cache;
}

function closing(source: Source, close: () => unknown): Source {
  const { label, columns, size } = source;
  return { label, columns, size, read: (into) => source.read(into), close: () => source.close().finally(close) };
}

async function open(spec: SourceSpec, request: SourceRequest, job: JobScope): Promise<Source> {
  switch (spec.kind) {
    case 'file':
      return openFileSource(spec, request);
    case 'rows':
      return (await import('../../connectors/objects/source.js')).openObjectSource(spec, request);
    case 'sql':
      return (await import('../../connectors/sql/source.js')).openSqlSource(spec, request, (table, asked) => openSource(table, asked, job));
    case 'database': {
      const database = await connect(spec, job);
      const source = await database.source(request).catch((error: unknown) => database.close().then(() => Promise.reject(error)));
      return closing(source, () => database.close());
    }
    case 'cache': {
      const cache = await openCacheAt(spec, job, 'build it first, or check --cache-dir');
      if (cache.contents.kind !== 'partial') return closing(cacheSource(spec.label, cache.contents, cache.segments.handles), cache.close);
      cache.close();
      throw new LookstageError(
        'CACHE_MISMATCH',
        `The cache ${spec.name} is partial, so it cannot be read as a table; build it whole with cache build.`,
      );
    }
    case 'function':
      throw new LookstageError(
        'USAGE',
        `${spec.label} can only be asked by key, as the reference of a lookup; give its rows as an iterable.`,
      );
  }
}

/** The caller closes it. */
export async function openSource(spec: SourceSpec, request: Omit<SourceRequest, 'signal'>, job: JobScope): Promise<Source> {
  const stats = job.sourceStats(spec.label);
  const timed = async <T>(work: Promise<T>, start: number): Promise<T> => work.finally(() => (stats.ms += performance.now() - start));
  stats.calls++;
  const start = performance.now();
  const source = await timed(open(spec, { ...request, signal: job.hooks.signal }, job), start);
  job.threads.expect(source.size ?? 0);
  return {
    ...closing(source, () => {}),
    read(into) {
      const begun = performance.now();
      return timed(source.read(into), begun);
    },
  };
}

export interface Passage {
  kind: 'build' | 'flow';
  name: string;
  reject?: FlowOptions['reject'];
  /** False where the rows come from a spool, and were counted on their way in. */
  counted?: boolean;
}

/** Runs all of a source through the steps, barriers included, reporting progress. Returns how many rows it had. */
export async function drain(
  source: Source,
  steps: Step[],
  end: EndStep,
  job: JobScope,
  { kind, name, reject, counted = true }: Passage,
): Promise<number> {
  const { threads } = job;
  const { signal, onProgress } = job.hooks;
  const barrier = steps.findIndex((step) => step.barrier);
  const spool = barrier < 0 ? undefined : new Spool(job.workspace);
  let [rows, bytes] = [0, 0];
  const onUnit = (rowsSoFar: number, bytesSoFar: number): void => {
    [rows, bytes] = [rowsSoFar, bytesSoFar];
    onProgress?.({ kind, name, rows, bytes, totalBytes: source.size, done: false });
  };
  try {
    await flow(source, spool ? steps.slice(0, barrier) : steps, spool?.step() ?? end, { threads, signal, reject, onUnit });
    if (spool) await drain(spool.source(source.label), steps.slice(barrier + 1), end, job, { kind, name, counted: false });
    else onProgress?.({ kind, name, rows, bytes, totalBytes: source.size, done: true });
    return rows;
  } finally {
    spool?.close();
    if (counted) job.sourceStats(source.label).rows += rows;
  }
}
