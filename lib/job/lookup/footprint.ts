// What a lookup takes of memory beside its cache: the rows that it makes, and the indexes of keys with many rows.
import type { Segments } from '../../cache/workspace.js';
import { FEW_ROWS, ORDER_BYTES, RANGE_BYTES, TREE_BYTES } from '../../stages/lookup/index-budget.js';
import type { LookupPlan } from '../../stages/lookup/operator.js';
import type { Operator, OperatorPlan, Outcome, Step } from '../../stages/step.js';
import type { SegmentHandle } from '../../store/segment.js';
import { operatorFor } from '../engine/tasks.js';
import type { JobScope } from '../scope.js';

/** A thread's own share of the limit covers the results of a unit whose rows grow by this much. */
const ORDINARY_ROW_BYTES = 256;
const MOST_RESULT_BYTES = 2 ** 26;

const meanRecord = (segments: SegmentHandle[]): number =>
  Math.max(0, ...segments.map(({ info }) => info.recordBytes / (info.records || 1)));

const bytesPerKey = async (segments: SegmentHandle[]): Promise<number> =>
  (await import('../../store/sweep-index.js')).bytesPerKey(segments);

/**
 * Each thread builds its own indexes, in its part of the memory for work and of what the cache will leave free.
 * Where they are large and would not fit so many times, the lookup runs `alone` on the calling thread.
 */
export async function indexRoom(
  { key, tests, orders, dynamic }: LookupPlan,
  { handles, bytes }: Segments,
  { workspace, threads, leeway }: JobScope,
): Promise<{ indexMemory: number; alone: boolean }> {
  const room = workspace.memory + leeway + Math.max(0, workspace.room - bytes);
  const byRange = tests.some(({ operator }) => /[<>]/.test(operator));
  const rowBytes = byRange ? RANGE_BYTES : orders.length > 0 ? ORDER_BYTES : 0;
  // With no key the ranges are sorted once, and a thread adds only a tree over them.
  const shared = byRange && key.parts.length === 0;
  const rows = dynamic ? 0 : handles.reduce((sum, { info }) => sum + info.records, 0);
  const crowded = rows * (rowBytes + (threads.count - 1) * (shared ? TREE_BYTES : rowBytes)) > room;
  const alone = threads.count > 1 && crowded && (await bytesPerKey(handles)) > meanRecord(handles) * FEW_ROWS;
  return { indexMemory: alone || shared ? room : room / threads.count, alone };
}

/** The same step, with its parallel part run in order. */
export function onCallingThread<Result extends Outcome>({ plan, count, ...rest }: Step<Result>): Step<Result> {
  let current: { plan: OperatorPlan; operator: Operator } | undefined;
  return {
    ...rest,
    async ordered(parcel, _, indexed) {
      const wanted = plan?.() as OperatorPlan;
      if (current?.plan !== wanted) current = { plan: wanted, operator: operatorFor(wanted) };
      const outcome = current.operator(parcel, indexed) as Result;
      count?.(outcome);
      return outcome.bad;
    },
  };
}

/** The step that must go before a lookup whose results are so much larger than its input that those of a unit might not fit. */
export async function cutterFor({ segments, onMultiple, tests, share = 1 }: LookupPlan, job: JobScope): Promise<Step | undefined> {
  const { workspace, threads } = job;
  const takesAll = onMultiple === 'all' && tests.length === 0;
  const rowBytes = takesAll ? await bytesPerKey(segments) : meanRecord(segments) * share;
  if (rowBytes <= ORDINARY_ROW_BYTES) return undefined;
  // Each thread has up to four units under way, whose buffers may be twice what they hold.
  const resultBytes = Math.min(workspace.memory / threads.count / 8, MOST_RESULT_BYTES);
  return new (await import('../engine/cutter.js')).Cutter(workspace, Math.ceil(resultBytes / rowBytes));
}
