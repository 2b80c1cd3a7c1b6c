// What a lookup takes of memory beside its cache: the rows that it makes, and the indexes of keys with many rows.
import type { Segments } from '../../cache/workspace.js';
import type { LookupPlan } from '../../stages/lookup/operator.js';
import type { Step } from '../../stages/step.js';
import type { JobScope } from '../scope.js';

/** A thread's own share of the limit covers the results of a unit whose rows grow by this much. */
const ORDINARY_ROW_BYTES = 256;
const MOST_RESULT_BYTES = 2 ** 26;

/** For each thread: its part of the memory for work, and of what the cache will leave free. */
export function indexMemory({ workspace, threads }: JobScope, segments: Segments): number {
  return (workspace.memory + Math.max(0, workspace.room - segments.bytes)) / threads.count;
}

/** The step that must go before a lookup whose results are so much larger than its input that those of a unit might not fit. */
export async function cutterFor({ segments, onMultiple, tests, share = 1 }: LookupPlan, job: JobScope): Promise<Step | undefined> {
  const { workspace, threads } = job;
  const meanRecord = Math.max(0, ...segments.map(({ info }) => info.recordBytes / (info.records || Infinity)));
  const takesAll = onMultiple === 'all' && tests.length === 0;
  const rowBytes = takesAll ? (await import('../../store/sweep-index.js')).bytesPerKey(segments) : meanRecord * share;
  if (rowBytes <= ORDINARY_ROW_BYTES) return undefined;
  // Each thread has up to four units under way, whose buffers may be twice what they hold.
  const resultBytes = Math.min(workspace.memory / threads.count / 8, MOST_RESULT_BYTES);
  return new (await import('../engine/cutter.js')).Cutter(workspace, Math.ceil(resultBytes / rowBytes));
}
