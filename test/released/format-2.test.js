// Caches that a released lookstage wrote must open, whole, in every later one. A failure here needs a migration, never a new fixture.
import { cpSync } from 'node:fs';
import t from 'tap';
import { lookstage } from '../library/support.js';
import { csv, scratch } from '../support/command.js';
import { LOADS, LONG_NOTE, MEMOIZED, PRODUCTS } from './samples.js';

const HISTORY = 'load - --cache history --key id --history --surrogate-key sk --overwrite phone';

function released(t) {
  const folder = scratch(t);
  cpSync(new URL('../../fixtures/format-2', import.meta.url), folder.path('cachedir'), { recursive: true });
  const run = (call, lines) => folder.run(call, { input: lines && `${lines.join('\n')}\n` });
  return { folder, run, output: (call, lines) => run(call, lines).ok().stdout };
}

t.test('every byte of every cache passes its check', async (t) => {
  const { run } = released(t);
  const names = run('cache list --json').json.map(({ name }) => name);
  t.same(names, ['adopted', 'history', 'memoized', 'partial', 'plain', 'range', 'sighted', 'static']);
  for (const name of names) t.equal(run(`cache verify ${name}`).status, 0, name);
});

t.test('a static cache has every row, and finds it by a typed and loosened key', async (t) => {
  const { output } = released(t);
  t.equal(output('cache export static'), `${PRODUCTS.join('\n')}\n`);
  t.equal(
    output('lookup - --cache static --on shop,sku --on-multiple all --matched ok', [
      'shop,sku',
      '1,tea',
      '+1, Jam',
      '-2,straße',
      '3,BARE',
      '2,tea',
    ]),
    csv(`
      shop,sku,note,ok
      1,tea,"green, loose",true
      +1, Jam,first,true
      +1, Jam,second,true
      -2,straße,${LONG_NOTE},true
      3,BARE,,true
      2,tea,,false`),
  );
});

t.test('a range cache finds each of its bands, and nothing in the gaps', async (t) => {
  const { run } = released(t);
  const bands = Array.from({ length: 300 }, (_, n) => n);
  const weights = bands.flatMap((n) => [n * 10 + 7.5, n * 10 + 7.51]);
  t.same(
    run('lookup - --cache range --on weight>=low,weight<=high --return band', ['weight', ...weights]).column('band'),
    bands.flatMap((n) => [`band ${n}`, '']),
  );
});

t.test('a partial cache has its rows and its miss, and does not guess at other keys', async (t) => {
  const { run, output } = released(t);
  t.equal(output('lookup - --cache partial --on id', ['id', 'a', 'gone', 'b']), 'id,name\na,name of a\ngone,\nb,name of b\n');
  t.equal(run('lookup - --cache partial --on id', ['id', 'c']).status, 4);
});

t.test('a dimension has every version, at its time', async (t) => {
  const { run, output } = released(t);
  t.equal(
    output('cache export history'),
    csv(`
      sk,id,town,phone,tier,valid_from,valid_to,is_current,version
      1,A,Ely,1,,2026-03-01T00:00:00Z,2026-03-02T00:00:00Z,false,1
      4,A,York,1,,2026-03-02T00:00:00Z,,true,2
      2,B,Rye,2,,2026-03-01T00:00:00Z,2026-03-02T00:00:00Z,false,1
      7,B,Deal,2,gold,2026-03-04T10:00:00.5Z,,true,2
      3,C,Hove,33,,2026-03-01T00:00:00Z,,true,1
      5,P,,,,,,true,1`),
  );
  const facts = [
    'A,2026-03-01',
    'A,2026-03-02',
    'B,2026-03-01',
    'B,2026-03-04T10:00:00.4Z',
    'B,2026-03-05',
    'C,2026-03-05',
    'P,1999-01-01',
  ];
  t.same(run('lookup - --cache history --on id --as-of at --return sk', ['id,at', ...facts]).column('sk'), [
    '1',
    '4',
    '2',
    '',
    '7',
    '3',
    '5',
  ]);
});

t.test('its runs can be listed, replayed and rolled back', async (t) => {
  const { run } = released(t);
  t.same(
    run('cache log history --json').json.map(({ kind }) => kind),
    ['load', 'load', 'placeholders', 'rollback', 'load'],
  );
  t.match(run(...LOADS.find(([call]) => call.includes('--run-id'))).rows, [{ id: 'B', sk: '7', _tag: 'INSERT' }]);
  run('cache rollback history --to 1').ok();
  t.same(
    run('cache export history').rows.map(({ sk, town, phone }) => [sk, town, phone].join()),
    ['1,Ely,1', '2,Rye,2', '3,Hove,3', '5,,'],
  );
});

t.test('its next load goes on with the keys and fills the placeholder', async (t) => {
  const { run } = released(t);
  const { rows } = run(`${HISTORY} --at 2026-03-05`, ['id,town,phone,tier', 'A,York,1,', 'C,Ely,33,', 'P,Rye,5,']);
  t.same(
    rows.map(({ sk, _tag }) => `${sk} ${_tag}`),
    ['4 UNCHANGED', '8 UPDATE', '5 UPDATE'],
  );
});

t.test('a dimension without history has its live rows', async (t) => {
  const { run, output } = released(t);
  t.equal(output('cache export plain'), 'sk,id,town\n1,01,York\n3,3,Hove\n');
  t.same(run('lookup - --cache plain --on id --return sk', ['id', '1', '2', '003']).column('sk'), ['1', '', '3']);
});

t.test('the times at which rows were seen unchanged still place a late row', async (t) => {
  const { run } = released(t);
  t.equal(run('cache export sighted').rows.filter(({ town }) => town === 'Ely').length, 300);
  run('load - --cache sighted --key id --history --time-column seen', ['id,town,seen', 'K299,Rye,2026-03-02T12:00:00Z']).ok();
  const versions = run('cache export sighted').rows.filter(({ id }) => id === 'K299');
  t.same(
    versions.map(({ town, seen }) => `${town} ${seen}`),
    ['Ely 2026-03-01', 'Rye 2026-03-02T12:00:00Z', 'Ely 2026-03-03'],
  );
});

t.test('an adopted table keeps its own columns and spellings', async (t) => {
  t.equal(
    released(t).output('cache export adopted'),
    csv(`
      sk,id,town,eff,end,cur
      7,A,Ely,2020-01-01,2020-12-31,N
      9,A,Rye,2021-01-01,9999-12-31,Y
      -1,unknown,,1900-01-01,9999-12-31,Y
      10,B,Hove,2026-01-01T00:00:00Z,9999-12-31,Y`),
  );
});

t.test('memoized results come back without a call', async (t) => {
  const cacheDir = released(t).folder.path('cachedir');
  const remembered = lookstage.memoize(async () => 'called', { cache: 'memoized', inputs: ['n'], cacheDir });
  t.strictSame(await Promise.all(MEMOIZED.map((_, n) => remembered({ n }))), MEMOIZED);
});
