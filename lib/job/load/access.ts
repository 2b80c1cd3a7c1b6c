// How a load gets at its cache: by pages, in memory, by following the cache's own order, or in a sweep.
import type { Segments } from '../../cache/workspace.js';
import type { KeyPlan } from '../../rows/keys.js';
import type { LoadLayout } from '../../stages/load/layout.js';
import type { Sweep, SweepOptions } from '../engine/sweep.js';
import type { CommitScope } from '../scope.js';

/** What a load may have to remember for a row that changes something, if it cannot tell whether the key will come again. */
const BYTES_PER_ROW = 48;
/** What it notes for each key of the cache, where a second row can be a fault. */
const VISIT_BYTES = { run: 4, instant: 16 };
/** A smaller segment is swept in less time than it takes to find out that the input is in another order. */
const LEAST_FOLLOWED_BYTES = 2 ** 23;

/** The number of rows is guessed from the length of the first few. */
const MOST_OVERESTIMATE = 1.25;

const crowds = (rows: number, { job }: CommitScope): boolean => rows * BYTES_PER_ROW > job.workspace.memory;

async function loadSweep(scope: CommitScope, options: Omit<SweepOptions, 'isLoad'>): Promise<Sweep> {
  return new (await import('../engine/sweep.js')).Sweep(scope, { ...options, isLoad: true });
}

/** A step that finds the keys that come more than once, where `rows` are too many to remember them all. */
export async function repeatFinder(key: KeyPlan, rows: number, scope: CommitScope, clock: { ms: number }): Promise<Sweep | undefined> {
  return crowds(rows, scope) ? loadSweep(scope, { key, clock }) : undefined;
}

/** A nightly extract mostly has its keys in the order of the first, and changes few. That is assumed until its rows show otherwise. */
export class CacheAccess {
  /** The best guess at the number of rows. */
  expected = 0;
  sweep?: Sweep;
  /** Whether to probe with a `FollowingTable`. */
  follows = false;
  /** Whether the rows so far call for another `expect`. */
  outdated = false;
  /** For the lines on which keys were met. */
  readonly visitMemory: number;
  private readonly visitsFit: boolean;
  private readonly laterIndexBytes: number;
  private inOrder = true;
  private read = 0;
  private changing = 0;

  /** `limit` is the stage's own `memory`. */
  constructor(
    private readonly segments: Segments,
    private readonly ordinals: number,
    private readonly layout: LoadLayout,
    private readonly limit: number | undefined,
    private readonly scope: CommitScope,
    private readonly clock: { ms: number },
  ) {
    const { workspace } = scope.job;
    const [share, needed] = [workspace.memory / 16, layout.once ? ordinals * VISIT_BYTES[layout.once] : 0];
    this.laterIndexBytes = segments.handles.slice(1).reduce((sum, { info }) => sum + info.indexBytes, 0);
    const borrows = needed > share && needed <= workspace.room - (segments.fits(limit) ? segments.bytes : this.laterIndexBytes);
    this.visitsFit = borrows || needed <= share;
    this.visitMemory = borrows ? needed : share;
    if (!borrows) return;
    workspace.room -= needed;
    scope.defer(() => (workspace.room += needed));
  }

  /** Returns the step that must go before the load from now on, if a sweep begins. */
  async expect(rows: number): Promise<Sweep | undefined> {
    const { segments, limit = Infinity, scope, clock } = this;
    const isFirst = this.expected === 0;
    this.expected = rows;
    const fits = segments.fits(limit);
    const isLarge = rows >= segments.rowsWorthSweeping;
    const follows = isLarge && this.canFollow();
    const begins = !this.sweep && (this.isCrowded() || (isLarge && !fits && !follows));
    if (begins) this.sweep = await loadSweep(scope, { key: this.layout.key, segments: fits ? undefined : segments, limit, clock });
    this.follows = follows && !this.sweep;
    // Following costs dearly where the order is another, so the first unit tries it alone.
    this.outdated = isFirst && this.follows;
    if (!this.sweep?.gathers) await segments.warm(rows, this.follows ? this.laterIndexBytes : limit, this.inOrder);
    return begins ? this.sweep : undefined;
  }

  /** Takes a unit's counts: its rows, those that were not simply unchanged, and the records that had to be read one by one. */
  note(rows: number, changing: number, strays: number): void {
    this.read += rows;
    this.changing += changing;
    if (this.inOrder && strays > rows / 8) {
      this.inOrder = false;
      this.outdated = true;
    }
    this.outdated ||= !this.sweep && this.isCrowded();
  }

  /** Whether the load would run out of memory if it remembered every key that might come again. */
  private isCrowded(): boolean {
    const { expected, scope } = this;
    if (!this.visitsFit) return crowds(expected, scope);
    return crowds(Math.max(expected / MOST_OVERESTIMATE - this.ordinals, (this.changing / (this.read || 1)) * expected), scope);
  }

  private canFollow(): boolean {
    const { segments, limit = Infinity } = this;
    const isLarge = (segments.handles.at(0)?.info.recordBytes ?? 0) >= LEAST_FOLLOWED_BYTES;
    return this.inOrder && isLarge && this.laterIndexBytes <= segments.roomUnder(limit);
  }
}
