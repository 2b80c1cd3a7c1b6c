// Opens a path, a pattern or a standard stream in the right format.
import { existsSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { formatOfPath } from '../options/locations.js';
import { Batch } from '../rows/batch.js';
import { LookstageError, printable } from '../rows/errors.js';
import type { Column } from '../rows/schema.js';
import type {
  ByteOutput,
  CodecPlan,
  FileLocation,
  Format,
  ReadOptions,
  Sink,
  Source,
  SourceRequest,
  Unit,
  WriteOptions,
} from './connector.js';
import { openCsvSink } from './csv/sink.js';
import { openCsvSource } from './csv/source.js';
import { openInput, type ByteInput } from './input.js';
import { openJsonlSink } from './jsonl/encoder.js';
import { WILDCARD, expandPattern } from './patterns.js';
import { columnOrder, reorder, type ReorderPlan } from './reorder.js';

/** `options.format` is always set. Load a format's heavy code with `await import()`. */
interface FileFormat {
  /** `columns` are those of a pattern's first file, given for the later ones. The caller binds by name, and closes `input`. */
  source(input: ByteInput, options: ReadOptions, request: SourceRequest, columns?: Column[]): Promise<Source>;
  sink?(columns: Column[], output: ByteOutput, options: WriteOptions, label: string): Promise<Sink>;
}

const FILE_FORMATS: Record<Format, FileFormat> = {
  csv: { source: openCsvSource, sink: openCsvSink },
  tsv: { source: openCsvSource, sink: openCsvSink },
  jsonl: { source: async (...call) => (await import('./jsonl/source.js')).openJsonlSource(...call), sink: openJsonlSink },
  parquet: {
    source: async (input, _, request) => (await import('./parquet/source.js')).openParquetSource(input, request),
    sink: async (...call) => (await import('./parquet/sink.js')).openParquetSink(...call),
  },
  xlsx: { source: async (...call) => (await import('./xlsx/source.js')).openXlsxSource(...call) },
};

const GZIP = /\.gz$/i;

/** The extension tells; where it does not, `given`; else it is CSV. */
function formatOf(path: string, given?: Format): Format {
  return formatOfPath(path) ?? given ?? 'csv';
}

/** The absolute paths that a path or pattern names, in name order, or `-` alone. Finding none is an error. */
export function matchFiles({ path, label }: FileLocation): string[] {
  if (path === '-' || existsSync(path)) return [path];
  const paths = expandPattern(path);
  if (paths.length > 0) return paths;
  if (WILDCARD.test(label)) throw new LookstageError('USAGE', `No file matches ${label}; check the pattern.`);
  throw new LookstageError('USAGE', `${label} does not exist; check the path.`);
}

export async function openFileSource(spec: FileLocation & { read: ReadOptions }, request: SourceRequest): Promise<Source> {
  const files = new FileSequence(spec, request);
  await files.open();
  return files;
}

export async function openFileSink(spec: FileLocation & { write: WriteOptions }, columns: Column[], output: ByteOutput): Promise<Sink> {
  const format = formatOf(spec.path, spec.write.format);
  const sink = FILE_FORMATS[format].sink;
  if (!sink) throw new LookstageError('USAGE', `${spec.label} cannot be written, because ${format} is only read; write CSV instead.`);
  const open = (to: ByteOutput): Promise<Sink> => sink(columns, to, { ...spec.write, format }, spec.label);
  return GZIP.test(spec.path) ? (await import('./gzip.js')).gzipped(open, output) : open(output);
}

/** The files of a path or pattern as one source, with one of them open at a time. */
class FileSequence implements Source {
  readonly label: string;
  columns!: Column[];
  size?: number;
  private readonly paths: string[];
  private opened = 0;
  private input?: ByteInput;
  private first?: Source;
  private current?: Source;
  private order?: number[];
  private readonly plans = new Map<CodecPlan, ReorderPlan>();
  private spare?: Batch;
  private closed = false;
  private readonly abort = (): void => void this.close();

  constructor(
    private readonly spec: FileLocation & { read: ReadOptions },
    private readonly request: SourceRequest,
  ) {
    this.label = spec.label;
    this.paths = matchFiles(spec);
  }

  async open(): Promise<void> {
    this.request.signal?.addEventListener('abort', this.abort);
    const first = (this.first = await this.openNext());
    this.columns = first.columns;
    if (first.size !== undefined) this.size = this.paths.slice(1).reduce((sum, path) => sum + statSync(path).size, first.size);
  }

  async read(into: Batch): Promise<Unit | undefined> {
    for (let fresh = false; ; fresh = true) {
      const unit = await this.current!.read(into);
      if (unit) return this.bind(fresh ? { ...unit, firstLine: unit.firstLine ?? 1 } : unit, into);
      if (this.opened === this.paths.length) return undefined;
      await this.closeCurrent();
      this.order = columnOrder(this.first!, await this.openNext());
      this.plans.clear();
      into.reset(this.columns.length);
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    this.request.signal?.removeEventListener('abort', this.abort);
    await this.closeCurrent();
  }

  private async closeCurrent(): Promise<void> {
    await this.current?.close();
    await this.input?.close();
  }

  private async openNext(): Promise<Source> {
    const { spec, request } = this;
    const path = this.paths[this.opened++];
    const label = path === spec.path ? spec.label : memberLabel(spec, path);
    const format = formatOf(path, spec.read.format);
    this.current = undefined;
    try {
      this.input = await openInput(path, label, request.onBytes);
      if (GZIP.test(path)) this.input = (await import('./gzip.js')).gunzipped(this.input);
      if (this.closed || request.signal?.aborted) await this.input.close();
      return (this.current = await FILE_FORMATS[format].source(this.input, { ...spec.read, format }, request, this.first?.columns));
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  private bind(unit: Unit, batch: Batch): Unit {
    const { order } = this;
    if (!order) return unit;
    if (!unit.decoder) {
      reorder(batch, (this.spare ??= new Batch()), unit.decoded ?? { lines: batch.rows, bad: [] }, order);
      return unit;
    }
    if (!this.plans.has(unit.decoder)) this.plans.set(unit.decoder, { format: 'reorder', decoder: unit.decoder, order });
    return { ...unit, decoder: this.plans.get(unit.decoder) };
  }
}

/** A file of a pattern, spelled from the same folder as the user spelled the pattern. */
function memberLabel({ path, label }: FileLocation, member: string): string {
  while (WILDCARD.test(label)) [path, label] = [dirname(path), dirname(label)];
  return printable(join(label, relative(path, member)));
}
