import { setImmediate as breathe } from 'node:timers/promises';

/** Lets timers run, which keep the locks alive, and notices an abort. For loops that go over a whole cache. */
export async function pause(signal: AbortSignal | undefined): Promise<void> {
  await breathe();
  signal?.throwIfAborted();
}

/** So many records are a few milliseconds of work. */
export const PAUSE_EVERY = 4096;
