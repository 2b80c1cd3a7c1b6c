// Writes the code caches that lib/launch.ts reads. V8 compiles a function when it is first called, so a few small jobs are run
// to find the functions that every job calls. A cache of all of them would take longer to load than it saves.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

const rows = (count, row) => Array.from({ length: count }, (_, n) => `${row(n)}\n`).join('');

const FILES = {
  'monday.csv': `id,town\n${rows(200, (n) => `${n},"Ely, ${n}"`)}`,
  'tuesday.csv': `id,town\n${rows(210, (n) => `${n},"Ely, ${n % 190}"`)}`,
  'orders.csv': `id,at\n${rows(300, (n) => `${n % 250},2100-01-01`)}`,
  'job.yaml': `# A comment
params: { day: tuesday }
mappings:
  - input: "\${day}.csv"
    stages:
      - load: { cache: plain, key: [id] }
    output: out.csv
  - input: orders.csv
    stages:
      - lookup: { from: monday.csv, on: [id], return: [town], type: 'id:integer' }
      - lookup: { cache: dim, on: [id], asOf: at, return: [sk] }
    output: facts.csv
`,
};

const HISTORY = { cache: 'dim', key: 'id', history: true, surrogateKey: 'sk', create: true, output: 'out.csv' };
const TOWNS = { input: 'orders.csv', from: 'monday.csv', on: 'id', cache: 'towns' };
const CALLS = [
  ['load', { input: 'monday.csv', ...HISTORY }],
  ['load', { input: 'tuesday.csv', ...HISTORY }],
  ['lookup', { ...TOWNS, output: 'out.csv' }],
  ['lookup', { ...TOWNS, input: '-', output: '-' }],
  ['run', { job: 'job.yaml' }],
];

function commandLine([name, { input, job, ...options }]) {
  const flag = (option) => `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  return [
    name,
    input ?? job,
    ...Object.entries(options).flatMap(([option, value]) => (value === true ? flag(option) : [flag(option), value])),
  ];
}

/** `runs` has the arguments of each Node process. */
function record(bundle, runs) {
  const source = readFileSync(bundle, 'utf8');
  const firstLine = `// ${createHash('sha256').update(source).digest('hex')}`;
  writeFileSync(bundle, `${firstLine}\n${source}`);
  writeFileSync(bundle.replace(/cjs$/, 'cache'), [process.version, process.platform, process.arch, firstLine].join(' '));
  const cwd = mkdtempSync(join(tmpdir(), 'lookstage-build-'));
  try {
    for (const [name, text] of Object.entries(FILES)) writeFileSync(join(cwd, name), text);
    const options = { cwd, env: { ...process.env, LOOKSTAGE_CACHE_DIR: cwd }, input: FILES['orders.csv'], stdio: 'pipe' };
    for (const args of runs) execFileSync(process.execPath, ['--require', resolve('.scripts/record-code-cache.cjs'), ...args], options);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

export function writeCodeCaches() {
  record(
    'dist/command.cjs',
    CALLS.map((call) => [resolve('dist/cli.cjs'), ...commandLine(call)]),
  );
  const program = `(async () => {
    const library = require(${JSON.stringify(resolve('dist/index.cjs'))});
    for (const [name, options] of ${JSON.stringify(CALLS)}) await library[name](options);
    (await library.openCache('towns')).get('1');
  })()`;
  record('dist/library.cjs', [['--eval', program]]);
}
