import { Batch } from '../../rows/batch.js';
import { addNumber } from '../../rows/digits.js';
import type { ValueFormat } from '../../rows/schema.js';
import { DAY } from '../../rows/time-zone.js';
import { type Instant, TimeReader, compareInstants, formatDate, formatInstant } from '../../rows/time.js';
import type { HistoryShape } from '../definition.js';

/** Spells instants, and remembers the last, since most of a run's versions share theirs. */
class Speller {
  private seconds = NaN;
  private nanos = 0;
  private readonly fields = new Batch();

  /** `following` are the values of the fields that go after every instant. */
  constructor(private readonly following: (string | null)[] = []) {}

  add(out: Batch, instant: Instant): void {
    const { fields, following } = this;
    if (instant.seconds !== this.seconds || instant.nanos !== this.nanos) {
      this.seconds = instant.seconds;
      this.nanos = instant.nanos;
      fields.reset(1 + following.length).addRow([instant.seconds === -Infinity ? null : formatInstant(instant), ...following], 0);
    }
    out.addFields(fields, 0, 0, fields.width);
  }
}

/** Reads and writes valid_from, valid_to, is_current and version as one table spells them. */
export class HistoryFields {
  private readonly shape: HistoryShape;
  private readonly times: TimeReader;
  private readonly starts = new Speller();
  private readonly ends = new Speller();
  private readonly openings: Speller;
  /** The open end, then the flag of the current version, then that of any other. */
  private readonly constants = new Batch();

  constructor(shape: HistoryShape, format: ValueFormat) {
    this.shape = shape;
    this.times = new TimeReader(format);
    this.openings = new Speller([shape.openEnd ?? null, shape.currentFlag[0]]);
    this.constants.reset(3).addRow([shape.openEnd ?? null, ...shape.currentFlag], 0);
  }

  /** Adds all four fields of a version that is current. */
  addOpening(out: Batch, start: Instant, number: number): void {
    this.openings.add(out, start);
    addNumber(out, number);
  }

  addStart(out: Batch, start: Instant): void {
    this.starts.add(out, start);
  }

  /** `next` is the instant at which the version stops being valid. */
  addEnd(out: Batch, start: Instant, next: Instant | null): void {
    if (next === null) out.addFields(this.constants, 0, 0, 1);
    else this.ends.add(out, this.writtenEnd(start, next));
  }

  addFlag(out: Batch, current: boolean): void {
    out.addFields(this.constants, 0, current ? 1 : 2, 1);
  }

  /** What valid_to says for a version that is valid over `[start, next)`. An inclusive end never precedes the start. */
  writtenEnd(start: Instant, next: Instant): Instant {
    if (!this.shape.endInclusive) return next;
    const candidates = [this.neighbourDay(next, -1), { seconds: next.seconds - 1, nanos: next.nanos }];
    return candidates.find((end) => end && compareInstants(end, start) >= 0) ?? start;
  }

  /** Whether a version whose valid_to says `written` lasts just until `next`. An inclusive end may be 23:59:59.997, say. */
  meets(start: Instant, written: Instant, next: Instant): boolean {
    if (this.shape.endInclusive && written.nanos > 0 && next.nanos === 0 && next.seconds === written.seconds + 1) return true;
    return compareInstants(this.writtenEnd(start, next), written) === 0;
  }

  /** The instant at which a version stops being valid, given what its valid_to says. */
  meantEnd(written: Instant): Instant {
    if (!this.shape.endInclusive) return written;
    return this.neighbourDay(written, 1) ?? { seconds: written.seconds + 1, nanos: written.nanos };
  }

  /** If the instant is a midnight in the table's zone, the midnight `days` away. */
  private neighbourDay(instant: Instant, days: number): Instant | undefined {
    const near = Math.floor(instant.seconds / DAY);
    const day = [near, near + 1].find((day) => instant.nanos === 0 && this.times.parse(formatDate(day))?.seconds === instant.seconds);
    return day === undefined ? undefined : this.times.parse(formatDate(day + days));
  }
}
