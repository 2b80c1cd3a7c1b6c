import { grownInts, sharedInts } from '../../rows/bytes.js';
import { KeySet } from '../../rows/key-set.js';
import type { Keys } from '../../rows/keys.js';
import { payloadOf, recordSize } from '../../store/format.js';
import type { WritableFile } from '../../store/scratch-file.js';
import { SegmentWriter } from '../../store/segment-writer.js';
import type { SegmentHandle } from '../../store/segment.js';
import type { State } from '../contents.js';
import { copyRecord } from '../merge.js';
import { PAUSE_EVERY, pause } from '../pause.js';
import { setOrdinal } from './entry.js';
import { LogSorter } from './log-sorter.js';
import { OrdinalMap, OrdinalSet } from './ordinals.js';
import { type Timeline, liveVersion } from './timeline.js';
import { TimelineCodec } from './timeline-codec.js';
import type { Workspace } from '../workspace.js';

/** A timeline with more events than this stays decoded between rows, or a key with many rows would cost their square. */
const LONG_TIMELINE = 8;
const ARENA_BYTES = 2 ** 25;
/** A log that is out of order is held in memory this far, to be read back and sorted. */
const MOST_HELD = 2 ** 28;
/**
 * One that gets this far in order is likely to be its segment as it stands, so from then on it is written as it comes. That of a
 * later load has to get further, since a full load's deletes come last and break the order.
 */
const TRUSTED_FIRST = 2 ** 24;
const TRUSTED_LATER = 2 ** 26;

export interface ChangesOptions {
  workspace: Workspace;
  /** Opens a file of the cache. Absent where the changes will not be kept. */
  durable?: () => WritableFile;
  /** The fields of the type 1 columns. */
  overwritten?: number[];
  /** Rows are stored as they come, history fields included. */
  verbatim?: boolean;
}

/**
 * The entries that a run has changed so far, on top of a state. Each is opened as a timeline, changed, and closed before
 * the next is opened. They go to a log, which becomes the run's segment. Calling thread only.
 * A caller that knows a row to be the `final` one for its key says so, and the key then costs one bit of memory.
 */
export class Changes {
  readonly codec: TimelineCodec;
  /** The counts of the state as changed. They are complete after `finish`. */
  rows: number;
  live: number;
  ordinals: number;
  private readonly base: State;
  private readonly options: ChangesOptions;
  private readonly log: SegmentWriter;
  private readonly sorter: LogSorter;
  private readonly logged: OrdinalSet;
  /** By ordinal: the ref of its newest record in the log. It is 0 where the only one was final. */
  private readonly refs: OrdinalMap;
  private lastLogged = -1;
  /** Whether the log is all in memory, and `refs` has all of it. */
  private atHand = true;
  /** Whether the log has each ordinal once and in order, as a segment must. */
  private inOrder = true;
  /** Keys that the state lacks. Their ordinals follow the state's. */
  readonly added = new KeySet();
  private addedOrdinals = sharedInts(64);
  private readonly long = new Map<number, { timeline: Timeline; changed: boolean }>();
  /** The arena below this address belongs to the long timelines. */
  private kept = 0;
  private keptLimit = ARENA_BYTES;

  constructor(base: State, options: ChangesOptions) {
    this.base = base;
    this.options = options;
    this.rows = base.rows;
    this.live = base.live;
    this.ordinals = base.ordinals;
    this.sorter = new LogSorter(options.workspace);
    this.logged = new OrdinalSet(base.ordinals);
    this.refs = new OrdinalMap(base.ordinals, 1, options.workspace.memory / 16);
    this.codec = new TimelineCodec(base.definition, base.seed, options.overwritten);
    this.log = new SegmentWriter({ ...options.workspace, durable: options.durable, hold: MOST_HELD, expected: MOST_HELD + 2 ** 22 });
  }

  /** Whether the key must be opened with `reopen`, because the state's entry may be out of date. */
  has(ordinal: number): boolean {
    return this.logged.has(ordinal) || (this.long.size > 0 && this.long.has(ordinal));
  }

  /** The ordinal of a key that the state lacks, which gets the next one if it is new to this run too. */
  ordinalFor(keys: Keys, i: number, final = false): number {
    const known = this.added.size;
    const number = final ? this.added.find(keys, i) : this.added.add(keys, i);
    if (number < 0) return this.ordinals++;
    if (number < known) return this.addedOrdinals[number];
    this.addedOrdinals = grownInts(this.addedOrdinals, number + 1);
    return (this.addedOrdinals[number] = this.ordinals++);
  }

  /** Makes room for `times` as many new keys as it has, and returns how many ordinals there would then be. */
  expectMore(times: number): number {
    const count = Math.ceil(this.added.size * times * 1.1);
    this.added.reserve(count);
    this.addedOrdinals = grownInts(this.addedOrdinals, count);
    this.refs.reserve(this.base.ordinals + count);
    return this.base.ordinals + count;
  }

  /** The ordinal that this run gave a key, or -1. */
  findOrdinal(keys: Keys, i: number): number {
    const number = this.added.find(keys, i);
    return number < 0 ? -1 : this.addedOrdinals[number];
  }

  /** For an ordinal that `has`. */
  reopen(ordinal: number): Timeline {
    const long = this.long.size > 0 ? this.long.get(ordinal) : undefined;
    return long?.timeline ?? this.codec.decode(this.log.readBack(this.refs.get(ordinal), this.codec.arena));
  }

  /** For a record of the state. */
  openStored(view: DataView, record: number): Timeline {
    return this.codec.decode(this.codec.take(view, record));
  }

  /** Ends the work on a timeline. Every address in the arena that it does not hold is void afterwards. */
  close(timeline: Timeline, changed: boolean, final = false): void {
    const { arena } = this.codec;
    const long = this.long.size > 0 ? this.long.get(timeline.ordinal) : undefined;
    if (long || (timeline.events.length > LONG_TIMELINE && !final)) {
      if (long) long.changed ||= changed;
      else this.long.set(timeline.ordinal, { timeline, changed });
      this.kept = arena.used;
    } else if (changed) {
      this.write(timeline, final);
    }
    arena.used = this.kept;
  }

  /** Logs a record that lacks only its ordinal, for a key that the run has left alone. `rows` and `live` are what it adds to the counts. */
  addDraft(view: DataView, record: number, hash: number, ordinal: number, final: boolean, rows: number, live: number): void {
    setOrdinal(view, payloadOf(view, record), ordinal);
    this.add(view, record, hash, ordinal, final);
    this.rows += rows;
    this.live += live;
  }

  /** Call between batches. */
  async settle(): Promise<void> {
    if (this.kept > this.keptLimit) {
      // The limit follows the longest timeline, so that writing it again and again stays linear in all.
      this.keptLimit = Math.max(this.keptLimit, (await this.writeLong()) * 4);
    }
    await this.settleLog();
  }

  /** The segment of all the changes; undefined if there are none. */
  async finish(): Promise<SegmentHandle | undefined> {
    await this.writeLong();
    if (this.lastLogged < 0) return undefined;
    if (this.inOrder) return this.log.finish();
    const { workspace, durable } = this.options;
    const writer = new SegmentWriter({ ...workspace, durable });
    const isNewest = (ordinal: number, ref: number): boolean => (this.refs.get(ordinal) || ref) === ref;
    if (this.atHand) await this.copyInOrder(writer);
    else await this.sorter.sort(this.log, isNewest, this.base.seed, writer);
    this.log.abandon();
    return writer.finish();
  }

  private async copyInOrder(writer: SegmentWriter): Promise<void> {
    const { logged } = this;
    const { arena } = this.codec;
    for (let ordinal = logged.next(0), n = 1; ordinal >= 0; ordinal = logged.next(ordinal + 1), n++) {
      arena.used = 0;
      const record = this.log.readBack(this.refs.get(ordinal), arena);
      copyRecord(arena.view, record, this.base.seed, writer);
      if (n % PAUSE_EVERY === 0 || writer.full) await writer.settle().then(() => pause(this.options.workspace.signal));
    }
  }

  private async settleLog(): Promise<void> {
    const { durable, workspace } = this.options;
    const trusted = this.base.ordinals === 0 ? Math.min(TRUSTED_FIRST, workspace.memory / 16) : TRUSTED_LATER;
    if (this.log.full || (this.inOrder && durable && this.log.size > trusted)) {
      this.atHand = false;
      await this.log.flush();
    }
    await this.log.settle();
  }

  private write(timeline: Timeline, final: boolean): void {
    const { codec } = this;
    codec.encode(timeline, this.options.verbatim);
    this.add(codec.record.view, 0, codec.key.hashes[0], timeline.ordinal, final);
    this.rows += codec.versions - timeline.storedVersions;
    this.live += Number(liveVersion(timeline) !== undefined) - Number(timeline.storedLive);
  }

  private add(view: DataView, record: number, hash: number, ordinal: number, final: boolean): void {
    if (ordinal <= this.lastLogged) this.inOrder = false;
    const ref = this.log.add(view, record, hash);
    if (!final || this.logged.has(ordinal)) this.refs.set(ordinal, ref);
    else this.atHand = false;
    this.logged.add((this.lastLogged = ordinal));
    this.sorter.note(ordinal, recordSize(view, record));
  }

  /** Returns roughly the size of the longest. */
  private async writeLong(): Promise<number> {
    let longest = 0;
    for (const { timeline, changed } of this.long.values()) {
      if (changed) this.write(timeline, false);
      longest = Math.max(longest, timeline.events.length * 256);
      if (this.log.full) await this.settleLog();
    }
    this.long.clear();
    this.kept = this.codec.arena.used = 0;
    return longest;
  }
}
