// Shards by the command alone, driven as the Spark launcher drives it. test/spark has the launcher's own tests.
import fc from 'fast-check';
import t from 'tap';
import { Batch } from '../../.build/lib/rows/batch.js';
import { GROUP } from '../../.build/lib/rows/keys.js';
import { ShardFinder } from '../../.build/lib/rows/shards.js';
import { scratch } from '../support/command.js';

const HISTORY = '--key id --history --surrogate-key sk --create';
const numbered = (count, value = 'a') => Array.from({ length: count }, (_, i) => `k${i},${value}`);

function shardsOf(rows, rules, count) {
  const batch = new Batch().reset(rules.length);
  for (const row of rows) batch.addRow(row, 0);
  const parts = rules.map((each, column) => ({ name: `c${column}`, column, rules: each }));
  const finder = new ShardFinder({ parts, matchNulls: false, seed: (Math.random() * 2 ** 31) | 0 }, count);
  finder.find(batch, 0, rows.length);
  return [...finder.numbers.subarray(0, rows.length)];
}

/** Writes in.1.csv and in.2.csv, the rows of each of two shards. */
function split(dir, lines) {
  dir.table('in.csv', ['id,v', ...lines]);
  const homes = dir.run('route in.csv --count 2 --key id').column('_shard');
  for (const n of ['1', '2']) dir.table(`in.${n}.csv`, ['id,v', ...lines.filter((_, i) => homes[i] === n)]);
}

const loadOf = (n, options) => `load in.${n}.csv --cache dim.${n} --shard ${n}/2 ${options}`;

function refused(t, result, status, message) {
  t.equal(result.status, status, result.call);
  t.match(result.stderr, message);
}

t.test('the shard of a key never changes, since stored shards depend on it', async (t) => {
  t.same(shardsOf([['C1'], ['C2'], ['a,b'], ['Straße'], [null]], [{}], 4096), [3419, 1324, 3307, 3691, 1309]);
  t.same(shardsOf([['42', '2026-03-01', 'é']], [{ type: 'integer' }, { type: 'date' }, { ignoreCase: true }], 4096), [250]);
});

t.test('keys that match share a shard, whatever the order of their parts', async (t) => {
  const rules = [{ type: 'decimal' }, { trim: true, ignoreCase: true }];
  fc.assert(
    fc.property(fc.nat(), fc.stringMatching(/^[a-z,"]{1,12}$/), fc.integer({ min: 1, max: 4096 }), (number, text, count) => {
      const [plain, other] = shardsOf(
        [
          [`${number}`, text],
          [`+0${number}.00`, ` ${text.toUpperCase()}\u00a0`],
        ],
        rules,
        count,
      );
      const [turned] = shardsOf([[text, `${number}`]], rules.toReversed(), count);
      return plain === other && plain === turned && plain >= 1 && plain <= count;
    }),
    { seed: 1 },
  );
  const sizes = [0, 0, 0, 0];
  for (const n of shardsOf(
    Array.from({ length: GROUP }, (_, i) => [`${i}`, `${i}`]),
    [{}, {}],
    4,
  ))
    sizes[n - 1]++;
  t.ok(Math.min(...sizes) > GROUP / 8, `the shards are about even: ${sizes}`);
});

t.test('a load and a lookup are routed alike, each by its own spelling', async (t) => {
  const dir = scratch(t);
  const days = Array.from({ length: 12 }, (_, i) => i + 10);
  dir.table('iso.csv', ['day', ...days.map((day) => `2026-03-${day}`)]);
  dir.table('local.csv', ['sold', ...days.map((day) => `${day}/03/2026`)]);
  dir.table('none.csv', ['day']);
  dir.run('load none.csv --cache days.1 --shard 1/5 --key day --type day:date').ok();
  const loaded = dir.run('route iso.csv --count 5 --key day --type day:date').rows;
  t.same(dir.run('route local.csv --cache days.1 --on sold=day --date-format DD/MM/YYYY').rows, loaded);
  t.equal(new Set(loaded.map((row) => row._key)).size, 12);
  refused(t, dir.run('route iso.csv --key day'), 2, /needs --count and --key/);
});

t.test('a shard refuses the keys of others, and another place', async (t) => {
  const dir = scratch(t);
  split(dir, numbered(8));
  dir.run(loadOf(1, HISTORY)).ok();
  const before = dir.files('cachedir');
  const stray = `load in.2.csv --cache dim.1 --shard 1/2 ${HISTORY} --rejects bad.csv`;
  refused(t, dir.run(stray), 1, /in.2.csv, line 2: the key "k\d" belongs to the shard 2\/2, not 1\/2/);
  refused(t, dir.run('lookup in.2.csv --cache dim.1 --shard 1/2 --on id --return sk --on-miss insert'), 1, /belongs to the shard 2\/2/);
  refused(t, dir.run('lookup in.2.csv --cache dim.1 --shard 1/2 --on id --return sk'), 1, /belongs to the shard 2\/2/);
  refused(t, dir.run(`load in.1.csv --cache dim.1 --shard 1/3 ${HISTORY}`), 4, /built with --shard 1\/2, and this call has --shard 1\/3/);
  refused(t, dir.run(`load in.1.csv --cache dim.1 ${HISTORY}`), 4, /this call has no --shard/);
  refused(t, dir.run('lookup in.csv --cache dim.1 --on id --return sk'), 4, /this call has no --shard/);
  refused(t, dir.run('shards dim --count 3 --run-id x'), 4, /has 2 shards, and this call has 3/);
  refused(t, dir.run(loadOf(1, `${HISTORY} --from in.csv --recache`)), 2, /--from cannot be used with --shard/);
  refused(t, dir.run('load in.csv --cache dim.3 --shard 3/2 --key id'), 2, /as in 3\/8/);
  t.same(dir.files('cachedir'), before);
});

t.test('surrogate keys are unique across shards, placeholders included, and come back after a rollback', async (t) => {
  const dir = scratch(t);
  split(dir, []);
  for (const n of [1, 2]) dir.run(loadOf(n, `${HISTORY} --at 2026-03-01`)).ok();
  split(dir, numbered(6));
  const insert = (n) => dir.run(`lookup in.${n}.csv --cache dim.${n} --shard ${n}/2 --on id --return sk --on-miss insert`).column('sk');
  const early = [1, 2].flatMap(insert);
  split(dir, numbered(20));
  const load = (n) => dir.run(loadOf(n, `${HISTORY} --at 2026-03-02`)).column('sk');
  const [first, second] = [load(1), load(2)];
  t.equal(new Set([...first, ...second]).size, 20);
  t.equal(new Set([...early, ...first, ...second]).size, 20, 'placeholders are filled in place');
  t.same([first[0], second[0]], ['1000000000001', '2000000000001']);
  dir.run('cache rollback dim.2').ok();
  t.same(load(2), second);
});

t.test('a load that reached only some shards keeps its time, and bars any other use', async (t) => {
  const dir = scratch(t);
  const prepare = (id) => dir.run(`shards dim --count 2 --run-id ${id}`);
  split(dir, numbered(8));
  for (const id of ['first', 'second']) {
    const { shards } = prepare(id).json;
    t.match(shards, [
      { cache: 'dim.1', shard: '1/2' },
      { cache: 'dim.2', shard: '2/2', at: shards[0].at },
    ]);
    const options = `${HISTORY} --run-id ${id} --at ${shards[0].at}`;
    dir.run(loadOf(2, options)).ok();
    refused(t, dir.run('shards dim'), 4, /not in step/);
    refused(t, prepare('other'), 4, new RegExp(`dim.2 stands at the run "${id}"`));
    t.equal(Date.parse(prepare(id).json.shards[0].at), Date.parse(shards[0].at));
    dir.run(loadOf(1, options)).ok();
  }
  dir.run(loadOf(1, `${HISTORY} --run-id third`)).ok();
  dir.run('cache rollback dim.1').ok();
  t.equal(dir.run('shards dim').json.shards.length, 2, 'a rollback puts them in step again');
  dir.run('cache clear dim.1 --force').ok();
  refused(t, prepare('fourth'), 4, /dim.1 has no load/);
});

t.test('of two attempts that meet, one commits and the other replays', async (t) => {
  const dir = scratch(t);
  split(dir, numbered(50));
  const results = await Promise.all([0, 1].map(() => dir.start(loadOf(1, `${HISTORY} --run-id x --at 2026-03-01 --wait 1m`)).result));
  t.same(results[0].rows, results[1].rows);
  t.equal(results.filter(({ stderr }) => /replayed/.test(stderr)).length, 1);
});

t.test('the guards count all shards, and only the deletes of --full', async (t) => {
  const dir = scratch(t);
  function judge(lines, load, guards) {
    split(dir, lines);
    for (const n of [1, 2]) dir.run(loadOf(n, `--key id --dry-run --run-id next --stats ${n}.json ${load}`)).ok();
    dir.write('trials.json', JSON.stringify([dir.json('2.json'), dir.json('1.json')]));
    return dir.run(`shards dim --count 2 --run-id next --trials trials.json ${guards}`);
  }
  split(dir, numbered(16));
  for (const n of [1, 2]) dir.run(loadOf(n, '--key id --at 2026-03-01')).ok();
  const full = '--full --max-delete 100%';
  refused(t, judge(numbered(5), full, '--full'), 1, /would delete 11 of 16 live rows/);
  const { shards } = dir.run('shards dim --count 2 --run-id next --trials trials.json --full --max-delete 11').json;
  t.same(
    shards.map(({ maxDelete }) => maxDelete),
    [1, 2].map((n) => dir.json(`${n}.json`).stages[0].deleted),
  );
  refused(t, judge([], full, '--full'), 1, /has no rows/);
  refused(t, judge(numbered(16, 'b'), '', '--max-update 15'), 1, /would make 16 updates/);
  t.match(judge(numbered(16, 'D'), `${full} --op-column v --evolve`, '--full').json.shards, [{ maxDelete: 0 }, { maxDelete: 0 }]);
  dir.write('trials.json', JSON.stringify([dir.json('1.json')]));
  refused(t, dir.run('shards dim --count 2 --run-id next --trials trials.json'), 2, /one dry run on each shard/);
});

t.test('cache info shows which shard a cache is', async (t) => {
  const dir = scratch(t);
  split(dir, numbered(10));
  dir.run(loadOf(2, HISTORY)).ok();
  t.match(dir.run('cache info dim.2').ok().stdout, /options .*--shard 2\/2/);
  t.equal(dir.run('cache info dim.2 --json').json.options.shard, '2/2');
});
