// Starting a cache from a table that another tool has kept.
import t from 'tap';
import { csv } from '../support/command.js';
import { Dimension, day, dice, shows } from './support.js';

const ADOPTING = { history: true, surrogateKey: 'sk' };
const SPANS = 'sk,id,v,valid_from,valid_to';
const asOf = async (d, ...times) =>
  (await d.lookup(`id,t / 1,${times.join(' / 1,')}`, { asOf: 't', return: ['sk'] })).rows.map(({ sk }) => sk || '-').join(' ');

async function adopted(t, from, options, header = 'id,v') {
  const d = new Dimension(t, { ...ADOPTING, timeZone: options?.timeZone, timeColumn: options?.timeColumn });
  await d.load(header, { at: day(1), ...options, from });
  return d;
}

t.test('rows in any order, with gaps, come back as they were', async (t) => {
  const [header, ...rows] = csv(`
    sk,id,v,note,valid_from,valid_to,is_current,version
    7,1,a,n1,2020-01-01,2020-02-01 00:00,false,1
    3,1,b,n2,2020-02-01,2020-03-01,false,2
    9,1,b,n3,2020-04-01,2020-05-01,false,3
    40,1,c,n4,2020-05-01,,true,4`)
    .trim()
    .split('\n');
  for (let seed = 0; seed < 8; seed++) {
    const d = await adopted(t, [header, ...dice(seed).shuffled(rows)].join('\n'));
    t.equal((await d.export()).text, `${[header, ...rows].join('\n')}\n`);
    t.equal(await asOf(d, '2019-12-31', '2020-01-31', '2020-02-01', '2020-03-01', '2020-04-01', '2030-01-01'), '- 7 3 - 9 40');
    await shows(t, d.load('id,v / 1,d', { at: day(2) }), 'sk,_tag / 41,UPDATE');
    await shows(t, d.export(), 'sk,note / 7,n1 / 3,n2 / 9,n3 / 40,n4 / 41,');
  }
});

t.test('inclusive ends', async (t) => {
  const ends = ['2020-01-31', '2020-01-31 23:59:59', '2020-01-31 23:59:59.997'];
  for (const [end, reversed] of ends.flatMap((end) => [
    [end, false],
    [end, true],
  ])) {
    const rows = [`1,1,a,2020-01-01,${end}`, '2,1,b,2020-02-01,2020-02-01', '3,1,c,2020-03-01,9999-12-31 23:59:59'];
    const d = await adopted(t, [SPANS, ...(reversed ? rows.toReversed() : rows)].join('\n'), { endInclusive: true, openEnd: '9999-12-31' });
    t.equal(await asOf(d, '2020-01-31 23:59:59.999', '2020-02-01', '2020-02-01 23:59', '2020-02-02'), '1 2 2 -');
    await d.load('id,v / 1,d', { at: day(5) });
    await d.load('id,v / 1,e', { at: '2026-01-06 10:00' });
    await shows(t, d.export(), `valid_to / ${end} / 2020-02-01 / 2026-01-04 / 2026-01-06T09:59:59Z / 9999-12-31`);
  }
});

t.test('an inclusive day is a day of the zone, also when the clocks change', async (t) => {
  const from = `${SPANS} / 1,1,a,2025-03-01,2025-03-30 / 2,1,b,2025-04-01,`;
  const d = await adopted(t, from, { endInclusive: true, timeZone: 'Europe/Berlin' });
  t.equal(await asOf(d, '2025-03-30T21:59:59Z', '2025-03-30T22:00:00Z'), '1 -');
  await d.load('id,v / 1,c', { at: '2026-03-30' });
  t.match((await d.export()).rows[1], { valid_to: '2026-03-28T23:00:00Z' });
});

t.test('columns that the table lacks are worked out, and omitted ones stay out', async (t) => {
  const d = await adopted(t, `${SPANS} / 2,1,b,2020-02-01, / 1,1,a,2020-01-01,2020-02-01`);
  await shows(t, d.export(), 'sk,valid_to,is_current,version / 1,2020-02-01,false,1 / 2,,true,2');
  const shape = { historyColumns: { valid_from: 'eff', valid_to: '', is_current: 'cur', version: '' }, currentFlag: ['Y', 'N'] };
  const bare = await adopted(t, 'sk,id,v,eff,cur / 2,1,b,2020-02-01,Y / 1,1,a,2020-01-01,N', shape);
  await shows(t, bare.load('id,v / 1,c', { at: day(2) }), 'sk,eff / 3,2026-01-02');
  t.equal((await bare.export()).text, 'sk,id,v,eff,cur\n1,1,a,2020-01-01,N\n2,1,b,2020-02-01,N\n3,1,c,2026-01-02T00:00:00Z,Y\n');
  await t.rejects(adopted(t, 'sk,id,v,eff,cur / 1,1,a,2020-01-01,N', shape), { code: 'DATA', message: /key "1".*not current/ });
  await t.rejects(adopted(t, 'sk,id,v,eff,cur / 1,1,a,2020-01-01,Y / 2,1,b,2020-02-01,Y', shape), { message: /older is flagged/ });
});

t.test('an open end in the past is only that one day', async (t) => {
  const d = await adopted(t, `${SPANS} / 1,1,a,2020-01-01,2020-02-01 / 2,1,b,2020-03-01,1900-01-01`, { openEnd: '1900-01-01' });
  t.equal(await asOf(d, '2020-01-15', '2020-02-15', '2020-03-15'), '1 - 2');
});

t.test('rows with keys below 1 are left alone', async (t) => {
  const d = await adopted(t, `${SPANS} / -1,,unknown,, / 0,none,n/a,1900-01-01, / -2,1,twin,, / 5,1,a,2020-01-01,`);
  t.equal((await d.load('id,v / 1,b / none,other', { at: day(2), full: true })).tags, 'UPDATE UNCHANGED');
  t.equal((await d.load('id,v / 1,b', { at: day(3), full: true })).tags, 'UNCHANGED');
  await shows(t, d.export(), 'sk,v,valid_to / 5,a,2026-01-02 / 6,b, / -1,unknown, / 0,n/a, / -2,twin,');
});

t.test('a table that dates versions by the load does not find its own extract late', async (t) => {
  const from = 'sk,id,v,at,valid_from,valid_to / 1,1,a,2019-12-30,2020-01-01,2020-02-01 / 2,1,b,2020-01-31,2020-02-01,';
  const d = await adopted(t, from, { timeColumn: 'at' }, 'id,v,at');
  await shows(t, d.load('id,v,at / 1,b,2020-01-31', { full: true, at: day(2) }), 'sk,valid_from,_tag / 2,2020-02-01,UNCHANGED');
});

t.test('a faulty table is refused, naming its rows', async (t) => {
  const faults = [
    ['1,k,a,2020-01-01,2020-03-01 / 2,k,b,2020-02-01,', /line 3.*key "k".*surrogate key 2.*overlaps.*surrogate key 1/],
    ['2,k,b,2020-02-01, / 1,k,a,2020-01-01,2020-03-01', /line 3.*surrogate key 1.*overlaps.*surrogate key 2/],
    ['1,k,a,2020-01-01, / 2,k,b,2020-02-01,', /overlaps/],
    ['1,k,a,2020-02-01,2020-01-01', /line 2.*ends before it starts/],
    ['1,k,a,2020-01-01,2020-01-01 / 2,k,b,2020-01-01,', /line 2.*is empty.*--from/],
    ['1,k,a,2020-01-01,9999-12-31', /line 2.*--open-end 9999-12-31/],
    ['1,k,a,2020-01-01, / 1,j,a,2020-01-01,', /line 3.*surrogate key 1 /],
    ['x,k,a,2020-01-01,', /line 2.*"x"/],
    ['1,,a,2020-01-01,', /line 2.*"id" is empty/],
    ['1,k,a,soon,', /line 2.*"soon"/],
  ];
  for (const [rows, message] of faults) await t.rejects(adopted(t, `${SPANS} / ${rows}`), { code: 'DATA', message });
  await t.rejects(adopted(t, `${SPANS},is_current / 1,k,a,2020-01-01,,Y`), { message: /--current-flag/ });
  await t.rejects(adopted(t, `${SPANS},is_current / 1,k,a,2020-01-01,,false`), { message: /current flag "false"/ });
  await t.rejects(new Dimension(t).load('id,v', { from: 'id,v / k,a / k,b' }), { code: 'DATA', message: /line 3.*second live row/ });
});

t.test('an export that is adopted again goes on as its cache does', async (t) => {
  for (const shape of [{}, { endInclusive: true, openEnd: '9999-12-31', currentFlag: ['Y', 'N'], timeZone: 'America/Sao_Paulo' }]) {
    const stated = { ...ADOPTING, ...shape, full: true, maxDelete: '100%' };
    const { chance, pick } = dice(1);
    const extract = () => ['id,v', ...[1, 2, 3, 4, 5, 6].filter(() => chance(70)).map((id) => `${id},${pick(['a', 'b'])}`)].join('\n');
    const first = new Dimension(t, { ...stated, create: true });
    const times = [day(1), day(2), '2026-01-02 08:00', '2026-01-02 08:00:01', day(3), '2026-01-04 00:00:00.5', day(6)];
    for (const at of times) await first.load(extract(), { at });
    await first.lookup('id / 9', { onMiss: 'insert', return: ['sk'] });
    const second = new Dimension(t, stated);
    const exported = (await first.export()).text;
    await second.load('id,v', { from: exported, at: day(6), full: undefined, maxDelete: undefined });
    t.equal((await second.export()).text, exported);
    for (const [n, table] of [extract(), `${extract()}\n9,filled`].entries()) {
      t.equal((await second.load(table, { at: day(7 + n) })).text, (await first.load(table, { at: day(7 + n) })).text);
    }
    t.equal((await second.export()).text, (await first.export()).text);
  }
});

t.test('an inclusive end at midnight means a second where the next version says so, in any order of the rows', async (t) => {
  const rows = [
    '1,1,a,2020-01-01,2020-01-02T00:00:00Z',
    '2,1,b,2020-01-02T00:00:01Z,2020-01-02T11:59:59Z',
    '3,1,c,2020-01-02T12:00:00Z,2020-01-02T23:59:59Z',
    '4,1,d,2020-01-03,',
  ];
  const orders = (list) =>
    list.length < 2 ? [list] : list.flatMap((row, i) => orders(list.toSpliced(i, 1)).map((rest) => [row, ...rest]));
  const adopt = (order) => adopted(t, [SPANS, ...order].join(' / '), { endInclusive: true });
  for (const order of orders(rows)) {
    t.equal(await asOf(await adopt(order), '2020-01-02', '2020-01-02 06:00', '2020-01-02 13:00', '2020-01-03'), '1 2 3 4');
  }
  for (const order of orders(rows.toSpliced(1, 1))) await t.rejects(adopt(order), { code: 'DATA', message: /overlaps/ });
});
