// Writers that cannot tell whether a key will come again, with more keys than the least limit lets them remember.
import t from 'tap';
import { scratch } from '../support/command.js';
import { LEAST, TINY, jobWith, lines, seeded } from './support.js';

const HISTORY = '--cache dim --key id --history --surrogate-key sk';

/** Does the work with no limit and with the least, and returns what it yields, which must be the same. */
function sameUnderLimit(t, work) {
  const [free, limited] = ['', ` --memory ${LEAST}`].map((limit) => {
    const dir = scratch(t);
    const result = work(dir, (call) => dir.run(call + limit));
    const files = dir.files('cachedir').filter((name) => name.endsWith('.dim'));
    return { result, table: dir.run(`cache export dim${limit}`).ok().stdout, files: files.length };
  });
  t.ok(limited.result === free.result && limited.table === free.table, 'the limit changes nothing');
  t.equal(limited.files, free.files, 'no layer stays in the cache');
  return limited;
}

/** Two versions of each key, far apart and in either order. One surrogate key in 50 is below 1, and half are beyond any bitmap. */
function versions(keys) {
  return lines('sk,id,city,valid_from,valid_to', keys * 2, (i) => {
    const id = (i * 7919) % keys;
    const sk = i % 50 === 0 ? -i : i % 2 ? i : 2 ** 40 + i;
    return `${sk},k${id},town ${i},${i < keys === (id % 2 === 0) ? '2020-01-01,2021-01-01' : '2021-01-01,'}`;
  });
}

t.test('adopting a table with history', async (t) => {
  const { table } = sameUnderLimit(t, (dir, run) => {
    dir.table('old.csv', versions(90_000));
    dir.table('in.csv', ['id,city', 'k1,moved', 'new,town']);
    return run(`load in.csv ${HISTORY} --from old.csv --at 2026-03-01`).ok().stdout;
  });
  t.equal(table.match(/\n/g).length, 1 + 180_000 + 2);
});

t.test('a fault is found though its other half has gone to disk', async (t) => {
  const dir = scratch(t);
  dir.table('in.csv', ['id,city']);
  const refusal = (rows, more = '') => {
    dir.table('old.csv', rows);
    return dir.run(`load in.csv ${HISTORY} --from old.csv --memory ${LEAST} ${more}`).stderr;
  };
  const sound = versions(30_000);
  t.match(refusal([...sound, `${2 ** 40 + 2},other,a,2020-01-01,`]), /line 60002: the surrogate key 1099511627778 stands on a second row/);
  t.match(refusal([...sound, '99999,k7919,a,2022-01-01,']), /line 60002: the version of the key "k7919" .* overlaps/);
  const flagged = lines('sk,id,city,valid_from,is_current', 40_000, (i) => `${i + 1},k${i},a,2020-01-01,${i !== 5}`);
  t.match(refusal(flagged, '--history-columns valid_to='), /the key "k5" .* is not current, and nothing says when it ended/);
});

t.test('a rollback gives every row its key back', async (t) => {
  sameUnderLimit(t, (dir, run) => {
    const load = (night) => run(`load ${night}.csv ${HISTORY} --create --at 2026-03-0${night}`).ok().stdout;
    [20_000, 50_000, 40_000].forEach((size, n) =>
      dir.table(
        `${n + 1}.csv`,
        lines('id,city', size, (i) => `k${i},town ${n}`),
      ),
    );
    const before = [1, 2, 3].map(load);
    const undone = run('cache rollback dim --to 1 --json').json.changes;
    t.same(undone, { inserted: 0, updated: 20_000, deleted: 90_000 });
    t.ok(load(2) === before[1] && load(3) === before[2]);
    return run('cache changes dim').ok().stdout;
  });
});

t.test('each key gets one placeholder, in a swept cache', async (t) => {
  sameUnderLimit(t, (dir, run) => {
    const random = seeded(1);
    dir.table(
      'dim.csv',
      lines('id,city', 2000, (i) => `k${i},town`),
    );
    run(`load dim.csv ${HISTORY} --create --at 2026-03-01`).ok();
    dir.table(
      'in.csv',
      lines('id', 80_000, () => `k${random(60_000)}`),
    );
    const lookup = { cache: 'dim', on: ['id'], return: ['sk'], onMiss: 'insert' };
    run(jobWith(dir, TINY, { input: 'in.csv', stages: [{ lookup }], output: 'out.csv' })).ok();
    t.ok(run('lookup in.csv --cache dim --on id --return sk').ok().stdout === dir.read('out.csv'));
    return dir.read('out.csv');
  });
});
