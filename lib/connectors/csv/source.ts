import type { Batch } from '../../rows/batch.js';
import { LookstageError } from '../../rows/errors.js';
import { missingColumn, nameFinder } from '../../rows/schema.js';
import { UNIT_BYTES, type ReadOptions, type Source, type SourceRequest, type Unit } from '../connector.js';
import type { ByteInput } from '../input.js';
import { oneCharacter } from './characters.js';
import type { CsvReadPlan } from './decoder.js';
import { RECORD_TOO_LONG, encodingFault, faultAt } from './faults.js';
import { HeaderSearch, MAX_TITLE_BYTES, type Layout } from './header.js';
import { afterLines, endOfRecords } from './lines.js';
import type { Dialect } from './records.js';
import { UnitReader } from './units.js';

const HEAD_BYTES = 2 ** 14;

/** `unitBytes` lets a test put the boundaries of units everywhere. */
export async function openCsvSource(
  stored: ByteInput,
  options: ReadOptions & { unitBytes?: number },
  request: SourceRequest,
): Promise<Source> {
  const { label } = stored;
  const dialects = dialectsOf(options);
  const encoding = options.encoding === undefined || /^utf-?8$/i.test(options.encoding) ? undefined : options.encoding;
  const input = encoding ? (await import('./transcode.js')).transcoded(stored, encoding) : stored;
  const units = new UnitReader(input, options.unitBytes ?? UNIT_BYTES, options.skipFooter ?? 0);
  const { dialect, names, fields, lines } = await readHeader(units, dialects, { ...options, encoding }, request.wanted, label);

  const { separator, quote, escape, comment } = dialect;
  const plan: CsvReadPlan = { format: 'csv', separator, width: names.length, fields, nullText: options.null, encoding };
  const plain = quote === '"' && escape === '"' && comment === undefined && separator < '\x80';
  const reader = plain ? undefined : (await import('./dialect.js')).dialectReader(dialect, plan);
  const cut = reader?.cut ?? ((bytes: Buffer): number => endOfRecords(bytes, separator.charCodeAt(0)));
  let unitsRead = 0;

  async function read(into: Batch): Promise<Unit | undefined> {
    const outcome = await units.read(into, cut);
    if (outcome === 'end') return undefined;
    const unit: Unit = unitsRead++ === 0 ? { label, firstLine: lines + 1 } : { label };
    if (outcome === 'unit') return reader ? { ...unit, decoded: await reader.decode(into) } : { ...unit, decoder: plan };
    into.used = 0;
    return { ...unit, decoded: { lines: 0, bad: [{ line: 0, reason: RECORD_TOO_LONG, values: [], kind: 'fatal' }] } };
  }

  return { label, columns: names.map((name) => ({ name })), size: input.size, read, close: () => input.close() };
}

function dialectsOf(options: ReadOptions): Dialect[] {
  const quote = options.quote === '' || options.quote === 'none' ? '' : oneCharacter('--quote', options.quote ?? '"');
  const escape = options.escape === undefined ? quote : oneCharacter('--escape', options.escape);
  const usual = options.format === 'tsv' ? '\t,;|' : ',;\t|';
  const separators = options.delimiter === undefined ? [...usual] : [oneCharacter('--delimiter', options.delimiter, quote)];
  return separators.map((separator) => ({ separator, quote, escape, comment: options.comment || undefined }));
}

/** Consumes everything before the first row. The layout's `lines` counts from the top of the file. */
async function readHeader(units: UnitReader, dialects: Dialect[], options: ReadOptions, wanted: string[], label: string): Promise<Layout> {
  let skipped = 0;
  const extend = async (): Promise<void> => {
    if (!(await units.extend(HEAD_BYTES))) throw faultAt(label, skipped + 1, RECORD_TOO_LONG);
  };
  const checkEncoding = (bytes: Buffer): void => {
    const fault = encodingFault(bytes, options.encoding);
    if (fault) throw faultAt(label, skipped + fault.line + 1, fault.reason);
  };

  while (units.peek().length === 0 && !units.ended) await extend();
  const mark = units.peek().toString('hex', 0, 3);
  if (mark === 'efbbbf') units.drop(3);
  if (mark === '1f8b08')
    throw new LookstageError('DATA', `${label} is compressed with gzip; unpack it, or give it a name that ends in .gz.`);
  if (/^(fffe|feff)/.test(mark) && !options.encoding) throw new LookstageError('DATA', `${label} is UTF-16 text; add --encoding utf-16.`);

  const toSkip = options.skipLines ?? 0;
  while ((skipped += units.dropLines(toSkip - skipped)) < toSkip && !units.ended) await extend();

  for (; ; await extend()) {
    const head = units.peek();
    const final = units.ended || head.length > MAX_TITLE_BYTES;
    let layout: Layout | undefined;
    try {
      layout = new HeaderSearch(head.toString(), dialects, options, wanted, label, skipped + 1).layout(final);
    } catch (error) {
      // A name in another encoding would otherwise be reported as missing.
      checkEncoding(head.subarray(0, afterLines(head, 0, 10)));
      throw error;
    }
    if (!layout) continue;
    checkEncoding(head.subarray(0, afterLines(head, 0, layout.lines)));
    const find = nameFinder(layout.names);
    const missing = wanted.find((name) => find(name) < 0);
    if (missing !== undefined) throw missingColumn(missing, layout.names, label);
    units.dropLines(layout.lines);
    return { ...layout, lines: skipped + layout.lines };
  }
}
