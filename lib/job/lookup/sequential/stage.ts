// A lookup in a cache that does not hold every key: before a batch is looked up, its keys are asked for.
import type { State } from '../../../cache/contents.js';
import type { OpenCache } from '../../../cache/open.js';
import { Wanted } from '../../../cache/partial.js';
import { Segments } from '../../../cache/workspace.js';
import type { Source, Unit } from '../../../connectors/connector.js';
import type { LookupSettings } from '../../../options/lookup.js';
import { LookstageError, printable, shown } from '../../../rows/errors.js';
import { KeyEncoder } from '../../../rows/keys.js';
import { type LookupOutcome, type LookupPlan, lookupOperator } from '../../../stages/lookup/operator.js';
import type { Operator, Step } from '../../../stages/step.js';
import { type EndStep, flow } from '../../engine/flow.js';
import { type LookupBinding, type Shape, bindLookup } from '../binding.js';
import { type BoundStage, lookupStage } from '../stage.js';
import { LookupTally } from '../tally.js';
import type { CommitScope, JobScope } from '../../scope.js';
import type { Asking, SequentialCache } from './cache.js';
import { valueFormatOf } from '../../io/sources.js';
import type { Spool } from '../../engine/spool.js';

function bind(settings: LookupSettings, input: Shape, state: State, label: string): LookupBinding {
  return bindLookup(settings, { ...input, format: valueFormatOf(undefined, input.format, settings) }, { kind: 'partial', state }, label);
}

function askingOf(settings: LookupSettings, input: Shape, { key }: LookupPlan): Asking {
  const { memory, overflow, build } = settings;
  return {
    memory,
    overflow,
    keys: new KeyEncoder(key),
    format: valueFormatOf(undefined, input.format, settings),
    expected: 0,
    keeps: build !== 'none',
  };
}

/** The lookup runs in the ordered part, since the segments that hold a batch's keys may be gone by the next batch. */
export function sequentialStage(
  settings: LookupSettings,
  input: Shape,
  cache: SequentialCache,
  scope: CommitScope,
  mapping: string,
): BoundStage {
  const { label, reference } = cache;
  let { state } = cache;
  const { columns, plan: first } = bind(settings, input, state, label);
  const asking = askingOf(settings, input, first);
  const tally = new LookupTally(mapping, reference.name ?? label);
  let plan = first;
  let operator: Operator<LookupOutcome> | undefined;

  function rebind(): LookupPlan {
    const bound = bind(settings, input, (state = cache.state), label);
    const added = bound.columns.find(({ name }, i) => name !== columns[i]?.name);
    if (!added) return bound.plan;
    const wayOut = 'name the columns in --return, or give every row every property, null if need be';
    const fault = `A row of ${reference.from.label} brings the column ${shown(added.name)}, which its first rows lack`;
    throw new LookstageError('DATA', printable(`${fault}; ${wayOut}.`));
  }

  function current(): Operator<LookupOutcome> {
    const segments = cache.handles;
    const same = segments.length === plan.segments.length && segments.every((handle, i) => handle === plan.segments[i]);
    if (operator && same && state === cache.state) return operator;
    plan = { ...(state === cache.state ? plan : rebind()), segments, indexMemory: scope.job.workspace.memory };
    return (operator = lookupOperator(plan));
  }

  const step: Step = {
    clock: tally.stats,
    expect: async (rows) => void (asking.expected = rows),
    async ordered(parcel, _, indexed) {
      const outcome = await cache.holding(parcel.batch, asking, () => current()(parcel, indexed));
      tally.count(outcome);
      return outcome.bad;
    },
  };
  scope.beforeCommit.push(() => cache.save());

  function conclude(): void {
    const segments = new Segments(cache.handles, scope.job.workspace);
    segments.release();
    tally.conclude({ contents: cache.contents, segments });
  }

  return { steps: [step], columns, stats: tally.stats, conclude };
}

/** A step that asks a function for the keys that pass, until it has returned a row. It leaves the rows as they are. */
export function learnColumns(settings: LookupSettings, input: Shape, cache: SequentialCache): EndStep {
  const bare = { ...settings, return: [], default: new Map(), matched: undefined };
  // The answers stay even under --build none, for the lookup that follows.
  const asking = { ...askingOf(settings, input, bind(bare, input, cache.state, cache.label).plan), keeps: true };
  return { ordered: async ({ batch }) => (cache.knowsColumns ? undefined : cache.holding(batch, asking, () => {})) };
}

/** Shows the source's first units to `step` until `enough`, and returns a source that yields them all again, then the rest. */
export async function readAhead(source: Source, step: EndStep, enough: () => boolean, spool: Spool, job: JobScope): Promise<Source> {
  const { label, columns, size } = source;
  const units: Unit[] = [];
  let ended = false;
  const head: Source['read'] = async (batch) => {
    if (enough()) return undefined;
    const unit = await source.read(batch);
    ended = !unit;
    if (!unit) return undefined;
    units.push(unit);
    await spool.add({ batch, label, firstLine: 0 });
    return unit;
  };
  const close = async (): Promise<void> => {};
  // Bad rows come again with their units.
  await flow({ label, columns, read: head, close }, [], step, { threads: job.threads, signal: job.hooks.signal, reject: close });
  const again = spool.source(label);
  let next = 0;
  const read: Source['read'] = async (into) => {
    if (await again.read(into)) return units[next++];
    return ended ? undefined : source.read(into);
  };
  return { label, columns, size, read, close };
}

/** A partial cache that is read as it stands has nobody to ask, and a key that it was never asked for is no miss. */
export async function partialStage(
  settings: LookupSettings,
  input: Shape,
  cache: OpenCache,
  scope: CommitScope,
  mapping: string,
): Promise<BoundStage> {
  const stage = await lookupStage(settings, input, cache, scope, mapping);
  const { key } = stage;
  const keys = new KeyEncoder(key);
  const check: Step = {
    async ordered({ batch, label, firstLine }) {
      const row = new Wanted(batch, keys, cache.segments.handles, key.seed).rows.at(0);
      if (row === undefined) return;
      const values =
        keys
          .values(batch, row)
          .map((value, i) => `${key.parts[i].name} ${shown(value)}`)
          .join(', ') || 'any row';
      const fault = `${label}, line ${firstLine + batch.lines[row]}: ${cache.label} is partial and was never asked for ${values}`;
      throw new LookstageError('CACHE_MISSING', printable(`${fault}; give --from, or build it whole with cache build.`));
    },
  };
  return { ...stage, steps: [check, ...stage.steps] };
}
