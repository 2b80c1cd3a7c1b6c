import t from 'tap';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { Progress } from '../../.build/lib/cli/messages/progress.js';
import { scratch } from '../support/command.js';

const COMMAND = fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url));
const ESCAPE = '\x1b';
const LOOKUP = 'lookup in.csv --from ref.csv --on id';
const hasTerminals = process.platform === 'linux' && spawnSync('script', ['--version']).status === 0;

const folder = scratch(t);
folder.table('ref.csv', ['id,city', 'C1,Leeds']);
folder.table('in.csv', ['id', 'C1', 'c1']);

t.test('the summary is plain lines, JSON lines, or nothing', async (t) => {
  t.match(folder.run(LOOKUP).stderr, /^cache of ref.csv: built.*\nlookup in ref.csv: 2 read, 1 matched, 1 missed\n.*use --ignore-case\n/);
  const entries = folder
    .run(`${LOOKUP} --log-format json`)
    .stderr.trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  t.match(entries, [
    { event: 'cache', status: 'built' },
    { event: 'lookup', missed: 1 },
    { event: 'mapping', written: 2 },
  ]);
  t.equal(folder.run(`${LOOKUP} --quiet`).ok().stderr, '');
  t.match(folder.run('load in.csv --key id --cache dim --dry-run').stderr, 'cache dim: would be built');
});

t.test('the mend for a miss works as it is printed', async (t) => {
  folder.table('padded.csv', ['Customer ID,city', '001,Leeds']);
  folder.table('bare.csv', ['id', '1']);
  const call = ['lookup', 'bare.csv', '--from', 'padded.csv', '--on', 'id=Customer ID', '--cache', 'padded'];
  t.match(folder.run(call).stderr, "use --type 'Customer ID:integer' --recache\n");
  t.same(folder.run([...call, '--type', 'Customer ID:integer', '--recache']).column('city'), ['Leeds']);
});

t.test('a forgotten word is supplied', async (t) => {
  t.match(folder.run('list').stderr, 'the nearest is cache list');
  t.match(folder.run('lookup in.csv ref.csv --on id').stderr, 'a reference goes after --from');
});

t.test('a mistyped column gets a suggestion', async (t) => {
  t.match(folder.run(`${LOOKUP} --return ctiy`), { status: 2, stderr: 'no column "ctiy"; the nearest is "city", and its columns are' });
  t.notMatch(folder.run(`${LOOKUP} --return weight`).stderr, 'nearest');
});

t.test('away from a terminal, long work gets a line with its pace', { skip: process.stderr.isTTY }, async (t) => {
  let now = 0;
  t.capture(performance, 'now', () => now);
  const alive = setInterval(() => {}, 1000);
  const log = { format: 'text' };
  const written = new Promise((resolve) => (log.info = resolve));
  const { take } = new Progress(log, true);
  take({ kind: 'flow', name: 'in.csv', rows: 0, bytes: 0, totalBytes: 1000, done: false });
  now = 20_000;
  take({ kind: 'flow', name: 'in.csv', rows: 4e6, bytes: 400, totalBytes: 1000, done: false });
  t.match(await written, { lines: ['in.csv: 40%, 4.0M rows, 200k/s, 30 s left'], details: { rowsPerSecond: 2e5, secondsLeft: 30 } });
  log.makeRoom(true);
  clearInterval(alive);
});

/** Runs a call on a terminal, and feeds rows to the named pipe `slow` until the screen shows `awaited`. Returns all that was written. */
async function onTerminal(t, call, awaited) {
  const folder = scratch(t);
  folder.table('ref.csv', ['id,city', 'C1,Leeds']);
  spawnSync('mkfifo', [folder.path('slow')]);
  const env = { ...process.env, TERM: 'xterm', NODE: process.execPath, COMMAND };
  const terminal = spawn('script', ['-qec', `"$NODE" "$COMMAND" ${call}`, '/dev/null'], { cwd: folder.dir, env });
  const closed = once(terminal, 'close');
  const pipe = await open(folder.path('slow'), 'r+');
  await pipe.write('id,note\nK0,x\n');
  let key = 0;
  const feeder = setInterval(() => pipe.write(`K${++key},x\n`), 20);
  let screen = '';
  terminal.stdout.setEncoding('utf8').on('data', (text) => {
    screen += text;
    if (!awaited.test(screen)) return;
    clearInterval(feeder);
    pipe.close();
  });
  const [status] = await closed;
  clearInterval(feeder);
  t.equal(status, 0);
  return screen;
}

t.test('a terminal gets bars, which are wiped before the summary and before any row', { skip: !hasTerminals }, async (t) => {
  const [flow, build] = await Promise.all([
    onTerminal(t, 'lookup slow --from ref.csv --on id -o out.csv', /rows {2}slow \d+ rows/),
    onTerminal(t, 'lookup ref.csv --from slow --on id', /cache slow \d+ rows/),
  ]);
  const afterBars = (screen) => screen.slice(screen.lastIndexOf(ESCAPE) + 1);
  t.match(afterBars(flow), /^\[0Jcache of ref.csv: built/);
  t.match(afterBars(build), /^\[0Jid,city,note\r\nC1,Leeds,\r\n/);
});
