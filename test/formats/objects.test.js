import t from 'tap';
import { objectSink } from '../../.build/lib/connectors/objects/sink.js';
import { openObjectSource } from '../../.build/lib/connectors/objects/source.js';
import { valueText } from '../../.build/lib/connectors/objects/values.js';
import { Batch } from '../../.build/lib/rows/batch.js';
import { drain } from './support.js';

const open = (rows, wanted = [], signal) => openObjectSource({ kind: 'rows', rows, label: 'the input' }, { wanted, signal });
const read = async (...call) => drain(await open(...call));

t.test('values become text', async (t) => {
  const values = [undefined, 1.5, 2n ** 70n, true, new Date(-1), Buffer.from([0, 255]), { a: [1n] }, new URL('file:///a')];
  t.strictSame(values.map(valueText), [
    null,
    '1.5',
    '1180591620717411303424',
    'true',
    '1969-12-31T23:59:59.999Z',
    '\\x00ff',
    '{"a":["1"]}',
    'file:///a',
  ]);
  for (const a of [new Date(NaN), new Map(), () => {}, Promise.resolve()]) {
    await t.rejects(read([{ a }]), { code: 'DATA', message: /Row 1 .*"a"/ });
  }
});

t.test('columns come from the first object and the call', async (t) => {
  const { names, rows } = await read(
    [
      { ID: 1, b: 'x,y' },
      { b: '', constructor: 'é' },
    ],
    ['id', 'constructor'],
  );
  t.strictSame(
    [names, ...rows],
    [
      ['ID', 'b', 'constructor'],
      ['1', 'x,y', null],
      [null, '', 'é'],
    ],
  );
  t.has(await read([], ['id']), { names: ['id'], rows: { length: 0 } });
  await t.rejects(read([{ a: 1 }, { a: 1, b: 2 }]), { code: 'DATA', message: /Row 2 .*"b"/ });
  for (const row of [null, 'a', [1]]) await t.rejects(read([{ a: 1 }, row]), { code: 'DATA', message: /Row 2 .*not an object/ });
});

t.test('a long async source keeps every row, in order', async (t) => {
  async function* rows() {
    for (let id = 0; id < 30_000; id++) {
      if (id % 10_000 === 9999) await new Promise((resolve) => setTimeout(resolve, 20));
      yield { id, pad: 'x'.repeat(120) };
    }
  }
  const found = (await read(rows())).rows;
  t.equal(found.length, 30_000);
  t.ok(found.every(([id], i) => id === String(i)));
});

t.test('a stalled source yields what it has, and can be stopped', async (t) => {
  async function* rows() {
    yield { a: 1 };
    await new Promise(() => {});
  }
  const stop = new AbortController();
  const source = await open(rows(), [], stop.signal);
  const batch = new Batch().reset(1);
  await source.read(batch);
  t.equal(batch.rows, 1);
  const waiting = source.read(batch.reset(1));
  stop.abort();
  await t.rejects(waiting, { code: 'ABORTED' });
});

t.test('a failure of the source is not its end, and a refusal ends the source', async (t) => {
  let ended = false;
  function* rows(last) {
    try {
      yield { a: 1 };
      yield last();
    } finally {
      ended = true;
    }
  }
  await t.rejects(read(rows(() => 7)), { code: 'DATA' });
  t.ok(ended);
  await t.rejects(read(rows(() => JSON.parse('{'))), SyntaxError);
});

t.test('rows come back as plain objects', async (t) => {
  const batch = new Batch().reset(2);
  batch.addRow(['é', null], 0);
  batch.addRow(['a', '"'], 1);
  let rows;
  await objectSink([{ name: '__proto__' }, { name: 'b' }], (given) => void (rows = given)).write(batch);
  t.equal(JSON.stringify(rows), '[{"__proto__":"é","b":null},{"__proto__":"a","b":"\\""}]');
});
