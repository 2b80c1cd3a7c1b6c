import type { Workspace } from '../../cache/workspace.js';
import type { Parcel, Step } from '../../stages/step.js';
import { HeldRows } from './held-rows.js';

/** Goes before a stage that makes much of each row, and cuts units into pieces whose results fit in memory. */
export class Cutter implements Step {
  private held?: HeldRows;
  private sent = 0;

  constructor(
    private readonly workspace: Workspace,
    private readonly pieceRows: number,
  ) {}

  async ordered(parcel: Parcel): Promise<void> {
    if (!this.held && parcel.batch.rows <= this.pieceRows) return;
    await (this.held ??= new HeldRows(this.workspace, this.pieceRows)).take(parcel);
  }

  due(): boolean {
    return this.held !== undefined;
  }

  async finish(parcel: Parcel): Promise<boolean> {
    const { held } = this;
    if (held && this.sent < held.pieces) {
      held.restore(this.sent++, parcel);
      return true;
    }
    held?.close();
    this.held = undefined;
    this.sent = 0;
    return false;
  }
}
