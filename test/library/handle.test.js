import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { scratch } from '../support/command.js';
import { lookstage, numbered } from './support.js';

const { load, lookup, openCache } = lookstage;

async function opened(t, cacheDir, options) {
  const cache = await openCache('c', { cacheDir, ...options });
  t.teardown(() => cache.close());
  return cache;
}

const build = (cacheDir, from, on, options) => lookup({ input: [], from, on, cache: 'c', cacheDir, recache: true, ...options });

t.test('getAll agrees with a filter over the rows', async (t) => {
  const cacheDir = scratch(t).dir;
  const part = fc.constantFrom(null, '', 'a', 'a,', ',a', '"', 'é');
  const rows = fc.array(fc.record({ a: part, b: part, v: fc.option(fc.string({ unit: 'grapheme', size: 'medium' })) }), { minLength: 1 });
  await t.resolves(
    fc.assert(
      fc.asyncProperty(rows, fc.array(fc.tuple(part, part)), async (from, keys) => {
        await build(cacheDir, from, ['a', 'b']);
        const cache = await openCache('c', { cacheDir });
        const agrees = [...keys, ...from.map(({ a, b }) => [a, b])].every(([a, b]) => {
          const expected = JSON.stringify(from.filter((row) => a !== null && b !== null && row.a === a && row.b === b));
          return JSON.stringify(cache.getAll([a, b])) === expected && JSON.stringify(cache.getAll({ b, a })) === expected;
        });
        await cache.close();
        return agrees;
      }),
      { seed: 1, numRuns: 20 },
    ),
  );
});

t.test('getMany agrees with get, over many groups of keys, from disk and from memory', async (t) => {
  const cacheDir = scratch(t).dir;
  const rows = [...numbered(3000, (n) => ({ id: `k${n * 2}`, v: 'é'.repeat(n % 500 ? n % 7 : 20_000) }))];
  await load({ input: rows, key: ['id'], cache: 'c', cacheDir });
  await load({ input: [{ id: 'k2', v: 'later' }], key: ['id'], cache: 'c', cacheDir });
  const keys = [...numbered(1000, (n) => (n % 50 === 7 ? null : `k${(n * 1001) % 3000}`)), 'k2'];
  for (const options of [{ memory: '1KB' }, {}]) {
    const cache = await opened(t, cacheDir, options);
    const many = cache.getMany(keys.values());
    t.strictSame([many.filter(Boolean).length, many.at(-1)], [501, { id: 'k2', v: 'later' }]);
    t.equal(JSON.stringify(many), JSON.stringify(keys.map((key) => cache.get(key))));
    t.strictSame(cache.getMany([]), []);
  }
});

t.test('keys match as the cache was built, and doubt is an error', async (t) => {
  const cacheDir = scratch(t).dir;
  const from = [
    { n: '042', s: 'Ab', ['__proto__']: 'x' },
    { n: '7', s: 'c' },
    { n: '7', s: 'C' },
  ];
  await build(cacheDir, from, ['n', 's'], { type: { n: 'integer' }, ignoreCase: true });
  const cache = await opened(t, cacheDir);
  t.strictSame(cache.key, ['n', 's']);
  t.equal(JSON.stringify(cache.getMany([[42, 'AB'], { N: 42n, s: 'ab' }, [1, 'a']])), JSON.stringify([from[0], from[0], undefined]));
  t.throws(() => cache.get([7, 'c']), { code: 'DATA', message: /2 rows for the key "7", "c"; use getAll/ });
  t.throws(
    () =>
      cache.getMany([
        [42, 'ab'],
        [7, 'c'],
      ]),
    { code: 'DATA', message: /2 rows for the key "7", "c"/ },
  );
  t.throws(() => cache.get(['x', 'c']), { code: 'DATA', message: /"x" in column "n" is not an integer/ });
  for (const key of [42, [1, 2, 3], { n: 1 }, [1, () => {}]]) t.throws(() => cache.get(key), { code: 'USAGE' });
  t.throws(() => cache.getMany('ab'), { code: 'USAGE' });
  t.throws(() => cache.asOf([7, 'c'], '2026-01-01'), { code: 'CACHE_MISMATCH' });
});

t.test('a handle holds still beside a load, until refresh', async (t) => {
  const cacheDir = scratch(t).dir;
  const night = (at, city, more) => load({ input: [{ id: 1, city }], key: ['id'], history: true, cache: 'c', cacheDir, at, ...more });
  await night('2026-01-01', 'Oslo', { create: true });
  const cache = await opened(t, cacheDir);
  await night('2026-02-01', 'Rome');
  t.strictSame(new Set(cache.getMany(Array(200).fill(1)).map((row) => row.city)), new Set(['Oslo']));
  t.strictSame(await Promise.all([cache.refresh(), cache.refresh()]), [true, false]);
  t.has(cache.get(1), { city: 'Rome', valid_from: '2026-02-01T00:00:00Z', valid_to: null });
  t.strictSame(
    cache.getAll(1).map((row) => row.city),
    ['Oslo', 'Rome'],
  );
  const times = ['2025-12-31', '2026-01-31T23:59:59.999999999Z', new Date('2026-02-01')];
  t.strictSame(
    times.map((time) => cache.asOf(1, time)?.city),
    [undefined, 'Oslo', 'Rome'],
  );
  t.throws(() => cache.asOf(1, 'soon'), { code: 'DATA' });
  await cache.close();
  t.throws(() => cache.get(1), { code: 'USAGE', message: /closed/ });
  await t.rejects(cache.refresh(), { code: 'USAGE' });
});

t.test('a partial cache misses only the keys that it asked about', async (t) => {
  const cacheDir = scratch(t).dir;
  const from = (keys) => keys.filter(({ id }) => id !== '2').map(({ id }) => ({ id, v: 'x' }));
  await lookup({ input: [{ id: 1 }, { id: 2 }], from, on: ['id'], return: ['v'], cache: 'c', version: '1', cacheDir });
  const cache = await opened(t, cacheDir);
  t.strictSame(cache.getMany([1, 2]), [{ id: '1', v: 'x' }, undefined]);
  t.throws(() => cache.get(3), { code: 'CACHE_MISSING', message: /partial/ });
});

t.test('a cache moves into memory as far as it may, and damage never gives a wrong row', async (t) => {
  const folder = scratch(t);
  const ids = [...numbered(50_000, String)];
  await build(
    folder.dir,
    ids.map((id) => ({ id, v: id.padStart(200, '-') })),
    ['id'],
  );
  const isRight = (cache) => (id) => cache.get(id).v === id.padStart(200, '-');
  const [resident, paged] = [await opened(t, folder.dir), await opened(t, folder.dir, { memory: '1KB' })];
  t.ok(ids.every(isRight(resident)) && ids.every(isRight(paged)));

  const file = folder.path(folder.files().find((name) => name.endsWith('.rows')));
  writeFileSync(file, readFileSync(file).fill('+', 500_000, 500_001));
  const damaged = await opened(t, folder.dir);
  const outcomes = new Set(
    ids.map((id) => {
      try {
        return isRight(damaged)(id);
      } catch (error) {
        return error.code;
      }
    }),
  );
  t.strictSame(outcomes, new Set([true, 'CACHE_DAMAGED']));
  truncateSync(file);
  t.ok(ids.every(isRight(resident)));
  t.throws(() => paged.get('1'), { code: 'CACHE_DAMAGED' });
});
