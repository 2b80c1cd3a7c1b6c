import type { RowGroup, SchemaTree } from 'hyparquet';
import type { Batch } from '../../rows/batch.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { MAX_COLUMNS, MAX_RECORD_BYTES, type Column } from '../../rows/schema.js';
import { UNIT_BYTES, type Source, type Unit } from '../connector.js';
import type { ByteInput } from '../input.js';
import { projected, type Projection } from '../projection.js';
import { SeekableFile } from '../seekable.js';
import { ColumnReader } from './chunks.js';
import type { FieldList } from './field-list.js';
import { parquetMetadataAsync, parquetSchema } from './library.js';

/** About how many times larger rows are as text than in the file. */
const USUAL_RATIO = 3;

export async function openParquetSource(input: ByteInput, projection: Projection): Promise<Source> {
  const file = await SeekableFile.open(input, 'a Parquet file');
  try {
    const metadata = await parquetMetadataAsync({
      byteLength: file.size,
      slice: (start, end = file.size) => file.slice(start, end).buffer,
    });
    return new ParquetSource(file, parquetSchema(metadata), metadata.row_groups, projection);
  } catch (error) {
    await file.close();
    throw file.refusal(error);
  }
}

const holdsVariant = (node: SchemaTree): boolean => node.element.logical_type?.type === 'VARIANT' || node.children.some(holdsVariant);

/** A column's place in the current row group. */
interface Cursor {
  pages: Generator<FieldList>;
  page: FieldList;
  at: number;
}

class ParquetSource implements Source {
  readonly label: string;
  readonly size: number;
  readonly columns: Column[];
  private readonly readers: ColumnReader[];
  private cursors: Cursor[] = [];
  private nextGroup = 0;
  private rowsLeft = 0;

  constructor(
    private readonly file: SeekableFile,
    root: SchemaTree,
    private readonly groups: RowGroup[],
    projection: Projection,
  ) {
    this.label = file.label;
    this.size = file.size * USUAL_RATIO;
    const refuse = (fault: string): LookstageError => new LookstageError('DATA', `${file.label} ${fault}.`);
    if (root.children.length === 0) throw refuse('has no columns; check the step that made it');
    if (root.children.length > MAX_COLUMNS) throw refuse('has more than the limit of 10,000 columns; leave some out');
    const names = new Set<string>();
    let chunks = 0;
    const all = root.children.map((node) => {
      const { name } = node.element;
      if (names.has(name)) throw refuse(`has the column ${shown(name)} twice; rename one`);
      if (holdsVariant(node)) throw refuse(`has the VARIANT column ${shown(name)}, which cannot be read; write it as JSON`);
      names.add(name);
      const reader = new ColumnReader(file, root, node, chunks);
      chunks += reader.chunkCount;
      return { name, reader };
    });
    const read = projected(all, projection);
    this.readers = read.map(({ reader }) => reader);
    this.columns = read.map(({ name, reader }) => {
      const { text: _, ...kind } = reader.spelling;
      return { name, ...kind };
    });
  }

  async read(into: Batch): Promise<Unit | undefined> {
    try {
      while (into.used < UNIT_BYTES && this.advance()) this.addRows(into);
    } catch (error) {
      // A file that was rewritten under the reader looks damaged; this names the real cause.
      if (!(error instanceof LookstageError)) await this.file.finish();
      throw this.file.refusal(error);
    }
    if (into.rows > 0) return { label: this.label, decoded: { lines: into.rows, bad: [] } };
    await this.file.finish();
    return undefined;
  }

  close(): Promise<void> {
    return this.file.close();
  }

  /** Gives every column a page with values left. False at the end of the file. */
  private advance(): boolean {
    while (this.rowsLeft <= 0) {
      if (this.cursors.some(({ page, at }) => at < page.length)) throw new Error('a column has too many values');
      const group = this.groups[this.nextGroup];
      if (!group) return false;
      this.nextGroup++;
      this.rowsLeft = Number(group.num_rows);
      if (this.rowsLeft === 0) continue;
      this.cursors = this.readers.map((reader) => reader.pages(group)).map((pages) => ({ pages, page: nextPage(pages), at: 0 }));
    }
    for (const cursor of this.cursors) {
      for (; cursor.at === cursor.page.length; cursor.at = 0) cursor.page = nextPage(cursor.pages);
    }
    return true;
  }

  private addRows(into: Batch): void {
    const { cursors } = this;
    const most = cursors.reduce((least, { page, at }) => Math.min(least, page.length - at), this.rowsLeft);
    let row = 0;
    for (; row < most && into.used < UNIT_BYTES; row++) {
      const rowStart = into.used;
      into.beginRow(into.rows);
      for (let column = 0; column < cursors.length; column++) {
        const { page, at } = cursors[column];
        into.addField(page.view, page.spans[2 * (at + row)], page.spans[2 * (at + row) + 1]);
      }
      into.endRow();
      if (into.used - rowStart > MAX_RECORD_BYTES) {
        throw new LookstageError('DATA', `${this.label} has a row longer than the limit of 64 MiB; shorten it.`);
      }
    }
    for (const cursor of cursors) cursor.at += row;
    this.rowsLeft -= row;
  }
}

function nextPage(pages: Generator<FieldList>): FieldList {
  const { done, value } = pages.next();
  if (done) throw new Error('a column has too few values');
  return value;
}
