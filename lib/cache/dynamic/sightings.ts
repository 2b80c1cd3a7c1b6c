// A late row needs to know when a key was last seen unchanged. Where only a few keys share such an instant, it is an event in
// their entries. Where many do, as when an extract stamps every row with its date, it is one bit a key here, so that no entry
// has to be written again.
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { ByteBuffer, equalBytes, memoryOver, SLACK } from '../../rows/bytes.js';
import { Keys } from '../../rows/keys.js';
import { type Instant, compareInstants } from '../../rows/time.js';
import { RecordCursor } from '../../store/cursor.js';
import { type SegmentInfo, beginRecord, endRecord, hasKey, payloadOf, recordSize } from '../../store/format.js';
import type { SegmentWriter } from '../../store/segment-writer.js';
import { type SegmentHandle, damaged } from '../../store/segment.js';
import type { State } from '../contents.js';

/** An instant gets a bitmap once this many rows of a run have it, and a run starts at most so many. */
const CROWD = 8;
const MAX_NEW_BITMAPS = 32;
const MAX_COUNTED = 1024;

interface Bitmap {
  /** The time as the input spelled it, as a field. */
  spelling: DataView;
  length: number;
  bits: Uint8Array;
  changed: boolean;
}

interface Sighting extends Instant {
  segment?: SegmentInfo;
  bitmap?: Bitmap;
}

interface Seen extends Instant {
  spelling: DataView;
  length: number;
}

function bitmapOf(from: DataView, start: number, length: number, bits: Uint8Array): Bitmap {
  const { bytes, view } = memoryOver(new ArrayBuffer(length + SLACK));
  bytes.set(new Uint8Array(from.buffer, start, length));
  return { spelling: view, length, bits, changed: false };
}

export class Sightings {
  private readonly instants: Sighting[];
  private readonly seed: number;
  private readonly withSegment: <T>(info: SegmentInfo, use: (handle: SegmentHandle) => T) => T;
  private readonly counts = new Map<number, number>();
  private started = 0;
  private last?: Sighting;

  constructor(state: State, withSegment: Sightings['withSegment']) {
    this.instants = state.sightings.map((sighting) => ({ ...sighting }));
    this.seed = state.seed;
    this.withSegment = withSegment;
  }

  /** Notes that a key was seen at an instant spelled `from[start, end)`. Returns false if the key's entry has to do that. */
  note(ordinal: number, at: Instant, from: DataView, start: number, end: number): boolean {
    const sighting = this.last && compareInstants(this.last, at) === 0 ? this.last : this.crowdAt(at, from, start, end);
    if (!sighting) return false;
    const bitmap = this.bitmap((this.last = sighting));
    if (bitmap.length !== end - start || !equalBytes(bitmap.spelling, 0, from, start, bitmap.length)) return false;
    const byte = ordinal >> 3;
    if (byte >= bitmap.bits.length) {
      const bits = new Uint8Array(byte * 2 + 64);
      bits.set(bitmap.bits);
      bitmap.bits = bits;
    }
    bitmap.changed ||= (bitmap.bits[byte] & (1 << (ordinal & 7))) === 0;
    bitmap.bits[byte] |= 1 << (ordinal & 7);
    return true;
  }

  /** The first time that the key was seen after `after` and before `before`. */
  next(ordinal: number, after: Instant, before: Instant | undefined): Seen | undefined {
    for (let i = this.firstAfter(after); i < this.instants.length; i++) {
      const sighting = this.instants[i];
      if (before && compareInstants(sighting, before) >= 0) break;
      const { bits, spelling, length } = this.bitmap(sighting);
      if (bits[ordinal >> 3] & (1 << (ordinal & 7))) return { seconds: sighting.seconds, nanos: sighting.nanos, spelling, length };
    }
    return undefined;
  }

  /** Takes back the times that the key was seen after `after`. */
  forget(ordinal: number, after: Instant): void {
    for (let i = this.firstAfter(after); i < this.instants.length; i++) {
      const bitmap = this.bitmap(this.instants[i]);
      if (!(bitmap.bits[ordinal >> 3] & (1 << (ordinal & 7)))) continue;
      bitmap.bits[ordinal >> 3] ^= 1 << (ordinal & 7);
      bitmap.changed = true;
    }
  }

  /** Writes the bitmaps that changed to one new segment, and returns the new list. */
  async finish(newWriter: () => SegmentWriter): Promise<State['sightings']> {
    const changed = this.instants.filter(({ bitmap }) => bitmap?.changed);
    if (changed.length > 0) {
      const writer = newWriter();
      for (const sighting of changed) {
        const { spelling, length, bits } = sighting.bitmap as Bitmap;
        const key = this.keyOf(sighting);
        const out = new ByteBuffer();
        beginRecord(out, key, 0);
        out.view.setInt32(out.used, length, true);
        out.used += 4;
        out.append(spelling, 0, length);
        out.appendBytes(deflateRawSync(bits, { level: 1 }));
        endRecord(out, 0);
        writer.add(out.view, 0, key.hashes[0]);
      }
      const { info } = await writer.finish();
      for (const sighting of changed) sighting.segment = info;
    }
    return this.instants.flatMap(({ seconds, nanos, segment }) => (segment ? [{ seconds, nanos, segment }] : []));
  }

  private crowdAt(at: Instant, from: DataView, start: number, end: number): Sighting | undefined {
    const position = this.firstAfter(at);
    if (position > 0 && compareInstants(this.instants[position - 1], at) === 0) return this.instants[position - 1];
    const roughly = at.seconds + at.nanos / 1e9;
    const count = (this.counts.get(roughly) ?? 0) + 1;
    if (this.counts.size >= MAX_COUNTED) this.counts.clear();
    this.counts.set(roughly, count);
    if (count < CROWD || this.started === MAX_NEW_BITMAPS) return undefined;
    this.started++;
    const sighting = { seconds: at.seconds, nanos: at.nanos, bitmap: bitmapOf(from, start, end - start, new Uint8Array(0)) };
    this.instants.splice(position, 0, sighting);
    return sighting;
  }

  private firstAfter(at: Instant): number {
    let low = 0;
    for (let high = this.instants.length; low < high;) {
      const middle = (low + high) >> 1;
      if (compareInstants(this.instants[middle], at) <= 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private keyOf({ seconds, nanos }: Instant): Keys {
    const view = new DataView(new ArrayBuffer(12 + SLACK));
    view.setFloat64(0, seconds, true);
    view.setInt32(8, nanos, true);
    return new Keys().only(view, 0, 12, this.seed);
  }

  private bitmap(sighting: Sighting): Bitmap {
    return sighting.bitmap ?? this.load(sighting);
  }

  private load(sighting: Sighting): Bitmap {
    const key = this.keyOf(sighting);
    return this.withSegment(sighting.segment as SegmentInfo, (handle) => {
      for (const cursor = new RecordCursor(handle); cursor.next();) {
        const { bytes, view } = cursor.region;
        if (!hasKey(cursor.region.words, cursor.record, key, 0)) continue;
        const payload = payloadOf(view, cursor.record);
        const length = view.getInt32(payload, true);
        const bits = inflateRawSync(bytes.subarray(payload + 4 + length, cursor.record + recordSize(view, cursor.record)));
        return (sighting.bitmap = bitmapOf(view, payload + 4, length, bits));
      }
      throw damaged(handle.label, 'it lacks a time that its manifest lists');
    });
  }
}
