// Input past each limit, and the shapes below the limits that could cost their square, with memory and processor time capped.
// LIMIT_PERCENT=100 gives those shapes their full size.
import { ask, countOf, dice, must, skipSyncs, upTo } from './support.js';
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { hashKey } from '../../.build/lib/rows/keys.js';
import { scratch } from '../support/command.js';

const COMMAND = fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url));
const MB = 2 ** 20;
const CAPS = `ulimit -t 30 && ulimit -d ${1536 * 1024} && exec "$@"`;
const linux = { skip: process.platform !== 'linux' && 'it needs ulimit -d' };
const scaled = (full) => Math.ceil((full * countOf('LIMIT_PERCENT', 4)) / 100);
const DATED = '--cache dim --key id --history --time-column at --surrogate-key sk --create';

/** `feed` is a shell command whose output is the standard input. */
function capped(dir, line, feed = 'true') {
  const words = ['-c', `${feed} | (${CAPS})`, 'sh', process.execPath, COMMAND, ...line.split(' ')];
  return spawnSync('sh', words, { cwd: dir.dir, encoding: 'utf8', maxBuffer: Infinity, env: {} });
}

function output(dir, line) {
  const { status, stdout, stderr } = capped(dir, line);
  if (status !== 0) throw new Error(`lookstage ${line} ended with ${status}: ${stderr}`);
  return stdout;
}

const linesOf = (text) => text.split('\n').length - 1;

t.test('input past a limit is refused by name, even where it never ends', linux, async (t) => {
  const dir = scratch(t);
  dir.table('ref.csv', ['id,v', 'a,1']);
  const names = upTo(10_001).map((n) => `c${n}`);
  dir.table('wide.csv', [`id,${names}`]);
  dir.table('wide.jsonl', [JSON.stringify(Object.fromEntries(['id', ...names].map((name) => [name, 1])))]);
  dir.write('job.yaml', `input: ref.csv\n#${' '.repeat(MB)}\n`);
  const endless = (start, filler) => `{ printf '${start}'; yes '${filler.repeat(500)}' | tr -d '\\n'; }`;
  const cases = [
    ['lookup - --from ref.csv --on id', /64 MiB/, endless('id,w\\na,', 'x')],
    ['lookup - --from ref.csv --on id', /64 MiB/, `{ printf 'id,w\\na,"'; yes ${'x'.repeat(500)}; }`],
    ['lookup - --from ref.csv --on id --format jsonl', /64 MiB/, endless('{"id":"', 'x')],
    ['lookup wide.csv --from ref.csv --on id', /10,?000/],
    ['load wide.jsonl --key id', /10,?000/],
    ['run job.yaml', /1 MiB/],
  ];
  for (const [line, stderr, feed] of cases) t.match(capped(dir, line, feed), { status: line === 'run job.yaml' ? 2 : 1, stderr }, line);
});

t.test('one key on every row', linux, async (t) => {
  const dir = scratch(t);
  const rows = scaled(1_000_000);
  dir.table('same.csv', ['id,v', ...upTo(rows).map((n) => `k,${n}`)]);
  t.ok(output(dir, 'lookup same.csv --from same.csv --on id --return w=v --on-multiple last').endsWith(`k,${rows - 1},${rows - 1}\n`));
  t.equal(linesOf(output(dir, 'load same.csv --key id --cache dim')), rows + 1);
});

t.test('one key with very many versions, in random order', linux, async (t) => {
  const dir = scratch(t);
  const roll = dice(1);
  const minutes = upTo(scaled(100_000))
    .map((n) => [roll(2 ** 30), n])
    .sort(([a], [b]) => a - b)
    .map(([, n]) => n);
  const rows = minutes.map((n) => `k,${n},${new Date(n * 60_000).toISOString()}`);
  dir.table('versions.csv', ['id,v,at', ...rows]);
  output(dir, `load versions.csv ${DATED}`);
  const found = output(dir, 'lookup versions.csv --cache dim --on id --as-of at --return w=v --select w');
  t.ok(found === `w\n${minutes.join('\n')}\n`, 'each time finds its own version');
  t.equal(linesOf(output(dir, `load versions.csv ${DATED} --emit changes`)), 1);
  output(dir, 'cache rollback dim --to 0');
  t.equal(linesOf(output(dir, `load versions.csv ${DATED} --emit changes`)), rows.length + 1);
});

t.test('the widest row', linux, async (t) => {
  const dir = scratch(t);
  const names = upTo(9999).map((n) => `c${n}`);
  const text = `id,${names}\n${upTo(scaled(100))
    .map((row) => `k${row},${names.map((_, n) => row + n)}\n`)
    .join('')}`;
  dir.write('wide.csv', text);
  dir.table('in.csv', ['id', 'k0']);
  t.ok(text.startsWith(output(dir, 'lookup in.csv --from wide.csv --on id --cache ref')));
  output(dir, 'load wide.csv --key id --cache dim --select id');
  t.ok(output(dir, 'cache export dim') === text);
});

t.test('a huge field, full of quotes and line breaks', linux, async (t) => {
  const dir = scratch(t);
  const text = `id,v\na,"${`${'x'.repeat(13)}""\n`.repeat(scaled(60 * MB) / 16)}"\n`;
  dir.write('huge.csv', text);
  dir.table('in.csv', ['id', 'a']);
  t.ok(output(dir, 'lookup in.csv --from huge.csv --on id --cache ref') === text);
  output(dir, 'load huge.csv --key id --cache dim --select id');
  t.ok(output(dir, 'cache export dim') === text);
});

t.test('keys that collide under simple hashes', linux, async (t) => {
  // These blocks cancel in sums, exclusive ors and polynomial hashes, whatever those start from.
  const keys = upTo(scaled(2 ** 18)).map((n) =>
    upTo(18)
      .map((bit) => ((n >> bit) & 1 ? 'AaBBBBAa' : 'BBAaAaBB'))
      .join(''),
  );
  for (const seed of [0, 1, -1, 0x12345678]) {
    const hashes = new Set(keys.map((key) => hashKey(new DataView(Uint8Array.from(Buffer.from(key)).buffer), 0, key.length, seed)));
    t.ok(hashes.size > keys.length * 0.99, `seed ${seed}`);
  }
  const dir = scratch(t);
  dir.table('keys.csv', ['id,v', ...keys.map((key, n) => `${key},${n}`)]);
  t.ok(output(dir, 'lookup keys.csv --from keys.csv --on id --return w=v --select w') === `w\n${upTo(keys.length).join('\n')}\n`);
});

t.test('a cache that is loaded very often keeps every run, in manifests that do not grow', async (t) => {
  skipSyncs(t);
  const dir = scratch(t);
  const loads = Math.max(80, scaled(1000));
  const load = (n) => {
    dir.table('in.csv', ['id,v', `k,${n}`]);
    return ask(dir, `load in.csv --cache dim --key id --run-id r${n}`);
  };
  for (let n = 1; n <= loads; n++) await load(n);
  const sizeOf = (run) => statSync(dir.path(`cachedir/dim/${run}.manifest`)).size;
  t.ok(sizeOf(loads) < sizeOf(40) * 1.2, `${sizeOf(40)} bytes after 40 loads and ${sizeOf(loads)} after ${loads}`);
  t.equal((await load(1)).text, 'id,v,_tag\nk,1,INSERT\n', 'the oldest run replays');
  await must(dir, 'cache rollback dim --to 2');
  t.equal((await ask(dir, 'cache export dim')).text, 'id,v\nk,2\n');
});
