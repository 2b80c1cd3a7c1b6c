// Random conditions against a nested loop. LOOKUP_SEEDS sets how many are tried.
import t from 'tap';
import { scratch } from '../support/command.js';
import { nestedLoop } from './model.js';
import { looked, random, times } from './support.js';

const SEEDS = Number(process.env.LOOKUP_SEEDS ?? 200);
const two = (number) => String(number).padStart(2, '0');

/** Each spells a whole number from 0 to 200, keeping their order. Some differ only past the precision of a float. */
const DOMAINS = [
  { type: 'integer', spell: (n, dice) => (n >= 50 && dice.chance(0.2) ? `00${n - 50}` : String(n - 50)), rank: BigInt },
  { type: 'integer', spell: (n) => String(10n ** 30n + BigInt(n)), rank: BigInt },
  { type: 'integer', spell: (n) => String(BigInt(n - 5) * 10n ** 400n), rank: BigInt },
  { type: 'decimal', spell: (n, dice) => ((n - 20) / 4).toFixed(dice.pick([2, 5])), rank: Number },
  { type: 'decimal', spell: (n) => `1.${String(n).padStart(30, '0')}`, rank: (text) => BigInt(text.slice(2)) },
  {
    type: 'float',
    spell: (n, dice) => (n === 0 ? '-Infinity' : n > 150 || n === 11 ? 'Infinity' : n === 5 ? dice.pick(['0', '-0']) : `${n - 5}e-3`),
    rank: Number,
  },
  { type: 'text', spell: (n) => `a long prefix in common ${n}`, rank: String },
  { type: 'text', spell: (n) => 'ab'.repeat(n % 7) + String.fromCharCode(63 + (n >> 2)), rank: String },
  { type: 'date', spell: (n) => new Date(Date.UTC(1969, 11, n)).toISOString().slice(0, 10), rank: String },
  {
    type: 'timestamp',
    spell: (n, dice) => `2026-03-01${dice.pick(['T', ' '])}00:00:${two(n >> 5)}.0000000${two(n & 31)}`,
    rank: (text) => text.slice(11),
  },
];
const OPERATORS = ['=', '!=', '<', '<=', '>', '>='];

function scenario(dice) {
  const { pick, chance, below } = dice;
  const [range, other] = [pick(DOMAINS), pick(DOMAINS)];
  const [span, nulls, keys] = [pick([12, 100]), pick([0, 0.05, 0.3]), pick([1, 2, 6])];
  const value = (domain, n) => (chance(nulls) ? null : domain.spell(n, dice));
  const key = () => (chance(nulls / 2) ? null : `k${below(keys)}`);
  const size = pick([5, 30, 200]);
  const bounds = pick([
    () => [below(span), below(span)],
    () => [below(span)].flatMap((low) => [low, low + below(4)]),
    (i) => [i % span, 2 * span - (i % span)],
    (i) => [i, i + 1],
  ]);
  const reference = times(size, (i) => {
    const [low, high] = bounds(i);
    return { n: `r${i}`, k: key(), low: value(range, low), high: value(range, high), z: value(other, below(12)) };
  });
  const input = times(40, (i) => ({
    i: String(i),
    k: key(),
    x: value(range, below(span)),
    y: value(range, below(span)),
    z: value(other, below(12)),
  }));

  const domains = { low: range, high: range, z: other, n: { rank: String } };
  const condition = (left, op, right) => ({ left, op, right, rank: domains[right]?.rank ?? String });
  const on = [
    chance(0.5) && condition('k', '=', 'k'),
    chance(0.8) && condition('x', chance(0.8) ? pick(['>', '>=']) : pick(OPERATORS), 'low'),
    chance(0.7) && condition(pick(['x', 'x', 'y']), chance(0.8) ? pick(['<', '<=']) : pick(OPERATORS), 'high'),
    chance(0.3) && condition('z', pick(OPERATORS), 'z'),
  ].filter(Boolean);
  if (on.length === 0) on.push(condition('k', '!=', 'k'));
  if (chance(0.5)) on.reverse();
  const onMultiple = pick(['error', 'first', 'last', 'all']);
  const ordered = onMultiple === 'error' ? [] : [...new Set(times(below(3), () => pick(Object.keys(domains))))];
  const onMiss = pick(['keep', 'keep', 'drop', 'reject']);
  const replace = chance(0.3);
  const call = {
    on,
    onMultiple,
    onMiss,
    matchNulls: chance(0.3),
    orderBy: ordered.map((column) => ({ column, descending: chance(0.5), rank: domains[column].rank })),
    where: chance(0.3) ? [{ column: 'z', op: pick(OPERATORS), literal: other.spell(below(12), dice), rank: other.rank }] : [],
    returned: { n: 'n', [replace ? 'y' : 'top']: 'high' },
    defaults: onMiss === 'keep' && chance(0.5) ? { [pick(['n', replace ? 'y' : 'top'])]: 'none' } : {},
    matched: chance(0.3) ? 'hit' : undefined,
    select: chance(0.3) ? ['n', 'y', 'i'] : undefined,
  };
  const some = (list) => (list.length > 0 ? list : undefined);
  const options = {
    on: on.map(({ left, op, right }) => left + op + right),
    type: { low: range.type, high: range.type, z: other.type },
    orderBy: some(call.orderBy.map(({ column, descending }) => (descending ? `${column}:desc` : column))),
    where: some(call.where.map(({ column, op, literal }) => column + op + literal)),
    return: Object.entries(call.returned).map(([name, column]) => `${name}=${column}`),
    default: some(Object.keys(call.defaults)) && call.defaults,
    matchNulls: call.matchNulls || undefined,
    replace: replace || undefined,
    matched: call.matched,
    select: call.select,
    onMultiple,
    onMiss,
    build: pick(['concurrent', 'concurrent', 'sequential']),
  };
  return { input, reference, call, options };
}

t.test('random conditions match as a nested loop does', async (t) => {
  const folder = scratch(t);
  let matches = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { input, reference, call, options } = scenario(random(seed));
    const expected = nestedLoop(input, reference, call);
    const rejects = expected.bad.length > 0 || call.onMiss === 'reject' ? { rejects: folder.path('bad.csv'), maxRejects: '100%' } : {};
    const { rows, stats } = await looked({ ...options, ...rejects, input, from: reference });
    const bad = rejects.rejects ? folder.rows('bad.csv').map(({ i }) => i) : [];
    const [found, wanted] = [
      { rows, bad },
      { rows: expected.rows, bad: expected.bad.map(({ i }) => i) },
    ];
    if (JSON.stringify(found) !== JSON.stringify(wanted)) {
      t.equal(JSON.stringify(found), JSON.stringify(wanted), `seed ${seed}: ${JSON.stringify(options)}`);
    }
    matches += stats.stages[0].matched;
  }
  t.ok(matches > SEEDS * 10, 'and a good share of the rows do match');
});

t.test('a value that does not fit is a bad row, even against a range with no ends', async (t) => {
  for (const size of [1, 3, 30]) {
    const from = times(size, (i) => ({ low: null, high: null, n: `r${i}` }));
    const options = { from, on: ['x>=low', 'x<=high'], type: { low: 'integer', high: 'integer' }, onMultiple: 'first', return: ['n'] };
    t.same((await looked({ ...options, input: [{ x: '7' }] })).rows, [{ x: '7', n: 'r0' }]);
    await t.rejects(looked({ ...options, input: [{ x: 'seven' }] }), /"seven" in column "x" is not an integer/);
  }
});
