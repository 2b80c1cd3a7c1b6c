// Turns what a source answers into records.
import type { Source } from '../../../connectors/connector.js';
import { Batch } from '../../../rows/batch.js';
import { ByteBuffer } from '../../../rows/bytes.js';
import type { RecordsOutcome, RecordsPlan } from '../../../stages/records.js';
import type { Operator, OperatorPlan, Parcel } from '../../../stages/step.js';
import { recordSize } from '../../../store/format.js';
import type { SegmentWriter } from '../../../store/segment-writer.js';
import { type EndStep, badRowError } from '../../engine/flow.js';
import { type CodecOperatorPlan, operatorFor } from '../../engine/tasks.js';

export type Keeps = (view: DataView, record: number) => boolean;

export function recordsStep(plan: RecordsPlan, writer: SegmentWriter, keeps: Keeps): EndStep<RecordsOutcome> & { plan(): OperatorPlan } {
  return {
    plan: () => plan,
    async ordered({ notes: { view } }, { hashes }) {
      for (let n = 0, at = 0; n < hashes.length; n++, at += recordSize(view, at)) if (keeps(view, at)) writer.add(view, at, hashes[n]);
      await writer.settle();
    },
  };
}

/** Reads answers on the calling thread. They are small and many, and a flow would take fresh shared memory for each. */
export class AnswerReader {
  private readonly parcel: Parcel = { batch: new Batch(), spare: new Batch(), notes: new ByteBuffer(), label: '', firstLine: 1, bad: [] };
  private readonly operators = new WeakMap<OperatorPlan, Operator>();

  /** Returns how many rows the source had. */
  async read(source: Source, step: ReturnType<typeof recordsStep>): Promise<number> {
    const { parcel, operators } = this;
    const plan = step.plan();
    const records = operators.get(plan) ?? operatorFor(plan);
    operators.set(plan, records);
    let rows = 0;
    for (let unit; (unit = await source.read(parcel.batch.reset(source.columns.length))); rows += parcel.batch.rows) {
      const decoding: CodecOperatorPlan | undefined = unit.decoder && { kind: 'decode', codec: unit.decoder };
      const decoded = decoding ? operatorFor(decoding)(parcel, true) : unit.decoded;
      const outcome = records(parcel, true) as RecordsOutcome;
      const bad = decoded?.bad?.at(0) ?? outcome.bad?.at(0);
      if (bad) throw badRowError(bad, { ...parcel, label: `The answer of ${unit.label}`, firstLine: rows + 1 });
      await step.ordered(parcel, outcome, true);
    }
    return rows;
  }
}
