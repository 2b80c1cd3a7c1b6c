// A static cache that is filled as rows ask. The stages that share it take turns. Calling thread only.
import type { Contents, State } from '../../../cache/contents.js';
import type { Definition } from '../../../cache/definition.js';
import { pause } from '../../../cache/pause.js';
import type { OpenCache } from '../../../cache/open.js';
import { Answers, Wanted } from '../../../cache/partial.js';
import type { MemoryRules } from '../../../cache/workspace.js';
import type { Source } from '../../../connectors/connector.js';
import type { Batch } from '../../../rows/batch.js';
import { LookstageError, printable } from '../../../rows/errors.js';
import type { KeyEncoder } from '../../../rows/keys.js';
import { type Column, type ValueFormat, nameFinder } from '../../../rows/schema.js';
import type { RecordsPlan } from '../../../stages/records.js';
import { SegmentWriter } from '../../../store/segment-writer.js';
import type { SegmentHandle } from '../../../store/segment.js';
import { planRecords } from '../build.js';
import type { Reference } from '../reference.js';
import type { JobScope } from '../../scope.js';
import type { Asker, ByKey, Key } from './askers.js';
import { AnswerReader, type Keeps, recordsStep } from './records.js';
import { drain } from '../../io/sources.js';
import { staticContents, unnamedCache } from '../static-cache.js';
import type { CacheStats } from '../../stats.js';

const LIKELY_RECORD_BYTES = 128;

/** What a name adds to a sequential cache. */
export interface Keeper {
  /** What earlier runs have asked for. */
  stored?: OpenCache;
  /** Called before every read of the source. */
  beforeRead(): Promise<void>;
  /** Called when the source has answered with no rows at all. `whole` says that it was asked for all of them. */
  onNothing(whole: boolean): Promise<void>;
  /** Publishes the answers. Returns the size of the cache, unless that is left as it was. */
  save(state: State, answers: Answers): Promise<Pick<CacheStats, 'rows' | 'bytes'> | undefined>;
}

/** How one stage asks. */
export interface Asking extends MemoryRules {
  keys: KeyEncoder;
  format: ValueFormat;
  /** The best guess at how many rows it has in all. */
  expected: number;
  /** False for --build none. */
  keeps: boolean;
}

export class SequentialCache {
  readonly label: string;
  /** Its definition is a new object whenever a function has brought new columns. */
  state: State;
  /** Brought up to date after each mapping. */
  report?: CacheStats;
  private readonly answers: Answers;
  /** The whole source, once it has had to be scanned. */
  private scanned?: OpenCache;
  private turn: Promise<unknown> = Promise.resolve();
  private unsaved = true;
  private hasRows: boolean;
  private readonly reader = new AnswerReader();
  private readonly plans = new Map<string, RecordsPlan>();

  /** `reference.columns` are those to hold. */
  constructor(
    readonly reference: Reference,
    state: State,
    private readonly asker: Asker,
    private readonly job: JobScope,
    private readonly keeper?: Keeper,
  ) {
    this.label = reference.name === undefined ? reference.from.label : `the cache ${reference.name}`;
    this.state = state;
    this.answers = new Answers(job.workspace);
    this.hasRows = state.rows > 0;
  }

  get contents(): Contents {
    return staticContents(this.state, { kind: 'partial' });
  }

  get stored(): OpenCache | undefined {
    return this.keeper?.stored;
  }

  /** A function's columns are known only from its rows. */
  get knowsColumns(): boolean {
    return this.reference.from.kind !== 'function' || this.reference.columns !== undefined || this.hasRows;
  }

  get size(): Pick<CacheStats, 'rows' | 'bytes'> {
    const { answers, stored } = this;
    return { rows: answers.rows + (stored?.contents.state.rows ?? 0), bytes: answers.bytes + (stored?.segments.bytes ?? 0) };
  }

  /** The segments to probe. After a scan they stay the same from batch to batch, and so do the range indexes over them. */
  get handles(): SegmentHandle[] {
    return [...(this.scanned?.segments.handles ?? this.answers.handles), ...(this.stored?.segments.handles ?? [])];
  }

  /** Runs `work` while `handles` hold every key of the batch. */
  holding<T>(batch: Batch, asking: Asking, work: () => T): Promise<T> {
    const result = this.turn.then(async () => {
      await this.fill(batch, asking);
      return work();
    });
    const settled = result.then(async (value) => (await this.settle(asking), value));
    this.turn = settled.catch(() => {});
    return settled;
  }

  /** Call when a mapping's rows have all passed. */
  async save(): Promise<void> {
    if (!this.unsaved) return;
    this.unsaved = false;
    Object.assign(this.report ?? {}, (await this.keeper?.save(this.state, this.answers)) ?? this.size);
  }

  async close(): Promise<void> {
    this.answers.close();
    this.scanned?.close();
    this.stored?.close();
    await this.asker.close().catch(() => {});
  }

  private limit({ memory = Infinity }: MemoryRules): number {
    // A merge needs as much again.
    return Math.max(0, Math.min(memory, (this.job.workspace.room + this.answers.bytes) / 2));
  }

  private async settle(asking: Asking): Promise<void> {
    const { answers } = this;
    const { seed } = this.state;
    if (!asking.keeps) answers.close();
    else if (this.keeper || this.scanned) await answers.spill(this.limit(asking), seed);
    else await answers.evict(this.limit(asking), seed);
  }

  private async fill(batch: Batch, asking: Asking): Promise<void> {
    const { answers, stored } = this;
    await stored?.segments.warm(asking.expected, asking.memory);
    const wanted = new Wanted(batch, asking.keys, [...answers.handles, ...(stored?.segments.handles ?? [])], this.state.seed);
    if (wanted.rows.length === 0) return;
    await this.keeper?.beforeRead();
    const byKey = this.scanned ? undefined : await this.asker.byKey(asking.format);
    const writer = answers.writer(wanted.rows.length * LIKELY_RECORD_BYTES);
    let rows = 0;
    if (byKey) {
      for (let first = 0; first < wanted.rows.length; first += byKey.limit) {
        const keys = wanted.rows.slice(first, first + byKey.limit).map((row) => asking.keys.values(batch, row));
        rows += await this.ask(byKey, keys, writer, (view, record) => wanted.claims(view, record, first, first + keys.length));
      }
    } else {
      const { segments } = (this.scanned ??= await this.scan());
      segments.checkFits(this.label, asking);
      await segments.warm(this.state.definition.key.length === 0 ? Infinity : asking.expected, asking.memory);
      if (!asking.keeps) return;
      rows = await wanted.copyFrom(segments.handles, writer);
    }
    wanted.addMisses(writer);
    answers.add(await writer.finish(), rows);
    this.unsaved = true;
  }

  /** Returns how many of the answer's rows were kept. */
  private async ask(byKey: ByKey, keys: Key[], writer: SegmentWriter, keeps: Keeps): Promise<number> {
    await pause(this.job.hooks.signal);
    const stats = this.job.sourceStats(this.reference.from.label);
    const start = performance.now();
    let [read, kept] = [0, 0];
    let source: Source | undefined;
    stats.calls++;
    try {
      source = await byKey.fetch(this.state.definition, keys);
      const step = recordsStep(this.planFor(source.columns), writer, (view, record) => keeps(view, record) && ++kept > 0);
      read = await this.reader.read(source, step);
    } finally {
      await source?.close();
      stats.rows += read;
      stats.ms += performance.now() - start;
    }
    if (read === 0) await this.keeper?.onNothing(false);
    else this.hasRows = true;
    return kept;
  }

  private scan(): Promise<OpenCache> {
    const { job, reference } = this;
    const name = reference.name ?? reference.from.label;
    return job.timed('build', name, async () => {
      const source = await this.asker.scan();
      try {
        const writer = new SegmentWriter({ ...job.workspace, expected: source.size && source.size * 3 });
        const read = await drain(
          source,
          [],
          recordsStep(this.planFor(source.columns), writer, () => true),
          job,
          { kind: 'build', name },
        );
        if (read === 0) await this.keeper?.onNothing(true);
        return unnamedCache(this.label, this.state, await writer.finish(), job);
      } finally {
        await source.close();
      }
    });
  }

  /** How rows with these columns become this cache's records. */
  private planFor(columns: Column[]): RecordsPlan {
    const { reference } = this;
    const { definition, seed } = this.state;
    const shape = JSON.stringify([columns, definition.columns, this.hasRows]);
    let plan = this.plans.get(shape);
    if (plan) return plan;
    const planned = planRecords({ ...reference, key: definition.key }, columns, reference.from.label, seed);
    plan = reference.from.kind === 'function' ? this.widen(planned.plan, planned.state.definition) : planned.plan;
    const kinds = (list: Column[]): string => JSON.stringify(list.map(({ name, type }) => [name, type]));
    if (reference.from.kind !== 'function' && kinds(planned.state.definition.columns) !== kinds(definition.columns)) {
      const changed = `The columns of ${reference.from.label} have changed since the first rows of ${this.label} were read`;
      throw new LookstageError(
        'CACHE_MISMATCH',
        printable(`${changed}; run again${reference.name === undefined ? '' : ' with --recache'}.`),
      );
    }
    this.plans.set(shape, plan);
    return plan;
  }

  /** Adds a function's new properties as columns at the end, which leaves them null in the rows that lacked them. */
  private widen(plan: RecordsPlan, brought: Definition): RecordsPlan {
    const { definition } = this.state;
    // The first rows set the order of the columns, unless the call has.
    const held = this.knowsColumns ? definition.columns : [];
    const inHeld = nameFinder(held.map(({ name }) => name));
    const columns = [...held, ...brought.columns.filter(({ name }) => inHeld(name) < 0)];
    const names = columns.map(({ name }) => name);
    const key = definition.key.map((name) => names[nameFinder(names)(name)]);
    if (JSON.stringify(columns) !== JSON.stringify(definition.columns)) {
      this.state = { ...this.state, definition: { ...definition, key, columns } };
    }
    const inBrought = nameFinder(brought.columns.map(({ name }) => name));
    return { ...plan, columns: names.map((name) => plan.columns[inBrought(name)]) };
  }
}
