import t from 'tap';
import { symlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { findCommand } from '../../.build/lib/cli/commands/all.js';
import { readCommandLine } from '../../.build/lib/cli/flags.js';
import { planLoad, planLookup } from '../../.build/lib/job/plan/plan.js';
import { scratch } from '../support/command.js';

function plan(call) {
  const args = Array.isArray(call) ? call : call.split(' ');
  const { options, mistake } = readCommandLine(findCommand(args), args.slice(1));
  if (mistake) throw mistake;
  return (args[0] === 'load' ? planLoad : planLookup)({ output: '-', ...options });
}

const stageOf = (job) => job.mappings[0].stages[0];
const join = 'lookup in.csv --from ref.csv --on id';
const load = 'load in.csv --key id --cache d';
const joinOptions = { input: 'in.csv', from: 'ref.csv', on: 'id' };

t.test('flags and natural forms give the same plan', async (t) => {
  const flags = plan(
    'lookup in.csv --from ref.csv --on cust=id --on kg>=low --type low:decimal --return town=city,n --default n=-1 ' +
      '--where state=live --cache c --wait 1.5s --file-mode 640 --memory 1MiB --rejects bad.csv --max-rejects 5 --threads 3 --trim',
  );
  const natural = planLookup({
    input: 'in.csv',
    from: { path: 'ref.csv' },
    on: ['cust=id', 'kg >= low'],
    type: { low: 'decimal' },
    return: ['town=city', 'n'],
    default: { n: -1 },
    where: { state: 'live' },
    cache: 'c',
    wait: 1500,
    fileMode: 0o640,
    memory: 2 ** 20,
    rejects: 'bad.csv',
    maxRejects: 5,
    threads: 3,
    trim: true,
    output: '-',
    prefix: undefined,
  });
  t.same(natural, flags);
  t.hasStrict(stageOf(flags), {
    on: [
      { left: 'cust', op: '=', right: 'id' },
      { left: 'kg', op: '>=', right: 'low' },
    ],
    return: [
      { name: 'town', column: 'city' },
      { name: 'n', column: 'n' },
    ],
    default: new Map([['n', '-1']]),
    wait: 1500,
    fileMode: 0o640,
    maxRejects: { count: 5 },
    memory: undefined,
    onMiss: 'keep',
    orderBy: [],
  });
  t.hasStrict(flags, { threads: 3, memory: 2 ** 20 });
});

t.test('a comma is text inside quotes and in the items of an array', async (t) => {
  t.same(stageOf(plan(['load', 'in.csv', '--key', '"City, State", zip'])).key, ['City, State', 'zip']);
  t.same(stageOf(planLoad({ input: 'in.csv', key: ['City, State'] })).key, ['City, State']);
  t.same(stageOf(planLookup({ ...joinOptions, where: ['city=a,b'] })).where, [{ left: 'city', op: '=', right: 'a,b' }]);
});

t.test('file options reach the files that they can affect', async (t) => {
  const { input, output, stages } = plan('lookup - --from ref.csv --on id --format jsonl --delimiter tab --null NA').mappings[0];
  t.strictSame([input.read, output.write], [{ format: 'jsonl' }, { format: 'jsonl' }]);
  t.strictSame(stages[0].from.read, { delimiter: '\t', null: 'NA' });
  t.strictSame(plan(`${join} --null NA --output-delimiter ;`).mappings[0].output.write, { delimiter: ';', null: 'NA' });
});

t.test('locations', async (t) => {
  const from = (source, more) => stageOf(planLookup({ ...joinOptions, from: source, ...more })).from;
  t.hasStrict(from('a#1.csv'), { kind: 'file', path: resolve('a#1.csv'), label: 'a#1.csv' });
  t.hasStrict(from('book.xlsx#Q1 #2'), { path: resolve('book.xlsx'), read: { sheet: 'Q1 #2' } });
  t.hasStrict(from('dw.db#select 1 #'), { dialect: 'sqlite', address: resolve('dw.db'), subject: 'select 1 #' });
  t.hasStrict(from('mysql://u:p%40@h:1/db#t'), { dialect: 'mysql', address: 'mysql://u:p%40@h:1/db', label: 'mysql://u@h:1/db#t' });
  t.hasStrict(from('postgresql:///db?host=/run&password=x#s.t'), { dialect: 'postgres', label: 'postgres:///db?host=/run#s.t' });
  t.hasStrict(from("postgres://h/db#select 'a@b.c'"), { subject: "select 'a@b.c'" });
  t.hasStrict(from('cache:a.b'), { kind: 'cache', name: 'a.b', temporary: false });
  t.hasStrict(from([{ id: 1 }]), { kind: 'rows' });
  t.hasStrict(from({ sql: 'select 1', tables: { a: { path: 'a.csv', type: 'n:real' } } }).tables.a, { kind: 'file', types: { n: 'real' } });
  t.equal(stageOf(planLookup({ ...joinOptions, from: () => [] })).build, 'sequential');
});

t.test('no label or message holds a password', async (t) => {
  const urls = [
    'postgres://u:hunter2@h/db#t',
    'postgres://u:hunter2@h/db',
    'postgres://u:hun@ter2@h/db#t',
    'postgres://u:12#hunter2@h/db#t',
    'postgres://u:12/hunter2@h/db#t',
    'postgres://u:12?hunter2@h/db#t',
    'postgres://u:p@hunter2#x@h/db#t',
    'postgres:/u:hunter2@h/db#t',
    'postgres://u:p@hunter2/x@h/db#t',
    'postgress://u:hunter2@h/db#t',
    'user:hunter2@h/db#t',
    'u:hunter2@h/db#t',
    'host=h password=hunter2',
    'mysql://h/db?password=hunter2#t',
    'jdbc:postgresql://h/db?password=hunter2#t',
  ];
  const shownFor = (call) => {
    try {
      const { mappings, stats } = plan(call);
      return JSON.stringify([mappings, stats], (key, value) => (key === 'address' ? undefined : value));
    } catch (error) {
      return error.message;
    }
  };
  const places = ['--from', '--target', '-o', '--rejects', '--stats', '--cache', '--wait', '--time-zone', '--type', '--oops', '--'];
  const leaks = urls.flatMap((url) => places.map((place) => shownFor(['load', 'in.csv', '--key', 'id', place, url])));
  t.same(
    leaks.filter((text) => /ter2/.test(text)),
    [],
  );
});

t.test('wrong calls are refused with their cause', async (t) => {
  const refusals = [
    ['lokup in.csv', /no command "lokup"; the nearest is lookup/],
    ['cache exprot d', /nearest is export/],
    [`${join} --on-mis drop`, /"--on-mis"; the nearest is --on-miss/],
    [`${join} --onMiss drop`, /nearest is --on-miss/],
    [`${join} --cache --trim`, /--cache needs a value/],
    [`${join} --cache a --cache b`, /--cache is given twice/],
    [`${join} other.csv`, /no use for "other.csv"/],
    ['lookup --from ref.csv --on id', /needs INPUT/],
    ['lookup in.csv --from ref.csv', /needs --on/],
    ['lookup in.csv --on id', /--from, --cache or both/],
    [`${join} --on-miss skip`, /keep, drop, fail, reject or insert, not "skip"/],
    [`${join} --on a==b`, /operator/],
    [`${join} --on kg>=low`, /"low".*--type/],
    [`${join} --type id:int`, /--type takes text, integer/],
    [`${join} --threads 0`, /--threads/],
    [`${join} --cache ../up`, /--cache takes a name/],
    [`${join} --cache c --wait 30`, /--wait takes a duration/],
    [`${join} --on-miss drop --default a=b`, /--default cannot/],
    [`${join} --return a --default b=1`, /--default names "b"/],
    [`${join} --return a,a=b`, /"a" twice/],
    [`${join} --order-by a`, /--order-by has no effect/],
    [`${join} --recache`, /--recache has no effect without --cache/],
    [`${join} --max-rejects 5`, /without --rejects/],
    [`${join} --build none`, /database or a function/],
    [`${join} --cache c --ttl 1h --refresh manual`, /--ttl cannot/],
    [`${join} --cache c --snapshot --recache`, /--snapshot cannot/],
    [`${join} --decimal-comma`, /--decimal-comma has no effect/],
    [`${join} --format tsv -o out.csv`, /--format has no effect/],
    [`${join} --delimiter "`, /two meanings/],
    [`${join} -o out.xlsx`, /only read/],
    [`${join} -o cache:c`, /needs --key/],
    [`${join} -o out.jsonl --output-delimiter ;`, /--output-delimiter has no effect/],
    [`${join} -o a.csv --rejects a.csv`, /--rejects and --output are both a.csv/],
    [`${join} --rejects -`, /both standard output/],
    [`${join} --stats ref.csv`, /--stats would overwrite/],
    ['lookup parts/*.csv --from ref.csv --on id --rejects parts/bad.csv', /--rejects would overwrite/],
    ['lookup parts/[ab].csv --from ref.csv --on id --rejects parts/a.csv', /--rejects would overwrite/],
    ['lookup parts/**/*.csv --from ref.csv --on id --rejects parts/a.csv', /--rejects would overwrite/],
    ['lookup parts/**/*.csv --from ref.csv --on id --stats parts/x/y/a.csv', /--stats would overwrite/],
    [`${load} --target dw.db#t --stats dw.db`, /--stats would overwrite/],
    ['lookup - --from - --on id', /only once/],
    ['lookup in.csv --cache c --on id --ttl 1h', /without --from/],
    ['lookup in.csv --from dw.sqlite --on id', /no table/],
    ['lookup in.csv --from dw.sqlite#t --on id --on-multiple first', /needs --order-by/],
    ['lookup a.parquet --from b.jsonl --on id --delimiter ;', /--delimiter has no effect/],
    ['load in.csv --key id --dry-run', /without --cache/],
    [`${load} --overwrite a`, /without --history/],
    [`${load} --create`, /--history or --surrogate-key/],
    [`${load} --max-delete 5`, /without --full/],
    [`${load} --full --max-delete 101%`, /--max-delete takes/],
    [`${load} --on-duplicate last`, /--full or --history/],
    [`${load} --rename a=b`, /without --evolve/],
    [`${load} --ignore id`, /--ignore and --key both name "id"/],
    [`${load} --columns id,a --fixed b`, /not in --columns/],
    [`${load} --history --time-column at --mode update-only`, /--mode cannot/],
    [`${load} --history --at yesterday`, /--at takes a time/],
    [`${load} --history --time-zone Mars/Base`, /--time-zone/],
    [`${load} --history --history-columns from=a`, /valid_from/],
    [`${load} --target t.csv`, /database table/],
  ];
  for (const [call, message] of refusals) t.throws(() => plan(call), { code: 'USAGE', message }, call);
  t.throws(() => planLookup({ ...joinOptions, 'on-miss': 'drop' }), { message: /nearest is onMiss/ });
  t.throws(() => planLookup({ ...joinOptions, from: () => [], cache: 'c' }), { message: /--ttl or --version/ });
  t.throws(() => planLookup({ ...joinOptions, trim: 'yes' }), { message: /true or false/ });
  t.throws(() => planLookup(), { code: 'USAGE' });
});

t.test('rejects may go to a file that the input pattern does not name', async (t) => {
  for (const [input, rejects] of [
    ['[ab].csv', 'c.csv'],
    ['*.csv', 'bad/a.csv'],
    ['*.csv', '.bad.csv'],
    ['parts/**/*.csv', 'bad.csv'],
  ]) {
    t.equal(planLoad({ input, key: 'id', rejects }).mappings[0].rejects.path, resolve(rejects), `${rejects} beside ${input}`);
  }
});

t.test('an output may replace an input, but a link does not let rejects do so', async (t) => {
  const folder = scratch(t);
  const input = folder.write('in.csv', 'id\n');
  symlinkSync(input, folder.path('link.csv'));
  t.equal(planLoad({ input, key: 'id', output: input }).mappings[0].output.path, input);
  t.throws(() => planLoad({ input, key: 'id', rejects: folder.path('link.csv') }), { message: /would overwrite/ });
});
