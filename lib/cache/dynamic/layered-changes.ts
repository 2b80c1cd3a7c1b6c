import type { Keys } from '../../rows/keys.js';
import { payloadOf } from '../../store/format.js';
import { SegmentWriter } from '../../store/segment-writer.js';
import type { SegmentHandle } from '../../store/segment.js';
import type { State } from '../contents.js';
import { Layers } from '../layers.js';
import { Changes, type ChangesOptions } from './changes.js';
import { EntryCursor } from './entry-cursor.js';
import { copyRecords } from '../merge.js';
import { ordinalOf } from './entry.js';
import type { Timeline } from './timeline.js';
import type { TimelineCodec } from './timeline-codec.js';

/** What `Changes` holds for a key beside the key itself, with the slack of arrays that double. */
const BYTES_PER_KEY = 64;

/**
 * Changes to any number of keys, each of which may come again, in bounded memory. Whenever the keys in hand fill it, their
 * entries become a layer on disk, from which a key that comes again is read back. The result is that of a single `Changes`.
 */
export class LayeredChanges {
  private changes: Changes;
  private readonly layers: Layers;
  private held = 0;
  private spilled = false;

  constructor(
    private readonly base: State,
    private readonly options: ChangesOptions,
  ) {
    const { workspace } = options;
    this.changes = new Changes(base, options);
    this.layers = new Layers(workspace, base.seed, (handles, into) => this.merge(handles, into));
  }

  /** Another after each `settle`. */
  get codec(): TimelineCodec {
    return this.changes.codec;
  }

  get rows(): number {
    return this.changes.rows;
  }

  get live(): number {
    return this.changes.live;
  }

  get ordinals(): number {
    return this.changes.ordinals;
  }

  /** Whether it is time to call `settle`. */
  get full(): boolean {
    return this.held > this.options.workspace.memory / 2;
  }

  /** The timeline of key `i` as it now stands. `record` is the base's own for that key, if it has one. */
  open(keys: Keys, i: number, view?: DataView, record = -1): Timeline {
    const { changes, layers } = this;
    const layered = layers.find(keys, i);
    if (layered >= 0) [view, record] = [layers.view, layered];
    const stored = record < 0 ? undefined : view;
    const ordinal = stored ? ordinalOf(stored, payloadOf(stored, record)) : changes.ordinalFor(keys, i);
    if (changes.has(ordinal)) return changes.reopen(ordinal);
    this.held += BYTES_PER_KEY + keys.lengths[i] * 2;
    return stored ? changes.openStored(stored, record) : changes.codec.create(keys, i, ordinal);
  }

  close(timeline: Timeline, changed: boolean): void {
    this.changes.close(timeline, changed);
  }

  /** Call between batches, with no timeline open. */
  async settle(): Promise<void> {
    if (!this.full) return this.changes.settle();
    const { base, options } = this;
    const { scratch } = options.workspace;
    await this.addLayer();
    const { rows, live, ordinals, codec } = this.changes;
    this.changes = new Changes({ ...base, rows, live, ordinals }, { ...options, durable: () => scratch.create() });
    this.changes.codec.lacking = codec.lacking;
    this.held = 0;
    this.spilled = true;
  }

  /** The segment of all the changes; undefined if there are none. */
  async finish(): Promise<SegmentHandle | undefined> {
    const { layers, options } = this;
    if (!this.spilled) return this.changes.finish();
    await this.addLayer();
    if (layers.handles.length === 0) return undefined;
    const writer = new SegmentWriter({ ...options.workspace, durable: options.durable });
    await this.merge(layers.handles, writer);
    layers.close();
    return writer.finish();
  }

  private async addLayer(): Promise<void> {
    const layer = await this.changes.finish();
    if (layer) await this.layers.add(layer);
  }

  private merge(handles: SegmentHandle[], into: SegmentWriter): Promise<void> {
    return copyRecords(new EntryCursor(handles), this.base.seed, into, this.options.workspace.signal);
  }
}
