// Bundling turns a module's constants into variables, which the hot loops would have to load and check at every use.
// esbuild inlines none from a file that has imports, so this plugin puts the numbers in their place first.
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { runInThisContext } from 'node:vm';
import { transform } from 'esbuild';

const NUMERIC_CONSTANT = /^(export )?const ([A-Z][A-Z_]*) = ((?:0x[\da-f]+|[\d _e.*<|()+-])+);$/gm;
const NAMED_IMPORT = /^import \{([^}]*)\} from '(\.[^']*)\.js';$/gm;
const WHOLE_IMPORT = /^import \* as (\w+) from '(\.[^']*)\.js';$/gm;

function constantsIn(path) {
  const declarations = [...readFileSync(path, 'utf8').matchAll(NUMERIC_CONSTANT)];
  return new Map(declarations.map(([, , name, expression]) => [name, String(runInThisContext(expression))]));
}

/** `define` replaces only names that nothing declares, so their declarations and imports are taken out. */
async function inlined(path) {
  const offeredBy = (from) => constantsIn(resolve(dirname(path), `${from}.ts`));
  const constants = constantsIn(path);
  let source = readFileSync(path, 'utf8')
    .replace(NUMERIC_CONSTANT, (_, exported, name) => (exported ? `const ${name}$ = ${name}; export { ${name}$ as ${name} };` : ''))
    .replace(NAMED_IMPORT, (_, list, from) => {
      const offered = offeredBy(from);
      const names = list.split(',').map((name) => name.trim());
      for (const name of names) if (offered.has(name)) constants.set(name, offered.get(name));
      return `import { ${names.filter((name) => !offered.has(name))} } from '${from}.js';`;
    });
  for (const [, module, from] of source.matchAll(WHOLE_IMPORT)) {
    for (const [name, value] of offeredBy(from)) source = source.replace(new RegExp(`\\b${module}\\.${name}\\b`, 'g'), `(${value})`);
  }
  const define = Object.fromEntries(constants);
  return (await transform(source, { loader: 'ts', target: 'node20', sourcefile: path, define, tsconfigRaw })).code;
}

const tsconfigRaw = readFileSync('tsconfig.json', 'utf8');

export const inlineConstants = {
  name: 'inline-constants',
  setup: (builder) => builder.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({ contents: await inlined(path) })),
};
