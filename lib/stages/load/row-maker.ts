import { Batch } from '../../rows/batch.js';
import { addStored, rowWidth } from '../../store/stored-row.js';
import type { CachedField, LoadLayout } from './layout.js';

/** A stretch of a stored row: `count` fields from `field` on, which are input columns from `column` on, or not in the input (-1). */
interface Piece {
  field: number;
  column: number;
  count: number;
  /** Where the input has nothing, the old row's value stays. */
  keeps: boolean;
  typeOne: boolean;
}

function piecesOf(layout: LoadLayout): Piece[] {
  const byField = new Map(layout.cached.map((field) => [field.field, field]));
  const kept = new Set(layout.kept);
  const overwritten = new Set(layout.overwritten.map(({ field }) => field));
  const pieces: Piece[] = [];
  for (let field = layout.own; field < layout.width; field++) {
    const { column = -1, keepsOnNull: keeps = kept.has(field) } = byField.get(field) ?? ({} as Partial<CachedField>);
    const typeOne = overwritten.has(field);
    const last = pieces.at(-1);
    if (last && !last.keeps && !keeps && last.typeOne === typeOne && last.column >= 0 && last.column + last.count === column) last.count++;
    else pieces.push({ field, column, count: 1, keeps, typeOne });
  }
  return pieces;
}

/** Puts together a row to be stored. After `begin` the caller adds lookstage's own fields, and then has the values added. */
export class RowMaker {
  private readonly out = new Batch();
  private readonly pieces: Piece[];

  constructor(private readonly layout: LoadLayout) {
    this.pieces = piecesOf(layout);
  }

  begin(width = this.layout.width): Batch {
    this.out.reset(width).beginRow(0);
    return this.out;
  }

  /**
   * Adds the values of an input row. The last three are stored rows in `view`, or -1: the one whose place the new row takes,
   * the one whose values a null keeps, and the one whose type 1 values stand instead of the input's.
   */
  addValues(batch: Batch, row: number, view: DataView, replaced: number, previous: number, typeOneRow: number): void {
    const { out, pieces } = this;
    for (let p = 0; p < pieces.length; p++) {
      const { field, column, count, keeps, typeOne } = pieces[p];
      let from = typeOne ? typeOneRow : -1;
      if (keeps && column < 0) from = replaced;
      else if (keeps && from < 0 && batch.start(row, column) === batch.end(row, column)) from = previous;
      if (from >= 0) addStored(out, view, from, field, count);
      else if (column < 0) out.addValue(null);
      else out.addFields(batch, row, column, count);
    }
  }

  /** Adds the values of a stored row, as an event that repeats it had them. Its `spelling` is a row of its time alone, or whole. */
  addRestamped(view: DataView, stored: number, spelling: number): void {
    const { out } = this;
    const { own, width, time } = this.layout;
    if (rowWidth(view, spelling) > 1) {
      for (const { field, column, count, typeOne } of this.pieces)
        addStored(out, view, typeOne || column < 0 ? stored : spelling, field, count);
      return;
    }
    addStored(out, view, stored, own, (time?.field ?? width) - own);
    if (!time) return;
    addStored(out, view, spelling, 0, 1);
    addStored(out, view, stored, time.field + 1, width - time.field - 1);
  }

  /** Returns the batch whose only row it is. */
  end(): Batch {
    this.out.endRow();
    return this.out;
  }
}
