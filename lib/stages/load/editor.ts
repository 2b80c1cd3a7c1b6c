import { SURROGATE_FIELD } from '../../cache/definition.js';
import { type Event, type Timeline, type TimelineCodec, type Version, startVersion } from '../../cache/dynamic/timeline.js';
import type { Batch } from '../../rows/batch.js';
import { addNumber } from '../../rows/digits.js';
import { addStored, storeRow } from '../../store/stored-row.js';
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
    this.beginNew(event);
    this.addValues(-1, this.previous);
    return this.endNew(event);
  }

  replace(version: Version): void {
    addStored(this.maker.begin(), this.codec.arena.view, version.row, SURROGATE_FIELD, this.layout.own);
    this.addValues(version.row, this.previous);
    version.row = this.store();
  }

  resume(version: Version, event: Event): Version {
    this.beginNew(event);
    this.maker.addRestamped(this.codec.arena.view, version.row, event.spelling);
    return this.endNew(event);
  }

  moveStart(version: Version, event: Event): void {
    const { maker } = this;
    const { arena } = this.codec;
    const { time, own, width, loose } = this.layout;
    addStored(maker.begin(1), arena.view, version.row, time?.field ?? width, 1);
    version.start.spelling = time && loose ? version.row : this.store();
    version.start = event;
    event.version = version;
    if (event.spelling < 0) return;
    addStored(maker.begin(), arena.view, version.row, SURROGATE_FIELD, own);
    maker.addRestamped(arena.view, version.row, event.spelling);
    version.row = this.store();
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
    this.maker.begin(1).addField(from, start, end);
    event.spelling = this.store();
    event.version = version;
  }

  /** The input's values as a row that belongs to no version. A null that keeps a value takes it from `old`. */
  looseRow(old: number): number {
    const out = this.maker.begin();
    for (let field = 0; field < this.layout.own; field++) out.addValue(null);
    this.addValues(-1, old);
    return this.store();
  }

  private beginNew(event: Event): void {
    const { surrogate, history } = this.layout;
    const out = this.maker.begin();
    if (surrogate) addNumber(out, this.keys.take(this.timeline, history ? event : undefined));
    else if (history) out.addValue(null);
    // As the next version and the current one, which it nearly always is. The codec mends the fields of any other.
    this.codec.history?.addOpening(out, event, this.timeline.storedVersions + 1);
  }

  private endNew(event: Event): Version {
    const version = startVersion(event, this.store());
    version.spelledFrom = event;
    version.spelledTo = null;
    version.spelledNumber = this.timeline.storedVersions + 1;
    return version;
  }

  private addValues(replaced: number, previous: number): void {
    this.maker.addValues(this.batch, this.row, this.codec.arena.view, replaced, previous, this.typeOne);
  }

  private store(): number {
    return storeRow(this.maker.end(), 0, this.codec.arena);
  }
}
