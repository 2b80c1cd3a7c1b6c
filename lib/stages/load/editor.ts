import { SURROGATE_FIELD } from '../../cache/definition.js';
import { type Event, type Timeline, type Version, startVersion } from '../../cache/dynamic/timeline.js';
import type { TimelineCodec } from '../../cache/dynamic/timeline-codec.js';
import type { Batch } from '../../rows/batch.js';
import { addNumber } from '../../rows/digits.js';
import { addStored, fieldEnd, fieldStart, isNull } from '../../store/stored-row.js';
import { Comparison } from './comparison.js';
import type { Statement } from './history.js';
import type { KeyCounter } from './key-counter.js';
import type { LoadLayout } from './layout.js';
import { RowMaker } from './row-maker.js';

/** Makes the stored rows that the rules ask for, from the input row that it has been pointed at. */
export class Editor implements Statement {
  batch!: Batch;
  row = 0;
  timeline!: Timeline;
  /** The row whose values a null keeps, or -1. */
  previous = -1;
  /** The row whose type 1 values stand instead of the input's, or -1. */
  typeOne = -1;
  private readonly tracked: Comparison;
  private readonly maker: RowMaker;

  constructor(
    private readonly layout: LoadLayout,
    private readonly codec: TimelineCodec,
    private readonly keys: KeyCounter,
  ) {
    const overwritten = new Set(layout.overwritten.map(({ field }) => field));
    this.tracked = new Comparison(layout.compared.filter(({ field }) => !overwritten.has(field)));
    this.maker = new RowMaker(layout);
  }

  agrees(version: Version): boolean {
    return !this.tracked.differs(this.batch, this.row, this.codec.arena, version.row);
  }

  open(event: Event): Version {
    this.headNew(event);
    return this.started(event, this.store(-1, this.previous));
  }

  replace(version: Version): void {
    this.headAs(version);
    version.row = this.store(version.row, this.previous);
  }

  resume(version: Version, event: Event): Version {
    this.headNew(event);
    return this.started(event, this.maker.storeRestamped(this.codec.arena, version.row, event.spelling));
  }

  moveStart(version: Version, event: Event): void {
    version.start.spelling = this.spellingOf(version);
    version.start = event;
    event.version = version;
    if (event.spelling < 0) return;
    this.headAs(version);
    version.row = this.maker.storeRestamped(this.codec.arena, version.row, event.spelling);
  }

  repeat(version: Version, event: Event): void {
    const { batch, row } = this;
    const { time, loose } = this.layout;
    if (!time) return this.repeatAs(version, event, batch.view, 0, 0);
    if (!loose) return this.repeatAs(version, event, batch.view, batch.start(row, time.column), batch.end(row, time.column));
    // A late row may yet make this one the start of a version, which must then have its bytes.
    event.spelling = this.looseRow(-1);
    event.version = version;
  }

  /** Makes the event a repeat of the version, at the time spelled `from[start, end)`. */
  repeatAs(version: Version, event: Event, from: DataView, start: number, end: number): void {
    event.spelling = this.maker.storeField(this.codec.arena, from, start, end);
    event.version = version;
  }

  /** The input's values as a row that belongs to no version. A null that keeps a value takes it from `old`. */
  looseRow(old: number): number {
    const head = this.maker.beginHead();
    for (let field = 0; field < this.layout.own; field++) head.addValue(null);
    return this.store(-1, old);
  }

  /** The spelling that a version's first event needs to become a repeat. */
  private spellingOf({ row }: Version): number {
    const { arena } = this.codec;
    const { view } = arena;
    const { time, loose } = this.layout;
    if (time && loose) return row;
    if (!time || isNull(view, row, time.field)) return this.maker.storeField(arena, view, 0, 0);
    return this.maker.storeField(arena, view, fieldStart(view, row, time.field), fieldEnd(view, row, time.field));
  }

  private headAs({ row }: Version): void {
    addStored(this.maker.beginHead(), this.codec.arena.view, row, SURROGATE_FIELD, this.layout.own);
  }

  private headNew(event: Event): void {
    const { surrogate, history } = this.layout;
    const head = this.maker.beginHead();
    if (surrogate) addNumber(head, this.keys.take(this.timeline, history ? event : undefined));
    else if (history) head.addValue(null);
    // As the next version and the current one, which it nearly always is. The codec mends the fields of any other.
    this.codec.history?.addOpening(head, event, this.timeline.storedVersions + 1);
  }

  private started(event: Event, row: number): Version {
    const version = startVersion(event, row);
    version.spelledFrom = event;
    version.spelledTo = null;
    version.spelledNumber = this.timeline.storedVersions + 1;
    return version;
  }

  private store(replaced: number, previous: number): number {
    const { arena } = this.codec;
    return this.maker.store(arena, this.batch, this.row, arena.view, replaced, previous, this.typeOne);
  }
}
