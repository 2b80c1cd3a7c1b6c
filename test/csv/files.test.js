import t from 'tap';
import { execFileSync } from 'node:child_process';
import { appendFileSync, promises } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Batch } from '../../.build/lib/rows/batch.js';
import { drain, openPath } from '../support/csv.js';

const read = async (...args) => drain(await openPath(...args));
const MANY = `id,v\n${Array.from({ length: 20_000 }, (_, i) => `${i},v${i}\n`).join('')}`;

t.test('a pattern reads its files in name order and binds columns by name', async (t) => {
  const folder = join(
    t.testdir({ 'a[1]': { 'b.csv': 'V;id\ny;2\nz\n', 'a.csv': 'id,v\n1,x', 'c.csv': 'id,v\n', '.d.csv': '', 'e.txt': 'id,w\n' } }),
    'a[1]',
  );
  const { names, rows, bad } = await read(join(folder, '*.csv'), { wanted: ['id'] });
  t.strictSame(
    { names, rows },
    {
      names: ['id', 'v'],
      rows: [
        ['1', 'x'],
        ['2', 'y'],
      ],
    },
  );
  t.match(bad, [{ label: /b\.csv$/, line: 3, values: [null, 'z'] }]);
  await t.rejects(read(join(folder, '[ae].*')), { code: 'DATA', message: /e\.txt lacks the column "v"/ });
  await t.rejects(read(join(folder, '*.tsv')), { code: 'USAGE', message: /No file matches/ });
  await t.rejects(read(join(folder, 'none.csv')), { code: 'USAGE', message: /none\.csv/ });
  await t.rejects(read(folder), { code: 'USAGE', message: /folder/ });
});

t.test('gzip is read whole or not at all, and observed as stored', async (t) => {
  const stored = gzipSync(MANY);
  const folder = t.testdir({ 'whole.csv.gz': stored, 'cut.csv.gz': stored.subarray(0, -4) });
  const seen = [];
  t.equal((await read(join(folder, 'whole.csv.gz'), { onBytes: (bytes) => seen.push(Buffer.from(bytes)) })).rows.length, 20_000);
  t.ok(Buffer.concat(seen).equals(stored));
  await t.rejects(read(join(folder, 'cut.csv.gz')), { code: 'DATA', message: /cut off/ });
});

t.test('a file that changes while it is read stops the run', async (t) => {
  const path = join(t.testdir({ 'in.csv': MANY }), 'in.csv');
  const source = await openPath(path);
  appendFileSync(path, 'more,rows\n');
  await t.rejects(drain(source), { code: 'DATA', message: /changed while/ });
});

t.test('the rows of a slow pipe flow, and a read that waits can be given up', { skip: process.platform === 'win32' }, async (t) => {
  const path = join(t.testdir(), 'pipe');
  execFileSync('mkfifo', [path]);
  const [source, writer] = await Promise.all([
    openPath(path),
    promises.open(path, 'w').then((file) => file.write('id,v\n1,a\n2,').then(() => file)),
  ]);
  const batch = new Batch();
  await source.read(batch.reset(2));
  t.equal(String(batch.contents()), '1,a\n');
  const waiting = t.rejects(source.read(batch.reset(2)), { code: 'ABORTED' });
  await source.close();
  await waiting;
  await writer.close();
});

t.test('standard input', async (t) => {
  const support = JSON.stringify(new URL('../support/csv.js', import.meta.url));
  const script = `const { drain, openPath } = await import(${support}); console.log((await drain(await openPath('-'))).rows.length);`;
  t.equal(execFileSync(process.execPath, ['--input-type=module', '-e', script], { input: MANY, encoding: 'utf8' }), '20000\n');
});

t.test('gzip may come in several members and end in zeros, but no member is passed over', async (t) => {
  const [first, second] = [gzipSync('a,b\n1,2\n'), gzipSync('3,4\n')];
  const readParts = (...parts) => read(join(t.testdir({ 'parts.csv.gz': Buffer.concat(parts) }), 'parts.csv.gz'));
  for (const length of [1, 512, 2 ** 18 - first.length, 2 ** 20]) {
    const zeros = Buffer.alloc(length);
    t.equal((await readParts(first, second, zeros)).rows.length, 2);
    await t.rejects(readParts(first, zeros, second), { code: 'DATA', message: /compress it again/ });
  }
});
