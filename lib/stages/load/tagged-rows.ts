import { FROM_FIELD, SURROGATE_FIELD } from '../../cache/definition.js';
import { Batch } from '../../rows/batch.js';
import type { Memory } from '../../rows/bytes.js';
import { addStored } from '../../store/stored-row.js';
import { Comparison } from './comparison.js';
import type { CachedField, LoadLayout } from './layout.js';

export const UNCHANGED = 0;
export const INSERT = 1;
export const UPDATE = 2;
export const DELETE = 3;

/** Writes a load's output rows to `out`: a beginning, the surrogate key and valid_from, and an end. */
export class TaggedRows {
  out!: Batch;
  readonly width: number;
  /** Whether the cache can end up with another value than the input's, which a changed row then has to show. */
  readonly merges: boolean;
  /** The numbers of the compared columns that the last `endUpdate` found changed. */
  readonly changed: Int32Array;
  changedCount = 0;
  /** The columns between valid_from and the tag. */
  private readonly details: number;
  /** A row for each tag, with those columns empty. */
  private readonly endings = new Batch();
  private readonly compared: Comparison;
  /** By stored field. */
  private readonly isTypeOne: Uint8Array;
  private readonly byColumn: (CachedField | undefined)[];

  constructor(private readonly layout: LoadLayout) {
    this.details = (layout.oldValues ? layout.compared.length : 0) + Number(layout.changedColumns);
    this.width = layout.inputWidth + Number(layout.surrogate) + Number(layout.history) + this.details + 1;
    this.merges = layout.overwritten.length > 0 || layout.cached.some((field) => field.keepsOnNull);
    this.changed = new Int32Array(layout.compared.length);
    this.endings.reset(this.details + 1);
    for (const tag of ['UNCHANGED', 'INSERT', 'UPDATE', 'DELETE']) this.endings.addRow([...Array<null>(this.details).fill(null), tag], 0);
    this.compared = new Comparison(layout.compared);
    this.isTypeOne = new Uint8Array(layout.width);
    for (const { field } of layout.overwritten) this.isTypeOne[field] = 1;
    this.byColumn = Array<undefined>(layout.inputWidth).fill(undefined);
    for (const field of layout.cached) this.byColumn[field.column] = field;
  }

  /** Begins with the input's values. */
  begin(batch: Batch, row: number): void {
    this.out.beginRow(batch.lines[row]);
    this.out.addFields(batch, row, 0, batch.width);
  }

  /** Begins with the cached values: the type 1 ones of `typeOneRow`, the others of `stored`. The input row, if any, has the rest. */
  beginCached(view: DataView, stored: number, typeOneRow: number, batch: Batch | undefined, row: number): void {
    const { out, byColumn } = this;
    out.beginRow(batch ? batch.lines[row] : 0);
    for (let column = 0; column < byColumn.length; column++) {
      const cached = byColumn[column];
      if (cached) addStored(out, view, this.isTypeOne[cached.field] ? typeOneRow : stored, cached.field, 1);
      else if (batch) out.addFields(batch, row, column, 1);
      else out.addValue(null);
    }
  }

  /** Adds the surrogate key and valid_from of a stored row, as far as the cache has them. */
  addIdentity(view: DataView, stored: number): void {
    const { surrogate, history } = this.layout;
    if (surrogate) addStored(this.out, view, stored, SURROGATE_FIELD, history ? 2 : 1);
    else if (history) addStored(this.out, view, stored, FROM_FIELD, 1);
  }

  /** For any tag but UPDATE. */
  end(tag: number): void {
    this.out.addFields(this.endings, tag, 0, this.details + 1);
    this.out.endRow();
  }

  /**
   * `old` and `oldTypeOne` are the stored rows that held the tracked and the type 1 values before, or -1. A late row's type 1
   * values lose to the newest, so with `keptTypeOne` they change nothing even where they differ.
   */
  endUpdate(batch: Batch, row: number, memory: Memory, old: number, oldTypeOne: number, keptTypeOne: boolean): void {
    const { out, compared, changed } = this;
    const { oldValues, changedColumns } = this.layout;
    let count = 0;
    for (let n = 0; n < changed.length; n++) {
      const { field } = compared.fields[n];
      const typeOne = this.isTypeOne[field] === 1;
      const was = typeOne ? oldTypeOne : old;
      if (oldValues && was >= 0) addStored(out, memory.view, was, field, 1);
      else if (oldValues) out.addValue(null);
      if (!(typeOne && keptTypeOne) && (was < 0 || compared.differsIn(n, batch, row, memory, was))) changed[count++] = n;
    }
    this.changedCount = count;
    if (changedColumns) out.addValue(this.changedNames());
    out.addFields(this.endings, UPDATE, this.details, 1);
    out.endRow();
  }

  private changedNames(): string | null {
    let names: string | null = null;
    for (let i = 0; i < this.changedCount; i++) {
      const { name } = this.compared.fields[this.changed[i]];
      names = names === null ? name : `${names} ${name}`;
    }
    return names;
  }
}

/** How many rows got each tag, and by compared column how many updates changed it. */
export interface Tally {
  tags: Float64Array;
  columns: Float64Array;
}
