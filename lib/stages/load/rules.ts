// What one input row does to its key. The rules of history itself are in history.ts.
import { FROZEN, PLACEHOLDER, RETURNED } from '../../cache/dynamic/entry.js';
import { countOf, gathered, lastOf, nth, nthIfAny, removeAt } from '../../cache/dynamic/event-list.js';
import type { Sightings } from '../../cache/dynamic/sightings.js';
import {
  BEGINNING,
  type Event,
  type Timeline,
  type Version,
  eventOf,
  firstVersion,
  latestVersion,
  liveVersion,
  sameInstant,
  typeOneRow,
} from '../../cache/dynamic/timeline.js';
import type { TimelineCodec } from '../../cache/dynamic/timeline-codec.js';
import { shown } from '../../rows/errors.js';
import { type Instant, compareInstants, formatInstant } from '../../rows/time.js';
import { storedValue } from '../../store/stored-row.js';
import { Test } from '../lookup/conditions.js';
import { Comparison } from './comparison.js';
import type { Editor } from './editor.js';
import * as history from './history.js';
import type { LoadLayout, RunTimes } from './layout.js';
import { DELETE, INSERT, UNCHANGED, UPDATE } from './tagged-rows.js';

/** In the place of a tag. */
export const REFUSED = -1;

/** Each method takes the row and the timeline that the editor points at, returns a tag, and leaves the details in the fields. */
export class LoadRules {
  /** The version that the row speaks of, if there is one. */
  version: Version | undefined;
  /** The rows that held its tracked and its type 1 values before, or -1. */
  oldRow = -1;
  oldOverwritten = -1;
  /** Whether the key's type 1 values stay as they were. */
  keptOverwritten = false;
  /** Whether the row took back a delete, so that the version goes on with the row that it had. */
  revived = false;
  /** Whether the entry has to be written again, which an UNCHANGED row can cause too. */
  touched = false;
  /** Why the row was REFUSED. */
  reason = '';
  private readonly compared: Comparison;
  private readonly overwritten: Comparison;
  private readonly fixed: Comparison;
  private readonly conditions: { test: Test; wanted: boolean }[];

  constructor(
    private readonly layout: LoadLayout,
    private readonly times: RunTimes,
    private readonly editor: Editor,
    private readonly codec: TimelineCodec,
    private readonly sightings: Sightings,
  ) {
    this.compared = new Comparison(layout.compared);
    this.overwritten = new Comparison(layout.overwritten);
    this.fixed = new Comparison(layout.fixed);
    // Here a null differs from any value, as it does in change detection.
    this.conditions = layout.updateWhen.map((plan) => ({
      test: new Test({ ...plan, operator: plan.operator.replace('!', '') }),
      wanted: plan.operator !== '!=',
    }));
  }

  load(at: Instant): number {
    const { timeline } = this.editor;
    const live = this.begin(timeline);
    if (live && live.flags & FROZEN) return UNCHANGED;
    const first = history.versionFrom(timeline, 0);
    if (first && first.flags & PLACEHOLDER) return this.fill(timeline, first, this.effectiveTime(timeline, live, at));
    if (this.layout.history && this.layout.time) return this.loadDated(timeline, live, at);
    if (this.layout.time && (live || !this.layout.full) && this.isOutdated(timeline, at)) return UNCHANGED;
    if (!live && this.layout.mode === 'update-only') return UNCHANGED;
    if (live && this.layout.time) this.advance(timeline, at);
    if (live && (this.agrees(live, true) || !this.mayUpdate(live))) return UNCHANGED;
    if (live && this.fixed.differs(this.editor.batch, this.editor.row, this.codec.arena, live.row)) return this.refuseFixed(live);
    if (live && this.layout.mode === 'insert-only') return UNCHANGED;
    if (this.layout.history) return this.followsHistory(timeline, at) ? this.splice(timeline, live, at) : REFUSED;
    this.touched = true;
    if (live) this.editor.replace(live);
    else this.version = this.editor.open(this.restart(timeline, at));
    return live ? UPDATE : INSERT;
  }

  remove(at: Instant): number {
    const { timeline } = this.editor;
    const { history: versioned, time } = this.layout;
    const live = this.begin(timeline);
    if (live && live.flags & FROZEN) return UNCHANGED;
    if (time ? !versioned && this.isOutdated(timeline, at) : !live) return UNCHANGED;
    if (!versioned) {
      this.restart(timeline, at);
    } else {
      if (time) this.recallNextSighting(timeline, at);
      else if (!this.followsHistory(timeline, at)) return REFUSED;
      if (history.wouldRemoveVersion(timeline, at)) {
        return this.refuse(`a delete at ${formatInstant(at)} would erase the version that starts then; give it a later time`);
      }
      const length = countOf(timeline);
      this.version = history.remove(timeline, at, this.editor);
      if (!this.version && countOf(timeline) === length) return UNCHANGED;
      // Only with a time column can the row that fills a placeholder still come after the delete.
      if (this.version && !time) this.version.flags &= ~PLACEHOLDER;
    }
    this.touched = true;
    return this.version ? DELETE : UNCHANGED;
  }

  /** Deletes a live key that a full load lacks. With history its version must have started before the run's time. */
  removeLacking(): void {
    const { timeline } = this.editor;
    const { now } = this.times;
    this.begin(timeline);
    if (!this.layout.history) {
      nth(timeline, 0).version = undefined;
      return;
    }
    // The extract is the last word, so sightings that were dated after it no longer count.
    gathered(timeline).splice(history.positionOf(timeline, now) + 1);
    this.sightings.forget(timeline.ordinal, now);
    history.remove(timeline, now, this.editor);
  }

  /** Whether the row has the version's values; its type 1 values too, if `wholly`. */
  agrees(version: Version, wholly: boolean): boolean {
    return this.editor.agrees(version) && !(wholly && this.overwrites(typeOneRow(this.editor.timeline, version)));
  }

  /** Whether nothing but deletes is known of the key after the instant. */
  isNewest(timeline: Timeline, at: Instant): boolean {
    if (this.layout.time) this.recallNextSighting(timeline, at);
    for (let n = countOf(timeline) - 1; n >= 0 && compareInstants(nth(timeline, n), at) > 0; n--) {
      if (nth(timeline, n).version) return false;
    }
    return true;
  }

  signature(): string {
    return this.compared.signature(this.editor.batch, this.editor.row);
  }

  private begin(timeline: Timeline): Version | undefined {
    const live = (this.version = liveVersion(timeline));
    this.oldRow = this.editor.previous = live ? live.row : -1;
    this.oldOverwritten = live ? typeOneRow(timeline, live) : -1;
    this.editor.typeOne = -1;
    this.touched = this.keptOverwritten = this.revived = false;
    return live;
  }

  private loadDated(timeline: Timeline, live: Version | undefined, own: Instant): number {
    const at = this.effectiveTime(timeline, live, own);
    const tag = this.splice(timeline, live, at);
    const version = this.version as Version;
    if (tag !== UNCHANGED && compareInstants(at, own) > 0 && sameInstant(version.start, at)) version.flags |= RETURNED;
    return tag;
  }

  private splice(timeline: Timeline, live: Version | undefined, at: Instant): number {
    const { editor, layout } = this;
    if (layout.time) this.recallNextSighting(timeline, at);
    const held = history.versionAt(timeline, at);
    const agrees = held !== undefined && editor.agrees(held);
    const overwrote = layout.overwritten.length > 0 && this.overwrite(timeline, at);
    this.oldRow = held ? held.row : -1;
    if (held && agrees) {
      const length = countOf(timeline);
      const position = layout.time ? history.eventAt(timeline, at) : 0;
      if (countOf(timeline) > length) editor.repeat(held, nth(timeline, position));
      // Columns that are not compared are stored whenever the row is, unless that would make the order of rows matter.
      if (overwrote && !layout.time) editor.replace(held);
      this.version = held;
      this.touched ||= overwrote || countOf(timeline) > length;
      return overwrote ? UPDATE : UNCHANGED;
    }
    const first = this.times.firstValidFrom && firstVersion(timeline);
    if (!first || compareInstants(at, first.start) < 0) timeline.floor ??= this.times.firstValidFrom;
    this.version = history.change(timeline, at, editor);
    this.revived = !sameInstant(this.version.start, at);
    this.touched = true;
    return live ? UPDATE : INSERT;
  }

  /** Settles which row's type 1 values hold for all versions: the newest. Returns whether the input row changed them. */
  private overwrite(timeline: Timeline, at: Instant): boolean {
    const latest = latestVersion(timeline);
    if (!latest) return false;
    const old = (this.oldOverwritten = typeOneRow(timeline, latest));
    const changes = this.overwrites(old) && this.isNewest(timeline, at);
    // Other versions are left alone until a value changes: they may be from before the column was type 1.
    if (changes) timeline.overwrite = this.editor.looseRow(old);
    this.editor.typeOne = changes ? timeline.overwrite : old;
    this.keptOverwritten = !changes;
    return changes;
  }

  private overwrites(row: number): boolean {
    return this.overwritten.differs(this.editor.batch, this.editor.row, this.codec.arena, row);
  }

  /** A full extract says what holds now, even where its row bears a time from before the key was deleted. */
  private effectiveTime(timeline: Timeline, live: Version | undefined, at: Instant): Instant {
    const last = lastOf(timeline);
    if (!this.layout.full || !last) return at;
    const { now } = this.times;
    if (!live) return later(later(at, last), now);
    if (!(live.flags & RETURNED) || compareInstants(at, live.start) >= 0) return at;
    return this.agrees(live, false) ? last : later(last, now);
  }

  /** A change at `at` can be undone only by the next time that the key was seen, so only that one is fetched from the bitmaps. */
  private recallNextSighting(timeline: Timeline, at: Instant): void {
    const position = history.positionOf(timeline, at);
    const held = history.versionFrom(timeline, position);
    const seen = held && this.sightings.next(timeline.ordinal, at, nthIfAny(timeline, position + 1));
    if (held && seen) this.editor.repeatAs(held, nth(timeline, history.eventAt(timeline, seen)), seen.spelling, 0, seen.length);
  }

  private isOutdated(timeline: Timeline, at: Instant): boolean {
    if (countOf(timeline) === 0) return false;
    return compareInstants(at, nth(timeline, 0)) < 0 || this.sightings.next(timeline.ordinal, at, undefined) !== undefined;
  }

  /** Without history, a key's one event carries the newest time seen. */
  private advance({ events: [event] }: Timeline, at: Instant): void {
    this.touched = !sameInstant(event, at);
    event.seconds = at.seconds;
    event.nanos = at.nanos;
  }

  /** Without history, leaves the key with no row. A full load can bring back an older row, so the newest time seen stays. */
  private restart(timeline: Timeline, at: Instant): Event {
    const event = eventOf(this.layout.time && countOf(timeline) > 0 ? later(nth(timeline, 0), at) : at);
    timeline.events = [event];
    return event;
  }

  private mayUpdate(live: Version): boolean {
    const { batch, row } = this.editor;
    return this.conditions.every(({ test, wanted }) => test.holds(batch, row, this.codec.arena, live.row) === wanted);
  }

  /** The first load of a key fills its placeholder in place. It stays valid from the beginning of time, for the facts that hold it. */
  private fill(timeline: Timeline, placeholder: Version, at: Instant): number {
    const tag = this.version ? UPDATE : INSERT;
    this.editor.replace(placeholder);
    removeAt(timeline, 0);
    placeholder.start = nth(timeline, history.eventAt(timeline, at));
    placeholder.start.version = this.version = placeholder;
    placeholder.flags = 0;
    if (this.layout.history) timeline.floor = BEGINNING;
    this.touched = true;
    return tag;
  }

  /** Only an adopted table can be ahead of a run that has no time column. */
  private followsHistory(timeline: Timeline, at: Instant): boolean {
    const last = lastOf(timeline);
    if (!last || compareInstants(last, at) <= 0) return true;
    this.refuse(`the key's history goes on to ${formatInstant(last)}, past this run's time ${formatInstant(at)}; give a later --at`);
    return false;
  }

  private refuseFixed(live: Version): number {
    const { batch, row } = this.editor;
    const { arena } = this.codec;
    const [{ name, column, field }] = this.fixed.fields.filter((_, n) => this.fixed.differsIn(n, batch, row, arena, live.row));
    const change = `from ${shown(storedValue(arena, live.row, field))} to ${shown(batch.value(row, column))}`;
    return this.refuse(`the --fixed column ${shown(name)} would change ${change}; mend the row, or take the column out of --fixed`);
  }

  private refuse(reason: string): number {
    this.reason = reason;
    this.touched = false;
    return REFUSED;
  }
}

const later = (a: Instant, b: Instant): Instant => (compareInstants(a, b) > 0 ? a : b);
