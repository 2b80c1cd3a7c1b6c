import type { Source, Unit } from '../../connectors/connector.js';
import type { BadRow, Batch } from '../../rows/batch.js';
import type { Column } from '../../rows/schema.js';
import type { Workspace } from '../../cache/workspace.js';
import type { Parcel } from '../../stages/step.js';
import { Spill } from '../../store/spill.js';
import type { EndStep } from './flow.js';

interface Held {
  label: string;
  firstLine: number;
  width: number;
  rows: number;
  used: number;
  packed: boolean;
  bad: BadRow[];
}

const bytesOf = (ints: Int32Array, length: number): Uint8Array => new Uint8Array(ints.buffer, 0, length * 4);

/** Keeps batches, in memory and then on disk, to be read again any number of times with their line numbers. */
export class Spool {
  private readonly spill: Spill;
  private readonly held: Held[] = [];
  private bytes = 0;
  private readonly bad: BadRow[] = [];

  constructor(workspace: Pick<Workspace, 'scratch' | 'memory'>) {
    this.spill = new Spill(workspace.scratch, Math.min(workspace.memory / 4, 2 ** 26));
  }

  /** Keeps a bad row with the batch that comes next. */
  keepBad(row: BadRow): void {
    this.bad.push(row);
  }

  get length(): number {
    return this.held.length;
  }

  async add({ batch, label, firstLine }: Pick<Parcel, 'batch' | 'label' | 'firstLine'>): Promise<void> {
    const { width, rows, used, packed } = batch;
    this.held.push({ label, firstLine, width, rows, used, packed, bad: this.bad.splice(0) });
    this.bytes += used;
    const parts = [batch.contents(), bytesOf(batch.starts, rows * (width + 1)), bytesOf(batch.lines, rows)];
    for (const part of parts) await this.spill.add(part);
  }

  step(): EndStep {
    return { ordered: (parcel) => this.add(parcel) };
  }

  /** With no `columns`, it serves only a flow that already knows them. */
  source(label: string, columns: Column[] = []): Source {
    let next = 0;
    return {
      label,
      columns,
      size: this.bytes,
      read: async (into) => (next < this.held.length ? this.restore(next++, into) : undefined),
      close: async () => {},
    };
  }

  close(): void {
    this.spill.close();
  }

  /** Says that no batch before `number` will be read again. */
  discardBefore(number: number): void {
    this.spill.discardBefore(number * 3);
  }

  restore(number: number, into: Batch): Unit & { firstLine: number } {
    const { label, firstLine, width, rows, used, packed, bad } = this.held[number];
    into.reset(width).reserve(used);
    into.reserveRows(rows);
    this.spill.copy(number * 3, into.bytes);
    this.spill.copy(number * 3 + 1, bytesOf(into.starts, rows * (width + 1)));
    this.spill.copy(number * 3 + 2, bytesOf(into.lines, rows));
    into.used = used;
    into.rows = rows;
    into.packed = packed;
    return { label, firstLine, decoded: { lines: 0, bad } };
  }
}
