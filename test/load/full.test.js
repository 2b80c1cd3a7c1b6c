import t from 'tap';
import { scratch } from '../support/command.js';

const ROWS = 60_000;

t.test('a full load finds what it lacks in a cache that is searched in ranges, whichever segment has a key last', async (t) => {
  const folder = scratch(t);
  const ids = Array.from({ length: ROWS }, (_, i) => i);
  const load = (keys, value, flags) => {
    folder.write('in.csv', `id,v,filler\n${keys.map((i) => `k${i},${value(i)},${'x'.repeat(400)}\n`).join('')}`);
    folder.run(`load in.csv --cache d --key id --select id,v,_tag --emit changes --threads 2 -o out.csv ${flags}`).ok();
    return folder.read('out.csv');
  };
  const latest = (i) => (i % 7 === 0 ? 'new' : 'old');
  const deletions = (keys) => `id,v,_tag\n${keys.map((i) => `k${i},${latest(i)},DELETE\n`).join('')}`;
  const without = (...lacking) => ids.filter((i) => !lacking.some((lacks) => lacks(i)));
  const scattered = (i) => i % 100 === 0 || i === ROWS - 1;
  const lone = (i) => i === 31_234;
  load(ids, () => 'old', '--quiet');
  load(
    without((i) => i % 7 !== 0),
    latest,
    '--quiet',
  );
  t.equal(load(without(scattered), latest, '--full'), deletions(ids.filter(scattered)));
  t.equal(load(without(scattered, lone), latest, '--full'), deletions([31_234]));
  t.equal(load(without(scattered, lone), latest, '--full'), deletions([]));
});
