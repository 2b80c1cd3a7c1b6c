import type { Keys } from '../rows/keys.js';
import { WINDOW, offsetOf, recordSize, windowOf } from './format.js';
import { type Layer, Table } from './table.js';

/** So many records in a row may be passed over, because a later segment has their keys or the input lacks them. */
const LOOK_AHEAD = 8;
const MOST_STRETCH = 2 ** 18;

/**
 * A table for keys that come in the order of its oldest segment, which has one record for each key. It looks for a key just
 * after the last one found, and asks that segment's index only where it is not there. So the index need not be in memory.
 */
export class FollowingTable extends Table {
  /** The ref of the record after the one last found, or 0. */
  private next = 0;
  /** How many keys have been found since the index was last right. Reading ahead grows with it. */
  private streak = 0;
  /** The offset from which the records that have been read ahead may run out. */
  private readTo = 0;

  protected override search(keys: Keys, count: number, layer: Layer): number {
    if (layer.index > 0) return super.search(keys, count, layer);
    const { open, region, offset } = this;
    this.readTo = 0;
    for (let n = 0; n < count; n++) {
      const i = open[n];
      if (this.next !== 0 && this.follow(keys, i, count - n, layer)) {
        this.list[i] = 0;
        this.streak++;
      } else {
        open[0] = i;
        if (super.search(keys, 1, layer) > 0) continue;
        this.streak = this.readTo = 0;
      }
      const record = this.record(i);
      const after = offset[i] + recordSize(this.regions[region[i]].view, record);
      this.next = after < WINDOW ? ((region[i] - 1) << 28) | (after >> 2) : 0;
    }
    return 0;
  }

  private follow(keys: Keys, i: number, keysLeft: number, { meanRecord }: Layer): boolean {
    const number = 1 + windowOf(this.next);
    const region = this.regions[number];
    for (let ref = this.next, offset = offsetOf(ref), tries = 0; tries < LOOK_AHEAD && offset < region.size; tries++) {
      if (offset >= this.readTo && !region.resident) {
        this.readTo = offset + Math.min((Math.min(keysLeft, this.streak) + LOOK_AHEAD) * meanRecord, MOST_STRETCH);
        region.readStretch(offset, this.readTo + Math.min(meanRecord * 2, MOST_STRETCH));
      }
      if (this.take(keys, i, 0, ref)) return true;
      const record = this.fetch(number, offset);
      const size = recordSize(region.view, record);
      offset += size;
      ref = (ref + (size >> 2)) | 0;
    }
    return false;
  }
}
