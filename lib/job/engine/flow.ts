// Moves a source's units through a list of steps. Parallel parts run on any thread; ordered parts run here, a unit at a time.
import type { CodecPlan, Decoded, Sink, Source, Unit } from '../../connectors/connector.js';
import { type BadRow, Batch } from '../../rows/batch.js';
import { ByteBuffer } from '../../rows/bytes.js';
import { LookstageError, printable } from '../../rows/errors.js';
import { LF } from '../../rows/field.js';
import type { Outcome, Parcel, Step } from '../../stages/step.js';
import type { Call, CodecOperatorPlan } from './tasks.js';
import type { Threads } from './threads.js';

export interface FlowOptions {
  threads: Threads;
  signal?: AbortSignal;
  /** Takes the rows that the source itself finds bad. */
  reject?: Step['reject'];
  /** Called as each unit leaves, with the rows (good and bad) and the bytes read so far. */
  onUnit?(rows: number, bytes: number): void;
}

/** The last step of a flow. `bytesOnly` is as for a sink. */
export interface EndStep<Result extends Outcome = Outcome> extends Step<Result> {
  ordered: NonNullable<Step<Result>['ordered']>;
  bytesOnly?: boolean;
}

export function sinkStep(sink: Sink): EndStep {
  const plan: CodecOperatorPlan | undefined = sink.encoder && { kind: 'encode', codec: sink.encoder };
  return {
    plan: plan && (() => plan),
    bytesOnly: sink.bytesOnly,
    ordered: ({ batch }) => sink.write(batch),
    finish: () => sink.finish().then(() => false),
  };
}

export function badRowError({ line, reason }: BadRow, { label, firstLine }: Parcel, more = ''): LookstageError {
  return new LookstageError('DATA', printable(`${label}, line ${firstLine + line}: ${reason}${more}.`));
}

/** A unit on its way. */
interface Trip {
  parcel: Parcel;
  number: number;
  unit?: Unit;
  rows: number;
  bytes: number;
}

/** Parallel parts that run as one task, then the ordered part of the last of those steps. */
interface Section {
  steps: Step[];
  /** Settles when the last unit that was sent off has passed the ordered part. */
  passed: Promise<void>;
}

function sectionsOf(steps: Step[]): Section[] {
  const ends = steps.flatMap((step, i) => (step.ordered ? [i + 1] : []));
  return ends.map((end, i) => ({ steps: steps.slice(ends[i - 1] ?? 0, end), passed: Promise.resolve() }));
}

/** About how many rows a byte of the source holds, judging by a first unit. */
function rowsPerByte(batch: Batch, unit: Unit): number {
  if (!unit.decoder) return batch.rows / Math.max(batch.used, 1);
  const sample = batch.bytes.subarray(0, Math.min(batch.used, 2 ** 13));
  let lines = 0;
  for (let at = sample.indexOf(LF); at >= 0; at = sample.indexOf(LF, at + 1)) lines++;
  return lines > 0 ? lines / sample.length : 1 / 100;
}

const STALL_MS = 1000;

function stalls(reading: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, STALL_MS, true);
    const arrived = (): void => {
      clearTimeout(timer);
      resolve(false);
    };
    reading.then(arrived, arrived);
  });
}

class Flow {
  private sections: Section[];
  private readonly steps: Step[];
  private readonly decoders = new WeakMap<CodecPlan, CodecOperatorPlan>();
  private readonly idle: Parcel[] = [];
  private readonly underWay: Promise<void>[] = [];
  private failure?: { error: unknown };
  private interrupt?: () => void;
  private sent = 0;
  private bytesRead = 0;
  private bytesDone = 0;
  private rowsDone = 0;
  private nextLine = 1;
  private density?: number;
  private expected = -1;

  constructor(
    private readonly source: Source,
    steps: Step[],
    private readonly end: EndStep,
    private readonly options: FlowOptions,
  ) {
    this.steps = [...steps, end];
    this.sections = sectionsOf(this.steps);
  }

  async run(): Promise<void> {
    const { signal, threads } = this.options;
    const abort = (): void => this.fail(signal?.reason);
    signal?.throwIfAborted();
    signal?.addEventListener('abort', abort);
    try {
      threads.expect(this.source.size ?? 0);
      for (const step of this.steps) await step.start?.();
      await this.readAll().catch(async (error: unknown) => {
        // A fault in an earlier unit comes first in the input, so it is the one to report.
        await Promise.all(this.underWay);
        this.fail(error);
      });
      await Promise.all(this.underWay);
      await this.finish();
    } finally {
      signal?.removeEventListener('abort', abort);
    }
  }

  private fail(error: unknown): void {
    this.failure ??= { error };
    this.interrupt?.();
  }

  private parcel(): Parcel {
    return this.idle.pop() ?? { batch: new Batch(), spare: new Batch(), notes: new ByteBuffer(), label: '', firstLine: 1 };
  }

  private async readAll(): Promise<void> {
    const { source, underWay } = this;
    for (;;) {
      while (underWay.length >= this.options.threads.unitsInFlight) await underWay.shift();
      if (this.steps.some((step) => step.due)) await this.release(false);
      if (this.failure) return;
      const parcel = this.parcel();
      // A read can wait on a pipe for ever, and a failure must not wait with it.
      const reading = new Promise<Unit | undefined>((resolve, reject) => {
        this.interrupt = () => resolve(undefined);
        source.read(parcel.batch.reset(source.columns.length)).then(resolve, reject);
      });
      if (source.size === undefined && this.steps.some((step) => step.due) && (await stalls(reading))) await this.release(true);
      const unit = await reading;
      if (!unit || this.failure) return;
      await this.expect(parcel.batch, unit);
      parcel.label = unit.label;
      underWay.push(this.send({ parcel, number: this.sent++, unit, rows: 0, bytes: parcel.batch.used }, 0));
    }
  }

  private async expect(batch: Batch, unit: Unit): Promise<void> {
    this.bytesRead += batch.used;
    this.density ||= rowsPerByte(batch, unit);
    const bytes = Math.max(this.source.size ?? 0, this.bytesRead);
    this.options.threads.expect(bytes);
    if (this.steps.some((step) => step.outdated?.())) await Promise.all(this.underWay);
    else if (bytes * this.density <= this.expected * 1.5) return;
    this.expected = bytes * this.density;
    await this.tell([...this.steps]);
  }

  private async tell(steps: Step[]): Promise<void> {
    for (const step of steps) {
      const added = await step.expect?.(this.expected);
      if (!added) continue;
      await Promise.all(this.underWay);
      this.steps.splice(this.steps.indexOf(step), 0, added);
      this.sections = sectionsOf(this.steps);
    }
  }

  /** Never rejects. The unit takes its place in every section's line at once, which is what keeps the order. */
  private send(trip: Trip, first: number): Promise<void> {
    let previous = Promise.resolve();
    for (const section of this.sections.slice(first)) {
      const turn = section.passed;
      previous = section.passed = previous
        .then(() => this.pass(trip, section, turn))
        .catch((error: unknown) => this.fail(error))
        .then(() => turn);
    }
    return previous.then(() => void this.idle.push(trip.parcel));
  }

  private async pass(trip: Trip, { steps }: Section, turn: Promise<void>): Promise<void> {
    if (this.failure) return;
    const { parcel, unit } = trip;
    const parallel = steps.filter((step) => step.plan);
    const calls = parallel.map((step): Call => ({ plan: (step.plan as NonNullable<Step['plan']>)(), indexed: this.needsFields(step) }));
    if (unit?.decoder) calls.unshift({ plan: this.decoderPlan(unit.decoder), indexed: true });
    else if (unit) trip.rows = parcel.batch.rows;
    const results = calls.length > 0 ? await this.options.threads.section(calls, parcel, trip.number) : [];
    await turn;
    if (this.failure) return;
    if (unit) this.arrive(trip, unit, unit.decoder ? (results.shift()?.outcome as Decoded & { rows: number }) : unit.decoded);

    const last = steps[steps.length - 1];
    let outcome: Outcome = {};
    parallel.forEach((step, i) => {
      if (step.clock) step.clock.ms += results[i].ms;
      if (step === last) outcome = results[i].outcome;
      else step.count?.(results[i].outcome);
      if (step !== last || step === this.end) note(trip, results[i].outcome.bad, step.reject);
    });
    if (last === this.end) await this.settle(trip);
    const start = performance.now();
    const bad = await last.ordered?.(parcel, outcome, this.needsFields(last));
    if (last.clock) last.clock.ms += performance.now() - start;
    note(trip, bad ?? undefined, last.reject);
    if (last !== this.end) return;
    await this.settle(trip);
    this.options.onUnit?.((this.rowsDone += trip.rows), (this.bytesDone += trip.bytes));
  }

  /** Line numbers are known only now, when the units before have been counted. */
  private arrive(trip: Trip, unit: Unit, decoded: (Decoded & { rows?: number }) | undefined): void {
    trip.unit = undefined;
    trip.parcel.firstLine = unit.firstLine ?? this.nextLine;
    this.nextLine = trip.parcel.firstLine + (decoded?.lines ?? trip.rows);
    trip.rows = (decoded?.rows ?? trip.rows) + (decoded?.bad.length ?? 0);
    note(trip, decoded?.bad, this.options.reject);
  }

  /** Bad rows are dealt with last and by line, so that the first one in the input is the one that stops the run. */
  private async settle(trip: Trip): Promise<void> {
    for (const { row, reject } of (trip.parcel.bad?.splice(0) ?? []).sort((a, b) => a.row.line - b.row.line)) {
      if (!reject || row.kind === 'fatal') throw badRowError(row, trip.parcel);
      await reject(row, trip.parcel);
    }
  }

  private async finish(): Promise<void> {
    for (let index = 0; index < this.sections.length; index++) await this.emit(index);
    if (this.failure) throw this.failure.error;
  }

  /** Lets held rows go on before the input has ended. */
  private async release(stalled: boolean): Promise<void> {
    for (let index = 0; index < this.sections.length; index++)
      if (this.sections[index].steps.at(-1)?.due?.(stalled)) await this.emit(index);
  }

  /** Sends on all the rows that the last step of a section has to give. Never rejects, and leaves nothing under way. */
  private async emit(index: number): Promise<void> {
    const { underWay } = this;
    const step = this.sections[index].steps.at(-1) as Step;
    await Promise.all(underWay.splice(0));
    while (step.finish && !this.failure) {
      const outdated = this.steps.slice(this.steps.indexOf(step) + 1).filter((later) => later.outdated?.());
      await this.tell(outdated).catch((error: unknown) => this.fail(error));
      const parcel = this.parcel();
      if (!(await step.finish(parcel).catch((error: unknown) => this.fail(error)))) {
        this.idle.push(parcel);
        break;
      }
      underWay.push(this.send({ parcel, number: this.sent++, rows: 0, bytes: 0 }, index + 1));
      while (underWay.length >= this.options.threads.unitsInFlight) await underWay.shift();
    }
    await Promise.all(underWay.splice(0));
  }

  private needsFields(step: Step): boolean {
    return !(this.end.bytesOnly && step === this.steps[this.steps.length - 2]);
  }

  private decoderPlan(codec: CodecPlan): CodecOperatorPlan {
    if (!this.decoders.has(codec)) this.decoders.set(codec, { kind: 'decode', codec });
    return this.decoders.get(codec) as CodecOperatorPlan;
  }
}

function note(trip: Trip, rows: BadRow[] | undefined, reject: Step['reject']): void {
  for (const row of rows ?? []) (trip.parcel.bad ??= []).push({ row, reject });
}

/** Resolves when every row has passed and every step has finished. On a failure, nothing is still running when it rejects. */
export function flow(source: Source, steps: Step[], end: EndStep, options: FlowOptions): Promise<void> {
  return new Flow(source, steps, end, options).run();
}
