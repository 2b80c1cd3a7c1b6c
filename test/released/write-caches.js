// node test/released/write-caches.js FOLDER: writes the sample caches of a new format version. Those of a released one never change.
import { cpSync } from 'node:fs';
import { createRequire } from 'node:module';
import { scratch } from '../support/command.js';
import { LOADS, MEMOIZED, PRODUCTS, seenOn } from './samples.js';

const { lookup, memoize } = createRequire(import.meta.url)('../../dist/index.cjs');
let cleanUp;
const folder = scratch({ teardown: (action) => (cleanUp = action) });
const cacheDir = folder.path('cachedir');
// Rows come on standard input, so that no manifest holds a path.
const run = (call, lines) => folder.run(call, { input: lines && `${lines.join('\n')}\n` }).ok();

run('cache build static --from - --key shop,sku --type shop:integer --trim --ignore-case', PRODUCTS);

const bands = Array.from({ length: 300 }, (_, n) => `${n * 10},${n * 10 + 7.5},band ${n}`);
folder.table('one.csv', ['weight', '1']);
run('lookup one.csv --from - --cache range --on weight>=low,weight<=high --type low:decimal,high:decimal', ['low,high,band', ...bands]);

const from = (keys) => keys.filter(({ id }) => id !== 'gone').map(({ id }) => ({ id, name: `name of ${id}` }));
for (const ids of [['a', 'gone'], ['b']]) {
  const input = ids.map((id) => ({ id }));
  await lookup({ input, from, on: ['id'], return: ['name'], cache: 'partial', version: '1', cacheDir, output: folder.path('out.csv') });
}

for (const [call, lines] of LOADS) run(call, lines);

for (const day of [1, 2, 3]) run(`load - --cache sighted --key id --history --time-column seen --create`, seenOn(day));

folder.table('table.csv', [
  'sk,id,town,eff,end,cur',
  '-1,unknown,,1900-01-01,9999-12-31,Y',
  '7,A,Ely,2020-01-01,2020-12-31,N',
  '9,A,Rye,2021-01-01,9999-12-31,Y',
]);
run(
  `load - --cache adopted --key id --history --surrogate-key sk --from table.csv --at 2026-01-01 --open-end 9999-12-31
    --current-flag Y,N --end-inclusive --history-columns valid_from=eff,valid_to=end,is_current=cur,version=`,
  ['id,town', 'B,Hove'],
);

const remembered = memoize(async ({ n }) => MEMOIZED[n], { cache: 'memoized', inputs: ['n'], cacheDir });
for (const n of MEMOIZED.keys()) await remembered({ n });
await remembered.flush();

cpSync(cacheDir, process.argv[2], { recursive: true });
await cleanUp();
