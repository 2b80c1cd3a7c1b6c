// run --check: binds every stage to the columns that would reach it. It takes no lock, lets no row flow and commits nothing.
import { type Contents, type Run, type State, emptyState } from '../../cache/contents.js';
import { adoptedDefinition, agreedDefinition, checkNames, statedDefinition } from '../../cache/dynamic/dimension.js';
import { type OpenCache, holdsHistory } from '../../cache/open.js';
import { sameNames } from '../../cache/traits.js';
import type { DatabaseLocation } from '../../connectors/connector.js';
import type { LoadSettings } from '../../options/load.js';
import type { LookupSettings } from '../../options/lookup.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { type Column, columnFinder, findName } from '../../rows/schema.js';
import { loadLayout, taggedColumns } from '../../stages/load/layout.js';
import { planRecords, requestOf } from '../lookup/build.js';
import { DynamicWriter } from '../load/dynamic-cache.js';
import { identityOf } from '../io/fingerprint.js';
import { Forecast, Unforeseeable } from './forecast.js';
import { judge, originOf } from '../lookup/freshness.js';
import type { Reference } from '../lookup/reference.js';
import { openInput } from '../io/inputs.js';
import { outputRecipe } from '../io/sinks.js';
import { instantOf, runTime } from '../load/times.js';
import { Attempt } from '../load/attempt.js';
import { startLoad } from '../load/start.js';
import { type Shape, bindLookup } from '../lookup/binding.js';
import { type Job, type Mapping, type Stage, sinksOf } from '../plan/plan.js';
import { References } from '../lookup/references.js';
import { referenceOf } from '../lookup/reference.js';
import { refuseUnwritable } from '../report/files.js';
import { CommitScope, type JobScope } from '../scope.js';
import { connect, valueFormatOf, openCacheAt } from '../io/sources.js';
import { examine, refuseDynamic, staticContents } from '../lookup/static-cache.js';
import type { CacheStats } from '../stats.js';

type Outlook = Pick<CacheStats, 'status' | 'reason'>;

function selected(shape: Shape, names: string[] | undefined): Shape {
  return names ? { ...shape, columns: names.map(columnFinder(shape.columns, 'The output')).map((at) => shape.columns[at]) } : shape;
}

class Check {
  private readonly forecast: Forecast;
  private readonly references: References;

  constructor(
    private readonly plan: Job,
    private readonly job: JobScope,
  ) {
    this.forecast = new Forecast(job);
    this.references = new References(plan, job);
  }

  async mapping(mapping: Mapping): Promise<void> {
    const { input, stages } = mapping;
    for (const sink of sinksOf(mapping)) {
      if (sink.kind === 'file' && sink.path !== '-') await refuseUnwritable(sink.path, sink.label);
      if (sink.kind === 'database') await this.reach(sink);
    }
    const columns = await this.attempt(mapping, () =>
      this.forecast.columns(input, async () => (await openInput({ ...mapping, input: { ...input, cached: false } }, this.job)).source),
    );
    let shape = columns && { label: input.label, columns, format: valueFormatOf(input) };
    const loaded = new Map<Stage, Contents | undefined>();
    for (const [index, stage] of stages.entries()) {
      const before: Shape | undefined = shape;
      if (stage.kind === 'load') loaded.set(stage, undefined);
      shape = await this.attempt(mapping, async () => {
        const after = stage.kind === 'lookup' ? await this.lookup(stage, before) : before && (await this.load(stage, before, loaded));
        return before && after && selected({ ...before, label: `The output of stage ${index + 1}`, columns: after }, stage.select);
      });
    }
    // Only now, because the stages of a mapping see its caches as they were when it began.
    for (const [{ cache, target }, contents] of loaded) {
      if (cache !== undefined) this.forecast.writeCache(cache, contents);
      if (target) this.forecast.writeTarget(target, contents?.state.definition);
    }
    this.output(mapping, shape && selected(shape, mapping.select));
  }

  /** Undefined, with a note, where the answer has to wait for the run. */
  private async attempt<T>({ name }: Mapping, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Unforeseeable)) throw error;
      (this.job.stats.unchecked ??= []).push({ mapping: name, reason: error.message });
      return undefined;
    }
  }

  private async reach(location: DatabaseLocation): Promise<void> {
    // Opening an SQLite file to write would create it.
    if (location.dialect === 'sqlite') return refuseUnwritable(location.address, location.label);
    const database = await connect(location, this.job);
    await database.scalar('select 1').finally(() => database.close());
  }

  private report(name: string | undefined, identity: string, { kind, state }: Contents, outlook: Outlook, source?: string): void {
    this.job.reportCache(name ?? identity, { name: name ?? null, source, kind, ...outlook, rows: state.rows, bytes: 0, ms: 0 });
  }

  private output({ output }: Mapping, shape: Shape | undefined): void {
    if (output?.kind !== 'cache') return output && this.forecast.writeOutput(output, shape?.columns);
    const { name, temporary, key, label } = output;
    const contents = shape && staticContents(planRecords(outputRecipe(key, shape.format), shape.columns, `The output ${label}`).state);
    this.forecast.writeCache(name, contents, temporary);
    if (temporary) return;
    const folder = this.job.folder(name);
    if (holdsHistory(folder)) throw refuseDynamic(name);
    const status = folder.generations().length > 0 ? 'rebuilt' : 'built';
    if (contents) this.report(name, name, contents, { status, reason: 'a mapping writes it' });
  }

  /** The cache is looked at even where the input is not known. */
  private async lookup(settings: LookupSettings, input: Shape | undefined): Promise<Column[] | undefined> {
    const { cache: name, on } = settings;
    const reference = referenceOf(settings);
    const contents = !reference
      ? (this.forecast.cache(name as string) ?? ((await this.references.obtain(settings)) as OpenCache).contents)
      : await (name === undefined ? this.unnamed(settings, reference) : this.named(name, settings, reference));
    const label = name === undefined ? (reference as Reference).from.label : `the cache ${name}`;
    const { definition } = contents.state;
    const equal = on.filter(({ op }) => op === '=').map(({ right }) => right);
    const uncovered = definition.key.find((column) => findName(equal, column) < 0);
    if (uncovered !== undefined) {
      throw new LookstageError('CACHE_MISMATCH', `--on does not cover ${shown(uncovered)}, a key column of ${label}; add an = condition.`);
    }
    const format = valueFormatOf(undefined, input?.format ?? {}, settings, reference ? {} : definition.format);
    return input && bindLookup(settings, { ...input, format }, contents, label).columns;
  }

  private async built(reference: Reference): Promise<Contents> {
    const { from } = reference;
    const columns = await this.forecast.columnsOf(from, requestOf(reference).wanted);
    return staticContents(planRecords(reference, columns, from.label).state, { origin: originOf(reference, this.job) });
  }

  private async unnamed(settings: LookupSettings, reference: Reference): Promise<Contents> {
    const { from, key } = reference;
    if (from.kind === 'cache') {
      let contents = this.forecast.cache(from.name, from.temporary);
      if (!contents) {
        const cache = await openCacheAt(from, this.job, 'build it first, or check --cache-dir');
        cache.close();
        contents = cache.contents;
      }
      if (settings.asOf !== undefined) return contents;
      if (sameNames(contents.state.definition.key, key)) return this.built(reference);
    }
    const contents = await this.built(reference);
    const identity = JSON.stringify([identityOf(from, this.job.cacheDir), [...key].sort()]);
    this.report(undefined, identity, contents, { status: 'built', reason: 'it has no name, so it lasts for this job' }, from.label);
    return contents;
  }

  private async named(name: string, settings: LookupSettings, reference: Reference): Promise<Contents> {
    const { job, forecast } = this;
    const { from, ttl, version, refresh } = reference;
    const earlier = forecast.cache(name);
    if (earlier?.kind === 'dynamic') throw refuseDynamic(name);
    if (earlier && !reference.recache) {
      await judge(earlier, { ...reference, refresh: 'manual' }, job);
      return earlier;
    }
    // A source that is yet to be written cannot be compared with the cache.
    const pending = forecast.touches(from) && ttl === undefined && version === undefined && refresh !== 'manual';
    const asked = { ...reference, recache: reference.recache || this.plan.recache, refresh: pending ? 'manual' : refresh };
    const { cache, holds, exists, reason } = await examine(asked, job.folder(name), job, settings.build !== 'concurrent');
    cache?.close();
    if (cache && holds && !pending) {
      this.report(name, name, cache.contents, { status: 'reused', reason }, from.label);
      return cache.contents;
    }
    const contents = await this.built(reference);
    const why = holds ? `if an earlier mapping changes ${from.label}` : exists ? reason : 'there is no such cache yet';
    this.report(name, name, contents, { status: exists ? 'rebuilt' : 'built', reason: why }, from.label);
    forecast.writeCache(name, contents);
    return contents;
  }

  private async load(settings: LoadSettings, input: Shape, loaded: Map<Stage, Contents | undefined>): Promise<Column[]> {
    const { cache: name, from, firstValidFrom, dryRun } = settings;
    const { state, runs = [], ...outlook } = await this.startOf(settings, input);
    // A replay keeps the time that it had, so its --at may lie before the last load's.
    const time = this.mayReplay(settings, runs) ? state.time : runTime(settings, state);
    const contents = staticContents({ ...state, time }, { kind: 'dynamic', runs });
    this.report(name, `load ${this.job.stats.caches.length}`, contents, outlook, from?.label);
    if (firstValidFrom !== undefined) instantOf('--first-valid-from', firstValidFrom, state.definition.format);
    if (dryRun) loaded.delete(settings as Stage);
    else loaded.set(settings as Stage, contents);
    const layout = loadLayout(settings, state.definition, state.seed, input.columns, input.label);
    return taggedColumns(settings, state.definition, layout, input.columns);
  }

  private mayReplay({ runId }: LoadSettings, runs: Run[]): boolean {
    if (runId !== undefined) return runs.some(({ id }) => id === runId);
    const { cacheDir, identity } = this.plan;
    const attempt = identity && new Attempt(cacheDir, identity).unfinished();
    return attempt !== undefined && runs.some(({ id }) => id?.startsWith(attempt));
  }

  private async startOf(settings: LoadSettings, input: Shape): Promise<Outlook & { state: State; runs?: Run[] }> {
    const { job, forecast } = this;
    const { cache: name, from, recache } = settings;
    const earlier = name === undefined ? undefined : forecast.cache(name);
    if (earlier && earlier.kind !== 'dynamic') {
      throw new LookstageError('CACHE_MISMATCH', `An earlier mapping builds ${name} as a static cache; load into another name.`);
    }
    const exists = earlier !== undefined || (name !== undefined && job.folder(name).generations().length > 0);
    const format = valueFormatOf(undefined, input.format, settings);
    const stated = (): State['definition'] =>
      checkNames(statedDefinition(settings, input.columns, input.label, format, earlier?.state.definition));
    const agreed = (known: State['definition']): State => emptyState(agreedDefinition(known, stated(), settings, name ?? input.label), 0);
    if (earlier && !recache) {
      const state = { ...agreed(earlier.state.definition), time: earlier.state.time };
      return { state, runs: earlier.runs, status: 'reused', reason: 'an earlier mapping loads it' };
    }
    if (from && forecast.touches(from) && (recache || !exists)) {
      const table = await forecast.columnsOf(
        from,
        settings.key.map((column) => settings.rename.get(column) ?? column),
      );
      const state = agreed(adoptedDefinition(stated(), table, from.label, settings));
      return { state, status: exists ? 'rebuilt' : 'built', reason: `filled from ${from.label}` };
    }
    const scope = new CommitScope(job);
    try {
      const { state, kept, status, reason } = await startLoad(
        { ...settings, dryRun: true },
        input,
        new DynamicWriter(scope, undefined),
        scope,
      );
      return { state, runs: kept?.runs, status, reason };
    } finally {
      await scope.close();
    }
  }
}

/** Leaves its findings in the job's statistics. */
export async function checkJob(plan: Job, job: JobScope): Promise<void> {
  const check = new Check(plan, job);
  for (const mapping of plan.mappings) await check.mapping(mapping);
}
