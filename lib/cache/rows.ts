// A cache's table as a source of rows.
import { type Source, UNIT_BYTES } from '../connectors/connector.js';
import type { Batch } from '../rows/batch.js';
import type { Memory } from '../rows/bytes.js';
import type { Keys } from '../rows/keys.js';
import { runsOf } from '../rows/runs.js';
import type { Column } from '../rows/schema.js';
import type { Instant } from '../rows/time.js';
import { RecordCursor } from '../store/cursor.js';
import { payloadOf } from '../store/format.js';
import type { SegmentHandle } from '../store/segment.js';
import { addStored, rowWidth } from '../store/stored-row.js';
import type { Table } from '../store/table.js';
import type { Contents } from './contents.js';
import { type Definition, tableColumns } from './definition.js';
import { RecordFinder } from './dynamic/diff.js';
import { EntryCursor } from './dynamic/entry-cursor.js';
import { pause } from './pause.js';
import { lastEventBy, rowAfter, versionRows } from './dynamic/entry.js';

/** A read ends after so many steps even if they add no rows, so that timers get their turn. */
const STEPS_PER_READ = 2 ** 15;

/** Returns a function that adds a stored row to a batch as a row of the cache's table. */
export function tableRowWriter(definition: Definition): (out: Batch, view: DataView, row: number) => void {
  const runs = runsOf(tableColumns(definition).map(({ field }) => field));
  return (out, view, row) => {
    out.beginRow(out.rows);
    for (let i = 0; i < runs.length; i += 2) addStored(out, view, row, runs[i], runs[i + 1]);
    out.endRow();
  };
}

/** The rows that a record's payload holds: all of them, or with history the one valid at `asOf`. */
export function rowsIn(kind: Contents['kind'], view: DataView, payload: number, asOf?: Instant): number[] {
  if (kind !== 'dynamic') return rowWidth(view, payload) > 0 ? [payload] : [];
  if (!asOf) return versionRows(view, payload);
  const row = rowAfter(view, payload, lastEventBy(view, payload, asOf.seconds, asOf.nanos));
  return row < 0 ? [] : [row];
}

/** Calls `visit` with each record of the first key of `keys`, which `table` has just probed. */
export function visitRecords(table: Table, keys: Keys, visit: (memory: Memory, payload: number) => void): void {
  const take = (): void => {
    const record = table.record(0);
    const region = table.regions[table.region[0]];
    visit(region, payloadOf(region.view, record));
  };
  if (table.region[0] < 0) return;
  if (table.list[0] === 0) take();
  else for (let n = 0, length = table.listLength(0); n < length; n++) if (table.listed(keys, 0, n)) take();
}

/** A source that calls `step`, which may add rows, until it returns false. */
export function steppedSource(label: string, columns: Column[], step: (into: Batch) => boolean, size?: number): Source {
  let more = true;
  return {
    label,
    columns: columns.map(({ name, type, detail }) => ({ name, type, detail })),
    size,
    async read(into) {
      await pause(undefined);
      for (let steps = 0; more && into.used < UNIT_BYTES && steps < STEPS_PER_READ; steps++) more = step(into);
      return into.rows > 0 || more ? { label } : undefined;
    },
    close: async () => {},
  };
}

export type WalkedRecord = Pick<RecordCursor, 'region' | 'record' | 'offset'>;

/** Walks the records that count: in a dynamic or a partial cache, those of the newest segment that has their key. */
export function recordWalker({ kind, state }: Pick<Contents, 'kind' | 'state'>, handles: SegmentHandle[]): () => WalkedRecord | undefined {
  const cursors = kind === 'dynamic' ? [new EntryCursor(handles)] : handles.map((handle) => new RecordCursor(handle));
  const newer = kind === 'partial' ? handles.map((_, i) => new RecordFinder(handles.slice(i + 1), state.seed)) : undefined;
  let i = 0;
  return () => {
    while (i < cursors.length) {
      const cursor = cursors[i];
      if (!cursor.next()) i++;
      else if (!newer || newer[i].find(cursor.region.view, cursor.record) < 0) return cursor;
    }
    return undefined;
  };
}

/** A static cache gives its rows in the order of its source, and a dynamic one its keys in the order they first came. */
export function cacheSource(label: string, contents: Pick<Contents, 'kind' | 'state'>, handles: SegmentHandle[], asOf?: Instant): Source {
  const {
    kind,
    state: { definition },
  } = contents;
  const write = tableRowWriter(definition);
  const next = recordWalker(contents, handles);
  const step = (into: Batch): boolean => {
    const cursor = next();
    if (!cursor) return false;
    const { view } = cursor.region;
    for (const row of rowsIn(kind, view, payloadOf(view, cursor.record), asOf)) write(into, view, row);
    return true;
  };
  return steppedSource(
    label,
    tableColumns(definition),
    step,
    handles.reduce((sum, { info }) => sum + info.recordBytes, 0),
  );
}
