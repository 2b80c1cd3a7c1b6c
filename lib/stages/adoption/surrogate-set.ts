import { copyRecord, copyRecords } from '../../cache/merge.js';
import { Layers } from '../../cache/layers.js';
import type { Workspace } from '../../cache/workspace.js';
import { ByteBuffer } from '../../rows/bytes.js';
import { KeySet } from '../../rows/key-set.js';
import { KEY_WHOLE, Keys } from '../../rows/keys.js';
import { RecordCursor } from '../../store/cursor.js';
import { beginRecord, endRecord, recordSize } from '../../store/format.js';

const BYTES_PER_KEY = 80;

/** The surrogate keys that a table has shown so far, in bounded memory. */
export class SurrogateSet {
  /** A bit for each low key. Most tables count from 1, and need no more than this. */
  private readonly low: Uint8Array;
  /** The other keys since the last layer, and each of them as a record. */
  private recent = new KeySet();
  private readonly records = new ByteBuffer();
  private readonly layers: Layers;
  private readonly key = new Keys();
  private readonly memory: number;

  constructor(
    workspace: Workspace,
    private readonly seed: number,
  ) {
    this.memory = workspace.memory / 2;
    this.low = new Uint8Array(Math.min(this.memory / 2, 2 ** 26));
    this.layers = new Layers({ ...workspace, memory: this.memory }, seed, async (handles, into) => {
      for (const handle of handles) await copyRecords(new RecordCursor(handle), seed, into, workspace.signal);
    });
  }

  /** False if it has come before. */
  add(surrogate: number): boolean {
    const { low, key, recent, records } = this;
    if (surrogate >= 0 && surrogate < low.length * 8) {
      const before = low[surrogate >> 3];
      return (low[surrogate >> 3] |= 1 << (surrogate & 7)) !== before;
    }
    key.clear();
    key.view.setFloat64(0, surrogate, true);
    key.used = 8;
    key.seal(0, this.seed, KEY_WHOLE);
    const known = recent.size;
    if (this.layers.find(key, 0) >= 0 || recent.add(key, 0) < known) return false;
    endRecord(records, beginRecord(records, key, 0));
    return true;
  }

  /** Call every few thousand keys. */
  async settle(): Promise<void> {
    const { records, layers } = this;
    if (this.recent.size * BYTES_PER_KEY <= this.memory) return;
    const writer = layers.writer();
    for (let at = 0; at < records.used; at += recordSize(records.view, at)) {
      copyRecord(records.view, at, this.seed, writer);
      if (writer.full) await writer.settle();
    }
    await layers.add(await writer.finish());
    this.recent = new KeySet();
    records.used = 0;
  }

  close(): void {
    this.layers.close();
  }
}
