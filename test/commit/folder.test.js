import fs from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { Commit } from '../../.build/lib/cache/folder/commit.js';
import { cacheNames } from '../../.build/lib/cache/folder/folder.js';
import { acquireLock } from '../../.build/lib/cache/folder/lock.js';
import { cacheIn, listing, litter, outputOf, reopen, run, temporary } from './world.js';

async function writing(folder, act) {
  const lock = await acquireLock(folder, 'write');
  const commit = new Commit();
  try {
    await act(commit, lock);
    await commit.publish();
  } finally {
    await commit.discard();
    await lock.release();
  }
}

t.test('names', async (t) => {
  const root = temporary(t);
  for (const name of ['', '.hidden', '..', '../up', 'a/b', 'a\\b', 'a b', 'a\n', 'dot.', 'x'.repeat(201)]) {
    t.throws(() => cacheIn(root, name), { code: 'USAGE' });
  }
  t.same(cacheNames(join(root, 'cachedir')), []);
  await run(root, 1, { names: ['b-1.x', 'a_', 'städte'] });
  fs.writeFileSync(join(root, 'cachedir', 'README.md'), '');
  fs.mkdirSync(join(root, 'cachedir', 'empty'));
  t.same(cacheNames(join(root, 'cachedir')), ['a_', 'b-1.x', 'städte']);
});

t.test('a body comes back as it went in', async (t) => {
  const folder = cacheIn(temporary(t), 'a');
  const body = { map: new Map([['__proto__', 1]]), big: 2n ** 80n, none: null, list: [1.5, 'é', 2 ** 53 - 1], bytes: Buffer.from([0, 1]) };
  await writing(folder, (commit, lock) => commit.stageManifest(lock, { generation: 1, files: [], keeps: [], body }));
  t.strictSame((await folder.current()).body, body);
});

t.test('any damage to the head or the newest manifest is reported, and can be rolled back', async (t) => {
  const root = temporary(t);
  const folder = cacheIn(root, 'a');
  for (const file of ['head', '2.manifest']) {
    fs.rmSync(folder.path, { recursive: true, force: true });
    await run(root, 1);
    await run(root, 2, { keeps: [1] });
    const whole = fs.readFileSync(folder.pathOf(file));
    const codes = new Set();
    for (let at = 0; at < whole.length; at++) {
      for (const damaged of [whole.subarray(0, at), whole.map((byte, index) => (index === at ? byte ^ (1 << (at % 8)) : byte))]) {
        fs.writeFileSync(folder.pathOf(file), damaged);
        codes.add(await folder.current().catch((error) => error.code));
      }
    }
    t.same([...codes], ['CACHE_DAMAGED']);
    fs.rmSync(folder.pathOf(file));
    await t.rejects(folder.current(), { code: 'CACHE_DAMAGED', message: file });
    const rollback = { ...folder.read(1), generation: folder.nextGeneration(), keeps: [1] };
    await writing(folder, (commit, lock) => commit.stageManifest(lock, rollback));
    t.same([await reopen(root, 'a'), folder.generations()], [1, [1, 3]]);
  }
});

t.test('an older head is damage, and a newer format is refused by name', async (t) => {
  const root = temporary(t);
  const folder = cacheIn(root, 'a');
  await run(root, 1);
  const head = fs.readFileSync(folder.pathOf('head'));
  await run(root, 2, { keeps: [1] });
  fs.writeFileSync(folder.pathOf('head'), head);
  await t.rejects(folder.current(), { code: 'CACHE_DAMAGED' });
  head.writeUInt32LE(3, 8);
  head.writeUInt32LE(crc32(head.subarray(8)), 4);
  fs.writeFileSync(folder.pathOf('head'), head);
  await t.rejects(folder.current(), { code: 'CACHE_MISMATCH', message: 'format version 3' });
});

t.test('pruning leaves exactly what the kept generations need', async (t) => {
  const choice = fc.array(fc.boolean(), { minLength: 8, maxLength: 8 });
  const step = fc.record({ keep: choice, reuse: choice, listed: fc.boolean(), loseHead: fc.boolean() });
  const property = fc.asyncProperty(fc.array(step, { minLength: 3, maxLength: 7 }), async (commits) => {
    const folder = cacheIn(temporary(t), 'a');
    let model = new Map();
    const needed = () => [...new Set([...model.values()].flat())];
    for (const [index, { keep, reuse, listed, loseHead }] of commits.entries()) {
      if (loseHead) fs.rmSync(folder.pathOf('head'), { force: true });
      const files = needed().filter((_, at) => reuse[at]);
      model = new Map([...model].filter((_, at) => keep[at]));
      let fd;
      await writing(folder, (commit, lock) => {
        const staged = commit.stageFile(lock, 'seg');
        ({ fd } = staged.file);
        if (listed) files.push(staged.name);
        commit.stageManifest(lock, { generation: index + 1, files, keeps: [...model.keys()], body: null });
      });
      fs.closeSync(fd);
      model.set(index + 1, files);
      const expected = ['head', ...[...model.keys()].map((generation) => `${generation}.manifest`), ...needed()];
      if (listing(folder.path).join() !== expected.sort().join()) return false;
    }
    return true;
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 15 }));
});

t.test('a manifest on an outdated parent, or with a file that is gone, is refused', async (t) => {
  const root = temporary(t);
  await run(root, 1);
  const folder = cacheIn(root, 'a');
  const attempt = (change) => writing(folder, (commit, lock) => commit.stageManifest(lock, { files: [], keeps: [], ...change }));
  await t.rejects(attempt({ generation: 1 }), { code: 'LOCKED' });
  await t.rejects(attempt({ generation: 2, files: ['gone.seg'] }), { code: 'CACHE_DAMAGED' });
  t.same([await reopen(root, 'a'), litter(root)], [1, []]);
});

t.test('a failed database commit is settled by asking the database', async (t) => {
  const root = temporary(t);
  await run(root, 1);
  const decision = { token: 't', target: 'dw#dim', commit: () => Promise.reject(new Error('connection lost')) };
  await t.rejects(run(root, 2, { decision: { ...decision, decided: async () => false } }), { message: /^connection lost$/ });
  t.same([await reopen(root, 'a'), litter(root)], [1, []]);
  await run(root, 3, { decision: { ...decision, decided: async () => true } });
  await t.rejects(run(root, 4, { decision }), { code: 'IO', message: /not known.*dw#dim.*connection lost.*--target/ });
  await t.rejects(reopen(root, 'a'), { code: 'CACHE_MISMATCH' });
  t.equal(await reopen(root, 'a', { snapshot: true }), 3);
  t.same([await reopen(root, 'a', { decided: async () => true }), await reopen(root, 'b'), outputOf(root)], [4, 4, 4]);
});

t.test('clearing leaves nothing of the cache', async (t) => {
  const root = temporary(t);
  await run(root, 1, { names: ['a'], output: null });
  fs.writeFileSync(cacheIn(root, 'a').pathOf('head'), 'junk');
  await writing(cacheIn(root, 'a'), (_, lock) => lock.folder.remove(lock));
  t.same(listing(root), ['cachedir']);
});

t.test('modes do not depend on the umask', { skip: process.platform === 'win32' }, async (t) => {
  const cases = [
    [0, undefined, ['600', '700']],
    [0o077, 0o640, ['640', '750']],
    [0o077, 0o666, ['666', '777']],
  ];
  for (const [umask, fileMode, expected] of cases) {
    const root = temporary(t);
    const before = process.umask(umask);
    await run(root, 1, { fileMode, output: null }).finally(() => process.umask(before));
    t.same([...new Set(listing(root).map((path) => (fs.statSync(join(root, path)).mode & 0o777).toString(8)))].sort(), expected);
  }
});
