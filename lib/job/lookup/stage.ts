import { type Definition, ownFields } from '../../cache/definition.js';
import type { OpenCache } from '../../cache/open.js';
import type { Segments } from '../../cache/workspace.js';
import type { LookupSettings } from '../../options/lookup.js';
import type { KeyPlan } from '../../rows/keys.js';
import type { Column } from '../../rows/schema.js';
import { REFERENCE } from '../../stages/lookup/joiner.js';
import { type LookupOutcome, type LookupPlan, withSharedRanges } from '../../stages/lookup/operator.js';
import type { Parcel, Step } from '../../stages/step.js';
import type { SegmentHandle } from '../../store/segment.js';
import { type Shape, bindLookup } from './binding.js';
import { cutterFor, indexRoom, onCallingThread } from './footprint.js';
import type { CommitScope } from '../scope.js';
import { valueFormatOf } from '../io/sources.js';
import type { StageStats } from '../stats.js';
import type { Sweep } from '../engine/sweep.js';
import { LookupTally } from './tally.js';

/** A stage that is ready for rows. */
export interface BoundStage {
  steps: Step[];
  columns: Column[];
  stats: StageStats;
  /** Called when all rows have passed, or the mapping has failed. */
  conclude?(): void;
  /** Adds the way out to an error that concerns this stage. */
  explain?(error: unknown): unknown;
}

/** A plan that follows its cache into memory: the same object until more of the cache is resident. */
export function following<Plan extends { segments: SegmentHandle[] }>(plan: Plan, segments: Segments): () => Plan {
  return () => (plan.segments === segments.handles ? plan : (plan = { ...plan, segments: segments.handles }));
}

/** How many of a row's fields, from its first, the lookup returns or tests. */
function fieldsRead({ hit, tests }: LookupPlan): number {
  const ends = hit.flatMap((from, i) => (i % 3 === 0 && from === REFERENCE ? [hit[i + 1] + hit[i + 2]] : []));
  return Math.max(0, ...ends, ...tests.map(({ field }) => field + 1));
}

/** Takes all columns to be of one length, and the key and the offsets to be as long as two more. */
function shareRead(plan: LookupPlan, definition: Definition): number {
  return (fieldsRead(plan) + 2) / (ownFields(definition) + definition.columns.length + 2);
}

export async function lookupStage(
  settings: LookupSettings,
  input: Shape,
  cache: OpenCache,
  scope: CommitScope,
  mapping: string,
): Promise<BoundStage & { key: KeyPlan }> {
  const { segments, contents, label } = cache;
  const format = valueFormatOf(undefined, input.format, settings, settings.from ? {} : contents.state.definition.format);
  const bound = bindLookup(settings, { ...input, format }, contents, label);
  const share = shareRead(bound.plan, contents.state.definition);
  const { indexMemory, alone } = await indexRoom(bound.plan, segments, scope.job);
  const plan: () => LookupPlan = following({ ...bound.plan, share, indexMemory }, segments);
  const tally = new LookupTally(mapping, cache.folder?.name ?? label);
  segments.checkFits(label, settings);
  const { key } = bound.plan;
  let sweep: Sweep | undefined;
  let keyless: LookupPlan | undefined;
  let cutter: Step | undefined;
  let step: Step<LookupOutcome> = {
    plan: () => keyless ?? sweep?.around(plan()) ?? plan(),
    async expect(rows) {
      if (sweep) return undefined;
      const keyed = key.parts.length > 0;
      if (keyed && contents.kind !== 'partial' && rows >= segments.rowsWorthSweeping && !segments.fits(settings.memory)) {
        const { Sweep } = await import('../engine/sweep.js');
        // Sorting a key's rows, as ranges and --order-by do, copies them whole.
        const trims = contents.kind === 'static' && bound.plan.orders.length === 0 && bound.plan.tests.length === 0;
        const fields = trims ? fieldsRead(bound.plan) : undefined;
        const candidate = new Sweep(scope, { key, segments, limit: settings.memory, fields, isLoad: false, clock: tally.stats });
        if (candidate.gathers) return (sweep = candidate);
      }
      // With no key, every row searches the whole reference.
      await segments.warm(keyed ? rows : Infinity, settings.memory);
      if (!keyed) keyless ??= withSharedRanges(plan());
      return cutter ? undefined : (cutter = await cutterFor(plan(), scope.job));
    },
    count: tally.count,
  };
  if (alone) step = onCallingThread(step);
  if (settings.onMiss === 'insert') {
    const segmentsFor = (parcel: Parcel): SegmentHandle[] => sweep?.gathered(parcel) ?? segments.handles;
    step = await (await import('./placeholders.js')).withPlaceholders(step, plan, segmentsFor, cache, tally, scope, settings.target);
  }
  return {
    steps: [{ ...step, clock: tally.stats }],
    key,
    columns: bound.columns,
    stats: tally.stats,
    conclude: () => tally.conclude(cache),
  };
}
