// A stage as an object stream: what is written is the input of a one-stage job, and its output is what can be read.
import { createRequire } from 'node:module';
import type { Duplex, Writable } from 'node:stream';
import type { Row } from '../connectors/connector.js';
import { BEFORE_COMMIT, type RowTaker } from '../connectors/objects/sink.js';
import { type Job, planLoad, planLookup } from '../job/plan/plan.js';
import { asFailure } from '../job/run.js';
import type { Hooks } from '../job/scope.js';
import type { Stats } from '../job/stats.js';
import { isRecord } from '../options/context.js';
import { LookstageError } from '../rows/errors.js';
import { type LoadOptions, type LookupOptions, start } from './calls.js';

type OfWholeCalls = 'input' | 'output' | 'outputFormat' | 'outputDelimiter';

export type LookupStreamOptions = Omit<LookupOptions, OfWholeCalls | 'key'>;
export type LoadStreamOptions = Omit<LoadOptions, OfWholeCalls>;

export interface RowStream extends Duplex {
  /** Set before the stream ends. */
  readonly stats: Stats | undefined;
}

const MAX_QUEUED = 1024;
/** How many tagged rows a load keeps for a reader that has yet to come. */
const MAX_UNREAD = 100_000;
const POLL_MS = 2;

/** Hands written rows to the engine, with no promise for one that is already there. */
class Inlet {
  private rows: unknown[] = [];
  private taken = 0;
  private ended = false;
  private admit?: () => void;
  private wake?: () => void;

  put(row: unknown, admit: () => void): void {
    const full = this.rows.push(row) >= MAX_QUEUED;
    this.notify();
    if (full) this.admit = admit;
    else admit();
  }

  end(): void {
    this.ended = true;
    this.notify();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): IteratorResult<unknown> | Promise<IteratorResult<unknown>> {
    if (this.taken < this.rows.length) return { done: false, value: this.rows[this.taken++] };
    if (this.ended) return { done: true, value: undefined };
    const { admit } = this;
    this.rows = [];
    this.taken = 0;
    this.admit = undefined;
    const written = new Promise<void>((resolve) => (this.wake = resolve));
    admit?.();
    return written.then(() => this.next());
  }

  private notify(): void {
    this.wake?.();
    this.wake = undefined;
  }
}

class StageStream {
  readonly stream: Duplex & { stats?: Stats };
  private readonly inlet = new Inlet();
  private readonly stopper = new AbortController();
  private readonly job: Job;
  private readonly destinations = new Set<Writable>();
  private running?: Promise<void>;
  /** Whether the reader has asked for more since the last row. */
  private wanted = false;
  private wake = (): void => {};

  constructor(
    private readonly options: Hooks,
    private readonly loads: boolean,
  ) {
    const given = isRecord(options) ? ['input', 'output'].find((name) => options[name] !== undefined) : undefined;
    if (given) throw new LookstageError('USAGE', `A stream has no option ${given}, because its rows are piped; remove it.`);
    const output: RowTaker = (rows) => this.hand(rows);
    if (loads) output[BEFORE_COMMIT] = () => this.delivered();
    this.job = (loads ? planLoad : planLookup)({ ...options, input: this.inlet, output });
    this.stream = this.duplex();
    if (options.signal?.aborted) this.abort();
    else options.signal?.addEventListener('abort', this.abort);
  }

  private duplex(): Duplex {
    // Programs that use no stream do not pay for loading the module.
    const streams = createRequire(import.meta.url)('node:stream') as typeof import('node:stream');
    const stream = new streams.Duplex({
      objectMode: true,
      // With no reading ahead, a call of `read` means that the reader has taken every row.
      readableHighWaterMark: 0,
      read: () => {
        this.wanted = true;
        this.wake();
      },
      write: (row, _, done) => {
        this.running ??= this.run();
        this.inlet.put(row, done);
      },
      final: (done) => {
        this.inlet.end();
        void (this.running ??= this.run()).then(() => stream.destroyed || done());
      },
      destroy: (error, done) => {
        this.options.signal?.removeEventListener('abort', this.abort);
        this.stop(error);
        void Promise.resolve(this.running).then(() => done(error));
      },
    });
    stream.pipe = (destination, options) => {
      if (destination instanceof streams.Writable) this.destinations.add(destination);
      return streams.Duplex.prototype.pipe.call(stream, destination, options) as typeof destination;
    };
    return stream;
  }

  /** Once the job runs, only it can tell whether the abort came before the commit. */
  private readonly abort = (): void => {
    if (this.running) this.stop(this.options.signal?.reason);
    else this.stream.destroy(asFailure(undefined, this.options.signal) as Error);
  };

  private stop(reason: unknown): void {
    this.stopper.abort(reason);
    this.wake();
  }

  /** Never rejects. */
  private async run(): Promise<void> {
    const { stream } = this;
    try {
      stream.stats = await start(this.job, { signal: this.stopper.signal, onProgress: this.options.onProgress });
      this.options.signal?.removeEventListener('abort', this.abort);
      stream.push(null);
    } catch (error) {
      stream.destroy(error as Error);
    }
  }

  private async hand(rows: Row[]): Promise<void> {
    const { stream } = this;
    await this.demand();
    for (const row of rows) {
      if (stream.destroyed) return;
      this.wanted = false;
      stream.push(row);
    }
  }

  private async demand(): Promise<void> {
    const { stream } = this;
    const { signal } = this.stopper;
    // A load may stand last in a pipeline, where waiting for a reader would be waiting for ever.
    if (this.loads && stream.readableFlowing === null && !this.wanted) {
      if (stream.readableLength < MAX_UNREAD) return;
      throw new LookstageError('USAGE', 'Nothing reads the rows of this load stream; pipe them on, or call its resume() to drop them.');
    }
    while (!this.wanted && !signal.aborted) await new Promise<void>((resolve) => (this.wake = resolve));
    signal.throwIfAborted();
  }

  /** Holds the commit back until the next stream has dealt with the last row, so that its failure still stops the load. */
  private async delivered(): Promise<void> {
    await this.demand();
    // No event tells when a writable that is below its high-water mark has caught up, and its failure takes a turn to come back.
    do await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    while (!this.stopper.signal.aborted && [...this.destinations].some((next) => !next.destroyed && next.writableLength > 0));
    for (const { errored } of this.destinations) if (errored) throw errored;
  }
}

/** `lookup` as an object stream. */
export function lookupStream(options: LookupStreamOptions): RowStream {
  return new StageStream(options, false).stream as RowStream;
}

/** `load` as an object stream. It commits when its input has ended and its last row has been taken, and not if it is destroyed first. */
export function loadStream(options: LoadStreamOptions): RowStream {
  return new StageStream(options, true).stream as RowStream;
}
