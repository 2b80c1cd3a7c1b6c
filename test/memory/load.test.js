import t from 'tap';
import { scratch } from '../support/command.js';
import { LEAST, TINY, jobWith, lines, seeded } from './support.js';

const DIMENSION = { cache: 'dim', key: ['id'], surrogateKey: 'sk', create: true, rejects: 'bad.csv', maxRejects: '100%' };

/** Makes each night's load with no limit and with one, and compares all that they leave. Returns the tags of the last night. */
function sameUnderLimit(t, nights, { stage, whole, piped }) {
  const [free, limited] = [false, true].map((limits) => {
    const dir = scratch(t);
    const left = nights.map(({ rows, ...options }, night) => {
      dir.table('in.csv', rows);
      const load = { ...DIMENSION, at: `2026-03-0${night + 1}`, ...options };
      const call = jobWith(dir, limits ? stage : undefined, { input: piped ? '-' : 'in.csv', stages: [{ load }], output: 'out.csv' });
      dir.run(limits && whole ? `${call} --memory ${whole}` : call, { input: piped ? dir.read('in.csv') : '' }).ok();
      return dir.read('out.csv') + dir.read('bad.csv');
    });
    if (limits) dir.run('cache verify dim').ok();
    return { dir, left: [...left, dir.run('cache export dim').ok().stdout] };
  });
  t.same(
    limited.left.map((text, i) => text === free.left[i]),
    free.left.map(() => true),
    'the limit changes nothing',
  );
  return { tags: new Set(limited.dir.read('out.csv').match(/[A-Z]+$/gm)), rejects: limited.dir.rows('bad.csv').length };
}

/** An extract in which some keys change, go, or come twice: now alike and now not. */
function extract(size, night) {
  const random = seeded(night);
  return lines('id,city', size, (i) => {
    const id = random(20) === 0 ? random(size * 1.1) : (i * (night === 1 ? 1 : 7919)) % size;
    return `k${id},${random(10) === 0 ? `new town ${night}` : `town ${id}`}`;
  });
}

const ALL_TAGS = new Set(['INSERT', 'UPDATE', 'UNCHANGED', 'DELETE']);

t.test('full loads with history against a swept cache', async (t) => {
  const nights = [1, 2, 3].map((night) => ({ rows: extract(4000, night), history: true, full: true }));
  const { tags, rejects } = sameUnderLimit(t, nights, { stage: TINY });
  t.same(tags, ALL_TAGS);
  t.ok(rejects > 0, 'rows that contradict each other are still found');
});

t.test('a feed of changes with late rows and deletes against a swept cache', async (t) => {
  const random = seeded(5);
  const change = () => `k${random(2) ? random(30) : random(3000)},town ${random(3)},2026-02-${10 + random(18)},${random(9) ? 'U' : 'D'}`;
  const nights = [1, 2].map(() => ({ rows: lines('id,city,day,op', 4000, change), history: true, timeColumn: 'day', opColumn: 'op' }));
  t.same(sameUnderLimit(t, nights, { stage: TINY }).tags, ALL_TAGS);
});

t.test('more keys than the process can remember, from a pipe, so that the sweep begins part of the way in', async (t) => {
  const nights = [1, 2].map((night) => ({ rows: extract(130_000, night), history: true, full: true }));
  t.same(sameUnderLimit(t, nights, { whole: LEAST, piped: true }).tags, ALL_TAGS);
});

t.test('every row changes, in another order, so that the log is sorted on disk and the segments are merged', async (t) => {
  const size = 150_000;
  const nights = [1, 7919].map((step) => ({ rows: lines('id,city', size, (i) => `k${(i * step) % size},town ${step}`) }));
  t.same(sameUnderLimit(t, nights, { whole: LEAST }).tags, new Set(['UPDATE']));
});

t.test('extracts in the order of the cache are followed, until they leave that order or change too much', async (t) => {
  const size = 100_000;
  const random = seeded(6);
  const nightOf = (night, { id = (i) => i, changes = (i) => i % 40 === night }) => ({
    history: true,
    full: true,
    rows: lines('id,city', size, (i) => {
      const key = random(300) === 0 ? random(size * 1.1) : id(i);
      return `k${key},${(changes(i) ? `town ${night}` : 'town').padEnd(key % 9000 === 0 ? 9000 : 50, '.')}`;
    }).filter((_, line) => line < night * 1000 || line > night * 1000 + 30),
  });
  const nights = [
    nightOf(1, {}),
    nightOf(2, {}),
    nightOf(3, { id: (i) => (i < size / 4 ? i : size / 4 + ((i * 7919) % (size * 0.75))) }),
    { ...nightOf(4, { changes: (i) => i > size / 4 }), onDuplicate: 'first' },
  ];
  t.same(sameUnderLimit(t, nights, { whole: LEAST }).tags, ALL_TAGS);
});

t.test('an extract that is followed needs no spill', async (t) => {
  const dir = scratch(t);
  const night = (city) => lines('id,city', 80_000, (i) => `k${i},${(i % 100 ? 'town' : city).padEnd(100, '.')}`);
  dir.table('in.csv', night('old'));
  dir.run('load in.csv --cache dim --key id -o out.csv').ok();
  dir.table('in.csv', night('new'));
  const env = { TMPDIR: dir.path('absent'), TEMP: dir.path('absent') };
  t.equal(dir.run(`load in.csv --cache dim --key id --full --emit changes --memory ${LEAST}`, { env }).rows.length, 800);
});

t.test('--on-duplicate with more keys than the process can remember', async (t) => {
  const nights = ['first', 'last'].map((onDuplicate, night) => ({ rows: extract(100_000, night + 1), full: true, onDuplicate }));
  t.same(sameUnderLimit(t, nights, { whole: LEAST, piped: true }), { tags: ALL_TAGS, rejects: 0 });
});
