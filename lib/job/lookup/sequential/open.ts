// Opens a sequential cache: a new one, or what earlier runs have left under its name.
import type { Contents, State } from '../../../cache/contents.js';
import type { OpenCache } from '../../../cache/open.js';
import { findName } from '../../../rows/schema.js';
import { planRecords } from '../build.js';
import { watchSource } from '../freshness.js';
import type { Reference } from '../reference.js';
import type { JobScope } from '../../scope.js';
import { type Asker, openAsker } from './askers.js';
import { type Keeper, SequentialCache } from './cache.js';
import { PartialKeeper } from './keeper.js';
import { type Obtained, annotate, examine } from '../static-cache.js';

async function start(reference: Reference, asker: Asker, job: JobScope, keeper?: Keeper): Promise<SequentialCache> {
  try {
    return new SequentialCache(reference, planRecords(reference, await asker.columns(), reference.from.label).state, asker, job, keeper);
  } catch (error) {
    await asker.close().catch(() => {});
    throw error;
  }
}

/** `ordered` says that the order of a key's rows counts. */
export async function openUnnamed(reference: Reference, ordered: boolean, job: JobScope): Promise<SequentialCache> {
  return start(reference, await openAsker(reference, ordered, job), job);
}

/** The state in which a stored cache goes on. A function's rows lacked any column that it does not have yet. */
function resumed({ state }: Contents, { from, named = [] }: Reference): State {
  const { definition } = state;
  const held = definition.columns.map(({ name }) => name);
  const more = from.kind === 'function' ? named.filter((name, i) => findName([...held, ...named.slice(0, i)], name) < 0) : [];
  return { ...state, definition: { ...definition, columns: [...definition.columns, ...more.map((name) => ({ name }))] } };
}

/** A whole cache that is fresh serves as it is. */
export async function obtainPartial(reference: Reference, name: string, job: JobScope): Promise<Obtained<OpenCache | SequentialCache>> {
  const folder = job.folder(name, reference.fileMode);
  const { cache, holds, exists, reason, origin } = await examine(reference, folder, job, true);
  if (holds && cache && cache.contents.kind === 'static') {
    await annotate(cache, origin, reference, folder, job);
    return { cache, status: 'reused', reason };
  }
  const generation = cache?.generation ?? 0;
  if (holds && cache && cache.contents.state.segments.length > 0) {
    const { contents } = cache;
    const columns = contents.origin?.narrowed ? contents.state.definition.columns.map((column) => column.name) : undefined;
    const recipe = { ...reference, columns };
    const keeper = new PartialKeeper(recipe, folder, job, { generation }, cache);
    const asker = await openAsker(recipe, true, job).catch((error: unknown) => (cache.close(), Promise.reject(error)));
    return { cache: new SequentialCache(recipe, resumed(contents, recipe), asker, job, keeper), status: 'reused', reason };
  }
  cache?.close();
  const watch = await watchSource(reference, job);
  // These run their queries as they are opened.
  if (reference.from.kind === 'sql' || reference.from.kind === 'cache') await watch.beforeRead();
  const keeper = new PartialKeeper(reference, folder, job, { generation, old: cache?.contents, watch });
  const started = await start(reference, await openAsker(reference, true, job, watch.onBytes), job, keeper);
  return { cache: started, status: exists ? 'rebuilt' : 'built', reason: holds ? 'it held nothing' : reason };
}
