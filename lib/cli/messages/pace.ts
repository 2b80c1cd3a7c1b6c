import { roughCount, timeSpan } from '../../job/report/figures.js';
import type { ProgressEvent } from '../../job/stats.js';

export type Advance = Extract<ProgressEvent, { rows: number }>;

/** A build or a mapping that is under way, as its last event left it. */
export interface Task extends Advance {
  /** Its first event, from which its pace is measured. */
  first: { at: number; rows: number; bytes: number };
}

/** Undefined where the size is not known, or has proved too small, as a compressed file's does. */
export function fractionOf({ bytes, totalBytes, done }: Task): number | undefined {
  if (done) return 1;
  return totalBytes && bytes <= totalBytes * 1.05 ? Math.min(bytes / totalBytes, 0.99) : undefined;
}

export function speedOf(task: Task): { rowsPerSecond: number; secondsLeft?: number } {
  const { rows, bytes, totalBytes = 0, first } = task;
  const seconds = Math.max(performance.now() - first.at, 1) / 1000;
  const rowsPerSecond = Math.round((rows - first.rows) / seconds);
  if (task.done || fractionOf(task) === undefined || bytes === first.bytes) return { rowsPerSecond };
  return { rowsPerSecond, secondsLeft: Math.max(1, Math.ceil((seconds * (totalBytes - bytes)) / (bytes - first.bytes))) };
}

export function paceOf(task: Task): string {
  if (task.done) return `${roughCount(task.rows)} rows read, finishing`;
  const fraction = fractionOf(task);
  const { rowsPerSecond, secondsLeft } = speedOf(task);
  return [
    fraction !== undefined && `${Math.floor(fraction * 100)}%`,
    `${roughCount(task.rows)} rows`,
    rowsPerSecond > 0 && `${roughCount(rowsPerSecond)}/s`,
    secondsLeft !== undefined && `${timeSpan(secondsLeft * 1000).replace('.0 ', ' ')} left`,
  ]
    .filter(Boolean)
    .join(', ');
}
