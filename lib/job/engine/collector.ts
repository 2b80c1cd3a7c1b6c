// V8 plans its collections for a large machine: it does not count shared memory, lets 64 MiB of other buffers lie, and doubles
// its young generation up to 32 MiB or more. Under a small limit that would be most of the process, so near the limit it is held in.

/** Fresh memory cannot be filled faster than this, so the further off the limit, the longer the next look can wait. */
const BYTES_PER_MS = 2 ** 21;
const LEAST_WAIT_MS = 4;
/** The allocator keeps much of what is freed, so a process is near its limit well short of it. */
const MARGIN = 40 * 2 ** 20;
/** A collection takes some milliseconds, and must have this share of the limit to gain. */
const LEAST_GAIN = 1 / 16;

interface Heap {
  collect(): void;
  letYoungGrow(grows: boolean): void;
}

async function openHeap(): Promise<Heap> {
  const [{ setFlagsFromString }, { runInNewContext }] = await Promise.all([import('node:v8'), import('node:vm')]);
  const exposed = globalThis.gc;
  if (!exposed) setFlagsFromString('--expose-gc');
  const collect = exposed ?? runInNewContext('gc');
  if (!exposed) setFlagsFromString('--no-expose-gc');
  return { collect, letYoungGrow: (grows) => setFlagsFromString(`--semi-space-growth-factor=${grows ? 2 : 1}`) };
}

/** Watches the process until the function that it returns is called. */
export function collectNear(limit: number): () => Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let heap: Promise<Heap> | undefined;
  /** The fewest bytes of buffers since the last collection. */
  let least = 0;

  function wait(headroom: number): void {
    timer = setTimeout(look, Math.max(LEAST_WAIT_MS, headroom / BYTES_PER_MS)).unref();
  }

  async function look(): Promise<void> {
    const { rss, arrayBuffers } = process.memoryUsage();
    wait(limit - MARGIN - rss);
    least = Math.min(least, arrayBuffers);
    if (rss < limit - MARGIN) return;
    const { collect } = await (heap ??= openHeap().then((opened) => (opened.letYoungGrow(false), opened)));
    if (arrayBuffers - least < limit * LEAST_GAIN) return;
    collect();
    least = process.memoryUsage().arrayBuffers;
  }

  wait(limit / 4);
  return async () => {
    clearTimeout(timer);
    (await heap)?.letYoungGrow(true);
  };
}
