import { FILLER, LIST, MAGIC, WINDOW, keyLength, offsetOf, recordSize, windowOf } from './format.js';
import { PageReader, Region, type SegmentHandle, regionsOf } from './segment.js';

const READ_AHEAD = 2 ** 18;

/** The refs in the first `slots` slots of the index, in ascending order. The hash makes them a random sample of the records. */
export function sampleRefs(handle: SegmentHandle, slots: number): Uint32Array {
  const index = new Region(handle, 0, new PageReader(handle));
  const length = Math.min(slots, handle.info.homes) * 8;
  const start = index.fetch(0, length);
  const refs: number[] = [];
  for (let at = start; at < start + length; at += 8) {
    const ref = index.view.getInt32(at + 4, true);
    if (ref !== 0 && (index.view.getInt32(at, true) & LIST) === 0) refs.push(ref);
  }
  return Uint32Array.from(refs).sort();
}

/** Walks a segment's records in the order they were written. A record is valid until the next step. */
export class RecordCursor {
  region: Region;
  record = 0;
  /** The region's number in its segment, and the record's offset in it. */
  window: number;
  offset: number;
  private size = 0;
  private fetched = false;
  private readonly handle: SegmentHandle;
  private readonly pages: PageReader;

  /** `first` is the ref of the record to start at. */
  constructor(handle: SegmentHandle, first = MAGIC.length / 4) {
    this.window = 1 + windowOf(first);
    this.offset = offsetOf(first);
    this.handle = handle;
    this.pages = new PageReader(handle);
    this.region = new Region(handle, this.window, this.pages);
  }

  get ref(): number {
    return (((this.window - 1) * WINDOW + this.offset) / 4) | 0;
  }

  next(): boolean {
    do {
      this.offset += this.size;
      this.record += this.size;
      if (this.offset >= this.region.size) {
        if (this.window + 1 >= regionsOf(this.handle.info).length) return false;
        this.region = new Region(this.handle, ++this.window, this.pages);
        this.offset = 0;
        this.fetched = false;
      }
      this.cover(4);
      this.size = recordSize(this.region.view, this.record);
      this.cover(this.size);
    } while (keyLength(this.region.view, this.record) === FILLER);
    return true;
  }

  private cover(length: number): void {
    const { region } = this;
    if (this.fetched && this.record + length <= region.limit) return;
    region.release();
    this.record = region.fetch(this.offset, Math.min(Math.max(length, READ_AHEAD), region.size - this.offset));
    this.fetched = true;
  }
}
