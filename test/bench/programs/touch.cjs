// The memory traffic of a cached lookup and nothing else, on one thread: it fills an index and records of the same size,
// and for each row reads a random slot and a random record, in groups so that the cache misses overlap.
const [ROWS, GROUP] = [5_000_000, 128];
const addresses = new Int32Array(GROUP);

function touch(bytes, reach, seed) {
  for (let i = 0; i < GROUP; i++) addresses[i] = (Math.imul(seed + i, 0x9e3779b1) >>> 0) % (bytes.length - reach);
  let sum = 0;
  for (let i = 0; i < GROUP; i++) sum += bytes[addresses[i]] + bytes[addresses[i] + reach];
  return sum;
}

const [index, records] = [32e6, 256e6].map((size) => new Uint8Array(new SharedArrayBuffer(size)).fill(1));
let sum = 0;
for (let row = 0; row < ROWS; row += GROUP) sum += touch(index, 8, row) + touch(records, 64, row);
process.exitCode = sum >= ROWS * 4 ? 0 : 1;
