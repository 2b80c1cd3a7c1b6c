// Keeps a named sequential cache as a partial cache, to which each run adds what it has asked for.
import type { Contents, State } from '../../../cache/contents.js';
import { copyRecords, segmentsToMerge } from '../../../cache/merge.js';
import { type Folder, type OpenCache, type StagedFiles, clearDamage, openNamed } from '../../../cache/open.js';
import { type Answers, copyLacking } from '../../../cache/partial.js';
import { Batch } from '../../../rows/batch.js';
import { hasCode } from '../../../rows/errors.js';
import { RecordCursor } from '../../../store/cursor.js';
import { SegmentWriter } from '../../../store/segment-writer.js';
import { type Watch, emptiedSource } from '../freshness.js';
import type { Reference } from '../reference.js';
import type { JobScope } from '../../scope.js';
import type { Keeper } from './cache.js';
import { openSource } from '../../io/sources.js';
import { filling, publish, staticContents } from '../static-cache.js';

/** Two partial caches can be joined where they hold the same columns of the same rows. */
function lineageOf({ kind, state, origin }: Contents): string {
  const { key, columns, where, trim, ignoreCase, matchNulls, format } = state.definition;
  const definition = [key, columns.map(({ name, type }) => [name, type]), where, trim, ignoreCase, matchNulls, format];
  return JSON.stringify([kind, definition, origin?.addresses, origin?.reading, origin?.types, origin?.version]);
}

export class PartialKeeper implements Keeper {
  private readonly builtAt = Date.now();
  /** The generation that this run last found or published. Any other is another run's. */
  private generation: number;
  /** Whether that generation is to be added to, or replaced. */
  private continues: boolean;
  private guarded = false;

  /** With a `watch` the cache starts anew, in place of `old`. Without one it goes on from `stored`. */
  constructor(
    private readonly reference: Reference,
    private readonly folder: Folder,
    private readonly job: JobScope,
    private readonly found: { generation: number; old?: Contents; watch?: Watch },
    readonly stored?: OpenCache,
  ) {
    this.generation = found.generation;
    this.continues = stored !== undefined;
  }

  async beforeRead(): Promise<void> {
    await this.found.watch?.beforeRead();
  }

  async onNothing(whole: boolean): Promise<void> {
    const { reference } = this;
    const refusal = emptiedSource(reference, this.found.old);
    if (!refusal || this.guarded || reference.from.kind === 'function') return;
    this.guarded = true;
    if (whole) throw refusal;
    const source = await openSource(reference.from, { wanted: [] }, this.job);
    if (!(await source.read(new Batch().reset(source.columns.length)).finally(() => source.close()))) throw refusal;
  }

  async save(state: State, answers: Answers): ReturnType<Keeper['save']> {
    const { reference, folder, job, found } = this;
    const lock = job.locks.get(folder.name);
    // A run that has asked nothing has no reason to touch a cache that is there, and one that cannot write has no way to.
    if (answers.bytes === 0 && (this.continues || (found.old && !reference.recache))) return undefined;
    if (lock && lock.name === undefined) return undefined;
    const contents = staticContents(
      { ...state, segments: [], rows: 0 },
      {
        kind: 'partial',
        builtAt: this.stored?.contents.builtAt ?? this.builtAt,
        origin: found.watch?.origin() ?? this.stored?.contents.origin,
        description: reference.description ?? (this.stored?.contents ?? found.old)?.description,
      },
    );
    const saving = filling(folder, job, reference.wait, async (fill) => {
      const current = await openNamed(folder, job.workspace).catch((error: unknown) => {
        if (this.continues || !hasCode(error, 'CACHE_DAMAGED')) throw error;
      });
      try {
        const ours = (current?.generation ?? 0) === this.generation || (!current && !this.continues);
        // What another run has published meanwhile is joined if it can be, and else left standing.
        if (!ours && (!current || lineageOf(current.contents) !== lineageOf(contents))) return undefined;
        let joined = contents;
        const base = current && (this.continues || !ours) ? current : undefined;
        await publish(fill, async (files) => (joined = await this.join(contents, base, answers, files)));
        if (!this.continues) clearDamage(folder);
        job.wrote(`built:${folder.name}`);
        this.generation = folder.generations().at(-1) ?? 0;
        this.continues = true;
        const { rows, segments } = joined.state;
        return { rows, bytes: segments.reduce((sum, { recordBytes, indexBytes }) => sum + recordBytes + indexBytes, 0) };
      } finally {
        current?.close();
      }
    });
    // A snapshot reads beside a writer, whose cache it then is.
    return saving.catch((error: unknown) => (!lock && hasCode(error, 'LOCKED') ? undefined : Promise.reject(error)));
  }

  /** `base` with one more segment, which has the answers that it lacks and takes in its newest segments where they are too many. */
  private async join(contents: Contents, base: OpenCache | undefined, answers: Answers, files: StagedFiles): Promise<Contents> {
    const { workspace } = this.job;
    const { seed, rows, segments } = (base?.contents ?? contents).state;
    const held = base?.segments.handles ?? [];
    const fresh = answers.handles;
    if (fresh.length === 0) return contents;
    const added = { ...fresh[0], info: { ...fresh[0].info, recordBytes: fresh.reduce((sum, { info }) => sum + info.recordBytes, 0) } };
    const kept = held.length - Math.max(0, segmentsToMerge([...held, added]) - 1);
    const writer = new SegmentWriter({ ...workspace, durable: files.create });
    for (const handle of held.slice(kept)) await copyRecords(new RecordCursor(handle), seed, writer, workspace.signal);
    await base?.segments.warm(fresh.reduce((sum, { info }) => sum + info.records, 0));
    const more = await copyLacking(fresh, base?.segments.handles ?? [], seed, writer, workspace.signal);
    const { info } = await writer.finish();
    return {
      ...contents,
      builtAt: Math.min(contents.builtAt, base?.contents.builtAt ?? Infinity),
      state: { ...contents.state, seed, segments: [...segments.slice(0, kept), info], rows: rows + more },
    };
  }
}
