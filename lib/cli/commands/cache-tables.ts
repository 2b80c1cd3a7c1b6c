// What the cache commands print for people.
import type { CacheDetails, CacheSummary, LoggedRun } from '../../job/admin/describe.js';
import { byteSize, count, timeSpan } from '../../job/report/figures.js';
import { flagOf } from '../../options/context.js';
import { type Cell, aligned } from '../messages/aligned.js';

const age = (time: string | null): string | null => time && timeSpan(Math.max(0, Date.now() - Date.parse(time)));
const toTheSecond = (time: string | null): string | null => time && time.replace(/\.\d+Z$/, 'Z');
const dated = (time: string | null): string | null => time && `${toTheSecond(time)} (${age(time)} ago)`;
const kindOf = ({ status, kind }: CacheSummary): string | null => (status === 'ready' ? kind : status);

export function listLines(caches: CacheSummary[]): string[] {
  const rows = caches.map((cache): Cell[] => [
    cache.name,
    kindOf(cache),
    cache.rows,
    byteSize(cache.bytes),
    age(cache.changedAt),
    cache.source ?? cache.target,
    cache.holders.map(({ pid, host, mode }) => `${pid}@${host} (${mode})`).join(', '),
  ]);
  return aligned([['NAME', 'KIND', 'ROWS', 'SIZE', 'AGE', 'SOURCE', 'LOCKED BY'], ...rows]);
}

export function infoLines(cache: CacheDetails): string[] {
  const { rows, liveRows, columns } = cache;
  const options = Object.entries(cache.options)
    .filter(([, value]) => value)
    .map(([name, value]) => flagOf(name) + (value === true ? '' : ` ${value}`));
  const facts: Cell[][] = [
    ['name', cache.name],
    ['description', cache.description],
    ['kind', cache.status === 'pending' ? 'pending: nothing is committed yet' : kindOf(cache)],
    ['rows', rows === null ? null : count(rows) + (liveRows === null || liveRows === rows ? '' : `, ${count(liveRows)} of them current`)],
    ['size', byteSize(cache.bytes)],
    ['built', dated(cache.builtAt)],
    ['changed', cache.kind === 'dynamic' ? dated(cache.changedAt) : null],
    ['source', cache.source],
    ['target', cache.target],
    ['options', options.join(' ')],
    ['next key', cache.nextKey?.toString() ?? null],
    ['folder', cache.path],
    ...cache.holders.map(({ pid, host, mode, since }) => ['locked by', `process ${pid} on ${host} (${mode}, since ${since})`]),
  ];
  const table = columns.map(({ name, type, index, retired }): Cell[] => [name, retired ? `${type}, retired` : type, index]);
  const known = aligned(facts.filter(([, value]) => value));
  return table.length === 0 ? known : [...known, '', ...aligned([['COLUMN', 'TYPE', 'INDEX'], ...table])];
}

export function logLines(runs: LoggedRun[]): string[] {
  const rows = runs.map((run): Cell[] => [
    run.run,
    run.kind,
    toTheSecond(run.committedAt),
    run.at,
    run.inserted,
    run.updated,
    run.unchanged,
    run.deleted,
    run.id,
  ]);
  return aligned([['RUN', 'KIND', 'COMMITTED', 'AT', 'INSERTED', 'UPDATED', 'UNCHANGED', 'DELETED', 'ID'], ...rows]);
}
