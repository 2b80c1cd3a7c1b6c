// The options of each `cache` command, and their resolvers.
import type { SinkSpec } from '../connectors/connector.js';
import { CACHE_DIR_OPTION, cacheDirOf, DESCRIPTION_OPTION, FILE_OPTIONS, INHERITED_OPTIONS, MATCHING_OPTIONS } from './common.js';
import { MEMORY_OPTION, OUTPUT_OPTIONS, PROCESS_OPTIONS, SELECT_OPTION, threadsOf, TIME_ZONE_OPTION, WAIT_OPTION } from './common.js';
import { callContext, type Context } from './context.js';
import { type Declarations, type Given, parseOptions, settle, type Settings } from './declare.js';
import { applyFileOptions, applyOutputKey, applySpellings } from './files.js';
import { columns } from './lists.js';
import { OUTPUT_KEY_OPTION, STATIC_CACHE_OPTIONS } from './lookup.js';
import { checkSpellings, Rules } from './rules.js';
import { cacheName, flag, opaque, time, wholeNumber } from './scalars.js';
import { CSV_OPTIONS, FORMAT_OPTION, sink, source, SPELLING_OPTIONS, table } from './sources.js';

const group = 'Common';

const NAMED = {
  name: { kind: cacheName, group, required: true, argument: 'NAME', help: 'The name of the cache.' },
  ...CACHE_DIR_OPTION,
} satisfies Declarations;

const JSON_OPTION = { json: { kind: flag, group, help: 'Write JSON, for programs.' } } satisfies Declarations;

const WRITING = {
  ...OUTPUT_OPTIONS,
  ...OUTPUT_KEY_OPTION,
  ...SELECT_OPTION,
  format: { ...FORMAT_OPTION.format, group: 'Output' },
  null: { ...CSV_OPTIONS.null, group: 'Output' },
} satisfies Declarations;

export const CACHE_BUILD = {
  ...NAMED,
  from: { kind: source, group, required: true, help: 'The reference to cache.' },
  key: { kind: columns, group, required: true, help: 'The columns to index it by.' },
  ...STATIC_CACHE_OPTIONS,
  ...MATCHING_OPTIONS,
  ...INHERITED_OPTIONS,
  ...DESCRIPTION_OPTION,
  ...FILE_OPTIONS,
  ...PROCESS_OPTIONS,
} satisfies Declarations;

export const CACHE_LIST = { ...JSON_OPTION, ...CACHE_DIR_OPTION } satisfies Declarations;
export const CACHE_INFO = { ...NAMED, ...JSON_OPTION } satisfies Declarations;
export const CACHE_LOG = CACHE_INFO;

export const CACHE_GET = {
  ...NAMED,
  values: {
    kind: opaque<string[]>('a list of key values', Array.isArray),
    group,
    required: true,
    argument: 'KEY...',
    help: 'One value for each column of the key.',
  },
  asOf: { kind: time, group, help: 'The version that was valid at this time.' },
  ...TIME_ZONE_OPTION,
  ...WRITING,
} satisfies Declarations;

export const CACHE_EXPORT = {
  ...NAMED,
  asOf: { kind: time, group, help: 'The table as it was valid at this time, instead of every version.' },
  ...TIME_ZONE_OPTION,
  ...WRITING,
  ...MEMORY_OPTION,
} satisfies Declarations;

export const CACHE_CHANGES = {
  ...NAMED,
  run: { kind: wholeNumber(1), group, help: 'The number of the run, as cache log shows it. Otherwise the last.' },
  ...WRITING,
  ...MEMORY_OPTION,
} satisfies Declarations;

export const CACHE_VERIFY = {
  ...NAMED,
  against: { kind: source, group, help: 'List the rows that differ from this table.' },
  ...JSON_OPTION,
  ...FILE_OPTIONS,
  ...SPELLING_OPTIONS,
  ...MEMORY_OPTION,
} satisfies Declarations;

export const CACHE_ROLLBACK = {
  ...NAMED,
  to: { kind: wholeNumber(0), group, help: 'Undo every run after this one, instead of the last load.' },
  dryRun: { kind: flag, group, help: 'Say what would be undone, and change nothing.' },
  target: { kind: table, group, help: 'The database table of the cache, which is rolled back with it.' },
  ...JSON_OPTION,
  ...WAIT_OPTION,
  ...MEMORY_OPTION,
} satisfies Declarations;

export const CACHE_CLEAR = {
  ...NAMED,
  force: { kind: flag, group, help: 'Remove a dynamic cache, with its history and its keys.' },
  ...WAIT_OPTION,
} satisfies Declarations;

type Resolved<D extends Declarations> = Settings<D> & { cacheDir: string };

/** Those that write rows have an output in any case: standard output if no other. */
type Writing<D extends Declarations> = Resolved<D> & { output: SinkSpec };

export type CacheBuildSettings = Resolved<typeof CACHE_BUILD> & { threads: number };
export type CacheListSettings = Resolved<typeof CACHE_LIST>;
export type CacheInfoSettings = Resolved<typeof CACHE_INFO>;
export type CacheLogSettings = Resolved<typeof CACHE_LOG>;
export type CacheGetSettings = Writing<typeof CACHE_GET>;
export type CacheExportSettings = Writing<typeof CACHE_EXPORT>;
export type CacheChangesSettings = Writing<typeof CACHE_CHANGES>;
export type CacheVerifySettings = Resolved<typeof CACHE_VERIFY>;
export type CacheRollbackSettings = Resolved<typeof CACHE_ROLLBACK>;
export type CacheClearSettings = Resolved<typeof CACHE_CLEAR>;

function resolver<D extends Declarations & typeof CACHE_DIR_OPTION, More>(
  command: string,
  declarations: D,
  finish: (given: Given<D>, context: Context) => More,
): (options: unknown) => Resolved<D> & More {
  return (options) => {
    const context = callContext(`cache ${command}`);
    const given = parseOptions(declarations, options, context);
    const settings = settle(declarations, given, context);
    return { ...settings, cacheDir: cacheDirOf(given.cacheDir), ...finish(given, context) };
  };
}

function finishWriting(given: Given<typeof WRITING> & { asOf?: string; timeZone?: string }, context: Context): { output: SinkSpec } {
  const output = given.output ?? sink.parse('-', context);
  const rules = new Rules(given, context);
  rules.need(['timeZone'], given.asOf, '--as-of');
  rules.need(['key'], output.kind === 'cache', 'a cache: output');
  applyFileOptions({ ...given, output }, [], context);
  applyOutputKey(output, given.key, context);
  return { output };
}

const nothingMore = (): object => ({});

export const resolveCacheBuild: (options: unknown) => CacheBuildSettings = resolver('build', CACHE_BUILD, (given, context) => {
  const rules = new Rules(given, context);
  rules.need(['versionQuery'], given.from?.kind === 'database', 'a database in --from');
  applyFileOptions(given, [given.from], context);
  applySpellings(given.from, given);
  checkSpellings(rules, given.type ?? new Map(), false, [given.from]);
  return { threads: threadsOf(given.threads) };
});

export const resolveCacheVerify: (options: unknown) => CacheVerifySettings = resolver('verify', CACHE_VERIFY, (given, context) => {
  new Rules(given, context).need(['dateFormat', 'decimalComma'], given.against, '--against');
  applyFileOptions(given, [given.against], context);
  applySpellings(given.against, given);
  return {};
});

export const resolveCacheList: (options: unknown) => CacheListSettings = resolver('list', CACHE_LIST, nothingMore);
export const resolveCacheInfo: (options: unknown) => CacheInfoSettings = resolver('info', CACHE_INFO, nothingMore);
export const resolveCacheLog: (options: unknown) => CacheLogSettings = resolver('log', CACHE_LOG, nothingMore);
export const resolveCacheGet: (options: unknown) => CacheGetSettings = resolver('get', CACHE_GET, finishWriting);
export const resolveCacheExport: (options: unknown) => CacheExportSettings = resolver('export', CACHE_EXPORT, finishWriting);
export const resolveCacheChanges: (options: unknown) => CacheChangesSettings = resolver('changes', CACHE_CHANGES, finishWriting);
export const resolveCacheRollback: (options: unknown) => CacheRollbackSettings = resolver('rollback', CACHE_ROLLBACK, nothingMore);
export const resolveCacheClear: (options: unknown) => CacheClearSettings = resolver('clear', CACHE_CLEAR, nothingMore);
