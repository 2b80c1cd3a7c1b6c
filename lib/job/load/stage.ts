// Binds a load stage: finds its cache, and lines up its steps.
import { closeSegments, explainDamage, openSegments } from '../../cache/open.js';
import type { LoadSettings } from '../../options/load.js';
import { duplicateSteps } from '../../stages/load/duplicates.js';
import { loadLayout, taggedColumns } from '../../stages/load/layout.js';
import type { Step } from '../../stages/step.js';
import type { Shape } from '../lookup/binding.js';
import type { BoundStage } from '../lookup/stage.js';
import type { CommitScope } from '../scope.js';
import type { LoadStats } from '../stats.js';
import { repeatFinder } from './access.js';
import { DynamicWriter } from './dynamic-cache.js';
import { type Replay, nameLoad } from './replay.js';
import { type Footing, LoadRun } from './run.js';
import { startLoad } from './start.js';
import { runTime } from './times.js';

function replayFooting({ folder, state, nextKey, now }: Replay, scope: CommitScope): Footing {
  const handles = openSegments(folder, state.segments);
  scope.defer(() => closeSegments(handles));
  return { state, handles, nextKey, now, writer: new DynamicWriter(scope, undefined) };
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
  const id = runId ?? (name === undefined ? undefined : automaticId);
  const naming = id === undefined ? undefined : await nameLoad(settings, input.columns, { id, automatic: runId === undefined }, previous);
  const dropped = (rows: number): void => {
    stats.duplicates += rows;
    stats.read += rows;
  };
  const picking =
    onDuplicate === 'error' ? [] : duplicateSteps(layout, onDuplicate, dropped, (key, rows) => repeatFinder(key, rows, scope, stats));

  // The run is made as late as this, because only the whole input tells whether it is a replay.
  let run: LoadRun;
  const loading: Step = {
    clock: stats,
    async start() {
      const replay = naming?.replay();
      if (replay) Object.assign(stats, { outcome: 'replayed', run: replay.run });
      const { handles, nextKey } = from;
      const footing = replay ? replayFooting(replay, scope) : { state, handles, nextKey, now: runTime(settings, state), writer };
      run = new LoadRun(settings, input, footing, scope, stats);
    },
    expect: (rows) => run.expect(rows),
    outdated: () => run.access.outdated,
    plan: () => run.plan(),
    ordered: (parcel, outcome) => run.ordered(parcel, outcome),
    finish: (parcel) => run.finish(parcel),
  };
  scope.beforeCommit.push(() => run.stage(from, report, naming));
  return {
    steps: [...(naming?.steps ?? []), ...picking, loading],
    columns: taggedColumns(settings, state.definition, layout, input.columns),
    stats,
    conclude: () => run.tally(),
    explain: (error) => (previous?.folder ? explainDamage(error, previous.folder, previous.contents) : error),
  };
}
