import { OrdinalMap, OrdinalSet } from '../../cache/dynamic/ordinals.js';
import { grownInts, sharedInts } from '../../rows/bytes.js';
import { KeySet } from '../../rows/key-set.js';
import { KEY_WHOLE, Keys, randomSeed } from '../../rows/keys.js';
import type { Instant } from '../../rows/time.js';

/** The line on which this run first met each key, or with `byInstant` each key and instant. */
export class Visits {
  private readonly byInstant: boolean;
  readonly met: OrdinalSet;
  /** By ordinal: the line, then with `byInstant` the instant of that line. Further instants of a key go to `later`. */
  private readonly first: OrdinalMap;
  private readonly later = new KeySet();
  private laterLines = sharedInts(64);
  private readonly key = new Keys();
  private readonly seed = randomSeed();

  constructor(ordinals: number, byInstant: boolean, memory: number) {
    this.byInstant = byInstant;
    this.met = new OrdinalSet(ordinals);
    this.first = new OrdinalMap(ordinals, byInstant ? 4 : 1, memory);
  }

  reserve(ordinals: number): void {
    this.first.reserve(ordinals);
  }

  /** The key was in a row that was rejected, so it is not lacking, but nothing was said about it. */
  present(ordinal: number): void {
    this.met.add(ordinal);
  }

  /** Returns the line of an earlier visit, or 0 if this is the first. Nothing will ask for the line of a `final` one. */
  visit(ordinal: number, line: number, at: Instant, final: boolean): number {
    const fresh = !this.met.has(ordinal);
    this.met.add(ordinal);
    if (fresh && final) return 0;
    const slot = this.first.place(ordinal);
    const { values } = this.first;
    // A page that is written before it is read faults only once.
    if (fresh || values[slot] === 0) {
      values[slot] = line;
      if (this.byInstant) {
        values[slot + 1] = at.seconds | 0;
        values[slot + 2] = high(at);
        values[slot + 3] = at.nanos;
      }
      return 0;
    }
    if (!this.byInstant) return values[slot] >>> 0;
    const same = values[slot + 1] === (at.seconds | 0) && values[slot + 2] === high(at) && values[slot + 3] === at.nanos;
    return same ? values[slot] >>> 0 : this.visitLater(ordinal, line, at);
  }

  private visitLater(ordinal: number, line: number, at: Instant): number {
    const { key, later } = this;
    key.clear();
    key.view.setInt32(0, ordinal, true);
    key.view.setFloat64(4, at.seconds, true);
    key.view.setInt32(12, at.nanos, true);
    key.used = 16;
    key.seal(0, this.seed, KEY_WHOLE);
    const known = later.size;
    const number = later.add(key, 0);
    if (number < known) return this.laterLines[number] >>> 0;
    this.laterLines = grownInts(this.laterLines, number + 1);
    this.laterLines[number] = line;
    return 0;
  }
}

const high = ({ seconds }: Instant): number => Math.floor(seconds / 2 ** 32);
