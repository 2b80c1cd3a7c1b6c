// The columns and rows that take a table from one state of its cache to the next.
import type { State } from '../../cache/contents.js';
import {
  type Definition,
  FROM_FIELD,
  SURROGATE_FIELD,
  TO_FIELD,
  type TableColumn,
  keyRules,
  ownFields,
  tableColumns,
} from '../../cache/definition.js';
import { Diff, type RowChange, type RowVisitor, fieldsFor, sameField } from '../../cache/dynamic/diff.js';
import { PAUSE_EVERY, pause } from '../../cache/pause.js';
import { cacheSource } from '../../cache/rows.js';
import { UNIT_BYTES } from '../../connectors/connector.js';
import type { Change, Target, TargetDefinition } from '../../connectors/database/target.js';
import { Batch } from '../../rows/batch.js';
import { Comparer } from '../../rows/comparer.js';
import { toField } from '../../rows/field.js';
import { runsOf } from '../../rows/runs.js';
import { addStored, isNull } from '../../store/stored-row.js';
import type { Snapshot } from './dynamic-cache.js';

export interface Move {
  /** What the table holds or, if it is empty, whose columns it has. Absent where that is not known. */
  before?: Snapshot;
  after: Snapshot;
  empty: boolean;
  signal?: AbortSignal;
}

type RowTest = (change: RowChange, view: DataView, row: number) => boolean;

/** Validity gets the database's own type for times, where it has one with a zone. A finer time then stops the run. */
const VALIDITY = { zoned: true, precision: 6 };

function identityOf(definition: Definition): TableColumn[] {
  const { surrogateKey, history, key } = definition;
  const columns = tableColumns(definition);
  if (surrogateKey !== undefined) return columns.filter(({ field }) => field === SURROGATE_FIELD);
  return columns.filter(({ name, field }) => key.includes(name) || (history && field === FROM_FIELD));
}

function definitionOf(definition: Definition, columns: TableColumn[]): TargetDefinition {
  const { history, key, format } = definition;
  const comparer = new Comparer({ ...keyRules(definition, key[0], format), type: 'text' });
  return {
    columns: columns.map((column) => (history && [FROM_FIELD, TO_FIELD].includes(column.field) ? { ...column, detail: VALIDITY } : column)),
    identity: identityOf(definition).map(({ name }) => name),
    key,
    format,
    sameKey(...spellings) {
      const [a, b] = spellings.map((text) => Buffer.from(toField(text)));
      return comparer.order(a, 0, a.length, b, 0, b.length) === 0;
    },
  };
}

/** Undefined where the columns are as they were. One that a rollback takes away is only emptied, which MySQL can undo. */
function evolutionOf(before: State, after: State): TargetDefinition['evolve'] {
  const olds = new Map(tableColumns(before.definition).map((column) => [column.field, column]));
  const fields = fieldsFor(before, after);
  const pairs = tableColumns(after.definition).map((now, i) => ({ now, old: olds.get(fields[i]) }));
  for (const field of fields) olds.delete(field);
  const changed = pairs.filter(({ now, old }) => now.name !== old?.name || now.type !== old.type);
  const clear = [...olds.values()].filter(({ field }) => !isForeign(before.definition, field)).map(({ name }) => name);
  if (changed.length === 0 && clear.length === 0) return undefined;
  return {
    rename: Object.fromEntries(changed.flatMap(({ now, old }) => (old ? [[now.name, old.name]] : []))),
    retype: changed.filter(({ now, old }) => old && now.type !== old.type).map(({ now }) => now.name),
    clear,
  };
}

function isForeign(definition: Definition, field: number): boolean {
  return definition.columns[field - ownFields(definition)]?.foreign === true;
}

/** Gathers some fields of stored rows into a batch. */
class Gatherer {
  readonly batch = new Batch();
  private readonly runs: ArrayLike<number>;

  constructor(columns: TableColumn[]) {
    this.batch.reset(columns.length);
    this.runs = runsOf(columns.map(({ field }) => field));
  }

  add(view: DataView, row: number): void {
    const { batch, runs } = this;
    batch.beginRow(0);
    for (let i = 0; i < runs.length; i += 2) addStored(batch, view, row, runs[i], runs[i + 1]);
    batch.endRow();
  }
}

async function* changesOf(before: Snapshot, { after, signal }: Move, columns: TableColumn[], wanted: RowTest): AsyncGenerator<Change> {
  const [was, is] = [identityOf(before.state.definition), identityOf(after.state.definition)];
  const [upserts, deletes] = [new Gatherer(columns), new Gatherer(was)];
  const visit: RowVisitor = (change, view, row, oldView, old = 0) => {
    // The table knows a row by the spelling of its key, which may change where keys match loosely or by type.
    if (oldView && !is.every(({ field }, i) => sameField(oldView, old, was[i].field, view, row, field))) {
      visit('DELETE', oldView, old);
      visit('INSERT', view, row);
    } else if (wanted(change, view, row)) {
      (change === 'DELETE' ? deletes : upserts).add(view, row);
    }
  };
  const diff = new Diff(before, after);
  for (let n = 1, more = true; more; n++) {
    more = diff.next(visit);
    if (n % PAUSE_EVERY === 0) await pause(signal);
    if (more && upserts.batch.used + deletes.batch.used < UNIT_BYTES) continue;
    if (deletes.batch.rows > 0) yield { delete: deletes.batch };
    if (upserts.batch.rows > 0) yield { upsert: upserts.batch };
    for (const { batch } of [upserts, deletes]) batch.reset(batch.width);
  }
}

async function* allRows({ state, handles }: Snapshot): AsyncGenerator<Batch> {
  const source = cacheSource('', { kind: 'dynamic', state }, handles);
  const batch = new Batch();
  while (await source.read(batch.reset(source.columns.length))) if (batch.rows > 0) yield batch;
}

/** Whether a row of one state can be found by its identity in the other. A recache may have changed the key. */
function identifyAlike(before: State, after: State): boolean {
  const [was, is] = [before, after].map(({ definition }) => JSON.stringify(identityOf(definition).map(({ name }) => name)));
  return before.seed === after.seed || was === is;
}

export async function writeRows(target: Target, move: Move): Promise<void> {
  const { before, after } = move;
  const { definition } = after.state;
  const all = tableColumns(definition);
  const evolve = before && evolutionOf(before.state, after.state);
  if (!before || move.empty || !identifyAlike(before.state, after.state)) {
    await target.ensure({ ...definitionOf(definition, all), evolve });
    return target.replace(allRows(after));
  }
  // Foreign columns are written only with a row that brings values for them: one that a rollback or a recache puts back.
  const own = all.filter(({ field }) => !isForeign(definition, field));
  const foreign = all.filter(({ field }) => isForeign(definition, field));
  let restored = false;
  const restores: RowTest = (change, view, row) => change === 'INSERT' && foreign.some(({ field }) => !isNull(view, row, field));
  // MySQL alters a table on a second connection, which would wait for ever once the first has written to it.
  if (evolve) await target.ensure({ ...definitionOf(definition, all), evolve });
  await target.ensure(definitionOf(definition, own));
  await target.apply(
    changesOf(before, move, own, (change, view, row) => {
      if (foreign.length === 0 || !restores(change, view, row)) return true;
      restored = true;
      return false;
    }),
  );
  if (!restored) return;
  await target.ensure(definitionOf(definition, all));
  await target.apply(changesOf(before, move, all, restores));
}
