// Runs one mapping: opens its input and caches, binds its stages, lets the rows flow, and commits.
import type { Source } from '../connectors/connector.js';
import type { LookupSettings } from '../options/lookup.js';
import type { FileSink } from '../options/sources.js';
import { type Column, columnFinder } from '../rows/schema.js';
import { projectStep } from '../stages/project.js';
import type { Step } from '../stages/step.js';
import { type EndStep, badRowError } from './engine/flow.js';
import { openInput } from './io/inputs.js';
import type { Shape } from './lookup/binding.js';
import { type BoundStage, lookupStage } from './lookup/stage.js';
import type { Mapping, Stage } from './plan/plan.js';
import { type ReferenceCache, type References, isOpenCache } from './lookup/references.js';
import { Rejects } from './io/rejects.js';
import { CommitScope, type JobScope } from './scope.js';
import { outputStep } from './io/sinks.js';
import { type Passage, drain, valueFormatOf } from './io/sources.js';
import { Spool } from './engine/spool.js';
import type { MappingStats } from './stats.js';

export interface Shared {
  job: JobScope;
  references: References;
  /** Names the loads of this mapping, so that a failed job can be run again. */
  attempt?: string;
}

interface Feed extends Pick<Passage, 'reject' | 'counted'> {
  source: Source;
}

const isFull = (stage: Stage): boolean => stage.kind === 'load' && stage.full;

class MappingRun {
  private readonly scope: CommitScope;
  private readonly stats: MappingStats;
  /** Where the rows come from, and the steps that they have yet to pass. */
  private feed!: Feed;
  private readonly steps: Step[] = [];
  private readonly stages: BoundStage[] = [];
  private readonly rejects = new Map<string, Rejects>();
  private shape!: Shape;

  constructor(
    private readonly mapping: Mapping,
    private readonly shared: Shared,
  ) {
    this.scope = new CommitScope(shared.job);
    this.stats = { name: mapping.name, input: mapping.input.label, output: mapping.output?.label, read: 0, written: 0, rejected: 0, ms: 0 };
    shared.job.stats.mappings.push(this.stats);
  }

  async run(): Promise<void> {
    const { job, references } = this.shared;
    const start = job.elapsed;
    try {
      await this.work();
    } catch (error) {
      throw this.stages.reduce((known, stage) => stage.explain?.(known) ?? known, references.explain(error));
    } finally {
      await this.scope.close();
      this.stats.ms = job.elapsed - start;
    }
  }

  private async work(): Promise<void> {
    const { mapping, scope, stats } = this;
    const { source, counted } = await openInput(mapping, scope.job);
    scope.defer(() => source.close());
    this.shape = { label: source.label, columns: source.columns, format: valueFormatOf(mapping.input) };
    this.feed = { source, counted, reject: await this.inputRejecter() };
    const caches = await this.obtainCaches();
    for (const [index, stage] of mapping.stages.entries()) await this.addStage(stage, index, caches[index]);
    this.select(mapping.select);
    const output = await outputStep(mapping.output, this.shape.columns, this.shape.format, scope);
    const end: EndStep = {
      ...output,
      ordered(parcel, outcome, indexed) {
        stats.written += parcel.batch.rows;
        return output.ordered(parcel, outcome, indexed);
      },
    };
    await this.flow(end);
    for (const stage of this.stages) stage.conclude?.();
    for (const file of this.rejects.values()) await file.finish(stats.read);
    await scope.publish(mapping.name);
  }

  /** Sends the rows through the steps that have been added so far. */
  private async flow(end: EndStep): Promise<void> {
    const { name } = this.mapping;
    const { job } = this.shared;
    const { source, ...rest } = this.feed;
    const read = await job.timed('flow', name, () => drain(source, this.steps.splice(0), end, job, { kind: 'flow', name, ...rest }));
    this.stats.read ||= read;
  }

  private async lookupStage(settings: LookupSettings, cache: ReferenceCache): Promise<BoundStage> {
    const { scope, shape } = this;
    const { name } = this.mapping;
    if (isOpenCache(cache) && cache.contents.kind !== 'partial') return lookupStage(settings, shape, cache, scope, name);
    const { learnColumns, partialStage, readAhead, sequentialStage } = await import('./lookup/sequential/stage.js');
    if (isOpenCache(cache)) return partialStage(settings, shape, cache, scope, name);
    if (!settings.return && !cache.knowsColumns) {
      // The header of the output waits for the function's first row, and so do the rows.
      const learn = learnColumns(settings, shape, cache);
      const spool = new Spool(scope.job.workspace);
      scope.defer(() => spool.close());
      if (this.steps.length === 0) {
        this.feed.source = await readAhead(this.feed.source, learn, () => cache.knowsColumns, spool, scope.job);
      } else {
        this.steps.push(learn);
        await this.flow(spool.step());
        this.feed = { source: spool.source(this.feed.source.label), counted: false };
      }
    }
    return sequentialStage(settings, shape, cache, scope, name);
  }

  /** The caches of all the lookups, built side by side. */
  private async obtainCaches(): Promise<(ReferenceCache | undefined)[]> {
    const caches = this.mapping.stages.map((stage) => (stage.kind === 'lookup' ? this.shared.references.obtain(stage) : undefined));
    // Every build has ended before a failure is reported, and the first stage's comes first.
    await Promise.allSettled(caches);
    const obtained = [];
    for (const cache of caches) obtained.push(await cache);
    return obtained;
  }

  private async addStage(stage: Stage, index: number, cache: ReferenceCache | undefined): Promise<void> {
    const { scope, shape, mapping } = this;
    const { job, attempt } = this.shared;
    const bound =
      stage.kind === 'lookup'
        ? await this.lookupStage(stage, cache as ReferenceCache)
        : await (await import('./load/stage.js')).loadStage(stage, shape, scope, mapping.name, attempt && `${attempt}.${index + 1}`);
    // A row that a load has taken, or that a full load has yet to see, must not get lost.
    const mayLose = !mapping.stages.slice(0, index).some(({ kind }) => kind === 'load') && !mapping.stages.slice(index + 1).some(isFull);
    const reject = mayLose ? await this.rejecter(stage, shape.columns, () => bound.stats.rejected++) : undefined;
    for (const step of bound.steps) step.reject = reject;
    this.stages.push(bound);
    this.steps.push(...bound.steps);
    job.stats.stages.push(bound.stats);
    this.shape = { ...shape, label: `The output of stage ${index + 1}`, columns: bound.columns };
    this.select(stage.select);
  }

  private select(names: string[] | undefined): void {
    if (!names) return;
    const { columns } = this.shape;
    const positions = names.map(columnFinder(columns, 'The output'));
    this.steps.push(projectStep(positions));
    this.shape = { ...this.shape, columns: positions.map((position) => columns[position]) };
  }

  /** The rows that the source itself cannot read go where the first stage's bad rows do. */
  private async inputRejecter(): Promise<Step['reject']> {
    const { mapping, stages } = this;
    const take = await this.rejecter(mapping.stages.at(0) ?? mapping, this.shape.columns, () => {
      if (stages.length === 0) return;
      stages[0].stats.read++;
      stages[0].stats.rejected++;
    });
    if (!take || !mapping.stages.some(isFull)) return take;
    return (row, parcel) => Promise.reject(badRowError(row, parcel, '; --full cannot set it aside, because its key would be deleted'));
  }

  private async rejecter(
    owner: { rejects?: FileSink; maxRejects?: Mapping['maxRejects'] },
    columns: Column[],
    onTaken: () => void,
  ): Promise<Step['reject']> {
    const { rejects: spec, maxRejects } = owner;
    if (!spec) return undefined;
    const file = this.rejects.get(spec.path) ?? (await Rejects.open(spec, columns, maxRejects, this.scope));
    this.rejects.set(spec.path, file);
    return file.taker(columns, () => {
      this.stats.rejected++;
      onTaken();
    });
  }
}

export function runMapping(mapping: Mapping, shared: Shared): Promise<void> {
  return new MappingRun(mapping, shared).run();
}
