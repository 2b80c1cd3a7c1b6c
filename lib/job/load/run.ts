import type { Contents, State } from '../../cache/contents.js';
import type { Changes } from '../../cache/dynamic/changes.js';
import { Sightings } from '../../cache/dynamic/sightings.js';
import { closeSegments, openSegments } from '../../cache/open.js';
import { Segments } from '../../cache/workspace.js';
import { UNIT_BYTES } from '../../connectors/connector.js';
import type { LoadSettings } from '../../options/load.js';
import type { BadRow } from '../../rows/batch.js';
import { type Instant, formatInstant } from '../../rows/time.js';
import { guardDeletes, guardUpdates } from '../../stages/load/guards.js';
import { KeyCounter } from '../../stages/load/key-counter.js';
import { type LoadLayout, loadLayout } from '../../stages/load/layout.js';
import { Loader } from '../../stages/load/loader.js';
import type { SorterPlan } from '../../stages/load/sorter.js';
import { DELETE, INSERT, UNCHANGED, UPDATE } from '../../stages/load/tagged-rows.js';
import type { OperatorPlan, Parcel, Step } from '../../stages/step.js';
import type { SweepOutcome } from '../../stages/swept.js';
import type { SegmentInfo } from '../../store/format.js';
import type { SegmentHandle } from '../../store/segment.js';
import { Table } from '../../store/table.js';
import type { Shape } from '../lookup/binding.js';
import type { CommitScope } from '../scope.js';
import type { CacheStats, LoadStats } from '../stats.js';
import { CacheAccess } from './access.js';
import type { DynamicWriter, Snapshot } from './dynamic-cache.js';
import { LackingKeys } from './lacking.js';
import type { LoadStart } from './start.js';
import { instantOf } from './times.js';

/** What a run starts on: the cache as it stands or, in a replay, as the first run found it. */
export interface Footing extends Snapshot {
  nextKey: number;
  now: Instant;
  writer: DynamicWriter;
}

/** New keys are counted over this share of the input. It bounds the harm of a wrong guess at the rest. */
const SAMPLE = 1 / 16;

/** One run of a load, from the state that it starts on to the manifest that it stages. Calling thread only. */
export class LoadRun {
  readonly access: CacheAccess;
  private readonly layout: LoadLayout;
  private readonly segments: Segments;
  private readonly keys: KeyCounter;
  private readonly changes: Changes;
  private readonly sightings: Sightings;
  private readonly loader: Loader;
  private sorterPlan: SorterPlan;
  private lacking?: LackingKeys;
  /** How many rows have been written for the keys that the input lacks. They are numbered as lines of their own. */
  private lacked = 0;

  constructor(
    private readonly settings: LoadSettings,
    private readonly input: Shape,
    private readonly footing: Footing,
    private readonly scope: CommitScope,
    private readonly stats: LoadStats,
  ) {
    const { state, handles, now } = footing;
    const { firstValidFrom: first } = settings;
    const times = {
      now,
      firstValidFrom: first === undefined ? undefined : instantOf('--first-valid-from', first, state.definition.format),
    };
    const layout = (this.layout = loadLayout(settings, state.definition, state.seed, input.columns, input.label));
    const segments = (this.segments = new Segments(handles, scope.job.workspace));
    scope.defer(() => segments.release());
    segments.checkFits(settings.cache ?? input.label, settings);
    const keys = (this.keys = new KeyCounter(footing.nextKey, layout.shard));
    const changes = (this.changes = footing.writer.changes(state, { overwritten: layout.overwritten.map(({ field }) => field) }));
    const sightings = (this.sightings = new Sightings(state, (info, use) => this.withSegment(info, use)));
    this.access = new CacheAccess(segments, state.ordinals, layout, settings.memory, scope, stats);
    this.loader = new Loader({ layout, times, changes, sightings, keys }, new Table(handles), this.access.visitMemory);
    this.sorterPlan = { kind: 'load', segments: handles, layout, times, keyDigits: this.loader.keyDigits };
  }

  async expect(rows: number): Promise<Step | undefined> {
    const before = this.segments.handles;
    const sweep = await this.access.expect(rows);
    if (this.segments.handles !== before) this.loader.table = new Table(this.segments.handles);
    return sweep;
  }

  plan(): OperatorPlan {
    const { sorterPlan: known } = this;
    const { handles: segments } = this.segments;
    const { follows, sweep } = this.access;
    if (segments !== known.segments || follows !== known.follows) this.sorterPlan = { ...known, segments, follows };
    return sweep?.around(this.sorterPlan) ?? this.sorterPlan;
  }

  async ordered(parcel: Parcel, { bad = [], finals, strays = 0 }: SweepOutcome): Promise<BadRow[]> {
    const { loader, access, stats } = this;
    const { rows } = parcel.batch;
    const refused = loader.apply(parcel, finals);
    access.note(rows, loader.changing, strays);
    const sample = access.expected * SAMPLE;
    const endsSample = stats.read < sample && stats.read + rows >= sample;
    stats.read += rows;
    if (endsSample && !access.sweep && !access.outdated) loader.expectMore(access.expected / stats.read);
    await this.changes.settle();
    return [...bad, ...refused];
  }

  /** Deletes the next unit's worth of the keys that a full load lacks. */
  async finish(parcel: Parcel): Promise<boolean> {
    const { loader } = this;
    const out = parcel.batch;
    this.access.sweep?.close();
    this.lacking ??= await this.guard();
    loader.beginLacking(out);
    this.lacking.take((region, offset) => {
      loader.removeLacking(region, offset);
      return out.used < UNIT_BYTES;
    });
    parcel.label = `The rows that ${this.input.label} lacks`;
    parcel.firstLine = this.lacked + 1;
    for (let row = 0; row < out.rows; row++) out.lines[row] = row;
    this.lacked += out.rows;
    await this.changes.settle();
    return out.rows > 0;
  }

  tally(): void {
    const { tags, columns } = this.loader.tally;
    Object.assign(this.stats, { inserted: tags[INSERT], updated: tags[UPDATE], unchanged: tags[UNCHANGED], deleted: tags[DELETE] });
    const byColumn = this.layout.compared.map(({ name }, n) => [name, columns[n]] as const);
    this.stats.changedColumns = Object.fromEntries(byColumn.filter(([, count]) => count > 0));
  }

  /** Stages the run's changes, unless it is not to be kept, and brings the report of its cache up to date. */
  async stage(from: LoadStart, report: CacheStats, naming?: { id: string; digest: () => string }): Promise<void> {
    const { settings, stats, keys } = this;
    const { state: start, writer, now } = this.footing;
    const { handles } = this.segments;
    if (stats.outcome === 'replayed') return;
    const after = await writer.apply({ state: start, handles }, this.changes);
    if (stats.outcome !== 'dry run') report.rows = after.state.rows;
    if (stats.outcome !== 'committed') return;
    // The load's own handles on the same segments have them in memory by now.
    await writer.mirror(from.mirrored?.handles === from.handles ? { ...from.mirrored, handles } : from.mirrored, after, keys.next);
    if (settings.cache === undefined) return;
    const state: State = { ...(await writer.compact(after)), time: now, sightings: await this.sightings.finish(writer.segmentWriter) };
    report.bytes = state.segments.reduce((sum, { recordBytes, indexBytes }) => sum + recordBytes + indexBytes, 0);
    const contents: Contents = {
      kind: 'dynamic',
      description: settings.description ?? from.kept?.description,
      builtAt: from.kept?.builtAt ?? Date.now(),
      state,
      nextKey: keys.next,
      runs: from.kept?.runs ?? [],
      load: { undo: from.undo, start, nextKey: from.nextKey, digest: naming?.digest() },
    };
    const { inserted, updated, unchanged, deleted } = stats;
    const run = { kind: from.status === 'rebuilt' ? 'recache' : 'load', inserted, updated, unchanged, deleted } as const;
    stats.run = writer.stage(contents, { ...run, at: formatInstant(now), id: naming?.id }, settings.keep);
  }

  private withSegment<T>(info: SegmentInfo, use: (handle: SegmentHandle) => T): T {
    const opened = openSegments(this.scope.job.folder(this.settings.cache as string), [info]);
    try {
      return use(opened[0]);
    } finally {
      closeSegments(opened);
    }
  }

  /** Applies the guards, which a replay has passed before, and returns the keys that a full load lacks. */
  private async guard(): Promise<LackingKeys> {
    const { settings, layout, stats, input } = this;
    const { state, now } = this.footing;
    const { visits, tally } = this.loader;
    const lacking = new LackingKeys(this.scope.job);
    const closing = layout.history ? { now, keyFields: layout.keyFields } : undefined;
    if (settings.full && visits) await lacking.find({ state, handles: this.segments.handles }, visits.met, closing);
    if (stats.outcome === 'replayed') return lacking;
    guardDeletes(lacking.count, stats.read, state, settings.maxDelete, input.label);
    guardUpdates(tally.tags[UPDATE], state, settings.maxUpdate, input.label);
    return lacking;
  }
}
