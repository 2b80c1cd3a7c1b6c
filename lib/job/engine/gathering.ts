// Reads a cache from end to end, once, and leaves in a scratch file the records that each piece of the input may want.
import { Batch } from '../../rows/batch.js';
import { ByteBuffer } from '../../rows/bytes.js';
import { NO_HASH, type SweepOutcome, type SweepPlan } from '../../stages/swept.js';
import { Buckets, type Chunks, chunkBytes } from '../../store/buckets.js';
import { allOf } from '../../store/disk.js';
import { PAGE } from '../../store/format.js';
import { type SharedFile, readChunks } from '../../store/scratch-file.js';
import type { SegmentHandle } from '../../store/segment.js';
import { type Pieces, type Repeats, rangesIn } from '../../store/sweep-index.js';
import type { RangeTask } from '../../store/sweep-records.js';
import type { JobScope } from '../scope.js';

/** A slice of this size stays in the processor's cache while it is probed. */
const SLICE_BYTES = 2 ** 21;
const MAX_SLICE_BITS = 8;
const MAX_RANGES = 1024;

export interface GatheringOptions {
  /** Empty where only the repeats are wanted. */
  segments: SegmentHandle[];
  /** About how much of the cache a thread holds at a time. */
  memory: number;
  pieceRows: number;
  pieceBytes: number;
  findsRepeats: boolean;
  fields?: RangeTask['fields'];
}

const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);
const bitsFor = (count: number): number => Math.ceil(Math.log2(count));

/** Calling thread only. */
export class Gathering {
  /** Holds the gathered records. */
  readonly out: SharedFile;
  repeats?: Repeats;
  private readonly file: SharedFile;
  private readonly bits: number;
  private readonly hashes: Buckets;
  private pieces?: Pieces;
  private directories: { from: number; to: number; position: number }[] = [];
  /** The directories' entries for `count` pieces from `first` on. */
  private block = { first: 0, count: 0, entries: new Float64Array(0) };

  constructor(
    private readonly job: JobScope,
    private readonly options: GatheringOptions,
  ) {
    const { segments, memory, findsRepeats } = options;
    // Finding the repeats takes a bit for every possible hash of a slice.
    const sliced = Math.max(sum(segments.map(({ info }) => info.indexBytes)), findsRepeats ? 2 ** 30 : 0);
    this.bits = Math.min(Math.max(bitsFor(sliced / Math.min(memory, SLICE_BYTES)), 2), MAX_SLICE_BITS);
    this.file = job.workspace.scratch.share();
    this.out = job.workspace.scratch.share();
    this.hashes = new Buckets(this.file, 2 ** this.bits, memory / 4);
  }

  add(piece: number, hashes: Int32Array): void {
    const shift = 32 - this.bits;
    for (let i = 0; i < hashes.length; i++) if (hashes[i] !== NO_HASH) this.hashes.addPair(hashes[i] >>> shift, hashes[i], piece);
  }

  /** Call once the hashes of all `count` pieces have been added. */
  async run(count: number): Promise<void> {
    const { file, bits, job } = this;
    const { memory, pieceRows, pieceBytes, findsRepeats } = this.options;
    const segments = this.options.segments.toReversed();
    const slices = this.hashes.finish();
    const pieces = (this.pieces = { rows: pieceRows, bytes: new Int32Array(new SharedArrayBuffer(count * 4)), mostBytes: pieceBytes * 4 });
    const rangeBytes = 2 ** bitsFor(Math.max(memory, sum(segments.map(({ info }) => info.recordBytes)) / MAX_RANGES, PAGE));
    const repeatBits = bitsFor(Math.min(sum(slices.map(chunkBytes)) / 32 + 1, job.workspace.memory / 16));
    const repeats = (this.repeats = findsRepeats ? new Uint8Array(new SharedArrayBuffer(2 ** Math.max(repeatBits, 12))) : undefined);
    const common = { segments, bits, file, pieces, rangeBytes, memory, repeats };
    const sliceTasks = slices.map((hashes, slice) => ({ ...common, slice, hashes })).filter(({ hashes }) => hashes.length > 0);
    const found = await this.runAll(sliceTasks.map((task) => ({ kind: 'sweep', pass: 'slice', task })));
    await this.copyRecords(segments, rangeBytes, found, pieces);
    job.workspace.scratch.release(file.fd);
    file.fd = -1;
    job.threads.forget();
  }

  /** Where the records of a piece are; empty where it has to probe the cache itself. Pieces are asked for in order. */
  chunksOf(piece: number): Chunks {
    const { pieces, directories } = this;
    if (!pieces || this.options.segments.length === 0 || pieces.bytes[piece] > pieces.mostBytes) return [];
    if (piece >= this.block.first + this.block.count) this.readBlock(piece);
    const { first, count, entries } = this.block;
    // A piece that matches nothing still has a chunk, of no bytes.
    const chunks = [0, 0];
    for (let n = 0, at = (piece - first) * 2; n < directories.length; n++, at += count * 2) {
      if (entries[at + 1] > 0) chunks.push(entries[at], entries[at + 1]);
    }
    return chunks;
  }

  close(): void {
    for (const { fd } of [this.file, this.out]) this.job.workspace.scratch.release(fd);
  }

  private async copyRecords(segments: SegmentHandle[], rangeBytes: number, slices: SweepOutcome[], pieces: Pieces): Promise<void> {
    const common = { file: this.file, out: this.out, fields: this.options.fields, pieces };
    const ranges = segments.flatMap((segment) => Array.from({ length: rangesIn(segment.info, rangeBytes) }, (_, n) => ({ segment, n })));
    const tasks = ranges.flatMap(({ segment, n }, range): RangeTask[] => {
      const requests = slices.flatMap((outcome) => outcome.requests?.[range] ?? []);
      const position = n * rangeBytes;
      const length = Math.min(rangeBytes, segment.info.recordBytes - position);
      return this.spansFor(requests, pieces.bytes.length).map((span) => ({ ...common, segment, position, length, requests, ...span }));
    });
    const copied = await this.runAll(tasks.map((task) => ({ kind: 'sweep', pass: 'range', task })));
    this.directories = tasks.map(({ from, to }, i) => ({ from, to, position: copied[i].directory as number }));
  }

  /** A range that much of the input wants is served a few pieces at a time, so that its requests fit in memory. */
  private spansFor(requests: Chunks, pieces: number): { from: number; to: number }[] {
    if (requests.length === 0) return [];
    const { memory, pieceRows } = this.options;
    const span = chunkBytes(requests) <= memory / 2 ? pieces : Math.ceil(memory / 16 / pieceRows);
    return Array.from({ length: Math.ceil(pieces / span) }, (_, n) => ({ from: n * span, to: Math.min(pieces, (n + 1) * span) }));
  }

  private readBlock(first: number): void {
    const { directories } = this;
    const count = Math.ceil(this.options.memory / 256 / (directories.length + 1));
    const entries = this.block.count === count ? this.block.entries.fill(0) : new Float64Array(directories.length * count * 2);
    const bytes = new Uint8Array(entries.buffer);
    directories.forEach(({ from, to, position }, n) => {
      const [start, end] = [Math.max(from, first), Math.min(to, first + count)];
      if (start >= end) return;
      readChunks(this.out, [position + (start - from) * 16, (end - start) * 16], bytes, (n * count + start - first) * 16);
    });
    this.block = { first, count, entries };
  }

  private async runAll(plans: SweepPlan[]): Promise<SweepOutcome[]> {
    const { threads, hooks } = this.job;
    const outcomes: SweepOutcome[] = [];
    let next = 0;
    const lane = async (): Promise<void> => {
      const work = { batch: new Batch(), spare: new Batch(), notes: new ByteBuffer() };
      try {
        for (let n = next++; n < plans.length; n = next++) {
          hooks.signal?.throwIfAborted();
          [{ outcome: outcomes[n] }] = await threads.section([{ plan: plans[n], indexed: false }], work, -1);
        }
      } finally {
        next = plans.length;
      }
    };
    await allOf(Array.from({ length: threads.unitsInFlight }, lane));
    return outcomes;
  }
}
