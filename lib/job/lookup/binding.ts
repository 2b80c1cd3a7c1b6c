// Binds a lookup's options to the columns of its input and its cache.
import type { Contents } from '../../cache/contents.js';
import { type TableColumn, keyPlan, keyRules, tableColumns } from '../../cache/definition.js';
import { describeDifference } from '../../cache/traits.js';
import type { LookupSettings } from '../../options/lookup.js';
import { LookstageError, opening, shown } from '../../rows/errors.js';
import { type Column, MAX_COLUMNS, type ValueFormat, columnFinder, findName, nameFinder } from '../../rows/schema.js';
import { type Shard, shardText } from '../../rows/shards.js';
import { boundSign } from '../../stages/lookup/conditions.js';
import { CONSTANT, INPUT, type JoinPlan, REFERENCE } from '../../stages/lookup/joiner.js';
import type { LookupPlan } from '../../stages/lookup/operator.js';
import { untyped } from './build.js';

/** The rows that reach a stage. */
export interface Shape {
  label: string;
  columns: Column[];
  /** How the mapping's input spells its values. */
  format: ValueFormat;
}

export interface LookupBinding {
  /** With no segments yet. */
  plan: LookupPlan;
  columns: Column[];
}

interface Returned extends Column {
  from: TableColumn;
  /** The names by which --default may call it. */
  aliases: string[];
}

/** Joins neighbouring cells into the triples of a plan. */
function piecesOf(cells: [number, number][]): number[] {
  const pieces: number[] = [];
  for (const [from, column] of cells) {
    const last = pieces.length - 3;
    if (last >= 0 && pieces[last] === from && pieces[last + 1] + pieces[last + 2] === column) pieces[last + 2]++;
    else pieces.push(from, column, 1);
  }
  return pieces;
}

function returnedColumns(settings: LookupSettings, table: TableColumn[], label: string): Returned[] {
  const find = columnFinder(table, label);
  const equal = new Set(settings.on.filter(({ op }) => op === '=').map(({ right }) => find(right)));
  const visible = settings.columns && new Set(settings.columns.map(find));
  const all = table.filter((_, i) => !equal.has(i) && (visible?.has(i) ?? true)).map(({ name }) => ({ name, column: name }));
  return (settings.return ?? all).map(({ name, column }) => {
    const from = table[find(column)];
    const written = (settings.prefix ?? '') + name;
    return { name: written, type: from.type, detail: from.detail, from, aliases: [written, name, from.name] };
  });
}

function defaultsOf(settings: LookupSettings, returned: Returned[]): Map<Returned, string> {
  return new Map(
    [...settings.default].map(([name, value]) => {
      const position = [0, 1, 2]
        .map((alias) =>
          findName(
            returned.map(({ aliases }) => aliases[alias]),
            name,
          ),
        )
        .find((found) => found >= 0);
      if (position === undefined) {
        throw new LookstageError('USAGE', `--default names ${shown(name)}, which is not returned; add it to --return.`);
      }
      return [returned[position], value];
    }),
  );
}

function bindOutput(settings: LookupSettings, input: Shape, returned: Returned[]): JoinPlan & { columns: Column[] } {
  const { replace, matched } = settings;
  const defaults = defaultsOf(settings, returned);
  const columns = [...input.columns];
  const hit = columns.map((_, i): [number, number] => [INPUT, i]);
  const miss = [...hit];
  const constants: (string | null)[] = [];
  const constant = (value: string | null): [number, number] => [CONSTANT, constants.push(value) - 1];
  const exact = new Map(columns.map(({ name }, i) => [name, i]));
  const loose = nameFinder(columns.map(({ name }) => name));
  for (const column of returned) {
    const known = replace ? loose(column.name) : (exact.get(column.name) ?? -1);
    if (known >= 0 && !replace) {
      const wayOut = 'rename it in --return, give --prefix, or overwrite it with --replace';
      throw new LookstageError('USAGE', `${input.label} already has a column ${shown(column.name)}; ${wayOut}.`);
    }
    const at = known >= 0 ? known : columns.length;
    const fallback = defaults.get(column);
    // A column that mixes values from two places has no type that is sure to fit them all.
    const mixed = known >= 0 ? columns[at].type !== column.type : fallback !== undefined;
    const name = known >= 0 ? columns[at].name : column.name;
    columns[at] = mixed ? { name } : { name, type: column.type, detail: column.detail };
    hit[at] = [REFERENCE, column.from.field];
    if (known < 0 || fallback !== undefined) miss[at] = constant(fallback || null);
  }
  if (matched !== undefined) {
    if (columns.some(({ name }) => name === matched)) {
      throw new LookstageError('USAGE', `There is already a column ${shown(matched)}; give --matched another name.`);
    }
    columns.push({ name: matched, type: 'boolean' });
    miss.push(constant('false'));
    hit.push(constant('true'));
  }
  if (columns.length > MAX_COLUMNS) {
    throw new LookstageError(
      'USAGE',
      `A row has at most ${MAX_COLUMNS} columns, and the lookup would make ${columns.length}; --return fewer.`,
    );
  }
  return { hit: piecesOf(hit), miss: piecesOf(miss), constants, columns };
}

/** A shard would report the keys of all the others as misses, so a call must say that it sends only the shard's own. */
function checkShard(held: Shard | undefined, stated: Shard | undefined, label: string): void {
  const difference = describeDifference({ '--shard': held && shardText(held) }, { '--shard': stated && shardText(stated) });
  const wayOut = held ? 'state it as the cache has it, and send only the rows that lookstage route gives that shard' : 'drop --shard';
  if (difference) throw new LookstageError('CACHE_MISMATCH', `${opening(label)} ${difference}; ${wayOut}.`);
}

export function bindLookup(
  settings: LookupSettings,
  input: Shape,
  { kind, state }: Pick<Contents, 'kind' | 'state'>,
  label: string,
): LookupBinding {
  const { definition, seed } = state;
  checkShard(definition.shard, settings.shard, label);
  const { format } = input;
  const table = tableColumns(definition);
  const inInput = columnFinder(input.columns, input.label);
  const inTable = columnFinder(table, opening(label));
  const conditions = settings.on.map(({ left, op, right }) => ({ name: left, column: inInput(left), op, to: table[inTable(right)] }));
  const key = definition.key.map((name) => conditions.find(({ op, to }) => op === '=' && to.name === name) as (typeof conditions)[number]);
  const tests = conditions
    .filter((condition) => !key.includes(condition))
    .map(({ column, op, to }) => {
      // A cache that is read as it stands may hold as plain text what this call declares to be text.
      const typed = to.type !== undefined || findName([...settings.type.keys()], to.name) >= 0;
      if (boundSign(op) !== 0 && !typed) throw untyped('--on', op, to.name);
      const rules = (spelling: ValueFormat): ReturnType<typeof keyRules> => ({ ...keyRules(definition, to.name, spelling), type: to.type });
      return {
        column,
        operator: op,
        field: to.field,
        input: rules(format),
        reference: rules(definition.format),
        matchNulls: definition.matchNulls,
      };
    });
  const orders = settings.orderBy.map(({ column, descending }) => {
    const { field, type } = table[inTable(column)];
    const direction = descending ? -1 : 1;
    // A null that is an open bound sorts as the endless value that it stands for. Any other comes last.
    const sign = boundSign(tests.find((test) => test.field === field && boundSign(test.operator) !== 0)?.operator ?? '=');
    return { field, rules: { ...definition.format, type }, direction, nulls: sign === 0 ? 1 : -sign * direction };
  });
  if (settings.asOf !== undefined && !definition.history) {
    throw new LookstageError(
      'CACHE_MISMATCH',
      `--as-of needs history, which ${label} does not have; load it with --history, or drop --as-of.`,
    );
  }
  const { columns, ...output } = bindOutput(settings, input, returnedColumns(settings, table, opening(label)));
  const plan: LookupPlan = {
    kind: 'lookup',
    segments: [],
    dynamic: kind === 'dynamic',
    label,
    tests,
    orders,
    ...output,
    key: keyPlan(
      definition,
      seed,
      key.map(({ name, column }) => ({ name, column })),
      format,
    ),
    checks: tests.map(({ column, input: rules }) => ({ name: input.columns[column].name, column, rules })),
    asOf:
      settings.asOf === undefined
        ? undefined
        : { name: settings.asOf, column: inInput(settings.asOf), rules: { ...format, type: 'timestamp' } },
    named: conditions.map(({ name, column }) => ({ name, column })),
    shard: definition.shard,
    onMultiple: settings.onMultiple,
    onMiss: settings.onMiss,
    width: columns.length,
  };
  return { plan, columns };
}
