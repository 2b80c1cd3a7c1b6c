// V8 plans its collections for a large machine: it does not count shared memory, lets 64 MiB of other buffers lie, and doubles
// its young generation up to 32 MiB or more. Under a small limit that would be most of the process, so near the limit it is held in.
import { runInNewContext } from 'node:vm';

/** Fresh memory cannot be filled faster than this, so the further off the limit, the longer the next look can wait. */
const BYTES_PER_MS = 2 ** 21;
const LEAST_WAIT_MS = 4;
/** The allocator keeps much of what is freed, so a process is near its limit well short of it. */
const MARGIN = 40 * 2 ** 20;
/** A collection must have this share of the limit to gain, and more in a program with a large heap, where it takes long. */
const LEAST_GAIN = 1 / 16;

let gc: (() => void) | undefined;
let collections = 0;

/** How many times this thread has collected. */
export const collectionCount = (): number => collections;

/** Collects, unless this thread has got to `count` already. A shared buffer is freed only when every thread has let go of it. */
export function collectUpTo(count: number): void {
  if (count <= collections) return;
  collections = count;
  (gc ??= globalThis.gc ?? runInNewContext('globalThis.gc'))?.();
}

/** The flags hold for all threads. The first gives `gc` only to contexts that are made from then on. */
async function holdHeapIn(holds: boolean): Promise<void> {
  const { setFlagsFromString } = await import('node:v8');
  if (!globalThis.gc) setFlagsFromString(holds ? '--expose-gc' : '--no-expose-gc');
  setFlagsFromString(`--semi-space-growth-factor=${holds ? 1 : 2}`);
}

/** Watches the process from the calling thread, until the function that it returns is called. */
export function collectNear(limit: number): () => Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let holding: Promise<void> | undefined;
  /** The fewest bytes of buffers since the last collection. */
  let least = 0;

  function wait(headroom: number): void {
    // Where the system will not tell a process its size, the watch ends.
    timer = setTimeout(() => look().catch(() => {}), Math.max(LEAST_WAIT_MS, headroom / BYTES_PER_MS)).unref();
  }

  async function look(): Promise<void> {
    const { rss, arrayBuffers, heapUsed } = process.memoryUsage();
    wait(limit - MARGIN - rss);
    least = Math.min(least, arrayBuffers);
    if (rss < limit - MARGIN) return;
    await (holding ??= holdHeapIn(true));
    if (arrayBuffers - least < Math.max(limit * LEAST_GAIN, heapUsed / 2)) return;
    collectUpTo(collections + 1);
    least = process.memoryUsage().arrayBuffers;
  }

  wait(limit / 4);
  return async () => {
    clearTimeout(timer);
    await holding?.then(() => holdHeapIn(false));
  };
}
