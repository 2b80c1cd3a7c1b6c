// An entry as objects, for the few keys that a run changes. Rows stay bytes: a number here is an address in the codec's arena.
import { type Instant, compareInstants } from '../../rows/time.js';
import { type Paged, countOf, lastOf, nthIfAny } from './event-list.js';

export interface Version {
  row: number;
  /** PLACEHOLDER, RETURNED or FROZEN. */
  flags: number;
  /** The first event that points to it. */
  start: Event;
  /** The instants that the row's own valid_from and valid_to spell (null: the open end). A spelling that still holds is kept. */
  spelledFrom: Instant | undefined;
  spelledTo: Instant | null | undefined;
  /** The number in the row's own version field, if lookstage wrote its history fields; else 0. */
  spelledNumber: number;
}

/** What was said about a key at one instant: that this version holds, or with none, that the key is deleted. */
export interface Event extends Instant {
  version: Version | undefined;
  /** For an event that repeats a version, how the input spelled it: a stored row of its time alone, or of all its fields. Else -1. */
  spelling: number;
}

/** A surrogate key that a rollback took from a version, to be given back if that version is loaded again. */
export interface Reservation extends Instant {
  key: number;
}

/** Its events are in order of time, one to an instant. A version's events are neighbours. Without history there is at most one. */
export interface Timeline extends Paged<Event> {
  ordinal: number;
  key: number;
  keyLength: number;
  /** The first version is valid from here, if that is earlier than its first event. */
  floor: Instant | undefined;
  /** A row whose type 1 columns hold for every version, or -1. */
  overwrite: number;
  reserved: Reservation[] | undefined;
  /** What its stored entry adds to the cache's counts. */
  storedVersions: number;
  storedLive: boolean;
}

export const BEGINNING: Instant = { seconds: -Infinity, nanos: 0 };

export const sameInstant = (a: Instant, b: Instant): boolean => a.seconds === b.seconds && a.nanos === b.nanos;

export const eventOf = ({ seconds, nanos }: Instant, version?: Version): Event => ({ seconds, nanos, version, spelling: -1 });

/** Makes `event` the start of a new version. */
export function startVersion(event: Event, row: number, flags = 0): Version {
  return (event.version = { row, flags, start: event, spelledFrom: undefined, spelledTo: undefined, spelledNumber: 0 });
}

export function liveVersion(timeline: Timeline): Version | undefined {
  return lastOf(timeline)?.version;
}

function nearestVersion(timeline: Timeline, from: number, step: number): Version | undefined {
  for (let n = from, event; (event = nthIfAny(timeline, n)); n += step) if (event.version) return event.version;
  return undefined;
}

export const firstVersion = (timeline: Timeline): Version | undefined => nearestVersion(timeline, 0, 1);

export const latestVersion = (timeline: Timeline): Version | undefined => nearestVersion(timeline, countOf(timeline) - 1, -1);

/** The row that has a version's type 1 values. */
export const typeOneRow = ({ overwrite }: Timeline, { row }: Version): number => (overwrite >= 0 ? overwrite : row);

export function validFrom(timeline: Timeline, version: Version): Instant {
  const { floor } = timeline;
  return floor && version === firstVersion(timeline) && compareInstants(floor, version.start) < 0 ? floor : version.start;
}
