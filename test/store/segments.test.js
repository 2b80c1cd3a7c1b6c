import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { ByteBuffer } from '../../.build/lib/rows/bytes.js';
import { Keys } from '../../.build/lib/rows/keys.js';
import { RecordCursor } from '../../.build/lib/store/cursor.js';
import { beginRecord, endRecord, payloadOf } from '../../.build/lib/store/format.js';
import { allStripes, promote, readStripe } from '../../.build/lib/store/residency.js';
import { ScratchFiles } from '../../.build/lib/store/scratch-file.js';
import { SegmentWriter } from '../../.build/lib/store/segment-writer.js';
import { openSegment } from '../../.build/lib/store/segment.js';
import { Table } from '../../.build/lib/store/table.js';

const RUNS = Number(process.env.FUZZ_RUNS ?? 3000);
const folder = t.testdir();
const scratch = new ScratchFiles();
t.teardown(() => scratch.close());
let files = 0;

/** `buckets` squeezes all keys into that many hashes, so that they collide. */
function keyOf(text, buckets) {
  const bytes = new ByteBuffer();
  bytes.appendText(text);
  const keys = new Keys().only(bytes.view, 0, bytes.used, 7);
  if (buckets) keys.hashes[0] = Math.imul((keys.hashes[0] >>> 1) % buckets, 0x3779b97e);
  return keys;
}

function valueAt({ bytes, view }, record) {
  const payload = payloadOf(view, record);
  return bytes.toString('utf8', payload + 4, payload + 4 + view.getInt32(payload, true));
}

async function write(pairs, { durable = false, memory = 2 ** 26, buckets, expected = 0 } = {}) {
  const path = join(folder, `${files++}.rows`);
  const open = () => {
    const fd = fs.openSync(path, 'wx+');
    return { name: path, fd, write: async (bytes, position) => fs.writeSync(fd, bytes, 0, bytes.length, position) };
  };
  const writer = new SegmentWriter({ scratch, memory, durable: durable ? open : undefined });
  writer.expect(expected);
  const out = new ByteBuffer();
  for (const [key, value] of pairs) {
    const keys = keyOf(key, buckets);
    out.used = 0;
    beginRecord(out, keys, 0);
    out.view.setInt32(out.used, Buffer.byteLength(value), true);
    out.used += 4;
    out.appendText(value);
    endRecord(out, 0);
    writer.add(out.view, 0, keys.hashes[0]);
    await writer.settle();
  }
  return writer.finish();
}

function valuesOf(table, key, buckets) {
  const keys = keyOf(key, buckets);
  table.probe(keys);
  if (table.region[0] < 0) return [];
  const value = () => {
    const record = table.record(0);
    return valueAt(table.regions[table.region[0]], record);
  };
  if (table.list[0] === 0) return [value()];
  return Array.from({ length: table.listLength(0) }, (_, n) => (table.listed(keys, 0, n) ? [value()] : [])).flat();
}

function resident(handles) {
  const promotion = promote(handles, Infinity, Infinity);
  promotion.stripes.forEach(readStripe);
  return promotion.handles;
}

t.test('a stack of segments answers like a stack of Maps, paged or resident, whatever the hashes', async (t) => {
  const key = fc.string({ unit: fc.constantFrom('a', 'b', 'é', '\0'), maxLength: 5 });
  const value = fc.oneof(
    { weight: 20, arbitrary: fc.string() },
    fc.integer({ min: 2000, max: 40_000 }).map((length) => 'x'.repeat(length)),
  );
  const segment = fc.record({ pairs: fc.array(fc.tuple(key, value), { maxLength: 60 }), durable: fc.boolean() });
  const property = fc.asyncProperty(
    fc.array(segment, { minLength: 1, maxLength: 3 }),
    fc.constantFrom(0, 1, 5),
    fc.array(key),
    async (stack, buckets, others) => {
      const handles = [];
      for (const { pairs, durable } of stack) handles.push(await write(pairs, { durable, buckets }));
      for (const table of [new Table(handles), new Table(resident(handles))]) {
        for (const asked of [...stack.flatMap(({ pairs }) => pairs.map(([known]) => known)), ...others]) {
          const lists = stack.map(({ pairs }) => pairs.filter(([known]) => known === asked).map(([, held]) => held));
          if (JSON.stringify(valuesOf(table, asked, buckets)) !== JSON.stringify(lists.findLast((list) => list.length > 0) ?? []))
            return false;
        }
      }
      for (const { fd } of handles) if (fd >= 0) fs.closeSync(fd);
      return true;
    },
  );
  await t.resolves(fc.assert(property, { seed: 11, numRuns: 120 }));
});

t.test('with little memory the index is built in parts, and every key is still found', async (t) => {
  const pairs = Array.from({ length: 70_000 }, (_, i) => [`k${i % 50_000}`, `v${i}`]);
  const handle = await write(pairs, { memory: 2 ** 17 });
  const table = new Table(resident([handle]));
  const wrong = pairs
    .slice(0, 50_000)
    .filter(([key, value], i) => valuesOf(table, key).join() !== (i < 20_000 ? `${value},v${i + 50_000}` : value));
  t.same(wrong, []);
  const cursor = new RecordCursor(handle);
  t.ok(
    pairs.every(([, value]) => cursor.next() && valueAt(cursor.region, cursor.record) === value) && !cursor.next(),
    'a cursor gives the order written',
  );
});

t.test('a damaged segment gives the right answer or says that it is damaged', { timeout: 0 }, async (t) => {
  const pairs = Array.from({ length: 400 }, (_, i) => [`k${i % 350}`, `value ${i}`]);
  const { info, fd } = await write(pairs, { durable: true });
  const whole = fs.readFileSync(info.file);
  const isDamage = (error) => error.code === 'CACHE_DAMAGED';
  const damage = fc.record({
    at: fc.nat(whole.length - 1),
    flips: fc.uint8Array({ minLength: 1, maxLength: 8, min: 1 }),
    key: fc.nat(399),
  });
  const opened = openSegment(info.file, info);
  const property = fc.property(damage, ({ at, flips, key }) => {
    const original = whole.subarray(at, at + flips.length);
    fs.writeSync(
      fd,
      original.map((byte, i) => byte ^ flips[i]),
      0,
      original.length,
      at,
    );
    const right = pairs
      .filter(([known]) => known === `k${key}`)
      .map(([, value]) => value)
      .join();
    const outcomes = [
      () => valuesOf(new Table([opened]), `k${key}`).join() === right,
      () => void allStripes(opened).forEach(readStripe),
    ].map((attempt) => {
      try {
        return attempt();
      } catch (error) {
        return isDamage(error);
      }
    });
    fs.writeSync(fd, original, 0, original.length, at);
    return outcomes.every((outcome) => outcome === true);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 12, numRuns: RUNS }), 'and a full check finds every flip');
  fs.ftruncateSync(fd, whole.length - 1);
  t.throws(() => openSegment(info.file, info), { code: 'CACHE_DAMAGED' });
});

t.test('an index holds every record and stays compact, however wrong the guess at their number', async (t) => {
  const pairs = Array.from({ length: 140_000 }, (_, n) => [`k${n % 139_000}`, `v${n}`]);
  for (const [expected, durable] of [
    [70_000, false],
    [120_000, true],
    [150_000, false],
    [900_000, true],
  ]) {
    const handle = await write(pairs, { expected, durable });
    const table = new Table(resident([handle]));
    const wrong = pairs.filter(([key, value], n) => n % 7 === 0 && valuesOf(table, key)[n < 139_000 ? 0 : 1] !== value);
    t.same(wrong, [], `a guess of ${expected}`);
    t.ok(handle.info.homes >= 1.5 * pairs.length && handle.info.homes <= 3 * pairs.length);
  }
});
