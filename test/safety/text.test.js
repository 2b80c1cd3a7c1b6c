// Names, parameters and data are never taken for paths, options or terminal commands.
import { call, must, skipSyncs } from './support.js';
import t from 'tap';
import { scratch } from '../support/command.js';

const NASTY = '\x1b[2J\x07\x9b\u202e';
const RAW = /[^\P{Cc}\n]|\u202e/u;

skipSyncs(t);

t.test('a cache name cannot leave the cache directory', async (t) => {
  const dir = scratch(t);
  dir.table('ref.csv', ['id,v', 'a,1']);
  dir.table('job.yaml', ['input: ref.csv', 'stages: [{ load: { cache: "${name}", key: [id] } }]']);
  const files = dir.files();
  for (const name of ['..', '../up', 'a/b', 'a\\b', dir.path('absolute'), '.hidden', 'C:x', 'dot.', `a${NASTY}`, 'x'.repeat(300)]) {
    const lines = [
      `cache build ${name} --from ref.csv --key id`,
      `cache clear ${name} --force`,
      `load ref.csv --key id --cache ${name} -o out.csv`,
      `lookup cache:${name} --from ref.csv --on id -o out.csv`,
      `run job.yaml --set name=${name}`,
    ];
    const results = [];
    for (const line of lines) results.push(await call(dir, line));
    t.same(
      results.filter(({ status, message }) => status !== 2 || RAW.test(message)),
      [],
      JSON.stringify(name.slice(0, 20)),
    );
  }
  t.same(dir.files(), files);
});

t.test('a parameter is a value: it adds no folder to a path, no key to a job and no clause to a query', async (t) => {
  const dir = scratch(t);
  dir.table('job/ref.csv', ['id,v', 'a,1']);
  dir.table('job/name.yaml', ['input: ref.csv', 'output: ./${part}.csv']);
  dir.table('job/sql.yaml', ['input: { sql: "select ${part} as p from r", tables: { r: ref.csv } }', 'output: out.csv']);
  t.match(await call(dir, 'run job/name.yaml --set part=../escaped'), { status: 2 });
  t.notOk(dir.exists('escaped.csv'));
  for (const value of ["';drop/**/table/**/r;--", '${env.PATH}', '}\noutput:x']) {
    await must(dir, `run job/sql.yaml --set part=${value}`);
    t.same(dir.rows('job/out.csv'), [{ p: value }]);
  }
});

t.test('control characters in data never reach a message raw', async (t) => {
  const dir = scratch(t);
  dir.table('ref.csv', [`id,v${NASTY}`, `a${NASTY},1${NASTY}`]);
  dir.table(`twice${NASTY}.csv`, ['id,w', `a${NASTY},1`, `a${NASTY},2`]);
  dir.table('in.csv', ['id', `A${NASTY}`]);
  dir.run(`load ref.csv --key id --cache c --description ${NASTY} --run-id ${NASTY}`).ok();
  const lines = [
    'lookup in.csv --from ref.csv --on id',
    `lookup ref.csv --from twice${NASTY}.csv --on id`,
    'lookup in.csv --from ref.csv --on id=none',
    'cache info c',
    'cache log c',
    `cache get c A${NASTY}`,
  ];
  for (const line of lines) {
    const { stdout, stderr } = dir.run(line);
    const said = /^cache (info|log)/.test(line) ? stdout : stderr;
    t.notMatch(said, RAW, JSON.stringify(line));
    t.match(said, /\\u001b/, 'but escaped');
  }
});
