import { lastEventBy, liveRow, rowAfter } from '../../cache/dynamic/entry.js';
import type { Batch } from '../../rows/batch.js';
import type { Keys } from '../../rows/keys.js';
import { TimeReader } from '../../rows/time.js';
import { misfit } from '../../rows/values.js';
import { payloadOf } from '../../store/format.js';
import type { Table } from '../../store/table.js';
import type { TypedColumn } from '../type-check.js';
import { type Test, allHold } from './conditions.js';

/** For a dynamic cache, where a key has at most one match: the current version, or the one valid at the row's time. */
export class VersionMatcher {
  private readonly table: Table;
  private readonly keys: Keys;
  private readonly tests: Test[];
  private readonly asOf?: TypedColumn;
  private readonly time: TimeReader;

  constructor(table: Table, keys: Keys, tests: Test[], asOf: TypedColumn | undefined) {
    this.table = table;
    this.keys = keys;
    this.tests = tests;
    this.asOf = asOf;
    this.time = new TimeReader(asOf?.rules ?? {});
  }

  /** Follows each probe. Sets `found[i]` to the offset of the matching version's row in its record, or to 0. */
  settle(batch: Batch, from: number, found: Int32Array): void {
    const { table, tests, asOf, time } = this;
    const { region } = table;
    for (let i = 0, count = this.keys.count; i < count; i++) {
      found[i] = 0;
      if (region[i] < 0 || (asOf && !this.readTime(batch, from + i, asOf.column))) continue;
      const record = table.record(i);
      const memory = table.regions[region[i]];
      const { view } = memory;
      const entry = payloadOf(view, record);
      const stored = asOf ? rowAfter(view, entry, lastEventBy(view, entry, time.seconds, time.nanos)) : liveRow(view, entry);
      if (stored >= 0 && (tests.length === 0 || allHold(tests, batch, from + i, memory, stored))) found[i] = stored - record;
    }
  }

  /** Why the row's time cannot be read, if it cannot. A null one merely misses. */
  fault(batch: Batch, row: number): string | undefined {
    if (!this.asOf) return undefined;
    const { name, column, rules } = this.asOf;
    const value = this.readTime(batch, row, column) ? null : batch.value(row, column);
    return value === null ? undefined : misfit(name, value, rules);
  }

  private readTime(batch: Batch, row: number, column: number): boolean {
    const start = batch.start(row, column);
    const end = batch.end(row, column);
    return start < end && this.time.read(batch.bytes, start, end);
  }
}
