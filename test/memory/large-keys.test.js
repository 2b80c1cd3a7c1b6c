// Lookups that no sweep can serve: with no key, with keys of many rows, and with large rows.
import t from 'tap';
import { scratch } from '../support/command.js';
import { LEAST, lines, peakOf, seeded } from './support.js';

const RANGES = '--type low:integer,high:integer --return tier';

t.test('a range index that cannot fit is refused, with its size', async (t) => {
  const dir = scratch(t);
  dir.table(
    'ref.csv',
    lines('low,high,tier', 150_000, (i) => `${i * 10},${i * 10 + 9},t${i}`),
  );
  dir.table('in.csv', ['x', '25']);
  const call = `lookup in.csv --from ref.csv --on x>=low,x<=high ${RANGES} -o out.csv`;
  const stderr = /150000 rows of ref.csv by range .* takes 11MB, and --memory leaves \dMB; raise --memory/;
  t.match(dir.run(`${call} --memory ${LEAST}`), { status: 1, stderr });
  t.notOk(dir.exists('out.csv'));
  dir.run(`${call} --memory 140MB`).ok();
  t.same(dir.rows('out.csv'), [{ x: '25', tier: 't2' }]);
});

t.test('a range index that does not fit on every thread is built on one', async (t) => {
  const dir = scratch(t);
  dir.table(
    'ref.csv',
    lines('low,high,tier', 600_000, (i) => `${i * 2},${i * 2},${i % 7}`),
  );
  dir.table('in.csv', ['x', '16', 'oops', '17']);
  const result = dir.run(`lookup in.csv --from ref.csv --on x>=low,x<=high ${RANGES} --rejects bad.csv --memory 220MB --threads 2`);
  t.same(result.column('tier'), ['1', '']);
  t.match(result.stderr, /1 matched, 1 missed/);
  t.match(dir.rows('bad.csv'), [{ x: 'oops', _line: '3' }]);
});

t.test('the indexes of many small keys take turns', async (t) => {
  const dir = scratch(t);
  const random = seeded(1);
  dir.table(
    'ref.csv',
    lines('id,low,high,tier', 60_000, (i) => `${i % 6000},${Math.floor(i / 6000)},${Math.floor(i / 6000)},${i}`),
  );
  dir.table(
    'in.csv',
    lines('id,x', 15_000, () => `${random(6000)},${random(10)}`),
  );
  const { rows } = dir.run(`lookup in.csv --from ref.csv --on id,x>=low,x<=high ${RANGES} --memory ${LEAST}`);
  t.ok(rows.length === 15_000 && rows.every(({ id, x, tier }) => Number(tier) === x * 6000 + Number(id)));
});

t.test('results far larger than the input are made a few rows at a time', async (t) => {
  const dir = scratch(t);
  const text = (key) => `${key}`.repeat(20_000);
  dir.table(
    'wide.csv',
    lines('id,text', 5, (i) => `${i},${text(i)}`),
  );
  dir.table(
    'long.csv',
    lines('id,text', 1000, (i) => `${i % 5},${text(i % 5).slice(0, 100)}`),
  );
  dir.table(
    'in.csv',
    lines('n,id', 6000, (i) => (i % 1000 === 7 ? 'a,b,c' : `${i},${i % 5}`)),
  );
  for (const [from, matches] of [
    ['wide.csv', 1],
    ['long.csv --on-multiple all', 200],
  ]) {
    const peak = peakOf(dir, `lookup in.csv --from ${from} --on id --rejects bad.csv -o out.csv --memory 128MB`);
    t.ok(peak < 160e6, `120 MB of results from ${from} take ${peak} bytes`);
    const numbers = dir.read('out.csv').match(/^\d+/gm);
    t.ok(numbers.length === 5994 * matches && numbers.every((n, i) => i === 0 || Number(n) >= Number(numbers[i - 1])));
    t.same(
      dir.rows('bad.csv').map((row) => Number(row._line)),
      [9, 1009, 2009, 3009, 4009, 5009],
    );
  }
});
