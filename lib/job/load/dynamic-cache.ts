// Writing to a dynamic cache: what loads, placeholders and rollbacks have in common.
import { Changes, type ChangesOptions } from '../../cache/dynamic/changes.js';
import { type Contents, type Run, type State, filesOf, isLoad } from '../../cache/contents.js';
import { EntryCursor } from '../../cache/dynamic/entry-cursor.js';
import { copyRecords, segmentsToMerge } from '../../cache/merge.js';
import { LayeredChanges } from '../../cache/dynamic/layered-changes.js';
import type { Lock } from '../../cache/folder/lock.js';
import { StagedFiles } from '../../cache/open.js';
import type { DatabaseLocation } from '../../connectors/connector.js';
import type { Retention } from '../../options/scalars.js';
import { LookstageError, printable } from '../../rows/errors.js';
import { SegmentWriter } from '../../store/segment-writer.js';
import type { SegmentHandle } from '../../store/segment.js';
import type { CommitScope } from '../scope.js';
import type { TargetTable } from './target.js';

/** A state with its open segments. */
export interface Snapshot {
  state: State;
  handles: SegmentHandle[];
}

/** Each kept load has a manifest. If every one listed all the runs, a cache that is loaded often would grow by their square. */
const LISTED_IN_MANIFEST: Retention = { loads: 32, age: 0 };

/** The runs to keep: the loads that `keep` asks for, and whatever came after the oldest of them. */
function keptRuns(runs: Run[], keep: Retention | undefined): Run[] {
  if (!keep) return runs;
  const loads = runs.filter(isLoad);
  const oldest = loads.find((run, i) => loads.length - i <= Math.max(keep.loads, 1) || Date.now() - run.committedAt < keep.age);
  return runs.filter(({ run }) => run >= (oldest?.run ?? 0));
}

function targetNeeded(cache: string, label: string): LookstageError {
  const cause = `The cache ${cache} is kept in step with ${printable(label)}`;
  return new LookstageError('CACHE_MISMATCH', `${cause}; give that --target, so that both change.`);
}

/**
 * A writer calls `attach` before its work, and `mirror` and then `stage` after it.
 * Outside a job, `settleTarget` (target-recovery.ts) comes before the cache is opened.
 */
export class DynamicWriter {
  private readonly files?: StagedFiles;
  private table?: TargetTable;
  private followed: Contents['target'];

  /** With no lock, nothing is kept. */
  constructor(
    private readonly scope: CommitScope,
    private readonly lock: Lock | undefined,
  ) {
    if (!lock) return;
    const files = (this.files = new StagedFiles(scope.commit, lock, 'dynamic'));
    scope.commit.enlist(lock);
    scope.defer(() => files.close());
  }

  /** Takes the call's --target, which must be the table of the cache, whose committed `contents` these are. It only reads. */
  async attach(
    target: DatabaseLocation | undefined,
    cache: string,
    contents: Contents | undefined,
    recache = false,
  ): Promise<TargetTable | undefined> {
    if (!target) {
      if (this.lock && contents?.target) throw targetNeeded(cache, contents.target.label);
      return undefined;
    }
    this.table = await (await import('./target.js')).TargetTable.inspect(target, this.scope);
    if (contents && !recache) this.table.checkFollows(cache, contents.target);
    return this.table;
  }

  /** Makes the target, if there is one, hold `after`. Without `before`, which is what it holds now, all its rows are replaced. */
  async mirror(before: Snapshot | undefined, after: Snapshot, nextKey: number): Promise<void> {
    this.followed = await this.table?.write(before, after, nextKey);
  }

  readonly segmentWriter = (): SegmentWriter => new SegmentWriter({ ...this.scope.job.workspace, durable: this.files?.create });

  changes(base: State, options: Pick<ChangesOptions, 'overwritten'> = {}): Changes {
    return new Changes(base, { ...options, workspace: this.scope.job.workspace, durable: this.files?.create });
  }

  /** For a writer that cannot tell which keys will come again. */
  layeredChanges(base: State, options: Pick<ChangesOptions, 'verbatim'> = {}): LayeredChanges {
    return new LayeredChanges(base, { ...options, workspace: this.scope.job.workspace, durable: this.files?.create });
  }

  /** The base with the changes on top, as one more segment. */
  async apply({ state, handles }: Snapshot, changes: Changes | LayeredChanges): Promise<Snapshot> {
    const added = await changes.finish();
    const { rows, live, ordinals } = changes;
    const all = added ? [...handles, added] : handles;
    return { state: { ...state, rows, live, ordinals, segments: all.map(({ info }) => info) }, handles: all };
  }

  /** The same rows, in few enough segments. */
  async compact({ state, handles }: Snapshot): Promise<State> {
    const count = segmentsToMerge(handles);
    if (count === 0) return state;
    // A segment that has every key leaves nothing of those before it.
    if (handles[handles.length - 1].info.records === state.ordinals) return { ...state, segments: state.segments.slice(-1) };
    const writer = this.segmentWriter();
    await copyRecords(new EntryCursor(handles.slice(-count)), state.seed, writer, this.scope.job.hooks.signal);
    return { ...state, segments: [...state.segments.slice(0, -count), (await writer.finish()).info] };
  }

  /** Stages the manifest of a run, and returns the run's number. `contents.runs` are those before it. */
  stage(contents: Contents, run: Omit<Run, 'run' | 'committedAt'>, keep?: Retention): number {
    const lock = this.lock as Lock;
    if (contents.target && !this.followed) throw targetNeeded(lock.folder.name, contents.target.label);
    const generation = lock.folder.nextGeneration();
    const runs = keptRuns([...contents.runs, { ...run, run: generation, committedAt: Date.now() }], keep);
    const body = { ...contents, runs: keptRuns(runs, LISTED_IN_MANIFEST), target: this.followed };
    const inFull = body.runs.length < runs.length ? { runs } : undefined;
    this.scope.changesCaches = true;
    const keeps = runs.filter(isLoad).map((kept) => kept.run);
    this.scope.commit.stageManifest(lock, { generation, files: filesOf(body), keeps, nextKey: body.nextKey, body, inFull });
    this.scope.afterCommit.push(() => this.scope.job.wrote(`cache:${lock.folder.name}`));
    return generation;
  }
}
