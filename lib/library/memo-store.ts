// The named cache of a memoized function: a partial cache with a row for each result, which any number of processes fill.
import { Commit } from '../cache/folder/commit.js';
import { type Contents, emptyState, filesOf } from '../cache/contents.js';
import { type Definition, keyPlan } from '../cache/definition.js';
import { segmentsToMerge } from '../cache/merge.js';
import { pause } from '../cache/pause.js';
import { CacheFolder } from '../cache/folder/folder.js';
import { type Lock, acquireLock } from '../cache/folder/lock.js';
import { type Folder, type OpenCache, StagedFiles, clearDamage, wasFoundDamaged } from '../cache/open.js';
import { Packr } from '../cache/folder/packages.js';
import { cacheSource } from '../cache/rows.js';
import { Batch } from '../rows/batch.js';
import { ByteBuffer } from '../rows/bytes.js';
import { LookstageError, hasCode, messageOf } from '../rows/errors.js';
import { KeyEncoder, randomSeed } from '../rows/keys.js';
import { MAX_RECORD_BYTES } from '../rows/schema.js';
import { type SegmentInfo, beginRecord, endRecord } from '../store/format.js';
import { ScratchFiles } from '../store/scratch-file.js';
import { SegmentWriter } from '../store/segment-writer.js';
import { storeRow } from '../store/stored-row.js';
import { type Tree, treeOf, valueOf } from './plain-data.js';
import { Reader, openSnapshot } from './reader.js';

export interface StoreSettings {
  label: string;
  inputs: string[];
  ttl: number;
  max: number;
  cache: string;
  cacheDir: string;
  version?: string;
  description?: string;
  fileMode?: number;
}

interface Result {
  value: unknown;
  writtenAt: number;
}

/** The inputs as JSON, the result as MessagePack in base64, and the time of the write. */
type Fields = [inputs: string, result: string, writtenAt: string];

const DEFINITION: Definition = {
  key: ['inputs'],
  columns: [{ name: 'inputs' }, { name: 'result' }, { name: 'written_at', type: 'timestamp' }],
  format: {},
  where: [],
  trim: false,
  ignoreCase: false,
  matchNulls: false,
};
/** Stands for the source's address, and tells a memo from any other cache. */
const ADDRESS = 'memoize:';
/** How long a result waits for others to share its commit. The timer keeps the process alive, so an ordinary exit loses nothing. */
const GATHER_MS = 100;
const LOCK_WAIT_MS = 10_000;
const WRITER_BYTES = 64 * 2 ** 20;

const isMemo = (contents: Contents | undefined): boolean => contents?.kind === 'partial' && contents.origin?.addresses[0] === ADDRESS;

export class MemoStore {
  private readonly folder: Folder;
  private readonly version: string;
  private readonly codec = new Packr();
  private pending = new Map<string, Fields>();
  private timer?: NodeJS.Timeout;
  /** The last of the commits, which run one at a time, and the last of them that clears. Neither rejects. */
  private writing: Promise<unknown> = Promise.resolve();
  private clearing: Promise<unknown> = Promise.resolve();
  /** Serves the misses of one turn of the event loop, so that no file stays open and others' results show. */
  private reader?: Promise<Reader | undefined>;
  private warned = false;

  constructor(private readonly settings: StoreSettings) {
    this.folder = new CacheFolder(settings.cacheDir, settings.cache, settings.fileMode);
    this.version = JSON.stringify({ inputs: settings.inputs, version: settings.version });
  }

  async find(key: string): Promise<Result | undefined> {
    const reader = await (this.reader ??= this.openReader());
    try {
      const row = reader?.rows([key])?.at(0);
      if (!row || !this.isFresh(row.written_at as string)) return undefined;
      const tree: Tree = this.codec.unpack(Buffer.from(row.result as string, 'base64'));
      return { value: valueOf(tree), writtenAt: Date.parse(row.written_at as string) };
    } catch (error) {
      // The reader has marked the cache, so the next commit starts it afresh.
      if (hasCode(error, 'CACHE_DAMAGED')) return undefined;
      throw error;
    }
  }

  put(key: string, { value, writtenAt }: Result): void {
    const { pending } = this;
    const packed = this.pack(value);
    if (key.length + packed.length > MAX_RECORD_BYTES) throw this.unfit('more than the limit of 64 MiB');
    pending.delete(key);
    pending.set(key, [key, packed.toString('base64'), new Date(writtenAt).toISOString()]);
    if (pending.size > this.settings.max) pending.delete(pending.keys().next().value as string);
    this.timer ??= setTimeout(() => void this.flush().catch((error: unknown) => this.warn(error)), GATHER_MS);
  }

  flush(): Promise<void> {
    return this.inTurn(async () => {
      const fresh = this.takePending();
      if (fresh.size > 0) await this.change(fresh);
    });
  }

  clear(): Promise<void> {
    this.takePending();
    this.reader = undefined;
    const cleared = this.inTurn(() => this.change(undefined));
    this.clearing = this.writing;
    return cleared;
  }

  private pack(value: unknown): Buffer {
    try {
      return this.codec.pack(treeOf(value, false));
    } catch (error) {
      throw error instanceof TypeError ? this.unfit(error.message) : error;
    }
  }

  private unfit(what: string): LookstageError {
    const cause = `A result of ${this.settings.label} holds ${what}, which the cache ${this.folder.name} cannot keep`;
    return new LookstageError('DATA', `${cause}; return plain data, or leave the cache option out.`);
  }

  /** The callers have their results already, so there is nobody to fail. */
  private warn(error: unknown): void {
    if (!this.warned) process.emitWarning(`Results of ${this.settings.label} were not kept: ${messageOf(error)}`, 'LookstageWarning');
    this.warned = true;
  }

  private isFresh(writtenAt: string): boolean {
    return Date.now() < Date.parse(writtenAt) + this.settings.ttl;
  }

  private takePending(): Map<string, Fields> {
    const { pending } = this;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.pending = new Map();
    return pending;
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.writing.then(work);
    this.writing = done.catch(() => {});
    return done;
  }

  private openReader(): Promise<Reader | undefined> {
    const opening = this.clearing.then(() => this.open()).then((cache) => cache && new Reader(cache, 0));
    const closeSoon = (reader?: Reader): unknown =>
      setImmediate(() => {
        if (this.reader === opening) this.reader = undefined;
        reader?.cache.close();
      });
    opening.then(closeSoon, () => closeSoon());
    return opening;
  }

  /** Undefined where there is nothing to build on: no cache, a damaged memo, or one of other inputs or another version. */
  private async open(): Promise<OpenCache | undefined> {
    const { folder } = this;
    const cache = await openSnapshot(folder).catch((error: unknown) => {
      if (!hasCode(error, 'CACHE_DAMAGED')) throw error;
      if (folder.generations().some((generation) => isMemo(folder.intact(generation)?.body))) return undefined;
      const cause = `The cache ${folder.name} is too damaged to tell whether memoize made it`;
      throw new LookstageError('CACHE_DAMAGED', `${cause}; remove it with cache clear, or use another name.`, { cause: error });
    });
    if (!cache) return undefined;
    if (isMemo(cache.contents) && cache.contents.origin?.version === this.version && !wasFoundDamaged(folder)) return cache;
    cache.close();
    if (isMemo(cache.contents)) return undefined;
    throw new LookstageError('CACHE_MISMATCH', `The cache ${folder.name} was not made by memoize, so it is left alone; use another name.`);
  }

  /** Commits the fresh results on top of whatever is there now, or with none an empty cache. */
  private async change(fresh: Map<string, Fields> | undefined): Promise<void> {
    const { folder } = this;
    const lock = await acquireLock(folder, 'fill', { wait: LOCK_WAIT_MS });
    const commit = new Commit();
    const files = new StagedFiles(commit, lock, 'partial');
    let old: OpenCache | undefined;
    try {
      old = await this.open();
      if (!fresh && folder.generations().length === 0) return;
      const seed = old?.contents.state.seed ?? randomSeed();
      const { kept, rows } = fresh ? await this.merge(old, fresh) : { kept: [], rows: [] };
      const segments = rows.length > 0 ? [...kept, await writeSegment(rows, seed, files)] : kept;
      this.stage(commit, lock, seed, segments, old?.contents);
      await commit.publish();
      if (!old || kept.length === 0) clearDamage(folder);
    } finally {
      await commit.discard();
      await files.close();
      old?.close();
      await lock.release();
    }
  }

  /** The segments that stay as they are, and the rows of a new one, oldest first. */
  private async merge(old: OpenCache | undefined, fresh: Map<string, Fields>): Promise<{ kept: SegmentInfo[]; rows: Fields[] }> {
    const { max } = this.settings;
    const handles = old?.segments.handles ?? [];
    const overfull = (old?.contents.state.rows ?? 0) + fresh.size > max;
    const staying = overfull ? 0 : handles.length - segmentsToMerge(handles);
    const merged = new Map<string, Fields>();
    const add = (fields: Fields): void => {
      merged.delete(fields[0]);
      if (this.isFresh(fields[2])) merged.set(fields[0], fields);
    };
    try {
      const source = old && cacheSource(old.label, old.contents, handles.slice(staying));
      for (const batch = new Batch(); await source?.read(batch.reset(DEFINITION.columns.length));) {
        for (let row = 0; row < batch.rows; row++) add(batch.values(row) as Fields);
      }
    } catch (error) {
      if (hasCode(error, 'CACHE_DAMAGED')) return this.merge(undefined, fresh);
      throw error;
    }
    fresh.forEach(add);
    // A full cache sheds a tenth at once, so that it is not rewritten for every new result.
    const room = overfull ? Math.max(max - Math.floor(max / 10), fresh.size) : max;
    return { kept: handles.slice(0, staying).map(({ info }) => info), rows: [...merged.values()].slice(-room) };
  }

  private stage(commit: Commit, lock: Lock, seed: number, segments: SegmentInfo[], old: Contents | undefined): void {
    const { label, description = old?.description } = this.settings;
    const body: Contents = {
      kind: 'partial',
      description,
      builtAt: old?.builtAt ?? Date.now(),
      state: { ...emptyState(DEFINITION, seed), segments, rows: segments.reduce((sum, { records }) => sum + records, 0) },
      origin: { label, addresses: [ADDRESS], reading: '{}', types: '', narrowed: false, version: this.version },
      nextKey: 1,
      runs: [],
    };
    commit.stageManifest(lock, { generation: this.folder.nextGeneration(), files: filesOf(body), keeps: [], body });
  }
}

async function writeSegment(rows: Fields[], seed: number, files: StagedFiles): Promise<SegmentInfo> {
  const scratch = new ScratchFiles();
  const writer = new SegmentWriter({ scratch, memory: WRITER_BYTES, durable: files.create });
  const keys = new KeyEncoder(keyPlan(DEFINITION, seed, [{ name: DEFINITION.key[0], column: 0 }], {}));
  const batch = new Batch();
  const record = new ByteBuffer();
  try {
    for (const fields of rows) {
      batch.reset(fields.length).addRow(fields, 0);
      keys.encode(batch, 0, 1);
      record.used = 0;
      beginRecord(record, keys, 0);
      storeRow(batch, 0, record);
      endRecord(record, 0);
      writer.add(record.view, 0, keys.hashes[0]);
      if (writer.full) await writer.settle().then(() => pause(undefined));
    }
    return (await writer.finish()).info;
  } finally {
    scratch.close();
  }
}
