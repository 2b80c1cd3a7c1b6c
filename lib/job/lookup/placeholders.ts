// --on-miss insert: a key that a dynamic cache has never held gets a row of its own, for a later load to fill.
import type { Contents } from '../../cache/contents.js';
import { type Definition, ownFields } from '../../cache/definition.js';
import { PLACEHOLDER, eventCount } from '../../cache/dynamic/entry.js';
import type { LayeredChanges } from '../../cache/dynamic/layered-changes.js';
import type { OpenCache } from '../../cache/open.js';
import { BEGINNING, type Timeline, eventOf, startVersion } from '../../cache/dynamic/timeline.js';
import type { DatabaseLocation } from '../../connectors/connector.js';
import { Batch } from '../../rows/batch.js';
import { addNumber } from '../../rows/digits.js';
import { LookstageError } from '../../rows/errors.js';
import { KeySet } from '../../rows/key-set.js';
import { GROUP, KEY_WHOLE, KeyEncoder, type KeyPlan } from '../../rows/keys.js';
import { ShardCheck } from '../../rows/shards.js';
import { KeyCounter } from '../../stages/load/key-counter.js';
import { type LookupOutcome, type LookupPlan, lookupOperator } from '../../stages/lookup/operator.js';
import { type Parcel, type Step, swap } from '../../stages/step.js';
import { payloadOf } from '../../store/format.js';
import { SegmentWriter } from '../../store/segment-writer.js';
import type { SegmentHandle } from '../../store/segment.js';
import { storeRow } from '../../store/stored-row.js';
import { Table } from '../../store/table.js';
import { DynamicWriter } from '../load/dynamic-cache.js';
import type { LookupTally } from './tally.js';
import type { CommitScope } from '../scope.js';

class Placeholders {
  count = 0;
  readonly surrogates: KeyCounter;
  private readonly definition: Definition;
  private readonly keys: KeyEncoder;
  private readonly shard?: ShardCheck;
  /** By cached column, the input's column that fills it, which only those of the key have. */
  private readonly inputs: (number | undefined)[];
  private readonly scratch = new Batch();

  constructor(
    { state: { definition }, nextKey }: Contents,
    key: KeyPlan,
    private readonly changes: LayeredChanges,
  ) {
    this.definition = definition;
    this.surrogates = new KeyCounter(nextKey, definition.shard);
    this.keys = new KeyEncoder(key);
    this.shard = definition.shard && new ShardCheck(key, definition.shard);
    this.inputs = definition.columns.map(({ name }) => key.parts[definition.key.indexOf(name)]?.column);
  }

  /** Adds the placeholders that a batch needs to `overlay`, be they new or of an earlier batch, and returns how many. */
  gather(batch: Batch, table: Table, overlay: SegmentWriter): number {
    const { keys, shard, changes } = this;
    const { codec } = changes;
    const gathered = new KeySet();
    for (let from = 0; from < batch.rows; from += GROUP) {
      keys.encode(batch, from, Math.min(batch.rows, from + GROUP));
      table.probe(keys);
      shard?.find(batch, from, from + keys.count);
      for (let i = 0; i < keys.count; i++) {
        const timeline = keys.states[i] === KEY_WHOLE && gathered.find(keys, i) < 0 ? this.unheld(table, i) : undefined;
        if (!timeline) continue;
        const stray = shard?.fault(batch, from + i, i);
        if (stray !== undefined) throw new LookstageError('DATA', `No placeholder can be added, because ${stray}.`);
        const isNew = timeline.events.length === 0;
        if (isNew) this.make(timeline, batch, from + i);
        gathered.add(keys, i);
        codec.encode(timeline);
        overlay.add(codec.record.view, 0, keys.hashes[i]);
        changes.close(timeline, isNew);
      }
    }
    return gathered.size;
  }

  /** The timeline of key `i`, unless the cache has held that key before this run. */
  private unheld(table: Table, i: number): Timeline | undefined {
    const { keys, changes } = this;
    if (table.region[i] < 0) return changes.open(keys, i);
    const record = table.record(i);
    const { view } = table.regions[table.region[i]];
    // An entry with no events is what a rollback leaves of a key.
    return eventCount(view, payloadOf(view, record)) > 0 ? undefined : changes.open(keys, i, view, record);
  }

  private make(timeline: Timeline, batch: Batch, row: number): void {
    const { definition, inputs, surrogates } = this;
    const own = ownFields(definition);
    const out = this.scratch.reset(own + inputs.length);
    out.beginRow(0);
    for (let field = 0; field < own; field++) {
      if (field === 0 && definition.surrogateKey !== undefined) addNumber(out, surrogates.take(timeline, definition.history && BEGINNING));
      else out.addValue(null);
    }
    for (const column of inputs) {
      if (column === undefined) out.addValue(null);
      else out.addFields(batch, row, column, 1);
    }
    out.endRow();
    timeline.events.push(eventOf(BEGINNING));
    startVersion(timeline.events[0], storeRow(out, 0, this.changes.codec.arena), PLACEHOLDER);
    this.count++;
  }
}

/**
 * The step looks rows up in parallel as ever. Only a unit with such a key is looked up again, in order, with its placeholders.
 * `segmentsFor` gives segments that have a unit's keys, good until the next `await`.
 */
export async function withPlaceholders(
  step: Step<LookupOutcome>,
  plan: () => LookupPlan,
  segmentsFor: (parcel: Parcel) => SegmentHandle[],
  cache: OpenCache,
  tally: LookupTally,
  scope: CommitScope,
  target: DatabaseLocation | undefined,
): Promise<Step<LookupOutcome>> {
  const { contents, segments, folder } = cache;
  const { state } = contents;
  if (contents.kind !== 'dynamic' || !folder) {
    throw new LookstageError('CACHE_MISMATCH', `--on-miss insert needs a dynamic cache, and ${cache.label} is not one; make it with load.`);
  }
  const writer = new DynamicWriter(scope, scope.job.locks.get(folder.name));
  await writer.attach(target, folder.name, contents);
  const changes = writer.layeredChanges(state);
  const placeholders = new Placeholders(contents, plan().key, changes);

  scope.beforeCommit.push(async () => {
    const inserted = placeholders.count;
    if (inserted === 0) return;
    const nextKey = placeholders.surrogates.next;
    const before = { state, handles: segments.handles };
    const after = await writer.apply(before, changes);
    await writer.mirror(before, after, nextKey);
    const next = { ...contents, state: await writer.compact(after), nextKey, load: undefined };
    writer.stage(next, { kind: 'placeholders', inserted, updated: 0, unchanged: 0, deleted: 0 });
  });

  return {
    ...step,
    async ordered(parcel, first, indexed) {
      let outcome = first;
      const overlay = first.missed > 0 ? new SegmentWriter(scope.job.workspace) : undefined;
      // The lookup has left its input in the spare batch.
      if (overlay && placeholders.gather(parcel.spare, new Table(segmentsFor(parcel)), overlay) > 0) {
        const added = await overlay.finish();
        tally.stats.placeholders = placeholders.count;
        swap(parcel);
        outcome = lookupOperator({ ...plan(), segments: [...segmentsFor(parcel), added] })(parcel, indexed);
        scope.job.workspace.scratch.release(added.fd);
        await changes.settle();
      }
      tally.count(outcome);
      return outcome.bad;
    },
  };
}
