// What each cache command does, and what it says about it.
import type { Row, SinkSpec } from '../../connectors/connector.js';
import { cacheLog, describeCache, listCaches } from '../../job/admin/describe.js';
import { buildCache, clearCache } from '../../job/admin/manage.js';
import { exportCache, getKey, writeChanges } from '../../job/admin/tables.js';
import { verifyCache } from '../../job/admin/verify.js';
import { byteSize, count, counted } from '../../job/report/figures.js';
import {
  resolveCacheBuild,
  resolveCacheChanges,
  resolveCacheClear,
  resolveCacheExport,
  resolveCacheGet,
  resolveCacheInfo,
  resolveCacheList,
  resolveCacheLog,
  resolveCacheRollback,
  resolveCacheVerify,
} from '../../options/cache-commands.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { infoLines, listLines, logLines } from './cache-tables.js';
import type { Invocation } from '../command.js';
import { hooksOf } from './execute.js';
import { printJson, printLines } from '../messages/print.js';
import { cacheEntry, nearMiss } from '../messages/summary.js';

/** JSON is built in memory, so it holds only the first differing rows. CSV has them all. */
const DIFFERENCES_IN_JSON = 1000;

const placeOf = ({ label }: SinkSpec): string => (label === '-' ? 'standard output' : label);

export async function build(invocation: Invocation): Promise<void> {
  invocation.log.info(cacheEntry(await buildCache(resolveCacheBuild(invocation.options), hooksOf(invocation, false))));
}

export async function list(invocation: Invocation): Promise<void> {
  const settings = resolveCacheList(invocation.options);
  const caches = await listCaches(settings, hooksOf(invocation));
  if (settings.json) await printJson(caches);
  else if (caches.length > 0) await printLines(listLines(caches));
  else invocation.log.info({ event: 'list', lines: [`There are no caches in ${settings.cacheDir}.`] });
}

export async function info(invocation: Invocation): Promise<void> {
  const settings = resolveCacheInfo(invocation.options);
  const cache = await describeCache(settings, hooksOf(invocation));
  await (settings.json ? printJson(cache) : printLines(infoLines(cache)));
  if (cache.problem !== null) throw new LookstageError(cache.status === 'damaged' ? 'CACHE_DAMAGED' : 'CACHE_MISMATCH', cache.problem);
}

export async function log(invocation: Invocation): Promise<void> {
  const settings = resolveCacheLog(invocation.options);
  const runs = await cacheLog(settings, hooksOf(invocation));
  if (settings.json) await printJson(runs);
  else if (runs.length > 0) await printLines(logLines(runs));
  else invocation.log.info({ event: 'log', lines: [`cache ${settings.name}: no runs, since no load has written to it`] });
}

export async function get(invocation: Invocation): Promise<void> {
  const settings = resolveCacheGet(invocation.options);
  const { key, rows, near } = await getKey(settings, hooksOf(invocation));
  if (rows > 0) return;
  const when = settings.asOf === undefined ? '' : ` as of ${shown(settings.asOf)}`;
  const hint = near ? `: it ${nearMiss(near)} when you build the cache` : '; see its rows with cache export';
  throw new LookstageError('DATA', `The cache ${settings.name} has no row for ${key.map(shown).join(', ')}${when}${hint}.`);
}

export async function exportTable(invocation: Invocation): Promise<void> {
  const settings = resolveCacheExport(invocation.options);
  const details = await exportCache(settings, hooksOf(invocation));
  const caveat = details.kind === 'partial' ? '; it is partial, so these are only the rows that were asked for' : '';
  const line = `cache ${settings.name}: ${counted(details.rows, 'row')} written to ${placeOf(settings.output)}${caveat}`;
  invocation.log.info({ event: 'export', lines: [line], details });
}

export async function changes(invocation: Invocation): Promise<void> {
  const settings = resolveCacheChanges(invocation.options);
  const details = await writeChanges(settings, hooksOf(invocation));
  const line = `cache ${settings.name}: ${counted(details.rows, 'change')} of run ${details.run} written to ${placeOf(settings.output)}`;
  invocation.log.info({ event: 'changes', lines: [line], details });
}

export async function verify(invocation: Invocation): Promise<void> {
  const settings = resolveCacheVerify(invocation.options);
  const { name, against, json } = settings;
  const differences: Row[] = [];
  const keep = (rows: Row[]): void => void differences.push(...rows.slice(0, DIFFERENCES_IN_JSON - differences.length));
  const output: SinkSpec = json
    ? { kind: 'rows', accept: keep, label: '-' }
    : { kind: 'file', path: '-', label: '-', write: { null: settings.null } };
  const details = await verifyCache(settings, output, hooksOf(invocation));
  if (json) await printJson({ ...details, differences: against && differences });
  if (details.differing) {
    const cause = `The cache ${name} and ${against?.label} differ, with ${counted(details.differing, 'row')} on one side only`;
    throw new LookstageError('DATA', `${cause}; mend the table, or fill the cache from it with --recache.`);
  }
  const checked = `${byteSize(details.bytes)} in ${counted(details.files, 'data file')} checked`;
  const line = `cache ${name}: sound, ${checked}${against ? `; it equals ${against.label}` : ''}`;
  invocation.log.info({ event: 'verify', lines: [line], details });
}

export async function rollback(invocation: Invocation): Promise<void> {
  const settings = resolveCacheRollback(invocation.options);
  const details = await (await import('../../job/load/rollback.js')).rollBack(settings, hooksOf(invocation));
  if (settings.json) return printJson(details);
  const { name, undone, run, rows, changes: changed } = details;
  const loads = undone.length === 0 ? 'no load' : `run${undone.length > 1 ? 's' : ''} ${undone.join(', ')}`;
  const counts = changed
    ? ` (${count(changed.inserted)} put back, ${count(changed.updated)} changed back, ${count(changed.deleted)} removed)`
    : '';
  const outcome = run === null ? 'nothing committed' : `committed as run ${run}`;
  const line = `cache ${name}: ${settings.dryRun ? 'would undo' : 'undid'} ${loads}, leaving ${counted(rows, 'row')}${counts}; ${outcome}`;
  // What a dry run would do is its result, and no mere message.
  if (settings.dryRun) await printLines([line]);
  else invocation.log.info({ event: 'rollback', lines: [line], details });
}

export async function clear(invocation: Invocation): Promise<void> {
  const settings = resolveCacheClear(invocation.options);
  await clearCache(settings, hooksOf(invocation));
  invocation.log.info({ event: 'clear', lines: [`cache ${settings.name}: removed`] });
}
