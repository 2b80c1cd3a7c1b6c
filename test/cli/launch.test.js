// The command and the library start from V8's code cache, and give the same results without it.
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync } from 'node:fs';
import t from 'tap';
import { scratch } from '../support/command.js';

/** Reports on standard output whether V8 took each code cache that it was given. */
const WATCH = `const vm = require('node:vm');
vm.Script = class extends vm.Script {
  constructor(...args) {
    super(...args);
    console.log(this.cachedDataRejected ? 'rejected' : 'cached');
  }
};`;

function copyOfDist(t) {
  const folder = scratch(t);
  cpSync(new URL('../../dist', import.meta.url), folder.path('dist'), { recursive: true });
  folder.write('watch.cjs', WATCH);
  folder.table('in.csv', ['id', '7']);
  folder.table('ref.csv', ['id,name', '7,seven']);
  folder.write(
    'use.mjs',
    `import { lookup } from './dist/index.cjs'; await lookup({ input: 'in.csv', from: 'ref.csv', on: 'id', output: '-' });`,
  );
  const node = (line) => execFileSync(process.execPath, ['-r', './watch.cjs', ...line.split(' ')], { cwd: folder.dir, encoding: 'utf8' });
  return { folder, node };
}

const ROWS = 'id,name\n7,seven\n';

for (const [bundle, line] of [
  ['command', 'dist/cli.cjs lookup in.csv --from ref.csv --on id --quiet'],
  ['library', 'use.mjs'],
]) {
  t.test(`the ${bundle}`, async (t) => {
    const { folder, node } = copyOfDist(t);
    t.equal(node(line), `cached\n${ROWS}`);
    t.equal(node(`--no-opt ${line}`), `rejected\n${ROWS}`, 'where V8 refuses the cache');
    folder.write(`dist/${bundle}.cjs`, folder.read(`dist/${bundle}.cjs`).replace(/^\/\/ ./, '// -'));
    t.equal(node(line), ROWS, 'where the cache is that of another build');
    rmSync(folder.path(`dist/${bundle}.cache`));
    t.equal(node(line), ROWS, 'with no cache');
  });
}
