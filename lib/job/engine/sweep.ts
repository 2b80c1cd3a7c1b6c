// A large input against a cache that does not fit in memory. Instead of a random read for each row, the rows are hashed and
// held back, the cache is read once in order, and each piece of the input then meets a small segment of just its own records.
import type { Segments } from '../../cache/workspace.js';
import type { KeyPlan } from '../../rows/keys.js';
import type { Parcel, Step } from '../../stages/step.js';
import { type ProbingPlan, type SweepPlan, pieceSegment } from '../../stages/swept.js';
import type { SegmentHandle } from '../../store/segment.js';
import { type Repeats, bytesPerKey } from '../../store/sweep-index.js';
import { Gathering, type GatheringOptions } from './gathering.js';
import { HeldRows } from './held-rows.js';
import type { CommitScope } from '../scope.js';

const LEAST_MEMORY = 2 ** 14;
/** With less for a thread, the lists of a sweep's many small chunks would cost more than was saved. */
const LEAST_SHARE = 2 ** 21;
const MOST_MEMORY = 2 ** 23;
/** A key with more than this costs several pages however it is read, and copying it for every piece would cost more. */
const MOST_KEY_BYTES = 2 ** 14;
const LEAST_PIECE_ROWS = 64;
const MOST_PIECE_ROWS = 2 ** 16;
/** What a load makes of a row, however short, in the few pieces that a thread has under way. */
const LOAD_ROW_BYTES = 512;
/** A lookup's round ends at this many rows for each of the cache's, which bounds the spill of an input that has no end. */
const ROUND_FACTOR = 4;
const LEAST_ROUND_ROWS = 2 ** 22;

export interface SweepOptions {
  key: KeyPlan;
  /** Absent where the cache is probed as it is, and a load only needs to know which keys come again. */
  segments?: Segments;
  /** The stage's own `memory`. */
  limit?: number;
  fields?: GatheringOptions['fields'];
  /** A load has one round, for the whole input. */
  isLoad: boolean;
  clock: { ms: number };
}

/** The step that goes before the stage. The stage itself then takes its plans from `around`. */
export class Sweep implements Step {
  readonly clock: { ms: number };
  private readonly sizes: GatheringOptions;
  private readonly hashPlan: SweepPlan;
  private replayPlan?: SweepPlan & { pass: 'replay' };
  private round?: { held: HeldRows; gathering: Gathering; sent: number };
  /** The round before, whose last pieces may still be on their way. */
  private spent?: Gathering;
  /** After a stall, so many rows go straight through, since whoever sends them may be waiting for the answers. */
  private passing = 0;

  constructor(
    private readonly scope: CommitScope,
    private readonly options: SweepOptions,
  ) {
    const { key, segments, limit = Infinity, fields, isLoad } = options;
    const { workspace, threads } = scope.job;
    const threadShare = Math.max(workspace.memory / 3 / threads.count, LEAST_SHARE);
    const share = Math.min(threadShare, segments ? limit : Infinity);
    const memory = 2 ** Math.floor(Math.log2(Math.max(LEAST_MEMORY, Math.min(share, MOST_MEMORY))));
    const keyBytes = segments ? bytesPerKey(segments.handles) : Infinity;
    const swept = segments && keyBytes <= MOST_KEY_BYTES;
    const pieceBytes = swept ? Math.ceil(Math.max(memory / 2, keyBytes * LEAST_PIECE_ROWS)) : 0;
    const mostRows = isLoad ? Math.floor(Math.min(threadShare / LOAD_ROW_BYTES, MOST_PIECE_ROWS)) : MOST_PIECE_ROWS;
    const pieceRows = swept ? Math.min(Math.floor(pieceBytes / keyBytes), mostRows) : mostRows;
    this.sizes = { segments: swept ? segments.handles : [], memory, pieceRows, pieceBytes, findsRepeats: isLoad, fields };
    this.clock = options.clock;
    this.hashPlan = { kind: 'sweep', pass: 'hash', key };
    if (swept) threads.expect(segments.bytes);
    scope.defer(() => this.close());
  }

  get gathers(): boolean {
    return this.sizes.segments.length > 0;
  }

  /** Known once the input has ended. */
  get repeats(): Repeats | undefined {
    return (this.round?.gathering ?? this.spent)?.repeats;
  }

  plan(): SweepPlan {
    return this.hashPlan;
  }

  around(stage: ProbingPlan): SweepPlan {
    const { out: file, repeats } = this.round?.gathering ?? this.spent ?? {};
    const known = this.replayPlan;
    if (known?.stage === stage && known.file === file && known.repeats === repeats) return known;
    return (this.replayPlan = { kind: 'sweep', pass: 'replay', stage, key: this.options.key, file, repeats });
  }

  /** For the ordered part of a lookup: the records of a piece, unless it has to page. Good until this thread's next task. */
  gathered(parcel: Parcel): SegmentHandle[] | undefined {
    const segment = pieceSegment(parcel, this.replayPlan?.file, this.options.key.seed);
    return segment && [segment];
  }

  async ordered(parcel: Parcel): Promise<void> {
    const { job } = this.scope;
    const { batch, notes } = parcel;
    notes.used = 0;
    if (this.passing > 0) {
      this.passing -= batch.rows;
      return;
    }
    if (!this.round) {
      this.close();
      const held = new HeldRows({ scratch: job.workspace.scratch, memory: this.sizes.memory }, this.sizes.pieceRows);
      this.round = { held, gathering: new Gathering(job, this.sizes), sent: 0 };
    }
    const { held, gathering } = this.round;
    await held.take(parcel, (piece, from, to) => gathering.add(piece, new Int32Array(notes.bytes.buffer, from * 4, to - from)));
  }

  due(stalled: boolean): boolean {
    const { segments, isLoad } = this.options;
    if (isLoad || !segments) return false;
    if (stalled) this.passing = segments.rowsWorthSweeping;
    const records = segments.handles.reduce((sum, { info }) => sum + info.records, 0);
    return stalled || (this.round?.held.rows ?? 0) >= Math.max(records * ROUND_FACTOR, LEAST_ROUND_ROWS);
  }

  async finish(parcel: Parcel): Promise<boolean> {
    const { round } = this;
    if (!round) return false;
    const { held, gathering } = round;
    if (round.sent === held.pieces) {
      held.close();
      [this.spent, this.round] = [gathering, undefined];
      return false;
    }
    if (round.sent === 0) {
      const start = performance.now();
      await gathering.run(held.pieces);
      this.clock.ms += performance.now() - start;
    }
    parcel.notes.used = 0;
    parcel.notes.appendBytes(new Uint8Array(Float64Array.from(gathering.chunksOf(round.sent)).buffer));
    held.restore(round.sent++, parcel);
    return true;
  }

  /** Frees the scratch files, once the stage has had all the rows. */
  close(): void {
    this.round?.held.close();
    (this.round?.gathering ?? this.spent)?.close();
    this.round = this.spent = undefined;
  }
}
