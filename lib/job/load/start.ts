// What a load starts from: its cache, the table that it adopts, or nothing.
import { type Contents, type State, emptyState } from '../../cache/contents.js';
import type { Definition } from '../../cache/definition.js';
import { adoptedDefinition, agreedDefinition, checkNames, statedDefinition } from '../../cache/dynamic/dimension.js';
import { type Folder, type OpenCache, firstUnusedKey, holdsHistory, missingCache, openNamed } from '../../cache/open.js';
import type { SourceSpec } from '../../connectors/connector.js';
import type { LoadSettings } from '../../options/load.js';
import type { BadRow } from '../../rows/batch.js';
import { LookstageError, hasCode, printable } from '../../rows/errors.js';
import { randomSeed } from '../../rows/keys.js';
import type { Parcel } from '../../stages/step.js';
import type { DynamicWriter, Snapshot } from './dynamic-cache.js';
import type { Shape } from '../lookup/binding.js';
import type { CommitScope, JobScope } from '../scope.js';
import { drain, valueFormatOf, openSource } from '../io/sources.js';
import type { CacheStats } from '../stats.js';
import type { TargetTable } from './target.js';

export interface LoadStart extends Snapshot {
  /** The cache as it was committed, unless it is missing or damaged. */
  previous?: OpenCache;
  /** What of it can still be read. */
  kept?: Contents;
  /** What the target holds, where that is known. */
  mirrored?: Snapshot;
  /** What a rollback of this load restores. */
  undo: State;
  nextKey: number;
  status: CacheStats['status'];
  reason: string;
}

type Found = Pick<LoadStart, 'previous' | 'kept'> & { exists: boolean; nextKey?: number };

function mismatch(message: string): LookstageError {
  return new LookstageError('CACHE_MISMATCH', message);
}

async function adopt(
  from: SourceSpec,
  stated: Definition,
  settings: LoadSettings,
  writer: DynamicWriter,
  job: JobScope,
): Promise<Snapshot & { nextKey: number }> {
  const name = settings.cache ?? from.label;
  const { Adoption } = await import('../../stages/adoption/adoption.js');
  return job.timed('build', name, async () => {
    const source = await openSource(from, { wanted: stated.key.map((column) => settings.rename.get(column) ?? column) }, job);
    try {
      const state = emptyState(adoptedDefinition(stated, source.columns, from.label, settings), randomSeed());
      // A difference from the input is refused before the table is read.
      agreedDefinition(state.definition, stated, settings, name);
      const changes = writer.layeredChanges(state, { verbatim: true });
      const adoption = new Adoption(state, source.columns, changes, job.workspace);
      const ordered = ({ batch }: Parcel): Promise<BadRow[]> => adoption.add(batch);
      await drain(source, [], { ordered }, job, { kind: 'build', name });
      await adoption.finish();
      const adopted = await writer.apply({ state, handles: [] }, changes);
      await adoption.check(adopted.handles);
      return { ...adopted, nextKey: adoption.highestKey + 1 };
    } finally {
      await source.close();
    }
  });
}

/** With --recache a damaged cache is no obstacle, but the keys that it gave stay used. */
async function openPrevious(folder: Folder, recache: boolean, job: JobScope): Promise<Found> {
  try {
    const previous = await openNamed(folder, job.workspace);
    return { previous, kept: previous?.contents, exists: previous !== undefined, nextKey: previous?.contents.nextKey };
  } catch (error) {
    if (!recache || !hasCode(error, 'CACHE_DAMAGED') || !holdsHistory(folder)) throw error;
    const newest = folder.newestIntact()?.body;
    return { kept: newest && { ...newest, runs: [] }, exists: true, nextKey: firstUnusedKey(folder) };
  }
}

/** The table that a new or replaced cache is filled from. A target that has rows is the truth, unless it only follows the cache. */
function originOf(
  { cache, from, recache }: LoadSettings,
  table: TargetTable | undefined,
  kept: Contents | undefined,
): SourceSpec | undefined {
  if (!table) return from;
  const target = { ...table.location, read: {} };
  if (table.empty) return from ?? (recache && table.exists ? target : undefined);
  if (!from || !recache || (from.kind === 'database' && from.address === target.address && from.subject === target.subject)) return target;
  if (table.isInStep(kept?.target)) return from;
  const cause = `--recache from ${from.label} would overwrite rows of ${target.label} that the cache ${cache} did not write`;
  throw mismatch(printable(`${cause}; leave out --from to refill the cache from that table, or empty the table.`));
}

export async function startLoad(settings: LoadSettings, input: Shape, writer: DynamicWriter, scope: CommitScope): Promise<LoadStart> {
  const { job } = scope;
  const { cache: name, recache } = settings;
  const folder = name === undefined ? undefined : job.folder(name);
  const { previous, kept, exists, nextKey: unused = 1 }: Found = folder ? await openPrevious(folder, recache, job) : { exists: false };
  scope.defer(() => previous?.close());
  if (kept && kept.kind !== 'dynamic') {
    throw mismatch(`The cache ${name} is a static one, built from a reference; load into another name, or remove it with cache clear.`);
  }
  const table = await writer.attach(settings.target, name ?? '', kept, recache);
  const from = previous && !recache ? undefined : originOf(settings, table, kept);
  const leastKey = Math.max(unused, table?.nextKey ?? 1);
  const committed = previous && { state: previous.contents.state, handles: previous.segments.handles };
  if (recache && !from) {
    throw mismatch(`--recache would replace the cache ${name} with nothing; give the table to fill it from with --from or --target.`);
  }
  const remembered = kept?.state.definition;
  const format = valueFormatOf(undefined, input.format, settings);
  const stated = checkNames(statedDefinition(settings, input.columns, input.label, format, remembered));
  const label = name ?? from?.label ?? '';
  const agreed = (state: State): State => ({ ...state, definition: agreedDefinition(state.definition, stated, settings, label) });

  if (committed && !recache) {
    const { state, handles } = committed;
    const how = { status: 'reused', reason: 'it is a dynamic cache' } as const;
    return { previous, kept, state: agreed(state), handles, mirrored: committed, undo: state, nextKey: leastKey, ...how };
  }
  if (from) {
    const { state, handles, nextKey } = await adopt(from, stated, settings, writer, job);
    const undo = previous?.contents.state ?? state;
    const mirrored = from === settings.from ? committed : { state, handles };
    const how = { status: exists ? 'rebuilt' : 'built', reason: `${exists ? '--recache' : 'filled'} from ${from.label}` } as const;
    return { previous, kept, state: agreed(state), handles, mirrored, undo, nextKey: Math.max(nextKey, leastKey), ...how };
  }
  if ((settings.history || settings.surrogateKey !== undefined) && !settings.create && !table?.exists) {
    const wayOut = 'fill it with --from, or give --create to start its history and keys from nothing';
    if (folder) throw missingCache(folder, `check --cache-dir${table ? ' and --target' : ''}, ${wayOut}`);
    if (table) {
      throw new LookstageError('CACHE_MISSING', `There is no table ${printable(table.location.label)}; check --target, ${wayOut}.`);
    }
  }
  const state = emptyState(stated, randomSeed());
  return { state, handles: [], undo: state, nextKey: leastKey, status: 'built', reason: 'it starts empty' };
}
