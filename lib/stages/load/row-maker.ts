import { Batch } from '../../rows/batch.js';
import type { ByteBuffer } from '../../rows/bytes.js';
import { addStored, rowWidth, storeRow, storeShortRow } from '../../store/stored-row.js';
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

/** Stores rows that are put together from lookstage's own fields and the values of an input row or of other stored rows. */
export class RowMaker {
  /** The own fields of the next rows, which the caller adds after `beginHead`. The row is never ended, so a comma follows each. */
  private readonly head = new Batch();
  private readonly scratch = new Batch();
  private readonly pieces: Piece[];
  /** Where the values are just one stretch of the input. */
  private readonly only?: Piece;

  constructor(private readonly layout: LoadLayout) {
    const pieces = (this.pieces = piecesOf(layout));
    this.only = pieces.length === 1 && !pieces[0].keeps && !pieces[0].typeOne ? pieces[0] : undefined;
    this.beginHead();
  }

  beginHead(): Batch {
    this.head.reset(this.layout.own).beginRow(0);
    return this.head;
  }

  /**
   * Appends the head and the values of an input row to `out`. The last three are stored rows in `view`, or -1: the one whose
   * place the new row takes, the one whose values a null keeps, and the one whose type 1 values stand instead of the input's.
   */
  store(out: ByteBuffer, batch: Batch, row: number, view: DataView, replaced: number, previous: number, typeOneRow: number): number {
    const { head, only, pieces } = this;
    const stored = out.used;
    head.starts[head.width] = head.used;
    if (only && storeShortRow(head, batch, row, only.column, only.count, out)) return stored;
    const made = this.begin();
    for (let p = 0; p < pieces.length; p++) {
      const { field, column, count, keeps, typeOne } = pieces[p];
      let from = typeOne ? typeOneRow : -1;
      if (keeps && column < 0) from = replaced;
      else if (keeps && from < 0 && batch.start(row, column) === batch.end(row, column)) from = previous;
      if (from >= 0) addStored(made, view, from, field, count);
      else if (column < 0) made.addValue(null);
      else made.addFields(batch, row, column, count);
    }
    return this.end(out);
  }

  /** Appends the head and the values of a row of `out`, as an event that repeats it had them. */
  storeRestamped(out: ByteBuffer, stored: number, spelling: number): number {
    const { view } = out;
    const { own, width, time } = this.layout;
    const made = this.begin();
    if (rowWidth(view, spelling) > 1) {
      for (const { field, column, count, typeOne } of this.pieces)
        addStored(made, view, typeOne || column < 0 ? stored : spelling, field, count);
    } else if (time) {
      addStored(made, view, stored, own, time.field - own);
      addStored(made, view, spelling, 0, 1);
      addStored(made, view, stored, time.field + 1, width - time.field - 1);
    } else {
      addStored(made, view, stored, own, width - own);
    }
    return this.end(out);
  }

  /** Appends a row of the one field `from[start, end)`. */
  storeField(out: ByteBuffer, from: DataView, start: number, end: number): number {
    this.scratch.reset(1).beginRow(0);
    this.scratch.addField(from, start, end);
    return this.end(out);
  }

  private begin(): Batch {
    const { scratch, head } = this;
    scratch.reset(this.layout.width).beginRow(0);
    head.starts[head.width] = head.used;
    if (head.width > 0) scratch.addFields(head, 0, 0, head.width);
    return scratch;
  }

  private end(out: ByteBuffer): number {
    this.scratch.endRow();
    return storeRow(this.scratch, 0, out);
  }
}
