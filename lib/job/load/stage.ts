import type { Changes } from '../../cache/dynamic/changes.js';
import type { Contents, Run, State } from '../../cache/contents.js';
import { type Folder, closeSegments, explainDamage, openSegments } from '../../cache/open.js';
import { Sightings } from '../../cache/dynamic/sightings.js';
import { Segments } from '../../cache/workspace.js';
import { UNIT_BYTES } from '../../connectors/connector.js';
import type { LoadSettings } from '../../options/load.js';
import type { BadRow } from '../../rows/batch.js';
import { digitsOf } from '../../rows/digits.js';
import { LookstageError, shown } from '../../rows/errors.js';
import type { ValueFormat } from '../../rows/schema.js';
import { type Instant, TimeReader, compareInstants, formatInstant } from '../../rows/time.js';
import { duplicateSteps } from '../../stages/load/duplicates.js';
import { KeyCounter } from '../../stages/load/key-counter.js';
import { guardDeletes, guardUpdates } from '../../stages/load/guards.js';
import { type LoadLayout, loadLayout, taggedColumns } from '../../stages/load/layout.js';
import { Loader } from '../../stages/load/loader.js';
import { DELETE, INSERT, UNCHANGED, UPDATE } from '../../stages/load/tagged-rows.js';
import type { SorterPlan } from '../../stages/load/sorter.js';
import type { Visits } from '../../stages/load/visits.js';
import { type OperatorPlan, type Parcel, type Step } from '../../stages/step.js';
import type { SweepOutcome } from '../../stages/swept.js';
import { Table } from '../../store/table.js';
import { CacheAccess, repeatFinder } from './access.js';
import { DynamicWriter } from './dynamic-cache.js';
import { LackingKeys } from './lacking.js';
import { type LoadStart, startLoad } from './start.js';
import type { Shape } from '../lookup/binding.js';
import { type BoundStage } from '../lookup/stage.js';
import { type RunName, digestStep, earlierRun } from './replay.js';
import type { CommitScope } from '../scope.js';
import type { CacheStats, LoadStats } from '../stats.js';

export function instantOf(option: string, text: string, format: ValueFormat): Instant {
  const instant = new TimeReader(format).parse(text);
  if (!instant) throw new LookstageError('USAGE', `${option} takes a time such as 2026-03-01 or 2026-03-01T09:30:00Z, not ${shown(text)}.`);
  return instant;
}

/** The run's time: --at, which must not go back, or else now, and in any case after the last load. */
export function runTime({ at, cache }: LoadSettings, { time: last, definition }: State): Instant {
  if (at === undefined) {
    const clock = Date.now();
    const now = { seconds: Math.floor(clock / 1000), nanos: (clock % 1000) * 1e6 };
    if (!last || compareInstants(now, last) > 0) return now;
    return last.nanos < 999e6 ? { seconds: last.seconds, nanos: last.nanos + 1e6 } : { seconds: last.seconds + 1, nanos: 0 };
  }
  const time = instantOf('--at', at, definition.format);
  if (!last || compareInstants(time, last) >= 0) return time;
  const wayOut = 'give a later --at, or undo the later loads with cache rollback';
  const cause = `--at ${formatInstant(time)} is before the last load of the cache ${cache}, at ${formatInstant(last)}`;
  throw new LookstageError('DATA', `${cause}; ${wayOut}.`);
}

/** One run of a load stage, from the state that it starts on to the manifest that it stages. */
class LoadRun implements Step {
  readonly clock: LoadStats;
  private state!: State;
  private segments!: Segments;
  private access!: CacheAccess;
  private now!: Instant;
  private keys!: KeyCounter;
  private changes!: Changes;
  private sightings!: Sightings;
  private loader!: Loader;
  private sorterPlan!: SorterPlan;
  private lacking?: LackingKeys;
  /** Where the load has a name: the digest of its input, which is complete before `start` if there is an `earlier` run. */
  naming?: { name: RunName; digest: () => string; earlier?: Run };

  constructor(
    private readonly settings: LoadSettings,
    private readonly input: Shape,
    private readonly from: LoadStart,
    private layout: LoadLayout,
    private writer: DynamicWriter,
    private readonly scope: CommitScope,
    readonly stats: LoadStats,
  ) {
    this.clock = stats;
  }

  private get folder(): Folder {
    return this.scope.job.folder(this.settings.cache as string);
  }

  async start(): Promise<void> {
    const { settings, scope, from } = this;
    const replayed = this.replayed();
    const state = (this.state = replayed?.start ?? from.state);
    const handles = replayed ? openSegments(this.folder, state.segments) : from.handles;
    const segments = (this.segments = new Segments(handles, scope.job.workspace));
    scope.defer(() => segments.release());
    if (replayed) {
      scope.defer(() => closeSegments(handles));
      this.stats.outcome = 'replayed';
      this.stats.run = this.naming?.earlier?.run;
      this.writer = new DynamicWriter(scope, undefined);
      this.layout = loadLayout(settings, state.definition, state.seed, this.input.columns, this.input.label);
    }
    segments.checkFits(settings.cache ?? this.input.label, settings);
    const { layout } = this;
    this.now = replayed?.now ?? runTime(settings, state);
    this.keys = new KeyCounter(replayed?.nextKey ?? from.nextKey, layout.shard);
    this.changes = this.writer.changes(state, { overwritten: layout.overwritten.map(({ field }) => field) });
    this.sightings = new Sightings(state, (info, use) => {
      const opened = openSegments(this.folder, [info]);
      try {
        return use(opened[0]);
      } finally {
        closeSegments(opened);
      }
    });
    const { firstValidFrom: first } = settings;
    const firstValidFrom = first === undefined ? undefined : instantOf('--first-valid-from', first, state.definition.format);
    const times = { now: this.now, firstValidFrom };
    this.access = new CacheAccess(segments, state.ordinals, layout, settings.memory, scope, this.clock);
    const memory = this.access.visitMemory;
    this.loader = new Loader({ layout, times, changes: this.changes, sightings: this.sightings, keys: this.keys }, memory);
    this.loader.table = new Table(handles);
    this.sorterPlan = { kind: 'load', segments: handles, layout, times, keyDigits: 0 };
  }

  async expect(rows: number): Promise<Step | undefined> {
    const before = this.segments.handles;
    const sweep = await this.access.expect(rows);
    if (this.segments.handles !== before) this.loader.table = new Table(this.segments.handles);
    return sweep;
  }

  outdated(): boolean {
    return this.access.outdated;
  }

  plan(): OperatorPlan {
    const { sorterPlan: known } = this;
    const { handles: segments } = this.segments;
    const { follows, sweep } = this.access;
    const keyDigits = digitsOf(this.keys.next);
    if (segments !== known.segments || keyDigits !== known.keyDigits || follows !== known.follows)
      this.sorterPlan = { ...known, segments, keyDigits, follows };
    return sweep?.around(this.sorterPlan) ?? this.sorterPlan;
  }

  async ordered(parcel: Parcel, { bad = [], finals, strays = 0 }: SweepOutcome): Promise<BadRow[]> {
    const { rows } = parcel.batch;
    this.stats.read += rows;
    const refused = this.loader.apply(parcel, finals);
    this.access.note(rows, this.loader.changing, strays);
    // Tables that grow by doubling are copied again and again. A sample of a sixteenth bounds the harm of a wrong guess.
    const { expected, sweep, outdated } = this.access;
    const [before, sample] = [this.stats.read - rows, expected / 16];
    if (!sweep && !outdated && before < sample && this.stats.read >= sample) this.loader.expectMore(expected / this.stats.read);
    await this.changes.settle();
    return [...bad, ...refused];
  }

  async finish(parcel: Parcel): Promise<boolean> {
    this.access.sweep?.close();
    const lacking = (this.lacking ??= await this.guard());
    const out = parcel.batch;
    this.loader.beginLacking(out);
    lacking.take((region, offset) => {
      this.loader.removeLacking(region, offset);
      return out.used < UNIT_BYTES;
    });
    parcel.label = `The rows that ${this.input.label} lacks`;
    await this.changes.settle();
    return out.rows > 0;
  }

  tally(): void {
    if (!this.loader) return;
    const { tags: counts, columns: changes } = this.loader.tally;
    Object.assign(this.stats, { inserted: counts[INSERT], updated: counts[UPDATE], unchanged: counts[UNCHANGED], deleted: counts[DELETE] });
    const byColumn = this.layout.compared.map(({ name }, n) => [name, changes[n]] as const);
    this.stats.changedColumns = Object.fromEntries(byColumn.filter(([, count]) => count > 0));
  }

  /** Stages the run's changes, unless it is not to be kept, and brings the report of its cache up to date. */
  async stage(report: CacheStats): Promise<void> {
    const { settings, from, writer, stats, naming } = this;
    if (stats.outcome === 'replayed') return;
    const after = await writer.apply({ state: this.state, handles: this.segments.handles }, this.changes);
    if (stats.outcome !== 'dry run') report.rows = after.state.rows;
    if (stats.outcome !== 'committed') return;
    // The load's own handles on the same segments have them in memory by now.
    const before = from.mirrored?.handles === from.handles ? { ...from.mirrored, handles: this.segments.handles } : from.mirrored;
    await writer.mirror(before, after, this.keys.next);
    if (settings.cache === undefined) return;
    const state = { ...(await writer.compact(after)), time: this.now, sightings: await this.sightings.finish(writer.segmentWriter) };
    report.bytes = state.segments.reduce((sum, { recordBytes, indexBytes }) => sum + recordBytes + indexBytes, 0);
    const contents: Contents = {
      kind: 'dynamic',
      description: settings.description ?? from.kept?.description,
      builtAt: from.kept?.builtAt ?? Date.now(),
      state,
      nextKey: this.keys.next,
      runs: from.kept?.runs ?? [],
      load: { undo: from.undo, start: this.state, nextKey: from.nextKey, digest: naming?.digest() },
    };
    const { inserted, updated, unchanged, deleted } = stats;
    const run = { kind: from.status === 'rebuilt' ? 'recache' : 'load', inserted, updated, unchanged, deleted } as const;
    stats.run = writer.stage(contents, { ...run, at: formatInstant(this.now), id: naming?.name.id }, settings.keep);
  }

  private replayed(): (NonNullable<Contents['load']> & { now: Instant }) | undefined {
    const { earlier, name, digest } = this.naming ?? {};
    if (!earlier || !name) return undefined;
    const { load, state } = this.folder.read(earlier.run).body;
    if (load && load.digest === digest?.()) return { ...load, now: state.time as Instant };
    if (name.automatic) return undefined;
    const wayOut = 'give this load another --run-id, or undo that one with cache rollback';
    const cause = `The run ${shown(name.id)} of the cache ${this.settings.cache} had other input or options`;
    throw new LookstageError('CACHE_MISMATCH', `${cause}; ${wayOut}.`);
  }

  /** Applies the guards, which a replay has passed before, and returns the keys that a full load lacks. */
  private async guard(): Promise<LackingKeys> {
    const {
      settings,
      state,
      loader,
      input: { label },
    } = this;
    const lacking = new LackingKeys(this.scope.job);
    const closing = this.layout.history ? { now: this.now, keyFields: this.layout.keyFields } : undefined;
    if (settings.full) await lacking.find({ state, handles: this.segments.handles }, (loader.visits as Visits).met, closing);
    if (this.stats.outcome === 'replayed') return lacking;
    guardDeletes(lacking.count, this.stats.read, state, settings.maxDelete, label);
    guardUpdates(loader.tally.tags[UPDATE], state, settings.maxUpdate, label);
    return lacking;
  }
}

export async function loadStage(
  settings: LoadSettings,
  input: Shape,
  scope: CommitScope,
  mapping: string,
  automaticId?: string,
): Promise<BoundStage> {
  const { job } = scope;
  const { cache: name, dryRun, runId, onDuplicate } = settings;
  const began = job.elapsed;
  const writer = new DynamicWriter(scope, name === undefined || dryRun ? undefined : job.locks.get(name));
  const from = await startLoad(settings, input, writer, scope);
  const { state, status, reason, previous } = from;
  const report = job.reportCache(name ?? `load ${job.stats.stages.length}`, {
    name: name ?? null,
    source: settings.from?.label,
    kind: 'dynamic',
    status,
    reason,
    rows: state.rows,
    bytes: previous?.segments.bytes ?? 0,
    ms: job.elapsed - began,
  });
  const layout = loadLayout(settings, state.definition, state.seed, input.columns, input.label);
  const stats: LoadStats = {
    kind: 'load',
    mapping,
    cache: name ?? settings.target?.label ?? settings.from?.label ?? input.label,
    read: 0,
    inserted: 0,
    updated: 0,
    unchanged: 0,
    deleted: 0,
    rejected: 0,
    duplicates: 0,
    changedColumns: {},
    outcome: dryRun ? 'dry run' : name === undefined && !settings.target ? 'not kept' : 'committed',
    ms: 0,
  };
  const run = new LoadRun(settings, input, from, layout, writer, scope, stats);
  const steps: Step[] = [];
  const id = runId ?? (name === undefined ? undefined : automaticId);
  if (id !== undefined) {
    const runName = { id, automatic: runId === undefined };
    const { step, digest } = await digestStep(settings, input.columns, runName);
    run.naming = { name: runName, digest, earlier: previous && earlierRun(previous.contents, runName) };
    // Whether it is a repeat is known only once the whole input has been seen.
    steps.push(step, ...(run.naming.earlier ? [{ barrier: true }] : []));
  }
  const dropped = (rows: number): void => {
    stats.duplicates += rows;
    stats.read += rows;
  };
  if (onDuplicate !== 'error')
    steps.push(...duplicateSteps(layout, onDuplicate, dropped, (key, rows) => repeatFinder(key, rows, scope, stats)));
  scope.beforeCommit.push(() => run.stage(report));
  return {
    steps: [...steps, run],
    columns: taggedColumns(settings, state.definition, layout, input.columns),
    stats,
    conclude: () => run.tally(),
    explain: (error) => (previous?.folder ? explainDamage(error, previous.folder, previous.contents) : error),
  };
}
