// Where a mapping's rows go. Nothing that is written here shows before the commit, except on standard output.
import { StagedFiles, holdsHistory } from '../../cache/open.js';
import type { Lock } from '../../cache/folder/lock.js';
import type { ByteOutput, CacheLocation, Sink, SinkSpec } from '../../connectors/connector.js';
import { openFileSink } from '../../connectors/files.js';
import type { FileSink } from '../../options/sources.js';
import type { Column, ValueFormat } from '../../rows/schema.js';
import { type Recipe, build } from '../lookup/build.js';
import { realPath } from './fingerprint.js';
import { type EndStep, sinkStep } from '../engine/flow.js';
import type { CommitScope } from '../scope.js';
import { refuseDynamic, stageStatic, staticContents, unnamedCache } from '../lookup/static-cache.js';

function standardOutput(signal: AbortSignal | undefined): ByteOutput {
  return {
    write: (bytes) =>
      new Promise((resolve, reject) => {
        // A reader that has stopped reading must not hold up an abort.
        const abort = (): void => reject(signal?.reason);
        if (signal?.aborted) return abort();
        signal?.addEventListener('abort', abort);
        // A failed write is an event too, which unheard would end the process with its locks and staged files still there.
        process.stdout.once('error', reject).write(bytes, (error) => {
          signal?.removeEventListener('abort', abort);
          if (error) return reject(error);
          process.stdout.off('error', reject);
          resolve();
        });
      }),
  };
}

export function fileSink(spec: FileSink, columns: Column[], scope: CommitScope): Promise<Sink> {
  if (spec.path === '-') return openFileSink(spec, columns, standardOutput(scope.job.hooks.signal));
  scope.afterCommit.push(() => scope.job.wrote(realPath(spec.path)));
  return openFileSink(spec, columns, scope.commit.stageOutput(spec.path, spec.label));
}

/** A cache that is a mapping's output has a key, and no other option. */
export function outputRecipe(key: string[], format: ValueFormat): Recipe {
  return { key, type: new Map(), where: [], format, trim: false, ignoreCase: false, matchNulls: false };
}

function cacheOutput(spec: CacheLocation & { key: string[] }, columns: Column[], format: ValueFormat, scope: CommitScope): EndStep {
  const { name, temporary, label, key } = spec;
  const { job, commit } = scope;
  const lock = temporary ? undefined : (job.locks.get(name) as Lock);
  if (lock && holdsHistory(job.folder(name))) throw refuseDynamic(name);
  const existed = lock !== undefined && lock.folder.generations().length > 0;
  const files = lock && new StagedFiles(commit, lock, 'static');
  scope.defer(() => files?.close());
  const { step, finish } = build(outputRecipe(key, format), { label: `The output ${label}`, columns }, job.workspace, files?.create);
  scope.beforeCommit.push(async () => {
    const { state, handle } = await finish();
    if (lock) stageStatic(commit, lock, staticContents(state));
    scope.afterCommit.push(() => {
      job.wrote(`cache:${name}`);
      const bytes = handle.info.recordBytes + handle.info.indexBytes;
      const how = { status: existed ? 'rebuilt' : 'built', reason: 'a mapping wrote it' } as const;
      if (lock) return void job.reportCache(name, { name, kind: 'static', ...how, rows: state.rows, bytes, ms: 0 });
      const cache = unnamedCache(`the cache ${label}`, state, handle, job);
      job.temporary.set(name, cache);
      job.defer(cache.close);
    });
  });
  return step;
}

/** The last step of a mapping. With no `spec`, the rows go nowhere. */
export async function outputStep(spec: SinkSpec | undefined, columns: Column[], format: ValueFormat, scope: CommitScope): Promise<EndStep> {
  switch (spec?.kind) {
    case undefined:
      return { bytesOnly: true, ordered: async () => {} };
    case 'file':
      return sinkStep(await fileSink(spec, columns, scope));
    case 'rows':
      return sinkStep((await import('../../connectors/objects/sink.js')).objectSink(columns, spec.accept));
    case 'database':
      return sinkStep(await (await scope.transaction(spec)).sink(spec, columns, format));
    case 'cache':
      return cacheOutput(spec, columns, format, scope);
  }
}
