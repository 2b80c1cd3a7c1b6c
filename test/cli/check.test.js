import t from 'tap';
import { readdirSync, statSync } from 'node:fs';
import { scratch } from '../support/command.js';

const lookup = (options) => [{ lookup: { on: ['id'], ...options } }];
const DIMENSION = { cache: 'dim', key: ['id'], history: true, surrogateKey: 'sk', create: true };
const LOAD = { input: 'customers.csv', stages: [{ load: DIMENSION }] };

function setUp(t, mappings, more) {
  const folder = scratch(t);
  folder.table('customers.csv', ['Customers as of March', 'id,name,city', 'C1,Alder,Leeds']);
  folder.table('orders.csv', ['order,id', '1,C1']);
  folder.write('job.json', JSON.stringify({ mappings, ...more }));
  return folder;
}

/** Every file and folder, with the size and time of the files. */
function listing(folder) {
  return readdirSync(folder.dir, { recursive: true })
    .sort()
    .map((name) => {
      const found = statSync(folder.path(name));
      return found.isFile() ? `${name} ${found.size} ${found.mtimeMs}` : name;
    });
}

function check(t, folder, flags = '') {
  const before = listing(folder);
  const result = folder.run(`run job.json --check ${flags}`);
  t.same(listing(folder), before, 'nothing is changed');
  return result;
}

t.test('it says what the run then does', async (t) => {
  const folder = setUp(
    t,
    [
      { ...LOAD, stages: [{ load: { ...DIMENSION, target: 'dw.sqlite#dim' } }], output: 'tagged.csv' },
      { input: 'orders.csv', stages: lookup({ from: 'customers.csv', cache: 'ref' }), output: 'out.csv' },
    ],
    { stats: 'stats.json', report: 'run.html' },
  );
  const agrees = (statuses, flags = '') => {
    const said = [
      ...check(t, folder, flags)
        .ok()
        .stderr.matchAll(/would be (\w+)/g),
    ].map(([, status]) => status);
    folder.run(`run job.json ${flags}`).ok();
    t.same([said, folder.json('stats.json').caches.map(({ status }) => status)], [statuses, statuses]);
  };
  agrees(['built', 'built']);
  agrees(['reused', 'reused']);
  agrees(['reused', 'rebuilt'], '--recache');
  folder.table('customers.csv', ['id,name,city', 'C1,Alder,Lyon']);
  agrees(['reused', 'rebuilt']);
});

t.test('it follows columns through whatever earlier mappings would write', async (t) => {
  const readers = {
    'a file': [
      { ...LOAD, output: 'tagged.csv' },
      { from: 'tagged.csv', cache: 'ref' },
    ],
    'a dimension': [LOAD, { cache: 'dim' }],
    'a temporary cache': [{ ...LOAD, output: 'temp:t', key: ['id'] }, { from: 'temp:t' }],
    'a table': [{ ...LOAD, output: 'dw.sqlite#t' }, { from: 'dw.sqlite#t' }],
    'a query': [{ ...LOAD, output: 'tagged.csv' }, { from: { sql: 'select id, sk from t', tables: { t: 'tagged.csv' } } }],
  };
  for (const [name, [writer, options]] of Object.entries(readers)) {
    const job = (column) => setUp(t, [writer, { input: 'orders.csv', stages: lookup({ ...options, return: [column] }) }]);
    t.match(check(t, job('sk')), { status: 0, stderr: 'The job is valid. Nothing' }, name);
    t.match(check(t, job('skk')), { status: 2, stderr: 'has no column "skk"; the nearest is "sk"' }, name);
  }
});

t.test('it fails as the run would', async (t) => {
  const faults = [
    [2, /gone.csv does not exist/, { input: 'gone.csv' }],
    [2, /no column "town"/, { input: 'orders.csv', stages: lookup({ from: 'customers.csv' }), select: ['town'], output: 'out.csv' }],
    [1, /Cannot write nowhere.out.csv/, { input: 'orders.csv', output: 'nowhere/out.csv' }],
    [4, /no cache missing/, { input: 'orders.csv', stages: lookup({ cache: 'missing' }) }],
    [4, /give --create/, { ...LOAD, stages: [{ load: { ...DIMENSION, create: false } }] }],
    [4, /--evolve/, LOAD, { input: 'orders.csv', stages: [{ load: DIMENSION }] }],
    [4, /--on/, LOAD, { input: 'orders.csv', stages: lookup({ cache: 'dim', on: ['id=name'] }) }],
    [4, /dynamic/, LOAD, { input: 'orders.csv', stages: lookup({ cache: 'dim', from: 'customers.csv' }) }],
  ];
  for (const [status, cause, ...mappings] of faults) {
    const folder = setUp(t, mappings);
    const [checked, ran] = [check(t, folder), folder.run('run job.json')];
    t.strictSame([checked.status, ran.status], [status, status], JSON.stringify(mappings.at(-1)));
    t.match(checked.stderr, cause);
    t.match(ran.stderr, cause);
  }
});

t.test('it refuses an --at that goes back, unless that load is a replay', async (t) => {
  const night = (at, more) => ({ ...LOAD, stages: [{ load: { ...DIMENSION, at, ...more } }] });
  const goesBack = { status: 1, stderr: /--at 2026-03-01T00:00:00Z is before the last load of the cache dim, at 2026-03-02/ };
  const folder = setUp(t, [night('2026-03-02'), night('2026-03-01')]);
  const checked = (...mappings) => (folder.write('job.json', JSON.stringify({ mappings })), check(t, folder));
  t.match(check(t, folder), goesBack, 'behind an earlier mapping');

  const failing = [night('2026-03-01'), night('2026-03-02'), { input: 'ragged.csv' }];
  folder.table('ragged.csv', ['a,b', '1,2', '1,2,3']);
  checked(...failing).ok();
  t.equal(folder.run('run job.json').status, 1);
  t.equal(check(t, folder).status, 0, 'a failed job replays its loads');
  folder.table('ragged.csv', ['a,b', '1,2']);
  folder.run('run job.json').ok();
  t.match(check(t, folder), goesBack, 'behind the cache');

  checked(night('2026-03-03', { runId: 'third' }), night('2026-03-04')).ok();
  folder.run('run job.json').ok();
  t.equal(check(t, folder).status, 0, 'and so does a --run-id');
});

t.test('it names what it cannot know', async (t) => {
  const folder = setUp(t, [
    { input: '-', output: 'part1.csv' },
    { input: 'part*.csv', stages: lookup({ from: 'customers.csv' }) },
  ]);
  const { stderr } = check(t, folder).ok();
  t.match(stderr, /not checked, as standard input[^]*not checked, as part\*\.csv[^]*valid as far as it can be checked/);
});
