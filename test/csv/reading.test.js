import { gzipSync } from 'node:zlib';
import t from 'tap';
import iconv from 'iconv-lite';
import { readCsv } from '../support/csv.js';

const ROWS = [
  ['1', 'Zoë'],
  ['2', null],
];
const SAVED = {
  'a BOM and every field quoted': ['\ufeff"id","name"\r\n"1","Zoë"\r\n"2",""\r\n'],
  semicolons: ['id;name\n1;Zoë\n2;\n'],
  'pipes and CR': ['id|name\r1|Zoë\r2|\r'],
  'tabs and no last newline': ['id\tname\n1\tZoë\n2\t'],
  'a sep= line': ['\ufeffsep=:\r\nid:name\r\n1:Zoë\r\n2:\r\n'],
  'a title and empty rows': ['Customers, March\n\nid,name\n1,Zoë\n\n,\n2,\n,,,\n  \n'],
  'a padded title': ['Customers;\n;\nid;name\n1;Zoë\n2;\n'],
  'a title with an open quote': ['"Customers\nid,name\n1,Zoë\n2,\n'],
  'spare columns': ['id,name,,\n1,Zoë,,\n2,,"",\n'],
  'spaces around the names': [' id , "name"\n1,Zoë\n2,\n'],
  'no header': ['1;Zoë\n2;\n', { header: ['id', 'name'] }],
  'lines to skip': ['id\nx\nid,name\n1,Zoë\n2,\n\nTotal,"2\n\n', { skipLines: 2, skipFooter: 2 }],
  'a delimiter of two bytes': ['id§name\n1§Zoë\n2§\n', { delimiter: '§' }],
  'comments and single quotes': ["# it's id\nid,name\n1,'Zoë'\n#,\n2,''\n", { quote: "'", comment: '#' }],
  'windows-1252': [Buffer.from('id,name\n1,Zoë\n2,\n', 'latin1'), { encoding: 'windows-1252' }],
  'UTF-16': [iconv.encode('id\tname\r\n1\tZoë\r\n2\t\r\n', 'utf-16'), { encoding: 'utf-16' }],
};

for (const [name, [content, options]] of Object.entries(SAVED)) {
  t.test(name, async (t) => {
    for (const unitBytes of [1, 7, 4096]) {
      const { names, rows, bad } = await readCsv(content, { ...options, unitBytes }, ['id']);
      t.strictSame({ names, rows, bad }, { names: ['id', 'name'], rows: ROWS, bad: [] });
    }
  });
}

t.test('the header', async (t) => {
  const namesOf = async (text, wanted) => (await readCsv(text, {}, wanted)).names;
  t.strictSame(await namesOf('ID\nid;a,b\n1;2\n', ['id']), ['id', 'a,b'], 'is not a title that holds the name');
  t.strictSame(await namesOf('Sorted by,id\nid,a,b\n1,2,3\n', ['id']), ['id', 'a', 'b']);
  t.strictSame(await namesOf('id\n1\nid\n', ['id']), ['id']);
  t.strictSame(await namesOf('a;b, c, d\n1;2\n', []), ['a', 'b, c, d'], 'has the shape of its rows');
  t.strictSame(await namesOf('id,"a ""b""\nc"\n', ['id']), ['id', 'a "b"\nc']);
  await t.rejects(namesOf('Report, March\nid;name\n1;2,5\n', ['key']), { code: 'USAGE', message: /"key".*"id", "name"/ });
  await t.rejects(namesOf('id,v,v\n', ['id']), { code: 'DATA', message: /in\.csv line 1.*"v" twice/ });
  await t.rejects(namesOf('\ufeff\n,\n', ['id']), { code: 'DATA', message: /in\.csv is empty/ });
  await t.rejects(namesOf('id,"v\n1,2\n', ['id']), { code: 'DATA', message: /line 1.*quote/ });
  await t.rejects(namesOf(`id${',c'.repeat(10_000)}\n`, ['id']), { code: 'DATA', message: /10,000 columns/ });
});

t.test('values', async (t) => {
  t.strictSame((await readCsv('a;b\n5" pipe;1,5\n"x;""y""";\t\n')).rows, [
    ['5" pipe', '1,5'],
    ['x;"y"', '\t'],
  ]);
  t.strictSame((await readCsv('a\n""\n\nx\n')).rows, [[null], ['x']]);
  t.strictSame((await readCsv('a,b\nNA,\n"NA",NAN\n', { null: 'NA' })).rows, [
    [null, ''],
    [null, 'NAN'],
  ]);
  t.strictSame((await readCsv('a,b\n  ,"x\\"y\\\\"\n', { escape: '\\' })).rows, [['  ', 'x"y\\']]);
  t.strictSame((await readCsv('a,b\n"x,y\n', { quote: 'none' })).rows, [['"x', 'y']]);
});

for (const options of [{}, { comment: '#' }]) {
  t.test(`bad rows name their physical line, with ${JSON.stringify(options)}`, async (t) => {
    const faults = async (content) =>
      (await readCsv(content, { ...options, unitBytes: 8 })).bad.map((bad) => `${bad.line} ${bad.kind} ${bad.reason}`);
    t.match(await faults('a,b\n1,"x\r\ny"\n2,3,4\n5\n'), [/^4 ragged .*3 fields/, /^5 ragged .*1 field /]);
    t.match(await faults('a,b,\n1,2,3\n'), [/^2 ragged .*no name/]);
    t.match(await faults('a,b\n1,"x"y\n'), [/^2 ragged .*closing quote/]);
    t.match(await faults('a,b\n"1\n","x\n2,y\n'), [/^3 fatal .*never closed/]);
    t.match(await faults('a,b\n1,"x\n2,y\n3,"z"\n'), [/^2 fatal .*never closed/]);
    t.match(await faults(Buffer.from('a,b\n1,2\n3,caf\xe9\n', 'latin1')), [/^3 fatal .*--encoding/]);
  });
}

t.test('encodings are named, not guessed', async (t) => {
  await t.rejects(readCsv(iconv.encode('id\n1\n', 'utf-16')), { code: 'DATA', message: /--encoding utf-16/ });
  await t.rejects(readCsv(gzipSync('id\n1\n')), { code: 'DATA', message: /gzip.*\.gz/ });
  await t.rejects(readCsv(Buffer.from('caf\xe9\n1\n', 'latin1'), {}, ['café']), { code: 'DATA', message: /line 1.*--encoding/ });
  await t.rejects(readCsv('\ufeffid\n1\n', { encoding: 'latin1' }), { code: 'DATA', message: /marked as UTF-8/ });
  await t.rejects(readCsv('id\n', { encoding: 'nope' }), { code: 'USAGE' });
  t.match((await readCsv(Buffer.from('id\n1\n\x81 \n', 'latin1'), { encoding: 'shift_jis' })).bad, [{ line: 3, kind: 'fatal' }]);
  const utf16 = Buffer.from('id\n😀\n\ufffd', 'utf16le');
  t.strictSame((await readCsv(utf16, { encoding: 'utf-16le', unitBytes: 1 })).rows, [['😀'], ['\ufffd']]);
  t.match((await readCsv(utf16.subarray(0, -1), { encoding: 'utf-16le' })).bad, [{ line: 3, kind: 'fatal' }]);
});

t.test('a record may be longer than a unit, up to the limit', async (t) => {
  const long = 'x,\n'.repeat(2 ** 20);
  t.ok((await readCsv(`a,b\n1,"${long}"\n2,y\n`)).rows[0][1] === long);
  const tooLong = Buffer.concat([Buffer.from('a,b\n1,2\n3,"'), Buffer.alloc(65 * 2 ** 20, 'some text\n')]);
  t.match((await readCsv(tooLong)).bad, [{ line: 3, kind: 'fatal', reason: /64 MiB/ }]);
});
