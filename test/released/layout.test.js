// Reads the sample caches by docs/format.md alone, with none of lookstage's code.
import { readFileSync, readdirSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { unpack } from 'msgpackr';
import t from 'tap';
import { PRODUCTS } from './samples.js';

const PAGE = 2048;
const upTo = (length, multiple) => Math.ceil(length / multiple) * multiple;
const folderOf = (cache) => new URL(`../../fixtures/format-2/${cache}/`, import.meta.url);

function stateOf(cache) {
  const newest = Math.max(...readdirSync(folderOf(cache)).map((name) => Number(/^(\d+)\.manifest$/.exec(name)?.[1] ?? 0)));
  return unpack(readFileSync(new URL(`${newest}.manifest`, folderOf(cache))).subarray(12)).body.state;
}

function hashOf(key, seed) {
  const words = Buffer.concat([key], upTo(key.length, 4));
  let hash = seed ^ key.length;
  for (let at = 0; at < words.length; at += 4) {
    hash = Math.imul(hash ^ words.readInt32LE(at), 0x9e3779b1);
    hash = Math.imul(hash ^ (hash >>> 15), (seed & 0x3fffffff) | 0x40000001);
    hash ^= hash >>> 13;
  }
  hash = Math.imul(hash, 0x85ebca6b);
  return (hash ^ (hash >>> 16)) & ~1;
}

function refsOf(index, homes, hash) {
  const word = (n) => index.readInt32LE(n * 4);
  let slot = Math.floor(((hash >>> 1) * homes) / 2 ** 31) * 2;
  while (word(slot + 1) !== 0 && (word(slot) & ~1) !== hash) slot += 2;
  const ref = word(slot + 1);
  return word(slot) & 1 ? Array.from({ length: word(ref) }, (_, n) => word(ref + 1 + n)) : [ref];
}

function segmentOf(cache, { file, salt, recordBytes, indexBytes }) {
  const bytes = readFileSync(new URL(file, folderOf(cache)));
  const checksumsAt = upTo(recordBytes, PAGE) + upTo(indexBytes, PAGE);
  const sound = (page) =>
    crc32(bytes.subarray(page * PAGE, (page + 1) * PAGE), (salt + page) >>> 0) === bytes.readUInt32LE(checksumsAt + page * 4);
  const records = [];
  for (let at = 16; at < recordBytes; at += bytes.readInt32LE(at)) {
    const keyEnd = at + 8 + bytes.readInt32LE(at + 4);
    records.push({ ref: at / 4, key: bytes.subarray(at + 8, keyEnd), payload: bytes.subarray(upTo(keyEnd, 4)) });
  }
  const pages = Array.from({ length: checksumsAt / PAGE }, (_, page) => page);
  return { magic: bytes.toString('latin1', 0, 16), sound: pages.every(sound), records, index: bytes.subarray(upTo(recordBytes, PAGE)) };
}

function rowAt(bytes) {
  const [width, offsetBytes] = [bytes.readUInt16LE(0) >> 1, bytes[0] & 1 ? 4 : 1];
  const text = 2 + width * offsetBytes;
  return bytes.toString('utf8', text, text + bytes.readUIntLE(text - offsetBytes, offsetBytes) - 1);
}

t.test('every segment has its checksums, and its index leads to every record', async (t) => {
  for (const cache of readdirSync(folderOf('.'))) {
    const { seed, segments } = stateOf(cache);
    for (const info of segments) {
      const { magic, sound, records, index } = segmentOf(cache, info);
      const lost = records.filter(({ ref, key }) => !refsOf(index, info.homes, hashOf(key, seed)).includes(ref));
      t.same([magic, sound, records.length, lost], ['lookstage rows\n\0', true, info.records, []], cache);
    }
  }
});

t.test('a static payload is a stored row, short or long', async (t) => {
  const { records } = segmentOf('static', stateOf('static').segments[0]);
  t.same(
    records.map(({ payload }) => rowAt(payload)),
    PRODUCTS.slice(1),
  );
});

t.test('a dynamic payload is events that point to rows', async (t) => {
  const records = stateOf('history').segments.flatMap((info) => segmentOf('history', info).records);
  const entry = records.findLast(({ key }) => key.toString() === 'B').payload;
  const events = Array.from({ length: entry.readInt32LE(4) }, (_, n) => {
    const event = entry.subarray(8 + n * 17);
    const row = event.readInt32LE(12);
    return [new Date(event.readDoubleLE(0) * 1e3 + event.readInt32LE(8) / 1e6).toISOString(), event[16], row && rowAt(entry.subarray(row))];
  });
  t.equal(entry.readInt32LE(0), 1, 'B was the second key');
  t.same(events, [
    ['2026-03-01T00:00:00.000Z', 1, '2,2026-03-01T00:00:00Z,2026-03-02T00:00:00Z,false,1,B,Rye,2'],
    ['2026-03-02T00:00:00.000Z', 0, 0],
    ['2026-03-04T10:00:00.500Z', 1, '7,2026-03-04T10:00:00.5Z,,true,2,B,Deal,2,gold'],
  ]);
});
