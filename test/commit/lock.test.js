import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { acquireLock, holders } from '../../.build/lib/cache/folder/lock.js';
import { faultyEnv } from '../support/faulty-disk.js';
import { suspend } from '../support/suspend.js';
import { ageLocks, cacheIn, listing, litter, outputOf, reopen, run, temporary, valueOf } from './world.js';

const posix = { skip: process.platform === 'win32' && 'needs signals and file modes' };
const PROCESSES = Number(process.env.LOCK_PROCESSES ?? 4);
const COMMITS = Number(process.env.LOCK_COMMITS ?? 15);

function start(t, call, env) {
  const script = fileURLToPath(new URL('child.js', import.meta.url));
  const child = spawn(process.execPath, [script, ...call], { env: { ...process.env, ...env }, stdio: ['pipe', 'pipe', 'inherit'] });
  let said = '';
  child.stdout.on('data', (text) => (said += text));
  child.ready = once(child.stdout, 'data');
  child.ended = once(child, 'close').then(() => said.replace('ready', '').trim());
  t.teardown(() => child.kill('SIGKILL'));
  return child;
}

t.test('which modes conflict', async (t) => {
  const folder = cacheIn(temporary(t), 'a');
  for (const [held, wanted] of [
    ['read', 'write'],
    ['fill', 'write'],
    ['write', 'write'],
    ['write', 'read'],
    ['write', 'fill'],
  ]) {
    const lock = await acquireLock(folder, held);
    const [{ since }] = holders(folder);
    const message = `process ${process.pid} on ${hostname()} (a ${held} lock, since ${since})`;
    await t.rejects(acquireLock(folder, wanted), { code: 'LOCKED', message }, `${wanted} after ${held}`);
    await lock.release();
    t.throws(() => lock.assertHeld(), { code: 'LOCKED' });
  }
  const locks = [await acquireLock(folder, 'read'), await acquireLock(folder, 'fill'), await acquireLock(folder, 'read')];
  t.same(
    holders(folder)
      .map(({ mode }) => mode)
      .sort(),
    ['fill', 'read', 'read'],
  );
  for (const lock of locks) await lock.release();
});

t.test('fillers wait for each other; a wait ends with its time or its signal', async (t) => {
  const folder = cacheIn(temporary(t), 'a');
  const first = await acquireLock(folder, 'fill');
  await t.rejects(acquireLock(folder, 'write', { wait: 80 }), { code: 'LOCKED' });
  await t.rejects(acquireLock(folder, 'fill', { signal: AbortSignal.timeout(80) }), { code: 'ABORTED' });
  const waitedFor = [];
  const second = await acquireLock(folder, 'fill', { onWait: ({ mode }) => (waitedFor.push(mode), setTimeout(() => first.release(), 80)) });
  t.same(waitedFor, ['fill']);
  await second.release();
});

t.test('locking a missing cache leaves nothing behind', async (t) => {
  const root = temporary(t);
  t.equal(await reopen(join(root, 'deep', 'down'), 'a'), 0);
  t.same(listing(root), []);
});

t.test('a holder keeps its lock fresh', async (t) => {
  const lock = await acquireLock(cacheIn(temporary(t), 'a'), 'write');
  const touched = () => fs.statSync(lock.folder.pathOf(lock.name)).mtimeMs;
  const first = touched();
  while (touched() === first) await sleep(50);
  t.equal(holders(lock.folder).length, 1);
  await lock.release();
});

t.test("a killed writer's locks and staged files go at once", async (t) => {
  const root = temporary(t);
  await run(root, 1);
  const writer = start(t, ['pausedCommit', root]);
  await writer.ready;
  await t.rejects(reopen(root, 'a'), { code: 'LOCKED', message: `process ${writer.pid} ` });
  t.equal(await valueOf(cacheIn(root, 'a'), { snapshot: true }), 1);
  writer.kill('SIGKILL');
  await writer.ended;
  t.same([await reopen(root, 'a'), await reopen(root, 'b'), outputOf(root), litter(root)], [1, 1, 1, []]);
});

t.test("a killed run's staged output goes with the next run that writes it", async (t) => {
  const root = temporary(t);
  const writer = start(t, ['pausedCommit', root]);
  await writer.ready;
  writer.kill('SIGKILL');
  await writer.ended;
  await run(root, 3, { names: [] });
  t.same(fs.readdirSync(root).sort(), ['cachedir', 'out.csv']);
});

t.test('a process ID from another container proves nothing', async (t) => {
  const root = temporary(t);
  await run(root, 1);
  const lock = await acquireLock(cacheIn(root, 'a'), 'write');
  fs.mkdirSync(lock.folder.pathOf(lock.name.replace(/\.\d+-\w+\./, '.99999999-0ther.')));
  await lock.release();
  await t.rejects(reopen(root, 'a'), { code: 'LOCKED', message: 'process 99999999' });
  ageLocks(root);
  t.equal(await reopen(root, 'a'), 1);
});

const PAUSES = [
  { when: 'before it publishes', call: ['pausedCommit'], lost: 'a', said: 'LOCKED', value: 1 },
  { when: 'just before it decides', call: ['stoppedCommit', 'decided'], lost: 'a', said: 'LOCKED', value: 1 },
  { when: 'just before it decides', call: ['stoppedCommit', 'decided'], lost: 'b', said: 'LOCKED', value: 1 },
  { when: 'just before it moves a head', call: ['stoppedCommit', 'head'], lost: 'a', said: '', value: 2 },
  { when: 'while it prunes', call: ['stoppedCommit', 'old.1.manifest'], lost: 'b', said: '', value: 2 },
];

for (const {
  when,
  call: [role, ...detail],
  lost,
  said,
  value,
} of PAUSES) {
  t.test(`a writer paused ${when} cannot undo the one that took over ${lost}`, posix, async (t) => {
    const root = temporary(t);
    await run(root, 1);
    const writer = start(t, [role, root, ...detail]);
    await writer.ready;
    await suspend(writer);
    ageLocks(root);
    await run(root, (parent) => parent + 10, { names: [lost], output: null });
    writer.kill('SIGCONT');
    writer.stdin.end();
    t.equal(await writer.ended, said);
    const values = { a: await reopen(root, 'a'), b: await reopen(root, 'b'), output: outputOf(root), litter: litter(root) };
    t.same(values, { a: value, b: value, [lost]: value + 10, output: value, litter: [] });
  });
}

t.test('of writers that start together, one wins', async (t) => {
  const root = temporary(t);
  const racers = [0, 1, 2].map(() => start(t, ['race', root]));
  await Promise.all(racers.map((racer) => racer.ready));
  const verdicts = racers.map(async (racer) => String((await once(racer.stdout, 'data'))[0]).trim());
  for (const racer of racers) racer.stdin.end();
  t.same((await Promise.all(verdicts)).sort(), ['LOCKED', 'LOCKED', 'won']);
});

t.test('contending writers lose no update, and a snapshot reader never goes back', { timeout: 600_000 }, async (t) => {
  const root = temporary(t);
  const writers = Array.from({ length: PROCESSES }, () => start(t, ['count', root, COMMITS]));
  await Promise.all(writers.map((writer) => writer.ready));
  for (const writer of writers) writer.stdin.end();
  let errors;
  void Promise.all(writers.map((writer) => writer.ended)).then((said) => (errors = said.join('')));
  for (let seen = 0; errors === undefined; await sleep(1)) {
    const value = (await cacheIn(root, 'b').current({ snapshot: true }))?.body.value ?? 0;
    if (value < seen) t.fail(`${value} after ${seen}`);
    seen = value;
  }
  t.equal(errors, '');
  t.same([await reopen(root, 'a'), await reopen(root, 'b'), outputOf(root)], Array(3).fill(PROCESSES * COMMITS));
  t.same(litter(root), []);
});

t.test('a copy carries no locks, and leaves the commit under way in its original alone', async (t) => {
  const root = temporary(t);
  await run(root, 1);
  const beforePublish = async () => {
    fs.cpSync(join(root, 'cachedir', 'b'), join(root, 'cachedir', 'backup'), { recursive: true });
    t.same(holders(cacheIn(root, 'backup')), []);
    t.equal(await reopen(root, 'backup'), 1);
  };
  await run(root, 2, { beforePublish });
  t.same([await reopen(root, 'b'), outputOf(root)], [2, 2]);
});

t.test('a read-only directory can be read and not written', posix, async (t) => {
  const root = temporary(t);
  await run(root, 4, { fileMode: 0o644 });
  fs.chmodSync(root, 0o755);
  fs.chmodSync(cacheIn(root, 'a').path, 0o555);
  t.equal(await start(t, ['unprivileged', root]).ended, '4\nIO');
  fs.chmodSync(cacheIn(root, 'a').path, 0o755);
});

t.test("a host program's own signal handler stays in charge", posix, async (t) => {
  const host = start(t, ['host', temporary(t)]);
  await host.ready;
  host.kill('SIGTERM');
  await host.ended;
  t.equal(host.exitCode, 7);
});

t.test('a process that loses power on either side of its decision', async (t) => {
  const [root, log] = [temporary(t), join(temporary(t), 'steps.json')];
  await run(root, 1);
  await start(t, ['commit', root], faultyEnv({ root, log, power: 'drop' })).ended;
  t.equal(await reopen(root, 'a'), 2);
  const placing = JSON.parse(fs.readFileSync(log, 'utf8')).indexOf('rename out.csv') + 1;
  for (const [at, expected] of [
    [placing - 1, 1],
    [placing, 2],
  ]) {
    await run(root, 1);
    await start(t, ['commit', root], faultyEnv({ root, at, fault: 'crash', power: 'drop' })).ended;
    t.same([await reopen(root, 'b'), await reopen(root, 'a'), outputOf(root)], Array(3).fill(expected));
  }
});
