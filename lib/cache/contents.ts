// The body of a manifest. docs/format.md describes it.
import type { Instant } from '../rows/time.js';
import type { SegmentInfo } from '../store/format.js';
import type { Definition } from './definition.js';

/** A cache's rows at one moment. */
export interface State {
  definition: Definition;
  /** Seeds the hash of its keys. */
  seed: number;
  /** Oldest first. */
  segments: SegmentInfo[];
  /** Every row and version. */
  rows: number;
  /** Dynamic caches: the keys that have a live row, and how many keys have ever been numbered. */
  live: number;
  ordinals: number;
  /** The time of the last load. */
  time?: Instant;
  /** Instants at which many keys were seen unchanged, in order, each with the segment that lists those keys. */
  sightings: (Instant & { segment: SegmentInfo })[];
}

/** Where a static cache came from, and how to tell whether that has changed. */
export interface Origin {
  label: string;
  /** Spellings of the source's address, with no password. It is the same source if any one agrees. */
  addresses: string[];
  /** The options it was read with, as JSON. */
  reading: string;
  /** The types that the call declared, as in --type. Their letter case does not count. */
  types: string;
  /** Whether only some of its columns were kept. */
  narrowed: boolean;
  /** A hash of the files' bytes, a database's checksum, or a stated version. */
  version?: string;
  /** Sizes, inodes and times of the files. Absent where they were too recent to vouch for the bytes. */
  stamp?: string;
}

export interface Counts {
  inserted: number;
  updated: number;
  unchanged: number;
  deleted: number;
}

export interface Run extends Counts {
  /** The generation of the manifest that committed it. */
  run: number;
  kind: 'load' | 'recache' | 'placeholders' | 'rollback';
  committedAt: number;
  at?: string;
  id?: string;
}

export interface Contents {
  kind: 'static' | 'partial' | 'dynamic';
  description?: string;
  builtAt: number;
  state: State;
  origin?: Origin;
  /** The next surrogate key. It never falls. */
  nextKey: number;
  /** The runs that are kept, oldest first. */
  runs: Run[];
  /** Of the load that wrote this manifest: what a rollback restores, and what a replay starts from and must be given. */
  load?: { undo: State; start: State; nextKey: number; digest?: string };
  /** The table that is kept in step, and the token that its run record holds. */
  target?: { label: string; token: string };
}

export function emptyState(definition: Definition, seed: number): State {
  return { definition, seed, segments: [], rows: 0, live: 0, ordinals: 0, sightings: [] };
}

export function segmentsOf(state: State): SegmentInfo[] {
  return [...new Map([...state.segments, ...state.sightings.map(({ segment }) => segment)].map((info) => [info.file, info])).values()];
}

export function filesOf({ state, load }: Contents): string[] {
  const states = load ? [state, load.undo, load.start] : [state];
  return [...new Set(states.flatMap(segmentsOf).map(({ file }) => file))];
}

export const isLoad = (run: Run): boolean => run.kind === 'load' || run.kind === 'recache';
