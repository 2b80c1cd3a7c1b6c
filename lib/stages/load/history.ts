// The rules of type 2 history. They change one key's timeline and touch nothing else.
//
// A timeline is everything that was said about the key, one event to an instant. A version is valid from its first event
// until the next event that points elsewhere. Because events that changed nothing are kept too, the versions depend only on
// the set of events and not on the order in which they came. No rule removes a version.
import { countOf, insertAt, nth, nthIfAny } from '../../cache/dynamic/event-list.js';
import { type Event, type Timeline, type Version, eventOf, sameInstant } from '../../cache/dynamic/timeline.js';
import { type Instant, compareInstants } from '../../rows/time.js';

/** What the rules may ask of the row being loaded. */
export interface Statement {
  /** Whether it agrees with the version in every column that history tracks. */
  agrees(version: Version): boolean;
  /** Starts a version at the event, with the row's values and a new surrogate key. */
  open(event: Event): Version;
  /** Gives the version the row's values. It keeps its surrogate key. */
  replace(version: Version): void;
  /** Starts a copy of the version at an event that used to repeat it, with a new surrogate key. */
  resume(version: Version, event: Event): Version;
  /** Lets the version begin at another of its events, and makes the old first event a repeat. */
  moveStart(version: Version, event: Event): void;
  /** Makes the event a repeat of the version, at the row's time. */
  repeat(version: Version, event: Event): void;
}

/** The position of the last event at or before the instant, or -1. */
export function positionOf(timeline: Timeline, at: Instant): number {
  let high = countOf(timeline);
  if (high === 0 || compareInstants(nth(timeline, high - 1), at) <= 0) return high - 1;
  let low = 0;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (compareInstants(nth(timeline, middle), at) <= 0) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The version that holds from the event at `position` on. */
export const versionFrom = (timeline: Timeline, position: number): Version | undefined => nthIfAny(timeline, position)?.version;

export const versionAt = (timeline: Timeline, at: Instant): Version | undefined => versionFrom(timeline, positionOf(timeline, at));

/** The position of the event at the instant. If there is none, one is added that leaves everything as it is. */
export function eventAt(timeline: Timeline, at: Instant): number {
  const position = positionOf(timeline, at);
  if (position >= 0 && sameInstant(nth(timeline, position), at)) return position;
  insertAt(timeline, position + 1, eventOf(at, versionFrom(timeline, position)));
  return position + 1;
}

/** A row says that the key had other values at this instant than the timeline has. Returns the version that now holds them. */
export function change(timeline: Timeline, at: Instant, row: Statement): Version {
  const position = eventAt(timeline, at);
  const event = nth(timeline, position);
  const held = event.version;
  const before = versionFrom(timeline, position - 1);
  const after = versionFrom(timeline, position + 1);

  // A correction of the event that began a version: the version takes the new values.
  if (held?.start === event) {
    const corrected = interrupt(timeline, position, row, held);
    row.replace(corrected);
    return corrected;
  }
  // A correction of a delete, back to the values that it ended: the version goes on.
  if (!held && before && row.agrees(before)) {
    row.repeat(before, event);
    return before;
  }
  // A late row equal to the next version extends it backwards.
  if (after && after !== held && row.agrees(after)) {
    row.moveStart(after, event);
    row.replace(after);
    return after;
  }
  const opened = row.open(event);
  if (held) interrupt(timeline, position, row, held);
  return opened;
}

/** Whether a delete at this instant would leave a version with no time at all. */
export function wouldRemoveVersion(timeline: Timeline, at: Instant): boolean {
  const position = positionOf(timeline, at);
  const held = versionFrom(timeline, position);
  return held !== undefined && sameInstant(held.start, at) && versionFrom(timeline, position + 1) !== held;
}

/** A row says that the key was deleted at this instant. Returns the version that this ends, if any. */
export function remove(timeline: Timeline, at: Instant, row: Statement): Version | undefined {
  const position = eventAt(timeline, at);
  const event = nth(timeline, position);
  let held = event.version;
  if (held?.start === event) row.moveStart(held, nth(timeline, position + 1));
  else if (held) held = interrupt(timeline, position, row, held);
  event.version = undefined;
  return held;
}

/**
 * The event at `position` interrupts a version. If that was seen again later, a copy of it holds from then on: A, B, A.
 * Returns the interrupted version, which may be another object now.
 */
function interrupt(timeline: Timeline, position: number, row: Statement, held: Version): Version {
  const holds = (n: number): boolean => versionFrom(timeline, n) === held;
  if (!holds(position + 1)) return held;
  const copy = row.resume(held, nth(timeline, position + 1));
  // Only the shorter side is pointed elsewhere, or many late rows in one long version would cost their square.
  let reach = 1;
  while (holds(position - reach) && holds(position + 1 + reach)) reach++;
  if (!holds(position + 1 + reach)) {
    for (let n = position + 2; holds(n); n++) nth(timeline, n).version = copy;
    return held;
  }
  const front = { ...held };
  for (let n = position - reach + 1; n <= position; n++) if (holds(n)) nth(timeline, n).version = front;
  nth(timeline, position + 1).version = Object.assign(held, copy);
  return front;
}
