// Builds a static cache's segment from rows.
import { type State, emptyState } from '../../cache/contents.js';
import { type Definition, type Matching, keyPlan } from '../../cache/definition.js';
import type { Workspace } from '../../cache/workspace.js';
import type { Projection } from '../../connectors/projection.js';
import type { Condition } from '../../options/terms.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { ByteBuffer } from '../../rows/bytes.js';
import { randomSeed } from '../../rows/keys.js';
import { type Column, type TypeName, type ValueFormat, columnFinder } from '../../rows/schema.js';
import { misfit, valueType } from '../../rows/values.js';
import { toField } from '../../rows/field.js';
import type { RecordsOutcome, RecordsPlan } from '../../stages/records.js';
import type { WritableFile } from '../../store/scratch-file.js';
import { SegmentWriter } from '../../store/segment-writer.js';
import type { SegmentHandle } from '../../store/segment.js';
import type { EndStep } from '../engine/flow.js';

/** What a call says of the cache that it wants. */
export interface Recipe extends Matching {
  key: string[];
  /** The columns to hold beside the key, if not all. */
  columns?: string[];
  type: Map<string, TypeName>;
  where: Condition[];
  format: ValueFormat;
}

/** What a recipe asks of its source. `named` are further columns that the call names. */
export function requestOf({ key, columns, type, where, named = [] }: Recipe & { named?: string[] }): Projection {
  const wanted = [...new Set([...key, ...(columns ?? []), ...type.keys(), ...where.map(({ left }) => left), ...named])];
  return { wanted, onlyWanted: columns !== undefined };
}

/** Binds a recipe to the columns of its source. */
export function planRecords(recipe: Recipe, source: Column[], label: string, seed = randomSeed()): { state: State; plan: RecordsPlan } {
  const { trim, ignoreCase, matchNulls, format } = recipe;
  const find = columnFinder(source, label);
  const declared = new Map([...recipe.type].map(([name, type]) => [find(name), type]));
  const typed = source.map((column, i): Column =>
    declared.has(i) && declared.get(i) !== column.type ? { name: column.name, type: declared.get(i) } : column,
  );
  const key = recipe.key.map(find);
  const wanted = recipe.columns && new Set([...key, ...recipe.columns.map(find)]);
  const columns = source.flatMap((_, i) => ((wanted?.has(i) ?? true) ? [i] : []));
  const definition: Definition = {
    key: key.map((i) => source[i].name),
    columns: columns.map((i) => typed[i]),
    where: recipe.where,
    trim,
    ignoreCase,
    matchNulls,
    format,
  };
  const where = recipe.where.map(({ left, op, right }) => {
    const rules = { ...format, type: typed[find(left)].type };
    if (/[<>]/.test(op) && rules.type === undefined) throw untyped('--where', op, left);
    const literal = new ByteBuffer();
    literal.appendText(toField(right));
    if (right !== '' && Number.isNaN(valueType(rules).approximate(literal.bytes, 0, literal.used))) {
      throw new LookstageError('USAGE', `In --where, ${misfit(left, right, rules)}.`);
    }
    return { column: find(left), operator: op, literal: right, rules };
  });
  const checks = [...declared].filter(([i, type]) => !key.includes(i) && type !== source[i].type);
  const plan: RecordsPlan = {
    kind: 'records',
    key: keyPlan(
      definition,
      seed,
      key.map((column) => ({ name: source[column].name, column })),
      format,
    ),
    columns,
    checks: checks.map(([column, type]) => ({ name: source[column].name, column, rules: { ...format, type } })),
    where,
  };
  return { state: emptyState(definition, seed), plan };
}

export function untyped(option: string, operator: string, column: string): LookstageError {
  return new LookstageError(
    'USAGE',
    `${option} uses ${operator} on ${shown(column)}, which has no type; declare one with --type COL:TYPE.`,
  );
}

export interface Build {
  step: EndStep<RecordsOutcome>;
  /** Call once the flow has ended. */
  finish(): Promise<{ state: State; handle: SegmentHandle }>;
}

/** `size` is roughly that of the source, in bytes. */
export function build(
  recipe: Recipe,
  source: { label: string; columns: Column[]; size?: number },
  workspace: Workspace,
  durable?: () => WritableFile,
): Build {
  const { state, plan } = planRecords(recipe, source.columns, source.label);
  const writer = new SegmentWriter({ ...workspace, durable, expected: source.size && source.size * 3 });
  return {
    step: {
      plan: () => plan,
      expect: async (rows) => (recipe.where.length === 0 ? writer.expect(rows) : undefined),
      ordered: ({ notes }, { hashes }) => writer.addAll(notes, hashes),
    },
    async finish() {
      const handle = await writer.finish();
      return { state: { ...state, segments: [handle.info], rows: handle.info.records }, handle };
    },
  };
}
