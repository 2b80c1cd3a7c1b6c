// Fresh memory is slow to fault in and late to be freed, so the passes of a sweep take turns with the same few buffers.
const buffers: (WeakRef<ArrayBuffer> | undefined)[] = [];

// Their numbers, by what a pass mostly keeps there: the part of the cache in hand, its result, its requests, and its own marks.
export const READ = 0;
export const WRITTEN = 1;
export const PAIRS = 2;
export const MARKS = 3;

/** This thread's buffer `number`, of at least `bytes`. What it holds is good until the thread's next task. */
export function reusable(number: number, bytes: number): ArrayBuffer {
  const known = buffers[number]?.deref();
  if (known && known.byteLength >= bytes) return known;
  // Pages that are never touched cost nothing, so there is room to grow.
  const buffer = new ArrayBuffer(Math.ceil((bytes * 1.25) / 4096 + 1) * 4096);
  buffers[number] = new WeakRef(buffer);
  return buffer;
}
