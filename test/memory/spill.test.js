import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { ScratchFiles } from '../../.build/lib/store/scratch-file.js';
import { Spill } from '../../.build/lib/store/spill.js';
import { scratch } from '../support/command.js';
import { LEAST, TINY, jobWith, lines } from './support.js';

const COMMAND = fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url));
const DIMENSION = { cache: 'dim', key: ['id'], surrogateKey: 'sk', create: true };
const linux = { skip: process.platform !== 'linux' && 'it needs /proc' };
const posix = { skip: process.platform === 'win32' && 'it needs ulimit' };

const towns = (size, night) => lines('id,city', size, (i) => `k${i},town ${night}`);

/** A folder with a loaded dimension, and a way to tell that a failed run has left all as it was. */
function loaded(t) {
  const dir = scratch(t);
  dir.table('in.csv', towns(20_000, 1));
  dir.run('load in.csv --cache dim --key id --surrogate-key sk --create -o out.csv').ok();
  const state = () => dir.read('out.csv') + dir.run('cache export dim').ok().stdout;
  const before = state();
  return { dir, isUnchanged: () => state() === before };
}

function filesOpenIn(folder, pid) {
  return readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    const path = `/proc/${pid}/fd/${fd}`;
    try {
      return readlinkSync(path).startsWith(folder) ? [statSync(path)] : [];
    } catch {
      // It was closed meanwhile.
      return [];
    }
  });
}

t.test('a spill file is private and nameless, so a kill leaves none', linux, async (t) => {
  const { dir, isUnchanged } = loaded(t);
  mkdirSync(dir.path('spill'));
  const call = jobWith(dir, TINY, { input: '-', stages: [{ load: DIMENSION }], output: 'out.csv' });
  const child = dir.start(call, { env: { TMPDIR: dir.path('spill') } });
  await new Promise((written) => child.stdin.write(`${towns(100_000, 2).join('\n')}\n`, written));
  let open = [];
  for (; !open.some(({ size }) => size > 0); await sleep(10)) open = filesOpenIn(dir.path('spill'), child.pid);
  t.same(new Set(open.map(({ mode, nlink }) => `${(mode & 0o777).toString(8)} ${nlink}`)), new Set(['600 0']));
  child.kill('SIGKILL');
  t.equal((await child.result).signal, 'SIGKILL');
  t.same(dir.files('spill'), []);
  t.ok(isUnchanged());
});

t.test('a spill file that cannot grow stops the run and changes nothing', posix, async (t) => {
  const { dir, isUnchanged } = loaded(t);
  dir.table('in.csv', towns(20_000, 2));
  const job = (stage) => jobWith(dir, TINY, { input: 'in.csv', stages: [stage], output: 'out.csv' });
  // A job that failed leaves the note by which its next run knows that it is a retry.
  const files = () => dir.files('cachedir').filter((name) => !name.includes('.job-'));
  const before = files();
  for (const stage of [{ load: DIMENSION }, { lookup: { cache: 'dim', on: ['id'], return: ['sk'], onMiss: 'insert' } }]) {
    const capped = ['-c', 'ulimit -f 100 && exec "$@"', 'sh', process.execPath, COMMAND, ...job(stage).split(' '), '--memory', LEAST];
    const env = { ...process.env, LOOKSTAGE_CACHE_DIR: undefined };
    t.match(spawnSync('sh', capped, { cwd: dir.dir, env, encoding: 'utf8' }), { status: 1, stderr: /Cannot spill to .*free space there/ });
    t.ok(isUnchanged());
    t.same(files(), before);
  }
});

t.test('a spill closes the files that have been read, and no others', async (t) => {
  const files = new ScratchFiles();
  t.teardown(() => files.close());
  const released = t.capture(files, 'release', files.release);
  const spill = new Spill(files, 2 ** 20);
  for (let n = 0; n < 70; n++) await spill.add(new Uint8Array(2 ** 20).fill(n));
  const seen = Array.from({ length: 70 }, (_, n) => {
    spill.discardBefore(n);
    return spill.get(n).at(-1);
  });
  t.same(seen, [...seen.keys()]);
  t.equal(released().length, 2);
});
