// What a run did, in a few lines.
import { mendOf, needsRecache } from '../../job/report/advice.js';
import { count, counted, timeSpan } from '../../job/report/figures.js';
import type { CacheStats, LoadStats, LookupStats, MappingStats, Miss, StageStats, Stats } from '../../job/stats.js';
import { shown } from '../../rows/errors.js';
import type { Entry } from './log.js';

const MISSES_SHOWN = 3;
const OUTCOMES: Partial<Record<LoadStats['outcome'], string>> = {
  replayed: '; replayed, nothing committed',
  'dry run': '; dry run, nothing committed',
};

const keyText = (key: Miss['key']): string => key.map(shown).join(', ');
const titleOf = ({ name, source }: CacheStats): string => `cache ${name ?? `of ${source ?? 'the run'}`}`;
const ifAny = (value: number, words: string): string => (value > 0 ? `, ${count(value)} ${words}` : '');

export function nearMiss(near: NonNullable<Miss['near']>, recache?: boolean): string {
  return `would match ${keyText(near.key)} but for ${near.differsBy}; use ${mendOf(near, recache)}`;
}

/** The commonest misses, and any rarer one that brings another hint. */
function missLines(misses: Miss[], recache: boolean): string[] {
  const bringsHint = (miss: Miss): boolean => miss === misses.find(({ near }) => near && near.mend === miss.near?.mend);
  return misses
    .filter((miss, i) => i < MISSES_SHOWN || bringsHint(miss))
    .map(
      ({ key, count: rows, near }) => `  missed ${keyText(key)} in ${counted(rows, 'row')}${near ? `: it ${nearMiss(near, recache)}` : ''}`,
    );
}

function lookupLines(stage: LookupStats, caches: CacheStats[]): string[] {
  const counts = `${count(stage.read)} read, ${count(stage.matched)} matched, ${count(stage.missed)} missed`;
  const rare = ifAny(stage.placeholders, 'given placeholders') + ifAny(stage.rejected, 'rejected');
  return [`lookup in ${stage.cache}: ${counts}${rare}`, ...missLines(stage.misses, needsRecache(stage, caches))];
}

function loadLines(stage: LoadStats): string[] {
  const counts = (['read', 'inserted', 'updated', 'unchanged'] as const).map((word) => `${count(stage[word])} ${word}`).join(', ');
  const rare = ifAny(stage.deleted, 'deleted') + ifAny(stage.rejected, 'rejected') + ifAny(stage.duplicates, 'left out as duplicates');
  const outcome = stage.outcome === 'committed' && stage.run !== undefined ? `; committed as run ${stage.run}` : OUTCOMES[stage.outcome];
  return [`load into ${stage.cache}: ${counts}${rare}${outcome ?? ''}`];
}

export function cacheEntry(cache: CacheStats, hypothetical = false): Entry {
  const status = hypothetical ? `would be ${cache.status}` : `${cache.status}, ${counted(cache.rows, 'row')}`;
  return { event: 'cache', lines: [`${titleOf(cache)}: ${status} (${cache.reason})`], details: cache };
}

function mappingEntry(mapping: MappingStats): Entry {
  const result =
    mapping.output === undefined
      ? `${counted(mapping.read, 'row')} read`
      : `${counted(mapping.written, 'row')} written to ${mapping.output === '-' ? 'standard output' : mapping.output}`;
  const name = mapping.name === '-' ? 'standard input' : mapping.name;
  const line = `${name}: ${result}${ifAny(mapping.rejected, 'rejected')} in ${timeSpan(mapping.ms)}`;
  return { event: 'mapping', lines: [line], details: mapping };
}

function stageEntry(stage: StageStats, caches: CacheStats[], indent: string): Entry {
  const lines = stage.kind === 'lookup' ? lookupLines(stage, caches) : loadLines(stage);
  return { event: stage.kind, lines: lines.map((line) => indent + line), details: stage };
}

function adviceEntries({ caches, sources }: Stats): Entry[] {
  const entry = (subject: string, details: { advice?: string }): Entry[] =>
    details.advice === undefined ? [] : [{ event: 'advice', lines: [`${subject}: ${details.advice}`], details }];
  return [...caches.flatMap((cache) => entry(titleOf(cache), cache)), ...sources.flatMap((source) => entry(source.source, source))];
}

/** The stages of a lone mapping come before its line. Those of several are set in under theirs. */
export function summaryOf(stats: Stats): Entry[] {
  const { caches, stages, mappings } = stats;
  const work =
    mappings.length === 1
      ? [...stages.map((stage) => stageEntry(stage, caches, '')), mappingEntry(mappings[0])]
      : mappings.flatMap((mapping) => [mappingEntry(mapping), ...(mapping.stages ?? []).map((at) => stageEntry(stages[at], caches, '  '))]);
  const tried = new Set(stages.flatMap((stage) => (stage.kind === 'load' && stage.outcome === 'dry run' ? stage.cache : [])));
  const isUnkept = ({ name, status }: CacheStats): boolean => name !== null && status !== 'reused' && tried.has(name);
  return [...caches.map((cache) => cacheEntry(cache, isUnkept(cache))), ...work, ...adviceEntries(stats)];
}

export function checkSummary({ caches, unchecked = [] }: Stats): Entry[] {
  const gaps = unchecked.map((gap) => ({
    event: 'unchecked',
    lines: [`${gap.mapping}: columns not checked, as ${gap.reason}`],
    details: gap,
  }));
  const verdict = gaps.length > 0 ? 'The job is valid as far as it can be checked.' : 'The job is valid.';
  return [...caches.map((cache) => cacheEntry(cache, true)), ...gaps, { event: 'checked', lines: [`${verdict} Nothing was changed.`] }];
}
