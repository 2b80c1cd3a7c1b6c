// Turns the column chunks of a row group into fields, a page at a time.
import type { ColumnMetaData, DataReader, RowGroup, SchemaTree } from 'hyparquet';
import type { AsyncPages, ColumnDecoder } from 'hyparquet/src/types.js';
import type { SeekableFile } from '../seekable.js';
import { FieldList } from './field-list.js';
import { DEFAULT_PARSERS, assembleColumn, compressors, isFlatColumn, readColumn } from './library.js';
import { FlatPages } from './pages.js';
import { spellingOf, type Physical, type Spelling } from './spelling.js';

const NESTED_ROWS = 4096;

/** Starts a map's key while it is a property name, so that `__proto__` is just a key and numbers keep their order. */
const KEY_MARK = '\0';

/** A number, a boolean or a string within a nested value. */
class Leaf {
  constructor(
    private readonly text: string,
    private readonly bare: boolean,
  ) {}

  toString(): string {
    return KEY_MARK + this.text;
  }

  get json(): string {
    return this.bare ? this.text : JSON.stringify(this.text);
  }
}

function jsonOf(value: unknown): string {
  if (value === null || value === undefined) return 'null';
  if (value instanceof Leaf) return value.json;
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(',')}]`;
  const members = Object.entries(value).map(
    ([name, part]) => `${JSON.stringify(name[0] === KEY_MARK ? name.slice(1) : name)}:${jsonOf(part)}`,
  );
  return `{${members.join(',')}}`;
}

function leafPaths(path: SchemaTree[]): SchemaTree[][] {
  const { children } = path[path.length - 1];
  return children.length === 0 ? [path] : children.flatMap((child) => leafPaths([...path, child]));
}

/** Reads one top-level column. A page is valid until the next is asked for. */
export class ColumnReader {
  readonly spelling: Spelling;
  private readonly flatPages?: FlatPages;
  private readonly leaves: SchemaTree[][];

  constructor(
    private readonly file: SeekableFile,
    root: SchemaTree,
    private readonly node: SchemaTree,
    private readonly firstChunk: number,
  ) {
    const flat = isFlatColumn([root, node]);
    this.leaves = leafPaths([root, node]);
    this.spelling = flat ? spellingOf(node.element) : { detail: { json: true } };
    if (flat) this.flatPages = new FlatPages(this.spelling.text);
  }

  get chunkCount(): number {
    return this.leaves.length;
  }

  pages(group: RowGroup): Generator<FieldList> {
    if (!this.flatPages) return this.nestedPages(group);
    const { reader, decoder } = this.openChunk(group, 0);
    return this.flatPages.of(reader, decoder);
  }

  private *nestedPages(group: RowGroup): Generator<FieldList> {
    const rows = Number(group.num_rows);
    const columns = new Map<string, AsyncPages>();
    this.leaves.forEach((path, leaf) => {
      const { reader, decoder } = this.openChunk(group, leaf);
      const pages = readColumn(reader, { groupStart: 0, selectStart: 0, selectEnd: rows, groupRows: rows }, decoder);
      const { type, text } = spellingOf(path[path.length - 1].element);
      const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
      const numeric = type === 'integer' || type === 'decimal' || type === 'float' || type === 'boolean';
      const toLeaf = (value: Physical): Leaf => {
        const spelled = text ? text(value as never) : utf8.decode(value as Uint8Array);
        return new Leaf(spelled, numeric && !/[NI]/.test(spelled));
      };
      columns.set(decoder.pathInSchema.join('.'), { ...pages, data: pages.data.map((page) => Array.from(page as Physical[], toLeaf)) });
    });
    const values: unknown[] = assembleColumn(this.node, columns, DEFAULT_PARSERS, 0, rows);
    const fields = new FieldList();
    for (let row = 0; row < rows; row += NESTED_ROWS) {
      const texts = values.slice(row, row + NESTED_ROWS).map((value) => (value === null || value === undefined ? null : jsonOf(value)));
      yield fields.fill(texts, String);
    }
  }

  private openChunk(group: RowGroup, leaf: number): { reader: DataReader; decoder: ColumnDecoder } {
    const chunk = group.columns[this.firstChunk + leaf];
    if (chunk.file_path) throw new Error('its rows are in other files');
    const meta = chunk.meta_data as ColumnMetaData;
    const start = Number(meta.dictionary_page_offset || meta.data_page_offset);
    const bytes = this.file.slice(start, start + Number(meta.total_compressed_size));
    const schemaPath = this.leaves[leaf];
    // With its logical type gone, the library leaves a value as it is stored.
    const element = { ...schemaPath[schemaPath.length - 1].element, converted_type: undefined, logical_type: undefined };
    const parsers = { ...DEFAULT_PARSERS, timestampFromNanoseconds: (nanos: bigint) => nanos };
    const decoder = {
      pathInSchema: meta.path_in_schema,
      type: meta.type,
      codec: meta.codec,
      element,
      schemaPath,
      parsers,
      compressors,
      utf8: false,
    };
    return { reader: { view: new DataView(bytes.buffer), offset: 0 }, decoder };
  }
}
