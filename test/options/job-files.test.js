import t from 'tap';
import { readFileSync } from 'node:fs';
import { planJob } from '../../.build/lib/job/plan/plan.js';
import { scratch } from '../support/command.js';

const folder = scratch(t);
const plan = (text, options) => planJob({ job: folder.write('job/j.yaml', text), ...options });
const stages = (...list) => `input: in.csv\nstages:\n${list.map((stage) => `  - ${stage}\n`).join('')}`;
const lookup = (more) => `lookup: { from: ref.csv, on: [id], ${more} }`;

t.test('parameters, forEach and paths', async (t) => {
  const text = 'params: { n: 007, m: "${n}" }\nforEach: { a: [x, y], b: "${bs}" }\ninput: ${a}${b}.csv\noutput: out/${a}${b}_${m}.csv\n';
  const job = await plan(text, { set: ['bs=1,2'] });
  t.same(
    job.mappings.map(({ output }) => output.path),
    ['x1', 'x2', 'y1', 'y2'].map((name) => folder.path(`job/out/${name}_007.csv`)),
  );
  t.equal(job.cacheDir, process.env.LOOKSTAGE_CACHE_DIR ?? folder.path('job/cachedir'));
});

t.test('a job that commits loads is known by its file and parameters', async (t) => {
  const identityOf = async (stage, set) => (await plan(`params: { a: 1, b: 2 }\n${stages(stage)}`, { set })).identity;
  const load = 'load: { key: [id], cache: d }';
  t.match(await identityOf(load), /^[0-9a-f]{64}$/);
  t.equal(await identityOf(load, ['b=2']), await identityOf(load));
  t.not(await identityOf(load, ['b=3']), await identityOf(load));
  t.equal(await identityOf('load: { key: [id], cache: d, dryRun: true }'), undefined);
});

t.test('the nearest setting counts', async (t) => {
  const job = await plan(
    `
wait: 1s
tagColumn: op
mappings:
  - input: in.csv
    timeZone: Asia/Tokyo
    rejects: bad.csv
    stages:
      - load: { key: id, cache: a }
      - load: { key: id, cache: b, wait: 3s, tagColumn: op2 }
`,
    { wait: '2s' },
  );
  const [first, second] = job.mappings[0].stages;
  t.hasStrict(first, { wait: 2000, tagColumn: 'op', timeZone: 'Asia/Tokyo', rejects: job.mappings[0].rejects });
  t.hasStrict(second, { wait: 3000, tagColumn: 'op2', rejects: undefined });
});

t.test('JSON, anchors, nulls, a byte order mark and jobs in code', async (t) => {
  const job = { input: { path: 'in.csv', null: 'null' }, stages: [{ load: { key: ['id'], full: true, maxDelete: 5 } }], output: null };
  const expected = { input: { read: { null: 'null' } }, stages: [{ full: true, maxDelete: { count: 5 } }], output: undefined };
  t.hasStrict((await plan(`\uFEFF${JSON.stringify(job, null, '\t').replaceAll('\n', '\r\n')}`)).mappings, [expected]);
  t.hasStrict(await planJob({ ...job, threads: 3 }), { mappings: [expected], threads: 3, identity: undefined });
  const merged = await plan(stages('lookup: &a { from: ref.csv, on: id, prefix: a }', 'lookup: { <<: *a, prefix: b }'));
  t.hasStrict(merged.mappings[0].stages[1], { prefix: 'b', from: { label: 'ref.csv' } });
});

t.test('a value stays a value', async (t) => {
  const input = async (template, v) => (await plan(`params: { other: 1 }\ninput: "${template}"`, { set: { v } })).mappings[0].input;
  t.hasStrict(await input('dw.db#select ${v}', "'; drop"), { subject: 'select ${v}' });
  t.strictSame((await input('dw.db#select ${v}', "'; drop")).params, { v: "'; drop" });
  t.hasStrict(await input('postgres://u:${v}@h/db#t', 'a#/@'), { address: 'postgres://u:a%23%2F%40@h/db', label: 'postgres://u@h/db#t' });
  t.hasStrict(await input('${v}#t_${other}', 'mysql://h/db'), { dialect: 'mysql', subject: 't_1' });
  t.hasStrict(await input('${v}/a.csv', folder.dir), { path: folder.path('a.csv') });
  t.hasStrict(await input('${v}', '../a.csv'), { path: folder.path('a.csv') });
  t.hasStrict(await input('${v}.csv', '${other}'), { label: '${other}.csv' });
  for (const template of ['in/${v}.csv', 'in/x_${v}.csv', '${v}.csv', '${v}/a.csv']) {
    await t.rejects(input(template, 'a/../../b'), { message: /out of its folder/ }, template);
  }
  await t.rejects(input('dw.db#${v}', 'select 1'), { message: /table's name/ });
  await t.rejects(input('${v}', 'dw.db#select 1'), { message: /SQL from a parameter/ });
  const { where } = (await plan(stages(lookup('where: "a=${v}"')), { set: { v: '1,b=2' } })).mappings[0].stages[0];
  t.same(where, [{ left: 'a', op: '=', right: '1,b=2' }]);
});

t.test('other jobs are flattened, with paths of their own', async (t) => {
  folder.write('job/sub/one.yaml', 'input: ${x}.csv\n');
  const job = await plan('mappings:\n  - { run: sub/one.yaml, forEach: { r: [a, b] }, set: { x: "${r}" } }\n');
  t.same(
    job.mappings.map(({ input }) => input.path),
    [folder.path('job/sub/a.csv'), folder.path('job/sub/b.csv')],
  );
  await t.rejects(plan('mappings: [{ run: sub/one.yaml }]'), { message: /one\.yaml line 1.*"x" is not set/ });
  folder.write('job/sub/back.yaml', 'mappings:\n  - run: ../j.yaml\n');
  await t.rejects(plan('mappings: [{ run: sub/back.yaml }]'), { message: /back\.yaml line 2.*cycle/ });
});

t.test('a mistake is refused with its line', async (t) => {
  const load = (more) => `load: { key: id, ${more} }`;
  const bomb = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`).join('\n');
  const refusals = [
    [stages(lookup('onMis: drop')), /line 3.*"onMis"; the nearest is onMiss/],
    [stages('lokup: {}'), /line 3.*nearest is lookup/],
    [stages('lookup:\n      on: id\n      from:\n        path: r.csv\n        delimeter: ";"'), /line 7.*nearest is delimiter/],
    [stages(lookup('onMiss: drop, default: { a: b }')), /line 3, at default/],
    ['mapings: []', /line 1.*nearest is mappings/],
    ['', /line 1.*needs mappings/],
    ['params: { day: 1 }\ninput: ${dya}.csv', /line 2.*nearest is day/],
    ['input: ${env.LOOKSTAGE_NOT_SET}', /line 1.*LOOKSTAGE_NOT_SET/],
    ['input: a.csv\ninput: b.csv', /line 2.*twice/],
    ['\ninput: { path: ${a}.csv }', /line 2.*in quotes/],
    ['input: *.csv', /line 1.*in quotes/],
    ['input: { path: a.parquet, delimiter: ";" }', /delimiter has no effect/],
    ['input: temp:t', /before any mapping has written it/],
    ['input: a.csv\noutput: j.yaml', /line 2.*the job file/],
    ['forEach: { a: [x, y] }\ninput: ${a}.csv\noutput: out.csv', /line 3.*an earlier --output/],
    [stages(load('cache: d'), load('cache: d, tagColumn: t')), /line 4.*written twice/],
    [`${stages(load('cache: d, target: "a.db#t"'))}output: b.db#t`, /line 4.*one database/],
    [stages(load('cache: d'), lookup('onMiss: drop')), /line 4.*after a load/],
    [stages(lookup('rejects: bad.csv'), load('full: true')), /line 3.*before a full load/],
    [`a0: &a0 x\n${bomb}`, /fewer aliases/],
    ['a: &a [*a]', /fewer aliases/],
    ['['.repeat(5000), /line 1/],
    [`# ${'x'.repeat(2 ** 20)}`, /1 MiB/],
    [`forEach: { ${[...'abcde'].map((name) => `${name}: [0,1,2,3,4,5,6,7,8,9]`)} }\ninput: a.csv`, /more than 10000/],
  ];
  for (const [text, message] of refusals) await t.rejects(plan(text), { code: 'USAGE', message }, String(message));
  await t.rejects(plan('params: { day: 1 }\ninput: a.csv', { set: 'dya=2' }), { message: /--set names "dya".*nearest is day/ });
  await t.rejects(plan('forEach: { a: [x] }\ninput: ${a}.csv', { set: 'a=y' }), { message: /--set names "a"/ });
  await t.rejects(planJob(folder.path('none.yaml')), { code: 'USAGE', message: /no job file/ });
});

t.test('every job in the manual page is valid', async (t) => {
  folder.write('job/dimensions.yaml', 'input: ${day}.csv');
  folder.write('job/facts.yaml', 'input: ${region}.csv');
  const page = readFileSync(new URL('../../docs/jobs.md', import.meta.url), 'utf8');
  for (const [, text] of page.matchAll(/```yaml\n(.*?)```/gs)) t.ok((await plan(text)).mappings.length > 0);
});
