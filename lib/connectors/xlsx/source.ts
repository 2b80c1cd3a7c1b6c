import type { BadRow, Batch } from '../../rows/batch.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { MAX_COLUMNS, MAX_RECORD_BYTES, findName, missingColumn, nameFinder, type Column } from '../../rows/schema.js';
import { UNIT_BYTES, type ReadOptions, type Source, type SourceRequest, type Unit } from '../connector.js';
import { RIVAL_LINES, repeatedName } from '../csv/header.js';
import type { ByteInput } from '../input.js';
import { addText } from '../objects/values.js';
import { SeekableFile } from '../seekable.js';
import { Archive } from './archive.js';
import { SheetHandler, type SheetRow } from './sheet.js';
import { readWorkbook, type Workbook } from './workbook.js';

const MAX_TITLE_ROWS = 1000;
const MAX_BAD_ROWS_A_UNIT = 10_000;

export async function openXlsxSource(input: ByteInput, options: ReadOptions, request: SourceRequest, columns?: Column[]): Promise<Source> {
  const file = await SeekableFile.open(input, 'an .xlsx workbook');
  let source: SheetSource | undefined;
  try {
    if (file.size >= 4 && file.slice(0, 4).toString('hex') === 'd0cf11e0') {
      throw new LookstageError('DATA', `${file.label} is an old .xls workbook or has a password; save it as .xlsx with no password.`);
    }
    const archive = await Archive.open(file);
    const workbook = await readWorkbook(archive);
    const handler = new SheetHandler(workbook);
    source = new SheetSource(file, handler, archive.scan(sheetPath(workbook, options.sheet, file.label), handler));
    const choices = options.sheet === undefined ? workbook.sheets.map(({ name }) => name) : [];
    await source.findHeader(columns?.map((column) => column.name) ?? request.wanted, choices);
    return source;
  } catch (error) {
    await (source ?? file).close();
    throw file.refusal(error);
  }
}

function sheetPath({ sheets }: Workbook, wanted: string | undefined, label: string): string {
  const names = sheets.map((sheet) => sheet.name);
  const sheet = wanted === undefined ? (sheets.find(({ hidden }) => !hidden) ?? sheets[0]) : sheets[findName(names, wanted)];
  if (sheet) return sheet.path;
  throw new LookstageError('USAGE', `${label} has no sheet ${shown(wanted!)}; after the #, give one of ${names.map(shown).join(', ')}.`);
}

/** A row read as a header: its names run from its first cell to its last. */
function headerOf(row: SheetRow, wanted: string[]): { row: SheetRow; first: number; names: string[]; missing: string[] } {
  const first = Math.max(
    0,
    row.cells.findIndex((cell) => cell !== undefined),
  );
  const names = Array.from(row.cells.slice(first), (cell) => cell?.trim() ?? '');
  const find = nameFinder(names);
  return { row, first, names, missing: wanted.filter((name) => find(name) < 0) };
}

class SheetSource implements Source {
  readonly label: string;
  columns: Column[] = [];
  /** The sheet's column of the first of `columns`. */
  private first = 0;
  private closed = false;

  constructor(
    private readonly file: SeekableFile,
    private readonly sheet: SheetHandler,
    private readonly stretches: AsyncGenerator<void>,
  ) {
    this.label = file.label;
  }

  /**
   * The first row that holds the wanted names. A title may hold them too: it is a lone cell above a wider row that has them.
   * `choices` are the workbook's sheets, unless the call has named one.
   */
  async findHeader(wanted: string[], choices: string[]): Promise<void> {
    const { sheet, label } = this;
    while (sheet.rows.length <= MAX_TITLE_ROWS && (await this.gather()));
    if (sheet.rows.length === 0) {
      throw new LookstageError('DATA', `${label} has an empty sheet; name another after a #, as in book.xlsx#Sheet2.`);
    }
    const candidates = sheet.rows.slice(0, MAX_TITLE_ROWS + 1).map((row) => headerOf(row, wanted));
    const complete = candidates.filter(({ missing }) => missing.length === 0);
    if (complete.length === 0) {
      const likeness = ({ missing, names }: (typeof candidates)[0]): number => (names.length > 1 ? 0.5 : 0) - missing.length;
      const likeliest = candidates.reduce((best, other) => (likeness(other) > likeness(best) ? other : best));
      const missing = missingColumn(likeliest.missing[0], likeliest.names, label);
      if (choices.length < 2) throw missing;
      const wayOut = `only its first sheet was read, so name one of ${choices.map(shown).join(', ')} after a #`;
      throw new LookstageError(missing.code, `${missing.message.slice(0, -1)}; ${wayOut}.`);
    }
    const header = complete.find(({ names, row }) => names.length > 1 && row.number <= complete[0].row.number + RIVAL_LINES) ?? complete[0];
    const refuse = (fault: string): LookstageError =>
      new LookstageError('DATA', `${label} line ${header.row.number}: the header ${fault}.`);
    const repeated = repeatedName(header.names);
    if (repeated === '') throw refuse('has several columns with no name; name them');
    if (repeated !== undefined) throw refuse(`has the column ${shown(repeated)} twice; rename one`);
    if (header.names.length > MAX_COLUMNS) throw refuse('has more than the limit of 10,000 columns; remove some');
    sheet.rows = sheet.rows.slice(candidates.indexOf(header) + 1);
    // An index column often has no name. It counts if the first row has a value there.
    const unnamed = header.first > 0 && sheet.rows[0]?.cells[header.first - 1] !== undefined && !header.names.includes('');
    this.first = unnamed ? header.first - 1 : header.first;
    this.columns = (unnamed ? ['', ...header.names] : header.names).map((name) => ({ name }));
  }

  async read(into: Batch): Promise<Unit | undefined> {
    const { sheet } = this;
    const bad: BadRow[] = [];
    let firstLine: number | undefined;
    let lines = 0;
    const hasRoom = (): boolean => into.used < UNIT_BYTES && bad.length < MAX_BAD_ROWS_A_UNIT;
    while (hasRoom() && (sheet.rows.length > 0 || (await this.gather()))) {
      let taken = 0;
      while (taken < sheet.rows.length && hasRoom()) {
        const row = sheet.rows[taken++];
        firstLine ??= row.number;
        lines = row.number - firstLine + 1;
        this.add(row, lines - 1, into, bad);
      }
      sheet.rows = sheet.rows.slice(taken);
    }
    if (firstLine !== undefined) return { label: this.label, firstLine, decoded: { lines, bad } };
    await this.file.finish();
    return undefined;
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.stretches.return(undefined);
    await this.file.close();
  }

  /** Parses another stretch of the sheet. False once there is none. */
  private async gather(): Promise<boolean> {
    try {
      const { done } = await this.stretches.next();
      if (this.closed) throw new LookstageError('ABORTED', `The reading of ${this.label} was stopped.`);
      return !done;
    } catch (error) {
      throw this.file.refusal(error);
    }
  }

  private add({ cells, uncomputed }: SheetRow, line: number, into: Batch, bad: BadRow[]): void {
    const { first, columns } = this;
    const values = columns.map((_, column) => cells[first + column] ?? null);
    const stray =
      cells.length > first + columns.length ? cells[cells.length - 1] : cells.slice(0, first).find((cell) => cell !== undefined);
    const refuse = (reason: string): void => void bad.push({ line, values, kind: 'ragged', reason });
    if (stray !== undefined) {
      refuse(`${shown(stray)} is in a column with no header; name the column or clear the cell`);
    } else if (uncomputed !== undefined) {
      const name = shown(columns[uncomputed - first]?.name ?? '');
      refuse(`the formula in column ${name} was saved with no result; open the workbook and save it again`);
    } else {
      const start = into.used;
      into.beginRow(line);
      for (const value of values) addText(into, value);
      into.endRow();
      if (into.used - start > MAX_RECORD_BYTES) {
        throw new LookstageError('DATA', `${this.label} has a row longer than the limit of 64 MiB; shorten it.`);
      }
    }
  }
}
