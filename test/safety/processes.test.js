// What happens to a running command: signals, a reader that leaves, a dead worker, a long pause, a lack of rights.
import { ask, litter, must, posix, upTo } from './support.js';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import t from 'tap';
import { scratch } from '../support/command.js';
import { suspend } from '../support/suspend.js';

const LOAD = '--cache dim --key id --surrogate-key sk --create';
const preloading = (code) => ({ NODE_OPTIONS: `--import data:text/javascript,${encodeURIComponent(code).replaceAll("'", '%27')}` });

/** A loaded cache with its output, and a check that both are as they were. */
async function loaded(t) {
  const dir = scratch(t);
  dir.table('first.csv', ['id,v', 'a,1']);
  await must(dir, `load first.csv ${LOAD} --file-mode 644 -o out.csv`);
  const state = async () => ({ litter: litter(dir), output: dir.read('out.csv'), table: (await ask(dir, 'cache export dim')).text });
  const before = await state();
  return { dir, untouched: async () => t.same(await state(), before, 'nothing has changed, and nothing is left behind') };
}

/** A load that has its lock and has staged its output, and waits for more input. */
async function midLoad(dir) {
  const child = dir.start(`load - ${LOAD} -o out.csv`);
  child.stdin.write(
    `id,v\n${upTo(40_000)
      .map((n) => `k${n},value`)
      .join('\n')}\n`,
  );
  while (child.exitCode === null && !fs.readdirSync(dir.dir).some((name) => name.endsWith('.partial'))) await setTimeout(10);
  return child;
}

for (const [signal, status] of Object.entries({ SIGINT: 130, SIGTERM: 143 })) {
  t.test(`${signal} stops a load without waiting for its input, and frees its lock and staging`, posix, async (t) => {
    const { dir, untouched } = await loaded(t);
    const child = await midLoad(dir);
    child.kill(signal);
    t.match(await child.result, { status, stderr: `Stopped by ${signal}` });
    await untouched();
  });
}

t.test('a load whose reader leaves, or stalls until a signal comes, commits nothing', posix, async (t) => {
  const { dir, untouched } = await loaded(t);
  dir.table('many.csv', ['id,v', ...upTo(100_000).map((n) => `k${n},value`)]);
  for (const [status, stop] of [
    [141, (child) => child.stdout.destroy()],
    [143, (child) => child.kill('SIGTERM')],
  ]) {
    const child = dir.start(`load many.csv ${LOAD}`);
    await once(child.stdout, 'data');
    child.stdout.pause();
    stop(child);
    t.same(await once(child, 'exit'), [status, null]);
    child.stdout.destroy();
    await untouched();
  }
});

t.test('a worker that dies fails the run', async (t) => {
  const { dir, untouched } = await loaded(t);
  dir.write('large.csv', `id,v\n${`k,${'x'.repeat(1000)}\n`.repeat(40_000)}`);
  // The calling thread dawdles, so that a worker is sure to be given a part of the file. It dies as it starts to scan.
  const env = preloading(`
    import fs from 'node:fs';
    import { isMainThread } from 'node:worker_threads';
    const { readSync } = fs;
    if (!isMainThread) DataView.prototype.getInt32 = () => process.exit(9);
    fs.readSync = (...call) => {
      if (call[3] > 2 ** 17) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
      return readSync(...call);
    };`);
  const result = dir.run(`load large.csv ${LOAD} --threads 2 --emit changes -o out.csv`, { env });
  t.match(result, { status: 1, stderr: /A worker thread failed.*--threads 1/ });
  await untouched();
});

t.test('a writer that was paused past the life of its lock commits nothing', posix, async (t) => {
  const { dir } = await loaded(t);
  const child = await midLoad(dir);
  await suspend(child);
  const lock = dir.path(litter(dir).find((name) => name.includes('/lock.')));
  fs.utimesSync(lock, 1, 1);
  dir.table('second.csv', ['id,v', 'b,2']);
  await must(dir, `load second.csv ${LOAD} -o out.csv`);
  child.kill('SIGCONT');
  child.stdin.end();
  t.match(await child.result, { status: 3, stderr: /lost its lock/ });
  t.equal((await ask(dir, 'cache export dim')).text, 'sk,id,v\n1,a,1\n2,b,2\n');
  t.equal(dir.read('out.csv'), 'id,v,sk,_tag\nb,2,2,INSERT\n');
  t.same(litter(dir), []);
});

t.test('a read-only directory can be read, and a write to it is refused', posix, async (t) => {
  const { dir, untouched } = await loaded(t);
  await must(dir, 'cache build ref --from first.csv --key id --file-mode 644');
  await must(dir, 'lookup first.csv --from first.csv --on id --prefix r --cache part --build sequential --file-mode 644 -o part.csv');
  dir.table('in.csv', ['id', 'a']);
  dir.table('more.csv', ['id', 'b']);
  // The other user may have no right to the place where the command was built.
  fs.cpSync(new URL('../../dist', import.meta.url), dir.path('dist'), { recursive: true });
  const folders = ['.', 'cachedir', 'cachedir/dim', 'cachedir/ref', 'cachedir/part'];
  const setMode = (mode) => folders.forEach((folder) => fs.chmodSync(dir.path(folder), mode));
  const env = process.getuid() === 0 ? preloading('process.setgid(65534); process.setuid(65534);') : {};
  const run = (line) => spawnSync(process.execPath, ['dist/cli.cjs', ...line.split(' ')], { cwd: dir.dir, env, encoding: 'utf8' });
  setMode(0o555);
  try {
    t.match(run('lookup in.csv --cache dim --on id --return sk'), { status: 0, stdout: 'id,sk\na,1\n' });
    t.match(run('lookup in.csv --cache ref --from first.csv --on id'), { status: 0, stdout: 'id,v\na,1\n', stderr: /reused/ });
    t.match(run('lookup in.csv --cache part --from first.csv --on id --build sequential'), { status: 0, stdout: 'id,v\na,1\n' });
    t.match(run('cache verify dim'), { status: 0 });
    t.match(run(`load first.csv ${LOAD}`), { status: 1, stdout: /^$/, stderr: /Cannot lock the cache dim.*permissions/ });
    t.match(run('lookup in.csv --cache dim --on id -o new.csv'), { status: 1, stderr: /Cannot write new.csv/ });
  } finally {
    setMode(0o755);
  }
  await untouched();
});
