// The options that several commands share.
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import type { Declarations } from './declare.js';
import { someColumns, types } from './lists.js';
import { character, choice, duration, fileMode, flag, limit, opaque, path, size, text, timeZone, wholeNumber } from './scalars.js';
import { CSV_OPTIONS, fileSink, FORMAT_OPTION, sink, source, SPELLING_OPTIONS } from './sources.js';

export const MATCHING_OPTIONS = {
  type: {
    kind: types,
    group: 'Values',
    help: 'Compare a cache column as text, integer, decimal, float, boolean, date, timestamp or binary. It is written as it came.',
  },
  trim: { kind: flag, group: 'Values', help: 'Ignore outer spaces in text keys.' },
  ignoreCase: { kind: flag, group: 'Values', help: 'Ignore letter case and Unicode form in text keys.' },
  matchNulls: { kind: flag, group: 'Values', help: 'Let a null in a key match a null.' },
} satisfies Declarations;

export const TIME_ZONE_OPTION = {
  timeZone: { kind: timeZone, group: 'Values', help: 'The zone of times that name none, if not UTC.' },
} satisfies Declarations;

export const WAIT_OPTION = {
  wait: { kind: duration, group: 'Cache', default: '0', help: 'How long to wait for a locked cache before giving up with exit 3.' },
} satisfies Declarations;

/** What a job or a mapping may set for all its stages. */
export const INHERITED_OPTIONS = {
  ...TIME_ZONE_OPTION,
  ...SPELLING_OPTIONS,
  ...WAIT_OPTION,
  fileMode: {
    kind: fileMode,
    group: 'Cache',
    help: 'The permissions of the files of a named cache, if others than the owner are to read it.',
  },
  overflow: {
    kind: choice('disk', 'fail'),
    group: 'Cache',
    default: 'disk',
    help: 'What a cache does over the memory limit: page, or stop.',
  },
} satisfies Declarations;

export const DESCRIPTION_OPTION = {
  description: { kind: text, group: 'Cache', help: 'A note that a named cache keeps, and cache info shows.' },
} satisfies Declarations;

export const REJECTS_OPTIONS = {
  rejects: { kind: fileSink, group: 'Bad rows', help: 'Write bad rows here, with _line and _reason, instead of stopping at the first.' },
  maxRejects: { kind: limit, group: 'Bad rows', help: 'Stop at more bad rows than this. Otherwise the larger of 10 rows and 5%.' },
} satisfies Declarations;

export const SELECT_OPTION = {
  select: { kind: someColumns, group: 'Output', help: 'The columns to write, in this order.' },
} satisfies Declarations;

/** What both kinds of stage take. */
export const STAGE_OPTIONS = {
  ...MATCHING_OPTIONS,
  ...INHERITED_OPTIONS,
  ...DESCRIPTION_OPTION,
  ...REJECTS_OPTIONS,
  ...SELECT_OPTION,
  memory: { kind: size, group: 'Running', help: 'The memory that the cache of this stage may use.' },
} satisfies Declarations;

export const INPUT_OPTION = {
  input: {
    kind: source,
    group: 'Common',
    required: true,
    argument: 'INPUT',
    help: 'The rows to read: a file, a table, or - for standard input.',
  },
} satisfies Declarations;

export const OUTPUT_OPTIONS = {
  output: {
    kind: sink,
    group: 'Common',
    short: 'o',
    help: 'Where the rows go: a file, a database table, cache:NAME, or - for standard output.',
  },
  outputFormat: { kind: choice('csv', 'tsv', 'jsonl', 'parquet'), group: 'Output', help: 'The format of the output alone.' },
  outputDelimiter: { kind: character, group: 'Output', help: 'The separator in CSV that is written, if not a comma (or a tab, for .tsv).' },
} satisfies Declarations;

export const FILE_OPTIONS = { ...FORMAT_OPTION, ...CSV_OPTIONS } satisfies Declarations;

export const CACHE_DIR_OPTION = {
  cacheDir: {
    kind: path,
    group: 'Cache',
    placeholder: 'DIR',
    help: 'The folder of named caches. Otherwise LOOKSTAGE_CACHE_DIR, or cachedir beside the job file or in the current folder.',
  },
} satisfies Declarations;

export const MEMORY_OPTION = {
  memory: {
    kind: size,
    group: 'Running',
    help: 'The memory that the process may use. Otherwise half of what the machine or container has.',
  },
} satisfies Declarations;

export const PROCESS_OPTIONS = {
  ...CACHE_DIR_OPTION,
  threads: { kind: wholeNumber(1, 256), group: 'Running', help: 'The number of threads. Otherwise one per core.' },
  ...MEMORY_OPTION,
  stats: { kind: path, group: 'Running', help: 'Write the counts of each stage and cache here, as JSON.' },
} satisfies Declarations;

export const REPORT_OPTION = {
  report: { kind: path, group: 'Running', help: 'Write a report of the run here, as one HTML page.' },
} satisfies Declarations;

/** The library takes these from the options itself, and gives `onProgress` its type. A plan does not hold them. */
export const HOOK_OPTIONS = {
  signal: {
    kind: opaque<AbortSignal>('an AbortSignal', (value) => value instanceof AbortSignal),
    group: 'Running',
    libraryOnly: true,
    help: 'Stops the run, which then changes nothing more.',
  },
  onProgress: {
    kind: opaque<(event: never) => void>('a function', (value) => typeof value === 'function'),
    group: 'Running',
    libraryOnly: true,
    help: 'Is called as the run goes on.',
  },
} satisfies Declarations;

/** What turns one stage into a whole call. */
export const CALL_OPTIONS = {
  ...INPUT_OPTION,
  ...OUTPUT_OPTIONS,
  ...FILE_OPTIONS,
  ...PROCESS_OPTIONS,
  ...REPORT_OPTION,
  ...HOOK_OPTIONS,
} satisfies Declarations;

/** `home` is the folder of the job file, if there is one. */
export function cacheDirOf(given: string | undefined, home = '.'): string {
  return given ?? resolve(process.env.LOOKSTAGE_CACHE_DIR || resolve(home, 'cachedir'));
}

export function threadsOf(given: number | undefined): number {
  return given ?? availableParallelism();
}
