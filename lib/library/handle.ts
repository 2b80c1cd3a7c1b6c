// A named cache, read by key from code.
import type { Contents } from '../cache/contents.js';
import { CacheFolder } from '../cache/folder/folder.js';
import { type Folder, type OpenCache, missingCache } from '../cache/open.js';
import type { Row } from '../connectors/connector.js';
import { valueText } from '../connectors/objects/values.js';
import { CACHE_DIR_OPTION, cacheDirOf } from '../options/common.js';
import { callContext, described } from '../options/context.js';
import { type Declarations, type Options, parseOptions } from '../options/declare.js';
import { cacheName, size } from '../options/scalars.js';
import { LookstageError, messageOf, shown } from '../rows/errors.js';
import { GROUP } from '../rows/keys.js';
import { findName } from '../rows/schema.js';
import { type Instant, TimeReader } from '../rows/time.js';
import { type Found, type KeyTexts, Reader, openSnapshot } from './reader.js';

const OPEN_OPTIONS = {
  ...CACHE_DIR_OPTION,
  memory: { kind: size, group: 'Cache', libraryOnly: true, help: 'The most of the cache to hold in memory.' },
} satisfies Declarations;

export type OpenCacheOptions = Options<typeof OPEN_OPTIONS>;

export type KeyPart = string | number | bigint | boolean | Date | Uint8Array | null;

/** One value, the values in the order of the key's columns, or an object that has those columns. */
export type Key = KeyPart | readonly KeyPart[] | object;

/** One committed state of a cache. It holds no lock, so it blocks no load. */
export interface CacheHandle {
  readonly name: string;
  /** The key's columns. */
  readonly key: readonly string[];
  /** The key's row (with history, the current one), or undefined. Throws where the key has several. */
  get(key: Key): Row | undefined;
  /** `get` for each key, in order. */
  getMany(keys: Iterable<Key>): (Row | undefined)[];
  /** Every row of the key: in the order of the reference, or with history every version, oldest first. */
  getAll(key: Key): Row[];
  /** In a cache with history, the version that was valid at that time. */
  asOf(key: Key, time: string | Date): Row | undefined;
  /** Moves on to the last committed state, and says whether that is another. After a failure, the old one still serves. */
  refresh(): Promise<boolean>;
  close(): Promise<void>;
}

async function openExisting(folder: Folder): Promise<OpenCache> {
  const cache = await openSnapshot(folder);
  if (!cache) throw missingCache(folder, 'build it first, or check cacheDir');
  return cache;
}

/** A cache that was cleared and built again counts its generations from the start, but never repeats a file's name. */
const editionOf = ({ generation, contents }: OpenCache): string => [generation, ...contents.state.segments.map(({ file }) => file)].join();

const spelled = (key: KeyTexts): string => key.map(shown).join(', ');

class Handle implements CacheHandle {
  readonly name: string;
  private reader: Reader | undefined;
  private times?: TimeReader;
  private refreshing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly folder: Folder,
    cache: OpenCache,
    private readonly memory: number | undefined,
  ) {
    this.name = folder.name;
    this.reader = new Reader(cache, memory);
  }

  get key(): readonly string[] {
    return [...this.open().contents.state.definition.key];
  }

  get(key: Key): Row | undefined {
    const texts = this.textsOf(key);
    return this.onlyRow(texts, this.open().rows(texts));
  }

  getMany(keys: Iterable<Key>): (Row | undefined)[] {
    this.open();
    if (typeof keys !== 'object' || keys === null || !(Symbol.iterator in keys)) {
      throw new LookstageError('USAGE', `getMany takes a list of keys, not ${described(keys)}.`);
    }
    const rows: (Row | undefined)[] = [];
    const read = (group: KeyTexts[]): void =>
      this.open()
        .rowsOfGroup(group)
        .forEach((found, i) => rows.push(this.onlyRow(group[i], found)));
    const group: KeyTexts[] = [];
    for (const key of keys) if (group.push(this.textsOf(key)) === GROUP) read(group.splice(0));
    read(group);
    return rows;
  }

  getAll(key: Key): Row[] {
    return this.find(key, 'all');
  }

  asOf(key: Key, time: string | Date): Row | undefined {
    const { history, format } = this.open().contents.state.definition;
    if (!history) throw new LookstageError('CACHE_MISMATCH', `The cache ${this.name} has no history, so asOf cannot apply; use get.`);
    const text = time instanceof Date && Number.isNaN(time.getTime()) ? String(time) : valueText(time);
    if (text === null) return undefined;
    const instant = (this.times ??= new TimeReader(format)).parse(text);
    if (!instant) throw new LookstageError('DATA', `asOf takes a Date or a time in ISO 8601, not ${shown(text)}.`);
    return this.find(key, instant).at(0);
  }

  refresh(): Promise<boolean> {
    // One at a time, so that an older state never replaces a newer one.
    const move = (): Promise<boolean> => this.moveOn();
    return (this.refreshing = this.refreshing.then(move, move));
  }

  async close(): Promise<void> {
    this.reader?.cache.close();
    this.reader = undefined;
  }

  private async moveOn(): Promise<boolean> {
    this.open();
    const cache = await openExisting(this.folder);
    const old = this.reader?.cache;
    if (!old || editionOf(old) === editionOf(cache)) {
      cache.close();
      return false;
    }
    this.reader = new Reader(cache, this.memory, this.reader);
    this.times = undefined;
    old.close();
    return true;
  }

  private open(): Reader {
    if (this.reader) return this.reader;
    throw new LookstageError('USAGE', `The handle of the cache ${this.name} is closed; open another with openCache.`);
  }

  private find(key: Key, when: Instant | 'all'): Row[] {
    const texts = this.textsOf(key);
    return this.open().rows(texts, when) ?? this.noRows(texts);
  }

  private onlyRow(key: KeyTexts, found: Found): Row | undefined {
    const rows = found ?? this.noRows(key);
    if (rows.length <= 1) return rows[0];
    throw new LookstageError('DATA', `The cache ${this.name} has ${rows.length} rows for the key ${spelled(key)}; use getAll.`);
  }

  /** Only a whole cache can tell that a key which it lacks has none. */
  private noRows(key: KeyTexts): Row[] {
    if (this.open().contents.kind !== 'partial') return [];
    const cause = `The cache ${this.name} is partial, and never asked its source about the key ${spelled(key)}`;
    throw new LookstageError('CACHE_MISSING', `${cause}; look it up with --from, or build the cache whole.`);
  }

  private textsOf(key: unknown): KeyTexts {
    const { definition } = this.open().contents.state;
    const names = definition.key;
    if (typeof key === 'string' && names.length === 1) return [key];
    const values = Array.isArray(key) ? key : isPart(key) ? [key] : this.valuesOf(key as Record<string, unknown>, names);
    if (values.length !== names.length) throw this.refusal(`and this call gives ${values.length} of ${names.length} values`);
    return values.map((value: unknown, i) => {
      try {
        const text = valueText(value);
        const type = definition.format.decimalComma && definition.columns.find(({ name }) => name === names[i])?.type;
        return typeof value === 'number' && type && type !== 'text' ? String(value).replace('.', ',') : text;
      } catch (error) {
        throw this.refusal(`and the value for ${shown(names[i])} has no text (${messageOf(error)})`);
      }
    });
  }

  private valuesOf(row: Record<string, unknown>, names: string[]): unknown[] {
    return names.map((name) => {
      const property = name in row ? name : Object.keys(row)[findName(Object.keys(row), name)];
      if (property === undefined) throw this.refusal(`and this object has no ${shown(name)}`);
      return row[property];
    });
  }

  private refusal(fault: string): LookstageError {
    const has = `The cache ${this.name} has the key ${this.key.map(shown).join(', ') || 'of no columns'}`;
    return new LookstageError('USAGE', `${has}, ${fault}; give a value for each column, in a list or by name.`);
  }
}

function isPart(key: unknown): boolean {
  return typeof key !== 'object' || key === null || key instanceof Date || key instanceof Uint8Array;
}

/** Opens the last committed state of a named cache. That takes the same time however large it is. */
export async function openCache(name: string, options: OpenCacheOptions = {}): Promise<CacheHandle> {
  const context = callContext('openCache');
  const { cacheDir, memory } = parseOptions(OPEN_OPTIONS, options, context);
  const folder = new CacheFolder<Contents>(cacheDirOf(cacheDir), cacheName.parse(name, context));
  return new Handle(folder, await openExisting(folder), memory);
}
