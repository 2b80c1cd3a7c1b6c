// A load that has been committed can be run again for its output alone.
import { type Contents, type Run, type State, isLoad } from '../../cache/contents.js';
import type { Folder, OpenCache } from '../../cache/open.js';
import type { LoadSettings } from '../../options/load.js';
import { newDigest } from '../../rows/digest.js';
import { LookstageError, shown } from '../../rows/errors.js';
import type { Column } from '../../rows/schema.js';
import type { Instant } from '../../rows/time.js';
import { projectStep } from '../../stages/project.js';
import type { Step } from '../../stages/step.js';

/** The name under which a load is recorded. An automatic one comes from its job's attempt and its place in the job. */
interface RunName {
  id: string;
  automatic: boolean;
}

/** A committed run, and what it started on. */
export interface Replay {
  run: number;
  folder: Folder;
  state: State;
  nextKey: number;
  now: Instant;
}

export interface Naming {
  id: string;
  /** They go before the load. */
  steps: Step[];
  /** Of the input, once it has passed those steps. */
  digest(): string;
  /** The run that this one repeats, if any. Call it when the load starts. */
  replay(): Replay | undefined;
}

/** The kept run that a load of this name may be a repeat of. */
export function earlierRun({ runs }: Contents, { id, automatic }: RunName): Run | undefined {
  const loads = runs.filter(isLoad);
  const earlier = loads.findLast((run) => run.id === id);
  // Once another load has moved the cache on, the job's input is news again.
  const attempt = id.slice(0, id.lastIndexOf(' '));
  return automatic && earlier && loads.some((run) => run.run > earlier.run && !run.id?.startsWith(attempt)) ? undefined : earlier;
}

/** The digest is of the rows that reach the load, and the options that decide what they do. How they were cut or quoted does not count. */
export async function nameLoad(settings: LoadSettings, columns: Column[], name: RunName, cache: OpenCache | undefined): Promise<Naming> {
  const { key, full, mode, opColumn, ignore, ignoreNull, fixed, overwrite, updateWhen, trimValues, onDuplicate, firstValidFrom } = settings;
  const compared = [ignore, ignoreNull, fixed, overwrite, updateWhen, trimValues];
  const rules = [key, full, mode, opColumn, ...compared, onDuplicate, firstValidFrom, settings.columns];
  const hash = await newDigest();
  hash.update(Buffer.from(JSON.stringify([columns.map((column) => column.name), rules, name.automatic && settings.at])));
  const hashing: Step = { ...projectStep(columns.map((_, i) => i)), ordered: async ({ batch }) => void hash.update(batch.contents()) };
  const earlier = cache && earlierRun(cache.contents, name);
  const folder = cache?.folder;

  function replay(): Replay | undefined {
    if (!earlier || !folder) return undefined;
    const { load, state } = folder.read(earlier.run).body;
    if (load?.digest === hash.text())
      return { run: earlier.run, folder, state: load.start, nextKey: load.nextKey, now: state.time as Instant };
    if (name.automatic) return undefined;
    const wayOut = 'give this load another --run-id, or undo that one with cache rollback';
    const cause = `The run ${shown(name.id)} of the cache ${folder.name} had other input or options`;
    throw new LookstageError('CACHE_MISMATCH', `${cause}; ${wayOut}.`);
  }

  // Whether it is a repeat is known only once the whole input has been seen.
  return { id: name.id, steps: earlier ? [hashing, { barrier: true }] : [hashing], digest: hash.text, replay };
}
