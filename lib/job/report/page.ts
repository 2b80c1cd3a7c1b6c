// The report of a run: one page that loads nothing.
import { createHash } from 'node:crypto';
import type { Contents, Run } from '../../cache/contents.js';
import { CacheFolder } from '../../cache/folder/folder.js';
import type { Job } from '../plan/plan.js';
import type { StageStats, Stats } from '../stats.js';
import { SORT_SCRIPT, adviceSection, cacheSection, costSection } from './costs.js';
import { count, counted, percent, timeSpan } from './figures.js';
import { flowSection, timelineSection } from './flow.js';
import { Html, html } from './html.js';
import { stageSections } from './stages.js';
import { STYLE } from './style.js';

/** The kept runs of each dimension that the job used. One that cannot be read is left out, since the run has said why. */
async function historiesOf({ cacheDir }: Job, { caches }: Stats): Promise<Map<string, Run[]>> {
  const histories = new Map<string, Run[]>();
  for (const { name, kind } of caches) {
    if (name === null || kind !== 'dynamic') continue;
    const manifest = await new CacheFolder<Contents>(cacheDir, name).current({ snapshot: true }).catch(() => undefined);
    if (manifest?.body.runs.length) histories.set(name, manifest.body.runs);
  }
  return histories;
}

function sum<T>(items: T[], valueOf: (item: T) => number): number {
  return items.reduce((total, item) => total + valueOf(item), 0);
}

/** Over the mappings that finished. */
function totals(plan: Job, stats: Stats, stages: StageStats[]): Html {
  const mappings = stats.mappings.filter(({ failed }) => !failed);
  const lookups = stages.filter((stage) => stage.kind === 'lookup');
  const loads = stages.filter((stage) => stage.kind === 'load');
  const [matched, missed] = [sum(lookups, (stage) => stage.matched), sum(lookups, (stage) => stage.missed)];
  const figures: [string, string | false][] = [
    ['Time', timeSpan(stats.ms)],
    ['Mappings done', stats.error !== undefined && `${mappings.length} of ${plan.mappings.length}`],
    ['Rows read', mappings.length > 0 && count(sum(mappings, ({ read }) => read))],
    ['Rows written', mappings.length > 0 && count(sum(mappings, ({ output, written }) => (output === undefined ? 0 : written)))],
    ['Matched', matched + missed > 0 && percent(matched, matched + missed)],
    ['Changes', loads.length > 0 && count(sum(loads, ({ inserted, updated, deleted }) => inserted + updated + deleted))],
    ['Rejected', mappings.length > 0 && count(sum(mappings, ({ rejected }) => rejected))],
  ];
  return html`<dl class="totals">${figures.map(([term, value]) => value && html`<div><dt>${term}</dt><dd>${value}</dd></div>`)}</dl>`;
}

export async function reportOf(plan: Job, stats: Stats): Promise<string> {
  const { error, startedAt, threads } = stats;
  const failed = new Set(stats.mappings.flatMap((mapping) => (mapping.failed && mapping.stages) || []).map((at) => stats.stages[at]));
  const title = error === undefined ? 'Run finished' : 'Run failed';
  const started = `${startedAt.slice(0, 10)} ${startedAt.slice(11, 19)} UTC`;
  const script = `'sha256-${createHash('sha256').update(SORT_SCRIPT).digest('base64')}'`;
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src ${script}">
<title>${title} &middot; ${started} &middot; lookstage</title><style>${new Html(STYLE)}</style></head><body><main>
<header class="top"><h1 class="${error === undefined ? 'good' : 'bad'}">${title}</h1>
<p class="note"><b>lookstage</b> &middot; started ${started} &middot; ${counted(threads, 'thread')}</p></header>
${error !== undefined && html`<p class="error" role="alert">${error}</p>`}
${totals(
  plan,
  stats,
  stats.stages.filter((stage) => !failed.has(stage)),
)}
${adviceSection(stats)}
${flowSection(plan, stats)}
${stageSections(stats, failed, await historiesOf(plan, stats))}
${timelineSection(stats)}
${cacheSection(stats)}
${costSection(stats)}
</main><script>${new Html(SORT_SCRIPT)}</script></body></html>
`.markup;
}
