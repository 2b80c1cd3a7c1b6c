import type { Workspace } from '../../cache/workspace.js';
import type { BadRow, Batch } from '../../rows/batch.js';
import type { Parcel, Step } from '../../stages/step.js';
import { Spill } from '../../store/spill.js';
import { Spool } from './spool.js';

function rowsOf(batch: Batch, from: number, to: number, out: Batch): Batch {
  out.reset(batch.width);
  for (let row = from; row < to; row++) {
    out.beginRow(batch.lines[row]);
    out.addFields(batch, row, 0, batch.width);
    out.endRow();
  }
  return out;
}

/** Units taken out of a flow and cut into pieces. Their bad rows wait with them, so that those too keep their order. */
export class HeldRows {
  rows = 0;
  private readonly pieceRows: number;
  private readonly spool: Spool;
  private readonly bad: Spill;
  /** By piece, the chunk of `bad` that has its bad rows. */
  private readonly badChunks = new Map<number, number>();
  private readonly takers: Step['reject'][] = [];

  constructor(workspace: Pick<Workspace, 'scratch' | 'memory'>, pieceRows: number) {
    this.pieceRows = pieceRows;
    this.spool = new Spool(workspace);
    this.bad = new Spill(workspace.scratch, workspace.memory / 16);
  }

  get pieces(): number {
    return this.spool.length;
  }

  /** Empties the parcel. `onPiece` learns which of its rows each piece has. */
  async take(parcel: Parcel, onPiece?: (piece: number, from: number, to: number) => void): Promise<void> {
    const { batch, spare } = parcel;
    const bad = (parcel.bad?.splice(0) ?? []).sort((a, b) => a.row.line - b.row.line);
    const count = Math.max(Math.ceil(batch.rows / this.pieceRows), Math.sign(bad.length));
    for (let n = 0; n < count; n++) {
      const [from, to] = [n, n + 1].map((cut) => Math.floor((batch.rows * cut) / count));
      const later = n === count - 1 ? -1 : bad.findIndex(({ row }) => row.line >= batch.lines[to]);
      await this.keepBad(bad.splice(0, later < 0 ? bad.length : later));
      onPiece?.(this.pieces, from, to);
      await this.spool.add({ ...parcel, batch: count === 1 ? batch : rowsOf(batch, from, to, spare) });
    }
    this.rows += batch.rows;
    batch.reset(batch.width);
  }

  /** Each piece is restored once, in order. */
  restore(piece: number, parcel: Parcel): void {
    ({ label: parcel.label, firstLine: parcel.firstLine } = this.spool.restore(piece, parcel.batch));
    this.spool.discardBefore(piece + 1);
    const chunk = this.badChunks.get(piece);
    if (chunk === undefined) return;
    const bad: [BadRow, number][] = JSON.parse(new TextDecoder().decode(this.bad.get(chunk)));
    parcel.bad = bad.map(([row, taker]) => ({ row, reject: this.takers[taker] }));
  }

  close(): void {
    this.spool.close();
    this.bad.close();
  }

  private async keepBad(bad: NonNullable<Parcel['bad']>): Promise<void> {
    if (bad.length === 0) return;
    const { takers } = this;
    const plain = bad.map(({ row, reject }) => [row, takers.includes(reject) ? takers.indexOf(reject) : takers.push(reject) - 1]);
    this.badChunks.set(this.pieces, await this.bad.add(Buffer.from(JSON.stringify(plain))));
  }
}
