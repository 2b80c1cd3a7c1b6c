// The cache commands that write rows: get, export and changes.
import { type Contents, isLoad } from '../../cache/contents.js';
import { keyEncoder, tableColumns } from '../../cache/definition.js';
import { Diff, type RowChange, fieldsFor } from '../../cache/dynamic/diff.js';
import { type NearMiss, nearMisses } from '../../cache/near-misses.js';
import { cacheSource, rowsIn, steppedSource, tableRowWriter, visitRecords } from '../../cache/rows.js';
import type { SinkSpec, Source } from '../../connectors/connector.js';
import type { CacheChangesSettings, CacheExportSettings, CacheGetSettings } from '../../options/cache-commands.js';
import { Batch } from '../../rows/batch.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { KEY_MISFIT, KEY_WHOLE, type KeyEncoder } from '../../rows/keys.js';
import { runsOf } from '../../rows/runs.js';
import { type ValueFormat, columnFinder } from '../../rows/schema.js';
import type { Instant } from '../../rows/time.js';
import { projectStep } from '../../stages/project.js';
import { addStored } from '../../store/stored-row.js';
import { Table } from '../../store/table.js';
import { CommitScope, type Hooks, type JobScope } from '../scope.js';
import { outputStep } from '../io/sinks.js';
import { drain, valueFormatOf } from '../io/sources.js';
import { instantOf } from '../load/times.js';
import { type NamedCache, needDynamic, openState, withSnapshot } from './snapshot.js';

interface Destination {
  output: SinkSpec;
  select?: string[];
}

/** Writes the whole source or nothing, and returns how many rows it had. */
export async function writeRows(source: Source, { output, select }: Destination, format: ValueFormat, job: JobScope): Promise<number> {
  const positions = select?.map(columnFinder(source.columns, 'The output'));
  const columns = positions?.map((position) => source.columns[position]) ?? source.columns;
  if (output.kind === 'cache' && !output.temporary) await job.lock(output.name, 'write', {});
  const scope = new CommitScope(job);
  try {
    const end = await outputStep(output, columns, format, scope);
    // Plain CSV is already in the batch, so workers would have nothing to do.
    const size = end.plan ? source.size : undefined;
    const steps = positions ? [projectStep(positions)] : [];
    const rows = await drain({ ...source, size }, steps, end, job, { kind: 'flow', name: source.label });
    await scope.publish(source.label);
    return rows;
  } finally {
    await scope.close();
  }
}

function instantAsked({ asOf, timeZone }: CacheExportSettings | CacheGetSettings, { contents, label }: NamedCache): Instant | undefined {
  const { history, format } = contents.state.definition;
  if (asOf === undefined) return undefined;
  if (!history) throw new LookstageError('CACHE_MISMATCH', `--as-of needs history, which ${label} does not have; drop --as-of.`);
  return instantOf('--as-of', asOf, valueFormatOf(undefined, { timeZone }, format));
}

export function exportCache(settings: CacheExportSettings, hooks: Hooks): Promise<{ rows: number; kind: Contents['kind'] }> {
  return withSnapshot(settings, hooks, async (cache, job) => {
    const { label, contents, segments } = cache;
    const source = cacheSource(label, contents, segments.handles, instantAsked(settings, cache));
    return { rows: await writeRows(source, settings, contents.state.definition.format, job), kind: contents.kind };
  });
}

export interface KeyAnswer {
  key: (string | null)[];
  rows: number;
  near?: NearMiss;
}

function encodeKey(key: KeyAnswer['key'], { contents: { state }, folder }: NamedCache): KeyEncoder {
  const { definition, seed } = state;
  if (key.length !== definition.key.length) {
    const names = definition.key.map(shown).join(', ');
    const wayOut = names ? `the key ${names}; give one value for each of its columns` : 'no key; read it with cache export';
    throw new LookstageError('USAGE', `The cache ${folder.name} has ${wayOut}.`);
  }
  const keys = keyEncoder(definition, seed);
  const batch = new Batch().reset(key.length);
  batch.addRow(key, 0);
  keys.encode(batch, 0, 1);
  if (keys.states[0] >= KEY_MISFIT) throw new LookstageError('DATA', `In the key, ${keys.fault(batch, 0, keys.states[0])}.`);
  return keys;
}

/** Writes nothing on a miss. */
export function getKey(settings: CacheGetSettings, hooks: Hooks): Promise<KeyAnswer> {
  return withSnapshot(settings, hooks, async (cache, job) => {
    const {
      label,
      contents,
      segments: { handles },
    } = cache;
    const {
      kind,
      state: { definition },
    } = contents;
    const key = settings.values.map((value) => (value === (settings.null ?? '') ? null : value));
    const asOf = instantAsked(settings, cache);
    const keys = encodeKey(key, cache);
    const table = new Table(handles);
    table.probe(keys);
    if (kind === 'partial' && table.region[0] < 0 && keys.states[0] === KEY_WHOLE) {
      const cause = `The cache ${settings.name} is partial, and has never asked its source for ${key.map(shown).join(', ')}`;
      throw new LookstageError('CACHE_MISMATCH', `${cause}; look the key up with --from, or build the cache whole with cache build.`);
    }
    const columns = tableColumns(definition);
    const write = tableRowWriter(definition);
    const found = new Batch().reset(columns.length);
    visitRecords(table, keys, ({ view }, payload) => rowsIn(kind, view, payload, asOf).forEach((row) => write(found, view, row)));
    if (found.rows === 0) return { key, rows: 0, near: nearMisses(contents, handles, [key])[0] };
    let next = 0;
    const source = steppedSource(label, columns, (into) => {
      into.addRow(found.values(next), next);
      return ++next < found.rows;
    });
    return { key, rows: await writeRows(source, settings, definition.format, job) };
  });
}

function loadAsked({ name, run: asked }: CacheChangesSettings, { runs }: Contents): number {
  const found = runs.findLast((run) => isLoad(run) && (asked === undefined || run.run === asked));
  if (found) return found.run;
  const which = asked === undefined ? '' : ` with the number ${asked}`;
  throw new LookstageError('DATA', `The cache ${name} keeps no load${which}; see its runs with cache log.`);
}

/** Removed rows are shown as they were, and the others as the load left them. */
export function writeChanges(settings: CacheChangesSettings, hooks: Hooks): Promise<{ run: number; rows: number }> {
  return withSnapshot(settings, hooks, async ({ label, folder, contents }, job) => {
    needDynamic(folder, contents);
    const run = loadAsked(settings, contents);
    const { state, load } = folder.read(run).body as Required<Contents>;
    const diff = new Diff(openState(folder, load.undo, job), openState(folder, state, job));
    const [removed, present] = [load.undo, state].map((side) => runsOf(fieldsFor(side, state)));
    let out: Batch;
    const add = (change: RowChange, view: DataView, row: number): void => {
      const runs = change === 'DELETE' ? removed : present;
      out.beginRow(out.rows);
      for (let i = 0; i < runs.length; i += 2) addStored(out, view, row, runs[i], runs[i + 1]);
      out.addValue(change);
      out.endRow();
    };
    const columns = tableColumns(state.definition);
    let tag = '_tag';
    while (columns.some(({ name }) => name === tag)) tag = `_${tag}`;
    const source = steppedSource(label, [...columns, { name: tag }], (into) => {
      out = into;
      return diff.next(add);
    });
    return { run, rows: await writeRows(source, settings, state.definition.format, job) };
  });
}
