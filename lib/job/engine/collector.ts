// V8 does not count shared memory when it plans a collection, and lets 64 MiB of other buffers lie. Under a small limit that
// garbage would be most of the process, so near the limit it is collected here.

/** Fresh memory cannot be filled faster than this, so the further off the limit, the longer the next look can wait. */
const BYTES_PER_MS = 2 ** 21;
const LEAST_WAIT_MS = 4;
const NEAR = 0.85;
/** A collection takes some milliseconds, and must have this share of the limit to gain. */
const LEAST_GAIN = 1 / 32;

async function garbageCollector(): Promise<() => void> {
  if (globalThis.gc) return globalThis.gc;
  const [{ setFlagsFromString }, { runInNewContext }] = await Promise.all([import('node:v8'), import('node:vm')]);
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  setFlagsFromString('--no-expose-gc');
  return collect;
}

let collector: Promise<() => void> | undefined;

/** Watches the process until the function that it returns is called. */
export function collectNear(limit: number): () => void {
  let timer: NodeJS.Timeout | undefined;
  /** The fewest bytes of buffers since the last collection. */
  let least = 0;

  function wait(headroom: number): void {
    timer = setTimeout(look, Math.max(LEAST_WAIT_MS, headroom / BYTES_PER_MS)).unref();
  }

  async function look(): Promise<void> {
    const { rss, arrayBuffers } = process.memoryUsage();
    wait(limit * NEAR - rss);
    least = Math.min(least, arrayBuffers);
    if (rss < limit * NEAR || arrayBuffers - least < limit * LEAST_GAIN) return;
    least = Infinity;
    (await (collector ??= garbageCollector()))();
    least = process.memoryUsage().arrayBuffers;
  }

  wait(limit / 4);
  return () => clearTimeout(timer);
}
