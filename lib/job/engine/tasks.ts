// The work that any thread can do. Workers load this file and what it imports, and nothing else.
import { decoderFor, encoderFor } from '../../connectors/codecs.js';
import type { CodecPlan } from '../../connectors/connector.js';
import { Batch, type BatchData } from '../../rows/batch.js';
import { ByteBuffer } from '../../rows/bytes.js';
import { type ErrorCode, LookstageError, messageOf } from '../../rows/errors.js';
import { lackingOperator } from '../../stages/load/lacking.js';
import { sorterOperator } from '../../stages/load/sorter.js';
import { lookupOperator } from '../../stages/lookup/operator.js';
import { projectOperator } from '../../stages/project.js';
import { recordsOperator } from '../../stages/records.js';
import { type Operator, type OperatorPlan, type Outcome, type Work, swap } from '../../stages/step.js';
import { type SweepPlan, sweepOperator } from '../../stages/swept.js';
import { type Stripe, readStripe } from '../../store/residency.js';
import { collectUpTo } from './collector.js';

export interface CodecOperatorPlan {
  kind: 'decode' | 'encode';
  codec: CodecPlan;
}

// Each entry takes its own kind of plan, which `kind` vouches for.
const OPERATORS: Record<string, (plan: never) => Operator> = {
  lookup: lookupOperator,
  load: sorterOperator,
  lacking: lackingOperator,
  project: projectOperator,
  records: recordsOperator,
  sweep: (plan: SweepPlan) => sweepOperator(plan, operatorFor),
  decode({ codec }: CodecOperatorPlan) {
    const decode = decoderFor(codec);
    return ({ batch, spare }) => ({ ...decode(batch, spare), rows: batch.rows });
  },
  encode({ codec }: CodecOperatorPlan) {
    const encode = encoderFor(codec);
    return (work) => {
      if (encode(work.batch, work.spare) !== work.batch) swap(work);
      return {};
    };
  },
};

export function operatorFor(plan: OperatorPlan): Operator {
  return OPERATORS[plan.kind](plan as never);
}

export interface Call {
  plan: OperatorPlan;
  indexed: boolean;
}

export interface Timed {
  outcome: Outcome;
  ms: number;
}

export function runOperators(calls: readonly Call[], operators: readonly Operator[], work: Work): Timed[] {
  return calls.map(({ indexed }, i) => {
    const start = performance.now();
    return { outcome: operators[i](work, indexed), ms: performance.now() - start };
  });
}

export interface WorkData {
  batch: BatchData;
  spare: BatchData;
  notes: { buffer: ArrayBufferLike; used: number };
}

export function workData({ batch, spare, notes }: Work): WorkData {
  return { batch: batch.toData(), spare: spare.toData(), notes: { buffer: notes.bytes.buffer, used: notes.used } };
}

export function assumeWork(work: Work, { batch, spare, notes }: WorkData): void {
  work.batch.assume(batch);
  work.spare.assume(spare);
  work.notes.adopt(notes.buffer);
  work.notes.used = notes.used;
}

/** A worker keeps the operator of each plan by its ID, until the epoch changes. */
export type Task =
  { kind: 'ready' } | { kind: 'stripe'; stripe: Stripe } | { kind: 'section'; epoch: number; ids: number[]; calls: Call[]; work: WorkData };

/** An error loses its class on the way between threads, so it travels as data. */
export type Answer = { results?: Timed[]; work?: WorkData; error?: { code?: ErrorCode; message: string } };

let held: { epoch: number; operators: Map<number, Operator>; work: Work } | undefined;

/** A worker's whole job. */
export function answer(task: Task & { collections: number }): Answer {
  try {
    collectUpTo(task.collections);
    if (task.kind === 'stripe') readStripe(task.stripe);
    if (task.kind !== 'section') return {};
    if (held?.epoch !== task.epoch)
      held = { epoch: task.epoch, operators: new Map(), work: { batch: new Batch(), spare: new Batch(), notes: new ByteBuffer() } };
    const { operators, work } = held;
    task.ids.forEach((id, i) => operators.has(id) || operators.set(id, operatorFor(task.calls[i].plan)));
    assumeWork(work, task.work);
    return {
      results: runOperators(
        task.calls,
        task.ids.map((id) => operators.get(id) as Operator),
        work,
      ),
      work: workData(work),
    };
  } catch (error) {
    return { error: { code: error instanceof LookstageError ? error.code : undefined, message: messageOf(error) } };
  }
}
