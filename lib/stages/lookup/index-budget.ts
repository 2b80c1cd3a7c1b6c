import { LookstageError, printable } from '../../rows/errors.js';

/** For each row of a key, with what it takes to sort them: a range index, and a list in the order of --order-by. */
export const RANGE_BYTES = 72;
export const ORDER_BYTES = 32;
/** The part of a range index that threads never share. */
export const TREE_BYTES = 24;
/** The objects of one index. */
const KEY_BYTES = 1024;
/** An index of so few rows is quick to build again. */
export const FEW_ROWS = 256;

/** Keeps one thread's indexes of keys with many rows within `memory` bytes. */
export class IndexBudget {
  private rowsKept = 0;
  private bytesKept = 0;
  private readonly small: number[] = [];
  private smallBytes = 0;

  constructor(
    private readonly label: string,
    private readonly memory = Infinity,
  ) {}

  /** Makes room in `indexes` for one at `place`, by forgetting the small ones. Large ones would cost too much to build again and again. */
  admit(indexes: Map<number, unknown>, place: number, rows: number, bytesPerRow: number): void {
    const bytes = KEY_BYTES + rows * bytesPerRow;
    if (this.bytesKept + this.smallBytes + bytes > this.memory) {
      for (const forgotten of this.small.splice(0)) indexes.delete(forgotten);
      this.smallBytes = 0;
    }
    if (rows <= FEW_ROWS) {
      this.small.push(place);
      this.smallBytes += bytes;
      return;
    }
    this.rowsKept += rows;
    this.bytesKept += bytes;
    if (this.bytesKept <= this.memory) return;
    const work = `Searching ${this.rowsKept} rows of ${this.label} by range or in order`;
    const sizes = `takes ${Math.ceil(this.bytesKept / 1e6)}MB, and --memory leaves ${Math.floor(this.memory / 1e6)}MB`;
    throw new LookstageError('DATA', printable(`${work} ${sizes}; raise --memory, or lower --threads.`));
  }
}
