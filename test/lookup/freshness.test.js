// What a named static cache does with what it finds, for whole and partial caches alike.
import { closeSync, cpSync, openSync, rmSync, statSync, utimesSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { scratch } from '../support/command.js';
import { looked, sqliteTable } from './support.js';

const FIRST = 'id,state,v\na,live,1\n';
const SECOND = 'id,state,v\na,live,2\n';

function world(t, build) {
  const folder = scratch(t);
  const call = { input: [{ id: 'a' }], on: ['id'], return: ['v'], cache: 'c', cacheDir: folder.path('caches') };
  const from = folder.write('ref.csv', FIRST);
  const run = (more) => looked({ ...call, from, build, ...more });
  const outcome = async (more) => run(more).then(({ rows, cache }) => `${cache.status} ${rows[0].v}`);
  return { folder, from, run, outcome, standing: () => looked(call) };
}

for (const build of ['concurrent', 'sequential']) {
  await t.test(build, async (t) => {
    const test = (title, body) => t.test(title, (t) => body(t, world(t, build)));

    await test('no cache is built, and then reused with no pass over the source', async (t, { run, outcome, standing }) => {
      await t.rejects(standing(), { code: 'CACHE_MISSING' });
      t.equal(await outcome(), 'built 1');
      const { cache, stats } = await run();
      t.same([cache.status, stats.sources.length], ['reused', 1]);
    });

    await test('a change is seen even with equal size and time', async (t, { folder, from, outcome }) => {
      utimesSync(from, 1e9, 1e9);
      await outcome();
      utimesSync(folder.write('ref.csv', SECOND), 1e9, 1e9);
      t.equal(await outcome(), 'rebuilt 2');
      folder.write('ref.csv', SECOND);
      t.equal(await outcome(), 'reused 2', 'and equal bytes are no change');
    });

    await test('a database is asked for a checksum, or the version query', async (t, { folder, outcome }) => {
      const table = (rows) => ({ from: sqliteTable(folder.path('r.sqlite'), rows, ['id', 'v']) });
      t.equal(await outcome(table([{ id: 'a', v: '1' }])), 'built 1');
      t.equal(await outcome(table([{ id: 'a', v: '1' }])), 'reused 1');
      t.equal(await outcome(table([{ id: 'a', v: '2' }])), 'rebuilt 2');
      const versionQuery = 'select count(*) from ref';
      t.equal(await outcome({ ...table([{ id: 'a', v: '3' }]), versionQuery }), 'rebuilt 3');
      t.equal(await outcome({ ...table([{ id: 'a', v: '4' }]), versionQuery }), 'reused 3');
      await t.rejects(outcome(table([])), { code: 'DATA', message: /no rows.*--recache/ });
      t.equal(await outcome(table([{ id: 'b', v: '1' }])), 'rebuilt null');
    });

    await test('a source with no rows leaves the cache, unless --recache', async (t, { folder, outcome, standing }) => {
      await outcome();
      folder.write('ref.csv', 'id,state,v\n');
      await t.rejects(outcome(), { code: 'DATA', message: /no rows.*--recache/ });
      t.equal((await standing()).rows[0].v, '1');
      t.equal(await outcome({ recache: true }), 'rebuilt null');
    });

    await test('--refresh manual never looks at the source', async (t, { folder, from, outcome }) => {
      await outcome();
      folder.write('ref.csv', SECOND);
      t.equal(await outcome({ refresh: 'manual' }), 'reused 1');
      rmSync(from);
      t.equal(await outcome({ refresh: 'manual' }), 'reused 1');
    });

    await test('--ttl runs from the first build, whatever is asked later', async (t, { folder, outcome }) => {
      await outcome({ ttl: '1h' });
      folder.write('ref.csv', SECOND);
      await sleep(300);
      t.equal(await outcome({ ttl: '1h', input: [{ id: 'a' }, { id: 'new' }] }), 'reused 1');
      t.equal(await outcome({ ttl: '300ms' }), 'rebuilt 2');
    });

    await test('--version decides instead of the source', async (t, { folder, outcome }) => {
      await outcome({ version: 'x' });
      folder.write('ref.csv', SECOND);
      t.equal(await outcome({ version: 'x' }), 'reused 1');
      t.equal(await outcome({ version: 'y' }), 'rebuilt 2');
    });

    await test('another definition is refused, naming the difference', async (t, { folder, outcome }) => {
      await outcome();
      const others = [
        [{ from: folder.write('other.csv', SECOND) }, /other\.csv/],
        [{ null: 'NA' }, /--null/],
        [{ encoding: 'latin1' }, /--encoding/],
        [{ on: ['id=state'] }, /key "id"/],
        [{ type: ['v:integer'] }, /--type/],
        [{ where: ['state=live'] }, /--where/],
        [{ trim: true }, /--trim/],
        [{ ignoreCase: true }, /--ignore-case/],
        [{ matchNulls: true }, /--match-nulls/],
      ];
      for (const [more, message] of others) await t.rejects(outcome(more), { code: 'CACHE_MISMATCH', message });
      t.equal(await outcome({ from: folder.write('copy.csv', FIRST) }), 'reused 1', 'but not another source with equal bytes');
    });

    await test('names match in any case, and a refusal spells them as they were given', async (t, { folder, outcome }) => {
      const from = folder.write('mixed.csv', 'id,State,v,Rank\na,live,1,2\n');
      await outcome({ from, type: 'Rank:integer', where: 'State=live' });
      t.equal(await outcome({ from, type: 'RANK:integer', where: 'state=live' }), 'reused 1');
      await t.rejects(outcome({ from, type: 'Rank:float', where: 'State=live' }), { message: /--type Rank:integer, .* --type Rank:float/ });
      await t.rejects(outcome({ from, type: 'Rank:integer', where: 'State=Live' }), {
        message: /--where State=live, .* --where State=Live/,
      });
    });

    await test('--columns narrows it', async (t, { outcome }) => {
      t.equal(await outcome({ columns: ['v'] }), 'built 1');
      t.equal(await outcome({ input: [{ id: 'a' }, { id: 'new' }] }), 'reused 1');
      await t.rejects(outcome({ return: ['state'] }), { code: 'CACHE_MISMATCH', message: /--columns/ });
    });

    await test('damage is rebuilt from --from, and else refused', async (t, { folder, run, standing }) => {
      await run();
      const file = folder.path(folder.files('caches').find((name) => name.endsWith('.rows')));
      const fd = openSync(file, 'r+');
      writeSync(fd, 'XXXXXXXX', 24);
      closeSync(fd);
      await t.rejects(standing(), { code: 'CACHE_DAMAGED' });
      t.match(await run(), { rows: [{ v: '1' }], cache: { status: 'rebuilt', reason: /damaged/ } });
      t.match(await run(), { cache: { status: 'reused' } });
    });

    await test('with --recache the old cache serves until the new one is whole', async (t, { folder, outcome, standing }) => {
      await outcome();
      t.equal(await outcome({ recache: true }), 'rebuilt 1');
      folder.write('ref.csv', `${SECOND}ragged\n`);
      await t.rejects(outcome({ recache: true }), { code: 'DATA', message: /line 3/ });
      t.equal((await standing()).rows[0].v, '1');
    });

    await test('it is private, and works where its folder is copied', async (t, { folder, outcome }) => {
      await outcome();
      if (process.platform !== 'win32')
        t.same(
          folder.files('caches').filter((name) => statSync(folder.path(name)).mode & 0o077),
          [],
        );
      cpSync(folder.path('caches'), folder.path('moved'), { recursive: true });
      t.equal(await outcome({ cacheDir: folder.path('moved') }), 'reused 1');
    });
  });
}

t.test('a cache that is read as it stands keeps its key, types and matching', async (t) => {
  const folder = scratch(t);
  const call = { input: [{ id: 'A', at: '0' }], on: ['id'], cache: 'c', cacheDir: folder.dir };
  await looked({ ...call, from: folder.write('ref.csv', FIRST), ignoreCase: true });
  t.equal((await looked({ ...call, on: ['id', 'at<v'], type: ['v:text'] })).rows[0].v, '1');
  for (const more of [{ on: ['id=state'] }, { trim: true }, { type: ['v:integer'] }, { where: ['state=live'] }]) {
    await t.rejects(looked({ ...call, ...more }), { code: 'CACHE_MISMATCH' });
  }
});
