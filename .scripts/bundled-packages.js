// The packages whose code goes into dist/, because loading their many files would take a large part of a small run.
// All others stay in node_modules, and load when they are needed.
import { readFileSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const { resolve } = createRequire(import.meta.url);
const inPackage = (name, file) => join(dirname(resolve(`${name}/package.json`)), file);

const PARQUET = ['hyparquet', 'hyparquet-writer', 'hyparquet-compressors', 'fzstd'];
const ENTRIES = {
  // This build has no native addon and compiles no code at run time.
  msgpackr: fileURLToPath(import.meta.resolve('msgpackr/index-no-eval')),
  'proper-lockfile': resolve('proper-lockfile'),
  retry: resolve('retry'),
  hysnappy: fileURLToPath(import.meta.resolve('hysnappy')),
  piscina: resolve('piscina'),
  // The ES modules, of which only what is used need go in.
  yaml: inPackage('yaml', 'browser/index.js'),
};

export const PISCINA_WORKER = join(dirname(ENTRIES.piscina), 'worker.js');

/** An esbuild plugin. */
export const bundledPackages = {
  name: 'bundled-packages',
  setup(builder) {
    builder.onResolve({ filter: new RegExp(`^(${Object.keys(ENTRIES).join('|')})$`) }, ({ path }) => ({ path: ENTRIES[path] }));
    // lib/cache/folder/packages.ts says why proper-lockfile does without these two.
    builder.onResolve({ filter: /^graceful-fs$/ }, () => ({ path: 'node:fs', external: true }));
    builder.onResolve({ filter: /^signal-exit$/ }, ({ path }) => ({ path, namespace: 'nothing' }));
    builder.onLoad({ filter: /./, namespace: 'nothing' }, () => ({ contents: 'module.exports = () => {};' }));
    // piscina starts its threads from the worker.js beside it, which in dist/ has another name.
    builder.onLoad({ filter: /piscina.dist.index\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("'worker.js'", "'piscina.cjs'"),
    }));
  },
};

/** Their licences, which must go with their code. */
export function licences() {
  const licenceOf = (name) => {
    const folder = join('node_modules', name);
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name}\n\n${readFileSync(join(folder, file), 'utf8')}`;
  };
  return [...PARQUET, ...Object.keys(ENTRIES)].map(licenceOf).join('\n\n');
}
