// Builds dist/, which is what runs and ships. With --modules, builds .build/ instead: one file per source file, for tests.
import { chmodSync, cpSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { PISCINA_WORKER, bundledPackages, licences } from './bundled-packages.js';
import { writeCodeCaches } from './code-cache.js';
import { inlineConstants } from './inline-constants.js';
import { jobSchema } from './job-schema.js';

const shared = { platform: 'node', target: 'node20', logLevel: 'warning' };
const LAUNCHER = join('lib', 'launch.ts');

const parquetApart = {
  name: 'parquet-apart',
  setup(builder) {
    builder.onResolve({ filter: /^\.\/library\.js$/ }, ({ resolveDir }) =>
      resolveDir.endsWith('parquet') ? { path: './parquet.cjs', external: true } : undefined,
    );
  },
};

/** The Parquet packages are ES modules only, so they are bundled into a file that is loaded on demand. */
function buildParquet() {
  const entryPoints = ['lib/connectors/parquet/library.ts'];
  return build({ ...shared, entryPoints, outfile: 'dist/parquet.cjs', format: 'cjs', bundle: true });
}

/** One CommonJS file per entry point, because Node spends about a millisecond on every module that it loads. */
async function buildBundles(entryPoints) {
  await build({
    ...shared,
    entryPoints,
    outdir: 'dist',
    outExtension: { '.js': '.cjs' },
    format: 'cjs',
    bundle: true,
    packages: 'external',
    minifySyntax: true,
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': '__filename' },
    plugins: [inlineConstants, parquetApart, bundledPackages],
  });
  // For each `import fs from`, esbuild would make a getter for every function of the module, at every start.
  for (const file of Object.keys(entryPoints).map((name) => `dist/${name}.cjs`)) {
    writeFileSync(
      file,
      readFileSync(file, 'utf8').replace(/__toESM\((require\("node:(fs|path)"\)), 1\)/g, '{ __proto__: $1, default: $1 }'),
    );
  }
}

function buildLauncher(outfile, bundle, options) {
  const define = { BUNDLE: JSON.stringify(bundle) };
  const logOverride = { 'commonjs-variable-in-esm': 'silent' };
  return build({ ...shared, entryPoints: [LAUNCHER], outfile, format: 'cjs', define, logOverride, ...options });
}

async function buildDist() {
  await buildParquet();
  await buildBundles({
    command: 'lib/cli/main.ts',
    library: 'lib/index.ts',
    worker: 'workers/task.ts',
    sqlite: 'workers/sqlite.ts',
    piscina: PISCINA_WORKER,
  });
  await buildLauncher('dist/cli.cjs', './command.cjs', { banner: { js: '#!/usr/bin/env node' } });
  chmodSync('dist/cli.cjs', 0o755);
  // By this statement, which never runs, `import` learns the names that a CommonJS file exports.
  const [exported] = readFileSync('dist/library.cjs', 'utf8').match(/^0 && \(module\.exports = [^;]+;/m);
  await buildLauncher('dist/index.cjs', './library.cjs', { footer: { js: exported } });
  writeCodeCaches();
  writeFileSync('dist/job.schema.json', `${JSON.stringify(await jobSchema(), null, 2)}\n`);
  cpSync('lib/spark/lookstage_spark.py', 'dist/spark/lookstage_spark.py');
  writeFileSync('dist/LICENSES', licences());
}

async function buildModules() {
  const packages = join('lib', 'cache', 'folder', 'packages.ts');
  const sources = readdirSync('lib', { recursive: true })
    .map((file) => join('lib', file))
    .filter((file) => file.endsWith('.ts') && file !== packages && file !== LAUNCHER);
  const modules = { ...shared, outbase: '.', outdir: '.build', format: 'esm' };
  const banner = { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" };
  await build({ ...modules, entryPoints: sources });
  await build({ ...modules, entryPoints: [packages], bundle: true, plugins: [bundledPackages], banner });
}

await (process.argv.includes('--modules') ? buildModules() : buildDist());
