// Which rows of a probed key match an input row.
import { lastEventBy, liveRow, rowAfter } from '../../cache/dynamic/entry.js';
import type { Batch } from '../../rows/batch.js';
import type { Memory } from '../../rows/bytes.js';
import type { TimeReader } from '../../rows/time.js';
import { payloadOf } from '../../store/format.js';
import type { Table } from '../../store/table.js';
import type { Test } from './conditions.js';

export interface Matcher {
  /** Holds the row of the last `row`. */
  readonly memory: Memory;
  /** Follows each probe of a static cache. After it, a key that is found and has no list is at its match, and its input row is good. */
  narrow?(batch: Batch, from: number): void;
  /** The number of matches for key `i`, which was found: at most 1 where one is picked, and at most 2 where more are an error. */
  match(batch: Batch, row: number, i: number): number;
  /** The address of match `n`. */
  row(n: number): number;
}

export function allHold(tests: readonly Test[], batch: Batch, row: number, memory: Memory, stored: number): boolean {
  for (let t = 0; t < tests.length; t++) if (!tests[t].holds(batch, row, memory, stored)) return false;
  return true;
}

/** For a dynamic cache: the current version, or the one valid at the time that `asOf` has just read. */
export class VersionMatcher implements Matcher {
  memory!: Memory;
  private stored = 0;
  private readonly table: Table;
  private readonly tests: Test[];
  private readonly asOf?: TimeReader;

  constructor(table: Table, tests: Test[], asOf: TimeReader | undefined) {
    this.table = table;
    this.tests = tests;
    this.asOf = asOf;
  }

  match(batch: Batch, row: number, i: number): number {
    const { table, asOf } = this;
    const record = table.record(i);
    const { view } = (this.memory = table.regions[table.region[i]]);
    const entry = payloadOf(view, record);
    this.stored = asOf ? rowAfter(view, entry, lastEventBy(view, entry, asOf.seconds, asOf.nanos)) : liveRow(view, entry);
    return this.stored >= 0 && allHold(this.tests, batch, row, this.memory, this.stored) ? 1 : 0;
  }

  row(): number {
    return this.stored;
  }
}
