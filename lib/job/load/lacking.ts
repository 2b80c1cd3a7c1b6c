import { entryRanges } from '../../cache/dynamic/entry-cursor.js';
import type { OrdinalSet } from '../../cache/dynamic/ordinals.js';
import { Batch } from '../../rows/batch.js';
import { ByteBuffer } from '../../rows/bytes.js';
import type { LackingOutcome, LackingPlan } from '../../stages/load/lacking.js';
import { Spill } from '../../store/spill.js';
import type { JobScope } from '../scope.js';
import type { Snapshot } from './dynamic-cache.js';

const RANGE_BYTES = 2 ** 23;
/** So many ranges are searched at once, and their findings held. */
const ROUND = 16;

/** The live keys that a full load did not meet, in order of ordinal. */
export class LackingKeys {
  count = 0;
  /** Chunks of pairs: a region and an offset. */
  private readonly places: Spill;
  private chunk = 0;
  private rest = new Int32Array(0);

  constructor(private readonly job: JobScope) {
    this.places = new Spill(job.workspace.scratch, job.workspace.memory / 16);
  }

  /** Searches the cache on all threads. A range whose keys were all met is not read. */
  async find({ state, handles: segments }: Snapshot, met: OrdinalSet, closing: LackingPlan['closing']): Promise<void> {
    const { threads, hooks } = this.job;
    const ranges = entryRanges(segments, state.ordinals, RANGE_BYTES).filter(({ from, to }) => !met.hasAll(from, to));
    const work = { batch: new Batch(), spare: new Batch(), notes: new ByteBuffer() };
    for (let first = 0; first < ranges.length; first += ROUND) {
      hooks.signal?.throwIfAborted();
      const searches = ranges.slice(first, first + ROUND).map((range) => {
        const plan: LackingPlan = { kind: 'lacking', segments, range, met: met.words, closing };
        return threads.section([{ plan, indexed: false }], work, -1);
      });
      // No file may be closed while a thread still reads it.
      await Promise.allSettled(searches);
      for (const search of searches) {
        const { places } = (await search)[0].outcome as LackingOutcome;
        this.count += places.length / 2;
        if (places.length > 0) await this.places.add(new Uint8Array(places.buffer));
      }
    }
  }

  /** Hands the next keys to `remove`, for as long as it returns true. */
  take(remove: (region: number, offset: number) => boolean): void {
    if (this.rest.length === 0 && this.chunk < this.places.length) {
      const bytes = this.places.get(this.chunk++);
      this.rest = new Int32Array(bytes.buffer as ArrayBuffer, 0, bytes.length / 4);
    }
    let at = 0;
    for (let more = true; more && at < this.rest.length; at += 2) more = remove(this.rest[at], this.rest[at + 1]);
    this.rest = this.rest.subarray(at);
  }
}
