import fc from 'fast-check';
import t from 'tap';
import { decoderFor } from '../../.build/lib/connectors/codecs.js';
import { Batch } from '../../.build/lib/rows/batch.js';
import { scratch } from '../support/command.js';
import { holds } from '../values/support.js';
import { readFile, written } from './support.js';

const folder = scratch(t);
const read = (content, options) => readFile(folder.write('in.jsonl', content), options);

t.test('numbers keep their digits, and come out as they went in', async (t) => {
  const text = '{"n":12345678901234567890.10,"s":"42","b":true,"o":{"a": [1,"x"]}}\n{"n":-1E+2,"s":"","b":null,"o":[]}\n';
  const { columns, rows } = await read(text);
  t.strictSame(rows, [
    ['12345678901234567890.10', '42', 'true', '{"a": [1,"x"]}'],
    ['-1E+2', '', null, '[]'],
  ]);
  t.notOk(
    columns.some((column) => column.type),
    'they compare as text',
  );
  t.equal(String(await written('out.jsonl', columns, rows)), text);
});

t.test('a typed value is bare only where that is JSON', async (t) => {
  const columns = [
    { name: 'n', type: 'float' },
    { name: 'j', detail: { json: true } },
  ];
  const lines = String(
    await written('out.jsonl', columns, [
      ['1.50', '{\n"a":1}'],
      ['042', '"x"'],
      ['NaN', '{'],
      ['null', '1'],
    ]),
  );
  t.equal(lines, '{"n":1.50,"j":{\t"a":1}}\n{"n":"042","j":"x"}\n{"n":"NaN","j":"{"}\n{"n":"null","j":1}\n');
});

t.test('a file as people save it', async (t) => {
  const { names, rows, lines } = await read('\ufeff{"a":1}\r\n\r\n { "b" : "\\u00e9,\\n" , "\\u0061" : 2 } \r\n{}');
  t.strictSame(
    { names, rows, lines },
    {
      names: ['a', 'b'],
      rows: [
        ['1', null],
        ['2', 'é,\n'],
        [null, null],
      ],
      lines: [1, 3, 4],
    },
  );
});

t.test('a broken line is a bad row that keeps its text', async (t) => {
  const broken = ['{"a":01}', '[1]', '{"a":1,"a":2}', '{"a":"\\ud800"}', '{"a":1}{"a":2}', '{"a":"cut'];
  const { rows, bad } = await read(['{"a":1}', ...broken].join('\n'));
  t.strictSame(rows, [['1']]);
  t.strictSame(
    bad.map(({ line, values }) => [line, ...values]),
    broken.map((text, i) => [i + 2, text]),
  );
  t.match((await read(Buffer.from('{"a":1}\n{"a":"\xe9"}\n', 'latin1'))).bad, [{ line: 2, kind: 'fatal', reason: /UTF-8/ }]);
  await t.rejects(read(''), { code: 'DATA', message: /is empty/ });
  await t.rejects(read('[\n{\n'), { code: 'DATA', message: /line 1: .*JSON array.*line of its own/ });
});

t.test('a late field is found or refused, never dropped', async (t) => {
  const text = `${`{"a":"${'x'.repeat(1000)}"}\n`.repeat(6000)}{"late":1}\n`;
  t.match((await read(text)).bad, [{ line: 6001, kind: 'fatal', reason: /"late"/ }]);
  const { rows } = await read(text, { wanted: ['late'] });
  t.strictSame([rows.length, rows.at(-1)], [6001, [null, '1']]);
});

t.test('the files of a pattern bind by name', async (t) => {
  folder.write('parts/1.jsonl', '{"a":1,"b":2}\n');
  folder.write('parts/2.jsonl', '');
  folder.write('parts/3.jsonl', '{"b":3}\n');
  t.strictSame((await readFile(folder.path('parts/*.jsonl'))).rows, [
    ['1', '2'],
    [null, '3'],
  ]);
});

t.test('any text survives a round trip', async (t) => {
  const value = fc.option(fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...'a1,"\\\n\t{}[]') })));
  const rows = fc.sample(fc.tuple(value, value, value), { seed: 1, numRuns: 3000 });
  const bytes = await written('out.jsonl', [{ name: 'a"' }, { name: '' }, { name: 'é' }], rows);
  t.equal(
    JSON.stringify(
      String(bytes)
        .split('\n')
        .slice(0, -1)
        .map((line) => Object.values(JSON.parse(line))),
    ),
    JSON.stringify(rows),
  );
  t.equal(JSON.stringify((await read(bytes)).rows), JSON.stringify(rows));
});

t.test('a value is accepted exactly when JSON.parse accepts it', async (t) => {
  const decode = decoderFor({ format: 'jsonl', names: ['a'] });
  const [batch, spare] = [new Batch(), new Batch()];
  const edits = fc.array(fc.tuple(fc.nat(20), fc.nat(1), fc.constantFrom('', ...'[]{},:"\\ 0-.eu\t')), { maxLength: 2 });
  holds(
    t,
    'after mangling',
    [fc.json({ maxDepth: 2 }), edits],
    (json, changes) => {
      const line = `{"a":[${changes.reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), json)}]}\n`;
      batch.reset(1).appendText(line);
      decode(batch, spare);
      try {
        JSON.parse(line);
      } catch {
        return batch.rows === 0;
      }
      return batch.rows === 1;
    },
    Number(process.env.FUZZ_RUNS ?? 5000),
  );
});

const values = ['"x"', '"é, y"', '""', '"a\\"b"', '"\t"', '"cut', '1.5', '01', '1x', 'null', 'nul', 'true', '[1]', ' 2', '', '1,"b":2'];
const layouts = [
  (a, b) => `{"a":${a},"b":${b}}`,
  (a, b) => `{"a": ${a}, "b": ${b}}\r`,
  (a, b) => `{"b":${b},"a":${a}}`,
  (a) => `{"a":${a}}`,
];
const anyLine = fc
  .tuple(fc.constantFrom(...layouts), fc.constantFrom(...values), fc.constantFrom(...values))
  .map(([lay, a, b]) => lay(a, b));

holds(
  t,
  'a line is read the same whatever lines come before it',
  [fc.array(anyLine, { maxLength: 30, size: 'max' })],
  (lines) => {
    const decode = decoderFor({ format: 'jsonl', names: ['a', 'b'] });
    const outcomes = (unit) => {
      const batch = new Batch().reset(2);
      batch.appendText(unit.map((line) => `${line}\n`).join(''));
      const results = [];
      for (const { line, reason } of decode(batch, new Batch()).bad) results[line] = reason;
      for (let row = 0; row < batch.rows; row++) results[batch.lines[row]] = batch.values(row);
      return results;
    };
    return JSON.stringify(outcomes(lines)) === JSON.stringify(lines.map((line) => outcomes([line])[0]));
  },
  500,
);
