import { type Timeline, sameInstant } from '../../cache/dynamic/timeline.js';
import { LookstageError } from '../../rows/errors.js';
import { KEYS_PER_SHARD, type Shard } from '../../rows/shards.js';
import type { Instant } from '../../rows/time.js';

/** Hands out surrogate keys. Calling thread only. */
export class KeyCounter {
  next: number;
  private readonly end: number;

  /** Each shard has a range of its own, so that no two give the same key. */
  constructor(next: number, shard: Shard | undefined) {
    this.next = shard ? Math.max(next, shard.number * KEYS_PER_SHARD + 1) : next;
    this.end = shard ? (shard.number + 1) * KEYS_PER_SHARD : Number.MAX_SAFE_INTEGER;
  }

  /** The key that a rollback took from this row (with history: from the version at `at`), or else a new one. */
  take({ reserved }: Timeline, at: Instant | undefined): number {
    const position = reserved ? reserved.findIndex((reservation) => !at || sameInstant(reservation, at)) : -1;
    return reserved && position >= 0 ? reserved.splice(position, 1)[0].key : this.takeNew();
  }

  takeNew(): number {
    if (this.next >= this.end) throw new LookstageError('DATA', `Surrogate keys stop at ${this.end}.`);
    return this.next++;
  }
}
