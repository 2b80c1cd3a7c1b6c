// The sorter drafts the commonest changes from bytes to bytes. Each draft must be what the rules would have made of its row.
import assert from 'node:assert/strict';
import t from 'tap';
import { load } from '../../.build/lib/index.js';
import { Drafter } from '../../.build/lib/stages/load/drafter.js';
import { DATED, Dimension, HISTORY, day, dice, tableOf } from './support.js';

const RUNS = Number(process.env.FUZZ_RUNS ?? 10);

// Only the modules are changed. The bundle, which a Dimension uses by default, goes on drafting.
Drafter.prototype.insert = Drafter.prototype.update = () => false;

const DETAILS = { oldValues: true, changedColumns: true };
const SHAPES = {
  plain: {},
  'keys and details': { surrogateKey: 'sk', create: true, ...DETAILS },
  'nulls that keep': { ignoreNull: ['v'], fixed: ['name'], ignore: ['at'] },
  dated: { timeColumn: 'at', emit: 'changes' },
  history: { ...HISTORY, ignore: ['at'], ...DETAILS },
  'history with no keys': { history: true, create: true, ignore: ['at'], ignoreNull: ['v'], openEnd: '9999-12-31', endInclusive: true },
  'history of type 1 and 2': { ...HISTORY, columns: ['name', 'v'], overwrite: ['name'], firstValidFrom: day(0), ...DETAILS },
  'dated history': { ...DATED, firstValidFrom: day(3), endInclusive: true },
  'full dated history': { ...DATED, full: true, maxDelete: '100%', select: ['_tag', 'sk', 'id'] },
};

function extract({ below, chance, pick, shuffled }, night) {
  const row = (key) => ({
    op: chance(5) ? 'D' : 'U',
    id: `k${key}`,
    v: pick(['A', 'A', 'A', 'B', '', 'long '.repeat(60)]),
    name: chance(90) ? 'm' : 'n',
    at: day(night * 2 - (chance(85) ? 0 : below(5))),
  });
  const keys = Array.from({ length: 20 * night }, (_, key) => key).filter(() => chance(85));
  return tableOf(['op', 'id', 'v', 'name', 'at'], shuffled([...keys, ...keys.filter(() => chance(10))]).map(row));
}

for (const [title, shape] of Object.entries(SHAPES)) {
  t.test(title, async (t) => {
    for (let seed = 0; seed < RUNS / 10; seed++) {
      const random = dice(seed);
      const options = { ...shape, opColumn: 'op', rejects: true, maxRejects: '100%' };
      const both = [new Dimension(t, options), new Dimension(t, options, load)];
      for (let night = 1; night <= 7; night++) {
        const table = extract(random, night);
        const results = [];
        for (const dimension of both) {
          const { text, stats } = await dimension.load(table, { at: day(night * 2 + 1) });
          const { inserted, updated, unchanged, deleted, changedColumns } = stats.stages[0];
          const counts = [inserted, updated, unchanged, deleted, changedColumns, stats.caches[0].rows];
          results.push([text, counts, dimension.rejected, (await dimension.export()).text]);
        }
        assert.deepEqual(results[0], results[1], `seed ${seed}, night ${night}`);
      }
      t.pass(`seed ${seed}`);
    }
  });
}

t.test('the first change to an adopted key numbers all its versions', async (t) => {
  const d = new Dimension(t, { history: true });
  const from = `id,v,valid_from,valid_to,is_current,version / k,A,${day(1)},${day(2)},f,0 / k,B,${day(2)},,t,2`;
  await d.load('id,v', { from, at: day(3) });
  await d.load('id,v / k,C', { at: day(4) });
  t.equal((await d.export()).show('v,is_current,version'), 'v,is_current,version\nA,false,1\nB,false,2\nC,true,3\n');
});
