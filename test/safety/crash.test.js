// Whole commands, stopped or failed at each change that they make to the disk.
// CRASH_EVERY=1 tries every case instead of a seeded share, and CRASH_SEEDS sets how many ways each crash is torn.
import { FaultyDisk } from '../support/faulty-disk.js';
import t from 'tap';
import { scratch } from '../support/command.js';
import { SCENARIOS, Scenario } from './scenarios.js';
import { SEED, call, countOf, dice, remember, skipSyncs, upTo } from './support.js';

const EVERY = countOf('CRASH_EVERY', 16);
const TEARS = upTo(countOf('CRASH_SEEDS', 1)).map((n) => ({ fault: 'crash', power: 'tear', seed: SEED + n }));
const FAULTS = [
  { fault: 'crash' },
  { fault: 'crash', power: 'drop' },
  ...TEARS,
  { fault: 'ENOSPC', lasting: true },
  { fault: 'EIO' },
  { fault: 'EIO', power: 'drop' },
];
const JOB = SCENARIOS['a job with two caches and an output'];
const roll = dice(SEED);
const share = (cases, every = EVERY) => cases.filter(() => roll(every) === 0);
/** A database starts a thread for each call, so its share is smaller. */
const thinned = ({ target }) => (target && EVERY > 1 ? EVERY * 4 : EVERY);

/** Runs the act and then each later call from the same start, each under its plan. Returns the last one's result and steps. */
async function suffer(scenario, plan, ...later) {
  scenario.reset();
  const disk = new FaultyDisk(scenario.dir.dir);
  let result;
  for (const { line = scenario.act, ...one } of [plan, ...later]) {
    disk.restart(one);
    result = { ...(await call(scenario.dir, line)), steps: disk.steps, crashed: disk.crashed };
    if (one.power) disk.losePower(one.power, (one.seed ?? 0) * 1000 + one.at);
  }
  disk.restart();
  return result;
}

/** The outcomes that agree with what the run told its user, where it lived to tell. */
function promised({ status, message, crashed }, { act }, { power }) {
  if (status === 0 && !crashed) return ['after'];
  // A build opens its cache once it is committed, which may fail too.
  if (crashed || /is not known/.test(message) || act.startsWith('cache build')) return ['before', 'after'];
  if (!/is committed/.test(message)) return ['before'];
  return power ? ['before', 'after'] : ['after'];
}

async function faultAt(scenario, plan) {
  const result = await suffer(scenario, plan);
  if (!result.crashed && result.status !== 0 && result.code !== 'IO') return `it fails with ${result.code}: ${result.message}`;
  const outcome = await scenario.outcome(plan.at);
  if (!promised(result, scenario, plan).includes(outcome)) return `it says ${result.message ?? 'nothing'}, and leaves ${outcome}`;
  // A job that has removed its mark has succeeded, and to run it again is to start a new one.
  const unfinished = scenario.isJob && result.steps.slice(0, -1).filter((step) => step.startsWith('unlink cachedir/.job')).length < 2;
  return outcome === 'before' || (unfinished && result.status !== 0) ? scenario.faultOnRepeat() : undefined;
}

for (const [title, definition] of Object.entries(SCENARIOS)) {
  t.test(`${title} is all or nothing`, async (t) => {
    skipSyncs(t);
    const scenario = await Scenario.prepare(t, definition);
    const { steps } = await suffer(scenario, {});
    const cases = share(
      steps.flatMap((_, n) => FAULTS.map((fault) => ({ ...fault, at: n + 1 }))),
      thinned(definition),
    );
    const afterSuccess = { power: 'drop', at: steps.length + 1 };
    const faults = [];
    for (const plan of [...cases, afterSuccess]) {
      const fault = await faultAt(scenario, plan);
      if (fault) faults.push(`${JSON.stringify(plan)} ${steps[plan.at - 1]}: ${fault}`);
    }
    t.same(faults.slice(0, 5), [], `${cases.length + 1} faults over ${steps.length} steps`);
  });
}

t.test('a fault at any step of recovery leaves a job all or nothing', async (t) => {
  skipSyncs(t);
  const scenario = await Scenario.prepare(t, JOB);
  const { steps } = await suffer(scenario, {});
  const faults = [];
  let count = 0;
  for (const at of share(
    upTo(steps.length).map((n) => n + 1),
    Math.ceil(EVERY / 3),
  )) {
    const crash = { fault: 'crash', at };
    const line = `cache verify ${scenario.caches[at % 2]}`;
    const recovery = await suffer(scenario, crash, { line });
    const expected = await scenario.outcome(at);
    const kinds = [{ fault: 'crash' }, TEARS[0], { fault: 'EIO' }];
    const plans = recovery.steps.flatMap((_, n) => kinds.map((kind) => ({ ...kind, line, at: n + 1 })));
    for (const plan of share(plans, Math.ceil(EVERY / 2))) {
      await suffer(scenario, crash, plan);
      const outcome = await scenario.outcome(plan.at);
      // A decision that nobody has synced or acted on may still go with the power.
      if (outcome !== expected && !(plan.power && outcome === 'before')) faults.push(`${at} ${JSON.stringify(plan)}: ${outcome}`);
      count++;
    }
  }
  t.same(faults.slice(0, 5), [], `${count} faults`);
  t.ok(count > 0);
});

t.test('with no cache, a crash leaves each file whole, and never a new output beside old rejects', async (t) => {
  const dir = scratch(t);
  dir.table('in.csv', ['id', 'a', 'b']);
  dir.table('ref.csv', ['id,v', 'a,1']);
  for (const file of ['out.csv', 'bad.csv']) dir.write(file, 'old');
  const scenario = { dir, reset: remember(dir), act: 'lookup in.csv --from ref.csv --on id --on-miss reject --rejects bad.csv -o out.csv' };
  const { steps } = await suffer(scenario, {});
  const ages = { old: 'old', [dir.read('out.csv')]: 'new', [dir.read('bad.csv')]: 'new' };
  const seen = new Set();
  for (const n of upTo(steps.length)) {
    await suffer(scenario, { fault: 'crash', at: n + 1 });
    seen.add(`${ages[dir.read('bad.csv')]} rejects, ${ages[dir.read('out.csv')]} output`);
  }
  t.strictSame([...seen], ['old rejects, old output', 'new rejects, old output', 'new rejects, new output']);
});

t.test('these tests go red when a sync is taken out', async (t) => {
  skipSyncs(t);
  const scenario = await Scenario.prepare(t, SCENARIOS['a load']);
  const { steps } = await suffer(scenario, {});
  const syncs = { 'the data': /\.dim$/, 'the manifest': /\.manifest$/, 'the head': /head$/, 'the output': /\.(partial|ready)$/ };
  const lastOf = (pattern) => steps.findLastIndex((step) => step.startsWith('sync ') && pattern.test(step)) + 1;
  for (const [name, pattern] of Object.entries(syncs)) {
    t.ok(await faultAt(scenario, { skipSync: lastOf(pattern), power: 'drop', at: 0 }), `that of ${name}`);
  }
  const folders = { 'the decision': /\.held$/, "the cache's folder": /dim$/, "the output's folder": / \.$/ };
  for (const [name, pattern] of Object.entries(folders)) {
    const skipSync = lastOf(pattern);
    let red;
    for (let n = 0; n < 600 && !red; n++) {
      red = await faultAt(scenario, { ...TEARS[0], seed: n, skipSync, at: skipSync + 2 + (n % (steps.length - skipSync)) });
    }
    t.ok(red, `that of ${name}`);
  }
});
