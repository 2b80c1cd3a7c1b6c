import { ByteBuffer, SLACK, memoryOver } from '../../rows/bytes.js';
import { Buckets, chunkBytes } from '../../store/buckets.js';
import { FILLER, MAGIC, keyLength, payloadOf, recordSize } from '../../store/format.js';
import { readChunks } from '../../store/scratch-file.js';
import type { SegmentWriter } from '../../store/segment-writer.js';
import { copyRecord } from '../merge.js';
import { PAUSE_EVERY, pause } from '../pause.js';
import { ordinalOf } from './entry.js';
import type { Workspace } from '../workspace.js';

const BLOCK_BITS = 10;
const MOST_MEMORY = 2 ** 25;

/** Puts a log that may be larger than memory in order of ordinal. It is dealt out to ranges of ordinals that each fit. */
export class LogSorter {
  private readonly workspace: Workspace;
  private readonly memory: number;
  /** By block of ordinals, the bytes that have been logged. */
  private readonly sizes: number[] = [];

  constructor(workspace: Workspace) {
    this.workspace = workspace;
    this.memory = Math.min(workspace.memory / 8, MOST_MEMORY);
  }

  note(ordinal: number, size: number): void {
    const { sizes } = this;
    while (sizes.length <= ordinal >> BLOCK_BITS) sizes.push(0);
    sizes[ordinal >> BLOCK_BITS] += size;
  }

  /** The log is read back unfinished, since it needs no index. `isNewest` holds for one record of each ordinal. */
  async sort(log: SegmentWriter, isNewest: (ordinal: number, ref: number) => boolean, seed: number, into: SegmentWriter): Promise<void> {
    const { scratch, signal } = this.workspace;
    const { firsts, rangeOf } = this.ranges();
    const file = scratch.share();
    const buckets = new Buckets(file, firsts.length - 1, this.memory);
    const record = new ByteBuffer();
    for (let position = MAGIC.length, n = 1; position < log.size; position += record.used, n++) {
      const ref = (position / 4) | 0;
      record.used = 0;
      log.readBack(ref, record);
      const { view } = record;
      if (keyLength(view, 0) === FILLER) continue;
      const ordinal = ordinalOf(view, payloadOf(view, 0));
      if (isNewest(ordinal, ref)) buckets.add(rangeOf[ordinal >> BLOCK_BITS], view, 0, record.used);
      if (n % PAUSE_EVERY === 0) await pause(signal);
    }
    const ranges = buckets.finish();
    // Records start at 4, so that 0 can stand for none.
    const { bytes, view } = memoryOver(new ArrayBuffer(4 + Math.max(...ranges.map(chunkBytes)) + SLACK));
    const places = new Int32Array(Math.max(...ranges.map((_, range) => firsts[range + 1] - firsts[range])));
    for (const [range, chunks] of ranges.entries()) {
      places.fill(0);
      for (let record = 4, end = readChunks(file, chunks, bytes, 4); record < end; record += recordSize(view, record)) {
        places[ordinalOf(view, payloadOf(view, record)) - firsts[range]] = record;
      }
      for (let n = 0; n < places.length; n++) {
        if (places[n] !== 0) copyRecord(view, places[n], seed, into);
        if (into.full) await into.settle();
      }
      await into.settle().then(() => pause(signal));
    }
    scratch.release(file.fd);
  }

  /** The first ordinal of each range and the end of the last, and the range of each block. */
  private ranges(): { firsts: number[]; rangeOf: number[] } {
    const firsts = [0];
    let bytes = 0;
    const rangeOf = this.sizes.map((size, block) => {
      const cost = size + (4 << BLOCK_BITS);
      if (bytes > 0 && bytes + cost > this.memory) {
        firsts.push(block << BLOCK_BITS);
        bytes = 0;
      }
      bytes += cost;
      return firsts.length - 1;
    });
    return { firsts: [...firsts, this.sizes.length << BLOCK_BITS], rangeOf };
  }
}
