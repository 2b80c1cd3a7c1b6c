import { nearMisses } from '../../cache/near-misses.js';
import type { OpenCache } from '../../cache/open.js';
import type { LookupOutcome } from '../../stages/lookup/operator.js';
import type { LookupStats, Miss } from '../stats.js';

const MISSES_SHOWN = 5;
const MISSES_COUNTED = 4096;

/** Adds up the outcomes of a lookup stage. */
export class LookupTally {
  readonly stats: LookupStats;
  private readonly misses = new Map<string, Miss>();

  constructor(mapping: string, cache: string) {
    this.stats = { kind: 'lookup', mapping, cache, read: 0, matched: 0, missed: 0, placeholders: 0, rejected: 0, misses: [], ms: 0 };
  }

  readonly count = ({ read, matched, missed, misses }: LookupOutcome): void => {
    this.stats.read += read;
    this.stats.matched += matched;
    this.stats.missed += missed;
    for (const { key, count } of misses) {
      const text = JSON.stringify(key);
      const known = this.misses.get(text);
      if (known) known.count += count;
      else if (count > 1 || this.misses.size < MISSES_COUNTED) this.misses.set(text, { key, count });
    }
  };

  /** Picks the commonest misses, and looks in the cache, if there is one, for what they nearly matched. */
  conclude(cache?: Pick<OpenCache, 'contents' | 'segments'>): void {
    const commonest = [...this.misses.values()].sort((a, b) => b.count - a.count).slice(0, MISSES_SHOWN);
    const keys = commonest.map(({ key }) => key);
    const near = cache && keys.length > 0 ? nearMisses(cache.contents, cache.segments.handles, keys) : [];
    this.stats.misses = commonest.map((miss, i) => (near[i] ? { ...miss, near: near[i] } : miss));
  }
}
