// Files of every kind of cache are flipped, cut, deleted and swapped, one at a time. DAMAGES sets how many, over all kinds.
import { SEED, ask, call, countOf, dice, must, remember, skipSyncs, upTo } from './support.js';
import fs from 'node:fs';
import { crc32 } from 'node:zlib';
import t from 'tap';
import { csvRows, scratch } from '../support/command.js';

const DAMAGES = countOf('DAMAGES', 80);
const roll = dice(SEED);
const DATED = '--cache c --key id --history --time-column at --surrogate-key sk';

const flipped = (bytes, at) => bytes.with(at, bytes[at] ^ (1 << roll(8)));
const zeroed = (bytes, at) => Buffer.from(bytes).fill(0, at, Math.min(at + 512, bytes.length));

const HARMS = {
  flip: (bytes) => flipped(bytes, roll(bytes.length)),
  'flip near the start': (bytes) => flipped(bytes, roll(24)),
  'zero a sector': (bytes) => zeroed(bytes, roll(bytes.length) & -512),
  cut: (bytes) => bytes.subarray(0, roll(4) === 0 ? 0 : roll(bytes.length)),
  extend: (bytes) => Buffer.concat([bytes, Buffer.alloc(1 + roll(4096), 0xff)]),
  swap: (bytes, others) => others[roll(others.length)],
  delete: () => undefined,
};

/** Harms one file of the cache, and says how. */
function harm(dir) {
  const files = dir.files('cachedir/c');
  for (;;) {
    const file = files[roll(files.length)];
    const [how, change] = Object.entries(HARMS)[roll(Object.keys(HARMS).length)];
    const bytes = fs.readFileSync(dir.path(file));
    const harmed = change(
      bytes,
      files.map((other) => fs.readFileSync(dir.path(other))),
    );
    if (harmed && bytes.equals(harmed)) continue;
    if (harmed) dir.write(file, harmed);
    else fs.rmSync(dir.path(file));
    return `${how} ${file}`;
  }
}

/** Each question gets the answer that the sound cache gave, or exit 4 and no output. `mend` then says what else is wrong. */
async function sweep(t, dir, count, questions, mend) {
  const reset = remember(dir);
  const answers = [];
  for (const question of questions) answers.push(await ask(dir, question));
  t.same(
    answers.filter(({ status }) => status !== 0),
    [],
    'the sound cache answers',
  );
  const faults = [];
  for (let n = 0; n < count; n++) {
    reset();
    const how = harm(dir);
    const messages = new Set();
    for (const [i, question] of questions.entries()) {
      const { status, code, message, text } = await ask(dir, question);
      if (code === 'CACHE_DAMAGED' && text === undefined) messages.add(message);
      else if (status !== 0 || text !== answers[i].text) faults.push(`${how}: ${question} gives ${message ?? 'other rows'}`);
    }
    const verified = await call(dir, 'cache verify c');
    if (verified.code !== 'CACHE_DAMAGED') faults.push(`${how}: verify gives ${verified.message ?? 'no error'}`);
    const fault = await mend([...messages, verified.message]).catch((error) => error.message);
    if (fault) faults.push(`${how}: ${fault}`);
  }
  t.same(faults.slice(0, 20), [], `${count} damaged files, ${faults.length} faults`);
}

for (const [kind, build] of Object.entries({ static: 'concurrent', partial: 'sequential' })) {
  t.test(`a damaged ${kind} cache gives the right rows or exit 4, and is rebuilt`, async (t) => {
    skipSyncs(t);
    const dir = scratch(t);
    dir.table('ref.csv', ['id,v', ...upTo(300).map((n) => `k${n},value ${n}`)]);
    dir.table('some.csv', ['id', 'k7', 'none']);
    dir.table('in.csv', ['id', 'none', ...upTo(100).map((n) => `k${n * 3}`)]);
    const fill = (file) => `lookup ${file} --from ref.csv --on id --cache c --build ${build}`;
    const { text: right } = await ask(dir, fill('in.csv'));
    await ask(dir, fill('some.csv'));
    const questions = ['lookup in.csv --cache c --on id', 'cache get c k7', 'cache export c'];
    await sweep(t, dir, Math.ceil(DAMAGES / 4), questions, async () => {
      const { text, message } = await ask(dir, fill('in.csv'));
      return text === right ? (await call(dir, 'cache verify c')).message : `with --from it gives ${message ?? 'other rows'}`;
    });
  });
}

/** Four loads, of which the second only sees every key unchanged, and a placeholder. Returns the table after each run. */
async function dimension(dir) {
  const tables = [];
  const night = async (day, ids, value) => {
    dir.table('night.csv', ['id,v,at', ...ids.map((id) => `k${id},${value}${id},2026-03-0${day}`)]);
    await must(dir, `load night.csv ${DATED} --create -o out.csv`);
    tables.push((await ask(dir, 'cache export c')).text);
  };
  await night(1, upTo(100), 'a');
  await night(3, upTo(100), 'a');
  dir.table('facts.csv', ['id,when', 'early,2026-03-02', ...upTo(30).map((n) => `k${n * 3},2026-03-0${1 + (n % 6)}`)]);
  await must(dir, 'lookup facts.csv --cache c --on id --return sk --on-miss insert -o out.csv');
  tables.push((await ask(dir, 'cache export c')).text);
  await night(4, [1, 2, 3, 200], 'b');
  await night(5, [3, 4, 201], 'c');
  dir.table('late.csv', ['id,v,at', 'k9,late,2026-03-02', 'k3,late,2026-03-02']);
  dir.table('new.csv', ['id,v,at', 'new,n,2026-03-07']);
  dir.write('first.csv', tables[0]);
  return tables;
}

const highestKey = (table) => Math.max(...csvRows(table).map(({ sk }) => Number(sk)));
const loaded = (table) => table?.replace(/^\d+,early,.*\n/m, '');
const RECACHE = '--recache --from first.csv';

async function nextKey(dir, options = '') {
  const { text, message } = await ask(dir, `load new.csv ${DATED} ${options}`.trim());
  return text ? highestKey(text) : message;
}

t.test('a damaged dynamic cache gives the right rows or exit 4, and the way out that it names works', async (t) => {
  skipSyncs(t);
  const dir = scratch(t);
  const tables = await dimension(dir);
  const unused = highestKey(tables.at(-1)) + 1;
  const questions = [
    'lookup facts.csv --cache c --on id --as-of when',
    'cache export c',
    'cache changes c --run 4',
    `load late.csv ${DATED} --dry-run`,
  ];
  const ways = { rollback: 0, recache: 0 };
  await sweep(t, dir, Math.ceil(DAMAGES / 2), questions, async (messages) => {
    const runs = new Set(messages.flatMap((message) => /cache rollback c --to (\d+)/.exec(message)?.[1] ?? []));
    if (runs.size > 1) return `it names the runs ${[...runs]}`;
    const [run] = runs;
    ways[run ? 'rollback' : 'recache']++;
    if (run) {
      await must(dir, `cache rollback c --to ${run}`);
      if (loaded((await ask(dir, 'cache export c')).text) !== loaded(tables[run - 1])) return `--to ${run} leaves other rows`;
    }
    const key = await nextKey(dir, run ? '' : RECACHE);
    return key === unused ? undefined : `after ${run ? 'rollback' : 'recache'} the next key is ${key}`;
  });
  t.ok(ways.rollback > 0 && ways.recache > 0, JSON.stringify(ways));
});

for (const [way, options] of Object.entries({ rollback: '', recache: RECACHE })) {
  for (const lost of [['2.manifest'], ['head'], ['2.manifest', 'head']]) {
    t.test(`a ${way} gives no key twice after the loss of ${lost.join(' and ')}`, async (t) => {
      const dir = scratch(t);
      dir.table('new.csv', ['id,v,at', 'new,n,2026-03-07']);
      dir.table('old.csv', ['id,v,at', 'old,o,2026-03-01']);
      await must(dir, `load old.csv ${DATED} --create -o out.csv`);
      await must(dir, 'cache export c -o first.csv');
      // One file keeps any key. Without both, only keys that were counted up to can be bounded.
      const given = lost.length === 1 ? 9_000_000 : 1;
      dir.write('high.csv', dir.read('first.csv').replace('\n1,', `\n${given},`));
      dir.table('more.csv', ['id,v,at', 'more,m,2026-03-02']);
      await must(dir, `load more.csv ${DATED} --recache --from high.csv -o out.csv`);
      for (const file of lost) fs.rmSync(dir.path('cachedir/c', file));
      if (way === 'rollback') await must(dir, 'cache rollback c --to 1');
      t.ok((await nextKey(dir, options)) > given + 1);
    });
  }
}

t.test('a lost head is mended with nothing undone, also where no load stands', async (t) => {
  const dir = scratch(t);
  await dimension(dir);
  for (const [setup, run] of [
    ['cache verify c', 5],
    ['cache rollback c --to 0', 7],
  ]) {
    await must(dir, setup);
    const table = await ask(dir, 'cache export c');
    fs.rmSync(dir.path('cachedir/c/head'));
    t.match(await ask(dir, 'cache export c'), { status: 4, message: `cache rollback c --to ${run},` });
    await must(dir, `cache rollback c --to ${run}`);
    t.same(await ask(dir, 'cache export c'), table);
  }
});

t.test('a newer format version is refused by name, and nothing replaces it', async (t) => {
  const dir = scratch(t);
  dir.table('ref.csv', ['id,v', 'a,1']);
  await must(dir, 'cache build c --from ref.csv --key id');
  const head = fs.readFileSync(dir.path('cachedir/c/head'));
  head.writeUInt32LE(99, 8);
  head.writeUInt32LE(crc32(head.subarray(8)), 4);
  dir.write('cachedir/c/head', head);
  for (const line of ['cache export c', 'lookup ref.csv --from ref.csv --on id --prefix r --cache c', 'load ref.csv --cache c --key id']) {
    t.match(await ask(dir, line), { status: 4, message: /format version 99.*upgrade lookstage/ }, line);
  }
  t.same(fs.readFileSync(dir.path('cachedir/c/head')), head);
});

t.test('format version 1, whose entries have their rows in another order, is refused until it is cleared', async (t) => {
  const dir = scratch(t);
  dir.table('ref.csv', ['id,v', 'a,1']);
  await must(dir, 'load ref.csv --cache c --key id -o out.csv');
  const head = fs.readFileSync(dir.path('cachedir/c/head'));
  head.writeUInt32LE(1, 8);
  head.writeUInt32LE(crc32(head.subarray(8)), 4);
  dir.write('cachedir/c/head', head);
  for (const line of ['cache export c', 'load ref.csv --cache c --key id']) {
    t.match(await ask(dir, line), { status: 4, message: /format version 1,.*export its rows.*cache clear --force/ }, line);
  }
  await must(dir, 'cache clear c --force');
  await must(dir, 'load ref.csv --cache c --key id --from ref.csv -o out.csv');
});
