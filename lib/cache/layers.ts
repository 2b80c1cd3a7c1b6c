// Where a run keeps what it knows of its keys, once they are too many for memory: scratch segments, behind a Bloom filter.
import { Keys, hashKey } from '../rows/keys.js';
import { RecordCursor } from '../store/cursor.js';
import { RECORD_HEADER, keyLength } from '../store/format.js';
import { SegmentWriter } from '../store/segment-writer.js';
import type { SegmentHandle } from '../store/segment.js';
import { Table } from '../store/table.js';
import { PAUSE_EVERY, pause } from './pause.js';
import type { Workspace } from './workspace.js';

/** So many layers of one tier are merged into one of the next. */
const FAN_IN = 8;
const MOST_FILTER_BITS = 26;

/** Writes the records of some layers, oldest first, that are to outlast them. */
export type Merge = (handles: SegmentHandle[], into: SegmentWriter) => Promise<void>;

/** Three bits of one word, so that a test misses the processor's cache only once. */
function bitsOf(hash: number): number {
  const mixed = Math.imul(hash, 0x9e3779b1 | 0);
  return (1 << (mixed >>> 27)) | (1 << (mixed >>> 22)) | (1 << (mixed >>> 17));
}

/** A key that no layer has costs no read as a rule, until there are more keys than the filter has bytes. Calling thread only. */
export class Layers {
  /** The memory of the record last found, which is valid until the next search. */
  view!: DataView;
  private readonly layers: { handle: SegmentHandle; tier: number }[] = [];
  private readonly key = new Keys();
  private readonly shift: number;
  private filter?: Int32Array;
  private table = new Table([]);

  /** The filter takes up to half of the workspace's memory, from the first layer on. */
  constructor(
    private readonly workspace: Workspace,
    private readonly seed: number,
    private readonly merge: Merge,
  ) {
    this.shift = 32 - Math.min(Math.floor(Math.log2(workspace.memory / 8)), MOST_FILTER_BITS);
  }

  get handles(): SegmentHandle[] {
    return this.layers.map(({ handle }) => handle);
  }

  /** The address of the newest record of key `i`, or -1. */
  find(keys: Keys, i: number): number {
    const { filter, table } = this;
    const hash = keys.hashes[i];
    if (!filter || (bitsOf(hash) & ~filter[hash >>> this.shift]) !== 0) return -1;
    table.probe(this.key.only(keys.view, keys.starts[i], keys.lengths[i], this.seed));
    if (table.region[0] < 0) return -1;
    const record = table.record(0);
    this.view = table.regions[table.region[0]].view;
    return record;
  }

  /** For a segment that is to become a layer. */
  writer(): SegmentWriter {
    const { workspace } = this;
    return new SegmentWriter({ ...workspace, durable: () => workspace.scratch.create() });
  }

  /** Takes over a segment, and frees its scratch file in the end. */
  async add(handle: SegmentHandle): Promise<void> {
    const { layers } = this;
    await this.addToFilter(handle);
    layers.push({ handle, tier: 0 });
    for (let tier = 0; layers.at(-FAN_IN)?.tier === tier; tier++) {
      const writer = this.writer();
      await this.merge(this.handles.slice(-FAN_IN), writer);
      this.drop(FAN_IN);
      layers.push({ handle: await writer.finish(), tier: tier + 1 });
    }
    this.table = new Table(this.handles);
  }

  close(): void {
    this.drop(this.layers.length);
    this.filter = undefined;
  }

  private async addToFilter(handle: SegmentHandle): Promise<void> {
    const filter = (this.filter ??= new Int32Array(2 ** (32 - this.shift)));
    for (let cursor = new RecordCursor(handle), n = 1; cursor.next(); n++) {
      const { view } = cursor.region;
      const hash = hashKey(view, cursor.record + RECORD_HEADER, keyLength(view, cursor.record), this.seed);
      filter[hash >>> this.shift] |= bitsOf(hash);
      if (n % PAUSE_EVERY === 0) await pause(this.workspace.signal);
    }
  }

  private drop(newest: number): void {
    for (const { handle } of this.layers.splice(-newest)) this.workspace.scratch.release(handle.fd);
  }
}
