import { grownInts, sharedInts } from '../../rows/bytes.js';
import type { Batch } from '../../rows/batch.js';
import { KeySet } from '../../rows/key-set.js';
import { GROUP, KEY_WHOLE, KeyEncoder, type KeyPlan } from '../../rows/keys.js';
import { type Repeats, mayRepeat } from '../../store/sweep-index.js';
import { type Step, swap } from '../step.js';
import type { LoadLayout } from './layout.js';
import { RowCheck } from './row-check.js';

/** Holds a large input back to find its repeats, so that a key that comes only once takes no memory. */
type Finder = Step & { repeats?: Repeats };

/**
 * The steps of --on-duplicate first and last, which leave one row for each key, or key and instant. The last is known only at
 * the end, so they stand either side of a barrier. A bad row goes on, for the load to reject, and displaces no other.
 */
export function duplicateSteps(
  layout: LoadLayout,
  keep: 'first' | 'last',
  onDropped: (rows: number) => void,
  sweepFor: (key: KeyPlan, rows: number) => Promise<Finder | undefined>,
): Step[] {
  const instant = layout.time && layout.once === 'instant' ? [layout.time] : [];
  const plan = { ...layout.key, parts: [...layout.key.parts, ...instant] };
  const keys = new KeyEncoder(plan);
  const check = new RowCheck(layout);
  const distinct = new KeySet();
  /** By key: how many of its rows are still to come, or with `first`, whether it has come. */
  let counts = sharedInts(64);
  let finder: Finder | undefined;
  const expect: Step['expect'] = async (rows) => (finder ? undefined : (finder = await sweepFor(plan, rows)));

  function forEachKey(batch: Batch, visit: (row: number, key: number) => void): void {
    const repeats = finder?.repeats;
    for (let from = 0; from < batch.rows; from += GROUP) {
      keys.encode(batch, from, Math.min(batch.rows, from + GROUP));
      for (let i = 0; i < keys.count; i++) {
        const sound = keys.states[i] === KEY_WHOLE && check.fault(batch, from + i) === undefined;
        const key = !sound ? -1 : repeats && !mayRepeat(repeats, keys.hashes[i]) ? distinct.find(keys, i) : distinct.add(keys, i);
        counts = grownInts(counts, key + 1);
        visit(from + i, key);
      }
    }
  }

  const counting: Step = {
    async ordered({ batch }) {
      forEachKey(batch, (_, key) => key >= 0 && counts[key]++);
    },
  };
  const picking: Step = {
    async ordered(parcel) {
      const { batch } = parcel;
      const out = parcel.spare.reset(batch.width);
      forEachKey(batch, (row, key) => {
        if (key >= 0 && (keep === 'last' ? --counts[key] : counts[key]++) > 0) return;
        out.beginRow(batch.lines[row]);
        out.addFields(batch, row, 0, batch.width);
        out.endRow();
      });
      onDropped(batch.rows - out.rows);
      swap(parcel);
    },
  };
  return keep === 'last' ? [{ ...counting, expect }, { barrier: true }, picking] : [{ ...picking, expect }];
}
