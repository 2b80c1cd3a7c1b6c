// Synchronous reads by key from one snapshot of a named cache.
import type { Contents } from '../cache/contents.js';
import { keyEncoder, tableColumns } from '../cache/definition.js';
import { lastEventBy, liveRow, rowAfter, versionRows } from '../cache/dynamic/entry.js';
import { type Folder, type OpenCache, explainDamage, openNamed } from '../cache/open.js';
import type { Row } from '../connectors/connector.js';
import { blankRow } from '../connectors/objects/sink.js';
import { addText } from '../connectors/objects/values.js';
import { Batch } from '../rows/batch.js';
import type { Memory } from '../rows/bytes.js';
import { LookstageError, printable } from '../rows/errors.js';
import { QUOTE, fieldValue } from '../rows/field.js';
import { KEY_MISFIT, KEY_WHOLE, type KeyEncoder } from '../rows/keys.js';
import type { Instant } from '../rows/time.js';
import { Candidates } from '../stages/lookup/candidates.js';
import { payloadOf } from '../store/format.js';
import { type Promotion, promote, readStripe, residentBytes } from '../store/residency.js';
import { ScratchFiles } from '../store/scratch-file.js';
import type { SegmentHandle } from '../store/segment.js';
import { fieldStart, rowWidth } from '../store/stored-row.js';
import { Table } from '../store/table.js';

/** A reader that has served some probes is taken to serve this many times as many. */
const FORESIGHT = 16;
const FIRST_REVIEW = 64;

/** The last committed state of a cache, with no lock. Nothing of it is read into memory yet. */
export function openSnapshot(folder: Folder): Promise<OpenCache | undefined> {
  return openNamed(folder, { scratch: new ScratchFiles(), memory: 0, room: 0, readStripes: async () => {} }, { snapshot: true });
}

/** The values of a key's columns. */
export type KeyTexts = (string | null)[];
/** The rows of a key, or undefined where the cache has no record of it. */
export type Found = Row[] | undefined;

export class Reader {
  readonly contents: Contents;
  private readonly names: string[];
  private readonly fields: number[];
  private readonly blank: Row;
  private readonly asked = new Batch();
  private readonly keys: KeyEncoder;
  private handles: SegmentHandle[];
  private table: Table;
  private probes = 0;
  private nextReview = FIRST_REVIEW;
  private promotion?: Promotion;

  /** `memory` bounds what it holds of the cache, which is otherwise half of what is free. It takes over what `before` holds. */
  constructor(
    readonly cache: OpenCache,
    private readonly memory?: number,
    before?: Reader,
  ) {
    const { definition, seed } = (this.contents = cache.contents).state;
    const columns = tableColumns(definition);
    this.names = columns.map(({ name }) => name);
    this.fields = columns.map(({ field }) => field);
    this.blank = blankRow(this.names);
    this.keys = keyEncoder(definition, seed);
    const resident = new Map(before?.handles.map(({ info, resident }) => [info.file, resident]));
    this.handles = cache.segments.handles.map((handle) => ({ ...handle, resident: resident.get(handle.info.file) ?? [] }));
    this.table = new Table(this.handles);
  }

  /** A dynamic cache gives the version that is valid at `when`, or the current one, or all. A failure leaves the reader usable. */
  rows(key: KeyTexts, when?: Instant | 'all'): Found {
    try {
      this.asked.reset(key.length);
      this.ask(key);
      this.probe();
      return this.found(0, when);
    } catch (error) {
      throw this.explained(error);
    }
  }

  /** The current `rows` of up to GROUP keys. They are probed together, so that their waits for memory overlap. */
  rowsOfGroup(keys: KeyTexts[]): Found[] {
    try {
      this.asked.reset(this.contents.state.definition.key.length);
      for (const key of keys) this.ask(key);
      this.probe();
      return keys.map((_, i) => this.found(i));
    } catch (error) {
      throw this.explained(error);
    }
  }

  private explained(error: unknown): unknown {
    return explainDamage(error, this.cache.folder as Folder, this.contents);
  }

  private ask(key: KeyTexts): void {
    const { asked } = this;
    asked.beginRow(0);
    for (let i = 0; i < key.length; i++) addText(asked, key[i]);
    if (key.length > 0) asked.endRow();
    else asked.rows++;
  }

  private probe(): void {
    const { asked, keys } = this;
    keys.encode(asked, 0, asked.rows);
    if ((this.probes += asked.rows) >= this.nextReview) this.warm();
    this.table.probe(keys);
  }

  /** For key `i` of the last probe. */
  private found(i: number, when?: Instant | 'all'): Found {
    const { table, keys } = this;
    const state = keys.states[i];
    if (state >= KEY_MISFIT)
      throw new LookstageError('DATA', printable(`In a key of ${this.cache.label}, ${keys.fault(this.asked, i, state)}.`));
    if (state !== KEY_WHOLE) return [];
    if (table.region[i] < 0) return undefined;
    const isDynamic = this.contents.kind === 'dynamic';
    if (table.list[i] !== 0 && !isDynamic) return this.listedRows(i);
    const record = table.record(i);
    const region = table.regions[table.region[i]];
    const { view } = region;
    const payload = payloadOf(view, record);
    // A row of no fields is how a partial cache remembers that its source lacks the key.
    if (!isDynamic) return rowWidth(view, payload) > 0 ? [this.decode(region, payload)] : [];
    if (when === 'all') return versionRows(view, payload).map((row) => this.decode(region, row));
    const row = when ? rowAfter(view, payload, lastEventBy(view, payload, when.seconds, when.nanos)) : liveRow(view, payload);
    return row < 0 ? [] : [this.decode(region, row)];
  }

  private listedRows(i: number): Row[] {
    const candidates = new Candidates(this.table, this.keys);
    const rows = [];
    candidates.select(i);
    for (const member of candidates.members()) {
      const row = candidates.row(member);
      if (rowWidth(candidates.memory.view, row) > 0) rows.push(this.decode(candidates.memory, row));
    }
    return rows;
  }

  private decode({ bytes, view }: Memory, stored: number): Row {
    const { names, fields } = this;
    const width = rowWidth(view, stored);
    const first = fieldStart(view, stored, 0);
    const last = fieldStart(view, stored, width) - 1;
    const text = bytes.toString('utf8', first, last);
    // Only in ASCII are positions in the bytes positions in the text.
    const ascii = text.length === last - first;
    const row = { ...this.blank };
    for (let i = 0; i < fields.length; i++) {
      if (fields[i] >= width) continue;
      const start = fieldStart(view, stored, fields[i]);
      const end = fieldStart(view, stored, fields[i] + 1) - 1;
      if (start === end) continue;
      row[names[i]] = ascii && bytes[start] !== QUOTE ? text.slice(start - first, end - first) : fieldValue(bytes, start, end);
    }
    return row;
  }

  /** Moves the cache into memory once that pays, one stripe to a call, so that no call takes more than a few milliseconds. */
  private warm(): void {
    if (!this.promotion) {
      const room = this.memory === undefined ? process.availableMemory() / 2 : this.memory - residentBytes(this.handles);
      this.promotion = promote(this.handles, this.probes * FORESIGHT, room);
    }
    const { stripes, handles, bytes } = this.promotion;
    try {
      if (stripes.length > 0) readStripe(stripes.pop()!);
    } catch (error) {
      // Memory that was not all checked is never used. The sound pages still serve from disk.
      this.promotion = undefined;
      this.nextReview = Infinity;
      throw error;
    }
    if (stripes.length > 0) return;
    if (bytes > 0) this.table = new Table((this.handles = handles));
    this.promotion = undefined;
    this.nextReview = this.probes * 1.5;
  }
}
