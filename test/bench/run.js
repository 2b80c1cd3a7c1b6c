// npm run bench. README.md in this folder gives the options and the method.
import { statSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { build, install } from '../../.scripts/setup.js';
import { connectors } from './cases/connectors.js';
import { core } from './cases/core.js';
import { formats } from './cases/formats.js';
import { history } from './cases/history.js';
import { jobs } from './cases/jobs.js';
import { library } from './cases/library.js';
import { limits } from './cases/limits.js';
import { memory } from './cases/memory.js';
import { postgres } from './cases/postgres.js';
import { sweep } from './cases/sweep.js';
import { absentPeers } from './contenders.js';
import { Data } from './data.js';
import { remove } from './folder.js';
import { Entry, measure } from './measure.js';
import { caseTable, summary } from './report.js';

// A case has a name, a title, a target and `contenders(data)`, and may have:
//   mutates    a run changes the contender's folder, which is therefore restored before each
//   selfTimed  the contender reports the seconds of the work itself in out.json
//   ignore     columns whose values may differ between contenders
//   lacks      what it needs and does not have
const CASES = Object.entries({ core, history, jobs, library, connectors, formats, postgres, limits, memory, sweep }).flatMap(
  ([group, cases]) => cases.map((benchmark) => ({ ...benchmark, name: `${group}/${benchmark.name}` })),
);

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: 'string', default: '5' },
    scale: { type: 'string', default: '1' },
    only: { type: 'string' },
    dir: { type: 'string', default: join(tmpdir(), 'lookstage-bench') },
    list: { type: 'boolean' },
    command: { type: 'boolean' },
  },
});

function refuse(message) {
  console.error(message);
  process.exit(2);
}

/** A pattern picks the cases that have all its parts in their name: `core`, `sweep/load/1k`. */
function casesFor(pattern) {
  const found = CASES.filter(({ name }) => pattern === 'all' || pattern.split('/').every((part) => name.split('/').includes(part)));
  return found.length > 0 ? found : refuse(`There is no case ${pattern}; --list shows them.`);
}

const quoted = (word) => (/^[\w./,:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const shell = (command) => command.map(quoted).join(' ');

/** Leaves the starting state in place and prints how to run on it, for a profiler. */
function printCommand(entry) {
  entry.prepare();
  entry.restore();
  const { benchmark, contender, folder, start } = entry;
  const copy = benchmark.mutates
    ? [
        ['rm', '-rf', folder],
        ['cp', '-a', start, folder],
      ]
    : [];
  console.log(`# ${contender.name}\n${[...copy, ...(contender.reset ?? []), ['cd', folder], contender.run].map(shell).join(' &&\n')}`);
}

/** The size of the tables that a contender's timed command or job file names. */
function inputBytes({ run, files = {} }, data) {
  const call = [...run, ...Object.values(files)].join(' ');
  return [...data.paths].filter((path) => call.includes(path)).reduce((sum, path) => sum + statSync(path).size, 0);
}

async function runCase(benchmark) {
  const data = new Data(resolve(flags.dir, 'data'), scale);
  const all = benchmark.contenders(data);
  const only = (flags.only ?? (flags.command ? 'lookstage' : '')).split(',');
  const contenders = all.filter(({ name }) => only.some((start) => name.startsWith(start)));
  if (contenders.length === 0) return console.log(`Skipped: its contenders are ${all.map(({ name }) => name).join('; ')}.`);
  await data.generate();
  const folder = resolve(flags.dir, flags.command ? 'profile' : 'work', benchmark.name.replaceAll('/', '-'));
  const entries = contenders.map((contender) => new Entry(benchmark, contender, folder));
  if (flags.command) return entries.forEach(printCommand);
  // After a failure the folder stays, to be looked at.
  const results = await measure(entries, runs);
  remove(folder);
  console.log(caseTable(results));
  outcomes.push({ benchmark, results, inputBytes: benchmark.selfTimed ? 0 : inputBytes(all[0], data) });
}

const [runs, scale] = [Number(flags.runs), Number(flags.scale)];
if (!Number.isInteger(runs) || runs < 1 || !(scale > 0)) refuse('--runs takes a whole number, and --scale a number, both above 0.');
const chosen = new Set((positionals.length > 0 ? positionals : [flags.list ? 'all' : 'core']).flatMap(casesFor));
const outcomes = [];

if (flags.list) {
  for (const { name, title } of chosen) console.log(`${name.padEnd(34)} ${title}`);
} else {
  install();
  install('test/bench');
  if (!flags.only || flags.only.includes('lookstage')) build();
  console.log(`Node ${process.version}, ${availableParallelism()} cores, scale ${scale}, median of ${runs}, files in ${flags.dir}`);
  for (const peer of absentPeers) console.log(`Not installed: ${peer}`);
  for (const benchmark of chosen) {
    console.log(`\n${benchmark.name}: ${benchmark.title}`);
    if (benchmark.lacks) {
      console.log(`Skipped: it needs ${benchmark.lacks}.`);
      continue;
    }
    await runCase(benchmark).catch((error) => {
      console.log(`FAILED: ${error.message}`);
      process.exitCode = 1;
    });
  }
  if (outcomes.length > 0) console.log(`\n${summary(outcomes)}`);
}
