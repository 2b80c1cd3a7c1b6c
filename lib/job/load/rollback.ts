// Undoes loads, by publishing the state that the first of them started from with what must outlast them on top.
import { type Contents, type Counts, type State, isLoad, segmentsOf } from '../../cache/contents.js';
import { Diff } from '../../cache/dynamic/diff.js';
import { PAUSE_EVERY, pause } from '../../cache/pause.js';
import { manifestName } from '../../cache/folder/layout.js';
import { type Folder, closeSegments, explainDamage, firstUnusedKey, missingCache, openSegments } from '../../cache/open.js';
import { type Provenance, Remainders, shareKeys } from '../../cache/dynamic/remainders.js';
import { Segments } from '../../cache/workspace.js';
import type { CacheRollbackSettings } from '../../options/cache-commands.js';
import { LookstageError, hasCode, messageOf, printable } from '../../rows/errors.js';
import { SEE_LIST, needDynamic, openState, withJob } from '../admin/snapshot.js';
import { checkSegments } from '../admin/verify.js';
import { DynamicWriter, type Snapshot } from './dynamic-cache.js';
import { CommitScope, type Hooks, type JobScope } from '../scope.js';

export interface RolledBack {
  name: string;
  /** The numbers of the loads that are undone. */
  undone: number[];
  /** The number of the rollback itself, where it was committed. */
  run: number | null;
  /** The rows that the cache has afterwards. */
  rows: number;
  /** The rows that the rollback itself changes. Null where damage hides them. */
  changes: Omit<Counts, 'unchanged'> | null;
}

/** The cache as far as it can be read. */
interface Present {
  contents: Contents;
  /** The newest run, where its manifest is lost. `contents` are then those of the load before. */
  lost?: number;
  sound: boolean;
}

/** False where the work met damage. */
function succeeds(work: () => Promise<void>): Promise<boolean> {
  return work().then(
    () => true,
    (error: unknown) => (hasCode(error, 'CACHE_DAMAGED') ? false : Promise.reject(error)),
  );
}

async function readPresent(folder: Folder, job: JobScope): Promise<Present> {
  try {
    const contents = (await folder.current())?.body;
    if (!contents) throw missingCache(folder, SEE_LIST);
    needDynamic(folder, contents);
    return { contents, sound: await succeeds(() => checkSegments(folder, segmentsOf(contents.state), job)) };
  } catch (error) {
    if (!hasCode(error, 'CACHE_DAMAGED')) throw error;
  }
  const newest = folder.newestIntact();
  const wayOut = 'restore it from a backup, or rebuild it with --recache';
  if (!newest) throw new LookstageError('CACHE_DAMAGED', `No run of the cache ${folder.name} can be read; ${wayOut}.`);
  needDynamic(folder, newest.body);
  const last = folder.nextGeneration() - 1;
  const nextKey = firstUnusedKey(folder);
  if (last === newest.generation) return { contents: { ...newest.body, nextKey }, sound: false };
  const [oldest] = folder.generations();
  return { contents: { ...newest.body, nextKey, runs: newest.body.runs.filter(({ run }) => run >= oldest) }, lost: last, sound: false };
}

/** The numbers of the loads to undo, oldest first. */
function loadsToUndo({ name, to }: CacheRollbackSettings, { contents: { runs }, lost }: Present): number[] {
  const loads = [...runs.filter(isLoad).map(({ run }) => run), ...(lost === undefined ? [] : [lost])];
  const refuse = (cause: string): never => {
    throw new LookstageError('DATA', `The cache ${name} ${cause}.`);
  };
  if (to === undefined && loads.length === 0) refuse('keeps no load to undo; to go back further, refill it with load --recache');
  if (to === undefined) return loads.slice(-1);
  const earliest = Math.min(...loads.slice(0, 1).map((run) => run - 1), ...runs.slice(0, 1).map(({ run }) => run));
  if (to < earliest) refuse(`no longer keeps the runs that followed run ${to}; the furthest it can go back is --to ${earliest}`);
  if (to > earliest && !runs.some(({ run }) => run === to)) refuse(`has no run ${to}; see its runs with cache log`);
  return loads.filter((run) => run > to);
}

/** The state that the first undone load started from or, where that is damaged, the one that the load before it left. */
async function soundBase(folder: Folder, { contents }: Present, undone: number[], job: JobScope): Promise<Provenance> {
  const first = undone.length > 0 ? folder.intact(undone[0])?.body.load : undefined;
  const before = contents.runs.findLast((run) => isLoad(run) && run.run < (undone[0] ?? Infinity));
  const previous = before && folder.intact(before.run)?.body;
  let damage: unknown = folder.damaged(manifestName(undone[0] ?? before?.run ?? 0));
  const bases = [
    // With nothing to undo, only the head may be at fault.
    ...(undone.length === 0 ? [{ state: contents.state, firstKey: contents.nextKey }] : []),
    ...(first ? [{ state: first.undo, firstKey: first.nextKey }] : []),
    ...(previous ? [{ state: previous.state, firstKey: previous.nextKey }] : []),
  ];
  for (const base of bases) {
    try {
      await checkSegments(folder, segmentsOf(base.state), job);
      return base;
    } catch (error) {
      if (!hasCode(error, 'CACHE_DAMAGED')) throw error;
      damage = explainDamage(error, folder, { ...contents, state: base.state });
    }
  }
  throw new LookstageError('CACHE_DAMAGED', printable(`The state to go back to is damaged too. ${messageOf(damage)}`), { cause: damage });
}

/** Every state that the cache has been in since `base`, as far as it is kept. A placeholder that a load filled is in its `undo`. */
function statesSince(base: Provenance, folder: Folder, { contents }: Present, undone: number[]): Provenance[] {
  const states: Provenance[] = [];
  const firstKeys = new Map([[base.state.seed, base.firstKey]]);
  const add = (state: State): void => void states.push({ state, firstKey: firstKeys.get(state.seed) ?? Infinity });
  for (const run of undone) {
    const { load, state } = folder.intact(run)?.body ?? {};
    if (!load || !state) continue;
    add(load.undo);
    if (!firstKeys.has(state.seed)) firstKeys.set(state.seed, load.nextKey);
    add(state);
  }
  add(contents.state);
  return states.filter(({ state }) => shareKeys(state, base.state));
}

/** What is damaged is passed over: its keys are then never given again, to any row. */
async function restore(base: State, since: Provenance[], folder: Folder, writer: DynamicWriter, job: JobScope): Promise<Snapshot> {
  const seen = new Set(base.segments.map(({ file }) => file));
  const undone = since
    .flatMap((from) => from.state.segments.map((info) => ({ info, from })))
    .filter(({ info: { file } }) => !seen.has(file) && seen.add(file));
  const segments = new Segments(openState(folder, base, job).handles, job.workspace);
  await segments.warm(undone.reduce((sum, { info }) => sum + info.records, 0));
  const changes = writer.layeredChanges(base, { verbatim: true });
  const remainders = new Remainders(base, segments.handles, changes);
  for (const { info, from } of undone) {
    await succeeds(async () => {
      const handles = openSegments(folder, [info]);
      await remainders.gather(handles[0], from, job.hooks.signal).finally(() => closeSegments(handles));
    });
  }
  return writer.apply({ state: base, handles: segments.handles }, changes);
}

async function countChanges(before: Snapshot, after: Snapshot, job: JobScope): Promise<RolledBack['changes']> {
  const counts = { INSERT: 0, UPDATE: 0, DELETE: 0 };
  const count = (change: keyof typeof counts): void => void counts[change]++;
  const diff = new Diff(before, after);
  for (let n = 1; diff.next(count); n++) if (n % PAUSE_EVERY === 0) await pause(job.hooks.signal);
  return { inserted: counts.INSERT, updated: counts.UPDATE, deleted: counts.DELETE };
}

export function rollBack(settings: CacheRollbackSettings, hooks: Hooks): Promise<RolledBack> {
  const { name, dryRun, target } = settings;
  return withJob(settings, hooks, async (job) => {
    const lock = await job.lock(name, dryRun ? 'read' : 'write', settings);
    const folder = job.folder(name);
    if (target) await (await import('./target-recovery.js')).settleTarget(folder, target, job);
    const present = await readPresent(folder, job);
    const { contents, sound } = present;
    const undone = loadsToUndo(settings, present);
    const none = { inserted: 0, updated: 0, deleted: 0 };
    if (undone.length === 0 && sound) return { name, undone, run: null, rows: contents.state.rows, changes: none };

    const base = await soundBase(folder, present, undone, job);
    const scope = new CommitScope(job);
    job.defer(() => scope.close());
    const writer = new DynamicWriter(scope, dryRun ? undefined : lock);
    // Where the newest manifest is lost, so is the token that the table should have.
    await writer.attach(target, name, contents, present.lost !== undefined && contents.target?.label === target?.label);
    const after = await restore(base.state, statesSince(base, folder, present, undone), folder, writer, job);
    const before = sound ? openState(folder, contents.state, job) : undefined;
    const changes = before ? await countChanges(before, after, job) : null;
    const result = { name, undone, run: null, rows: after.state.rows, changes };
    if (dryRun) return result;

    await writer.mirror(before, after, contents.nextKey);
    const runs = contents.runs.filter(({ run }) => !undone.includes(run));
    const next = { ...contents, state: await writer.compact(after), runs, load: undefined };
    const run = writer.stage(next, { kind: 'rollback', ...(changes ?? none), unchanged: 0 });
    await scope.publish(name);
    return { ...result, run };
  });
}
