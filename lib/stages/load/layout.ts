import { type Definition, type HistoryShape, keyPlan, ownFields } from '../../cache/definition.js';
import type { LoadSettings } from '../../options/load.js';
import { LookstageError, shown } from '../../rows/errors.js';
import type { KeyPlan } from '../../rows/keys.js';
import { type Column, type ValueFormat, columnFinder } from '../../rows/schema.js';
import type { Shard } from '../../rows/shards.js';
import type { Instant } from '../../rows/time.js';
import type { TestPlan } from '../lookup/conditions.js';
import type { TypedColumn } from '../type-check.js';

/** An input column and the field of a stored row that caches it. */
export interface CachedField extends TypedColumn {
  field: number;
  /** A null in the input keeps the cached value. */
  keepsOnNull: boolean;
}

export interface RunTimes {
  now: Instant;
  firstValidFrom?: Instant;
}

/** How a load's input meets its cache, as plain data. */
export interface LoadLayout {
  key: KeyPlan;
  /** The stored fields of the key's columns. */
  keyFields: number[];
  shard?: Shard;
  history: boolean;
  historyShape?: HistoryShape;
  format: ValueFormat;
  surrogate: boolean;
  full: boolean;
  mode: LoadSettings['mode'];
  /** Where two differing rows for one key are a fault: anywhere in the run, or at one instant. */
  once?: 'run' | 'instant';
  emitsUnchanged: boolean;
  oldValues: boolean;
  changedColumns: boolean;
  /** The fields of a stored row: how many are lookstage's own, and how many there are in all. */
  own: number;
  width: number;
  inputWidth: number;
  cached: CachedField[];
  /** The compared columns, and of those the ones that are type 1, and the ones that must not change. */
  compared: CachedField[];
  overwritten: CachedField[];
  fixed: CachedField[];
  /** Stored fields that the input lacks and that a row keeps: an adopted table's own, and with history the retired ones. */
  kept: number[];
  /** Whether two rows can agree and yet have other bytes, their time aside. */
  loose: boolean;
  checks: TypedColumn[];
  updateWhen: TestPlan[];
  time?: CachedField;
  op?: { name: string; column: number };
}

export function loadLayout(settings: LoadSettings, definition: Definition, seed: number, input: Column[], label: string): LoadLayout {
  const find = columnFinder(input, label);
  const own = ownFields(definition);
  const { format } = definition;
  const keepsOnNull = new Set(settings.ignoreNull.map(find));
  const cached = definition.columns.flatMap(({ name, type, retired, foreign }, i): CachedField[] => {
    if (retired || foreign) return [];
    const column = find(name);
    return [{ name, column, field: own + i, rules: { ...format, type, trim: settings.trimValues }, keepsOnNull: keepsOnNull.has(column) }];
  });
  const byColumn = new Map(cached.map((field) => [field.column, field]));
  const named = (name: string): CachedField => {
    const field = byColumn.get(find(name));
    if (!field) throw new LookstageError('USAGE', `The column ${shown(name)} is not cached, so not compared; add it to --columns.`);
    return field;
  };
  const time = definition.timeColumn === undefined ? undefined : named(definition.timeColumn);
  const key = definition.key.map(named);
  const uncompared = new Set([...key, ...settings.ignore.map(named), time]);
  const updateWhen = settings.updateWhen.map(({ left, op, right }): TestPlan => {
    const { field, rules } = named(right);
    if (/[<>]/.test(op) && rules.type === undefined) {
      throw new LookstageError('USAGE', `--update-when uses ${op} on ${shown(right)}, which has no type; give it --type COL:TYPE.`);
    }
    return { column: find(left), operator: op, field, input: rules, reference: rules, matchNulls: true };
  });
  return {
    key: keyPlan(
      definition,
      seed,
      key.map(({ name, column }) => ({ name, column })),
      format,
    ),
    keyFields: key.map(({ field }) => field),
    shard: definition.shard,
    history: definition.history !== undefined,
    historyShape: definition.history,
    format,
    surrogate: definition.surrogateKey !== undefined,
    full: settings.full,
    mode: settings.mode,
    once: settings.full || (definition.history && !time) ? 'run' : definition.history && 'instant',
    emitsUnchanged: settings.emit === 'all',
    oldValues: settings.oldValues,
    changedColumns: settings.changedColumns,
    own,
    width: own + definition.columns.length,
    inputWidth: input.length,
    cached,
    compared: cached.filter((field) => !uncompared.has(field)),
    overwritten: settings.overwrite.map(named),
    fixed: settings.fixed.map(named),
    kept: definition.columns.flatMap(({ foreign, retired }, i) => (foreign || (retired && definition.history) ? [own + i] : [])),
    loose:
      settings.ignore.length > 0 ||
      settings.trimValues ||
      definition.trim ||
      definition.ignoreCase ||
      cached.some((field) => field !== time && (field.rules.type ?? 'text') !== 'text'),
    // A source that brings its own types has checked its values.
    checks: [
      ...cached.filter((field) => field.rules.type !== input[field.column].type && !key.includes(field)),
      ...updateWhen.map(({ column, input: rules }) => ({ name: input[column].name, column, rules })),
    ],
    updateWhen,
    time: time && { ...time, rules: { ...format, type: 'timestamp' } },
    op: settings.opColumn === undefined ? undefined : { name: settings.opColumn, column: find(settings.opColumn) },
  };
}

/** The columns that a load writes: its input's, then those that it adds. */
export function taggedColumns(settings: LoadSettings, definition: Definition, layout: LoadLayout, input: Column[]): Column[] {
  const added: Column[] = [];
  if (definition.surrogateKey !== undefined) added.push({ name: definition.surrogateKey, type: 'integer', detail: { bits: 64 } });
  if (definition.history) added.push({ name: definition.history.names[0] || 'valid_from', type: 'timestamp', detail: { zoned: true } });
  if (settings.oldValues) added.push(...layout.compared.map(({ name, column }) => ({ ...input[column], name: `_old_${name}` })));
  if (settings.changedColumns) added.push({ name: '_changed' });
  added.push({ name: settings.tagColumn });
  const names = new Set(input.map(({ name }) => name));
  const clash = added.find(({ name }) => names.has(name));
  if (clash) {
    const wayOut = clash.name === settings.tagColumn ? 'name the tag otherwise with --tag-column' : 'rename one of them';
    throw new LookstageError('USAGE', `The input has a column ${shown(clash.name)}, which the load adds itself; ${wayOut}.`);
  }
  return [...input, ...added];
}
