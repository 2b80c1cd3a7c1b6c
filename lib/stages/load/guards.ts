// The limits on how much of its cache one load may change.
import type { State } from '../../cache/contents.js';
import type { Limit } from '../../options/scalars.js';
import { LookstageError } from '../../rows/errors.js';

/** How many rows a limit allows, of `total`. */
export function allowance(limit: Limit, total: number): number {
  return 'count' in limit ? limit.count : Math.floor((total * limit.percent) / 100);
}

export function guardDeletes(count: number, read: number, { live }: State, limit: Limit | undefined, label: string): void {
  const allowed = limit ? allowance(limit, live) : read === 0 ? 0 : Math.max(10, Math.floor(live / 5));
  if (count <= allowed) return;
  const cause = read === 0 ? `${label} has no rows, so --full would delete` : `With ${label} as the whole table, --full would delete`;
  throw new LookstageError('DATA', `${cause} ${count} of ${live} live rows; check the extract, or allow that with --max-delete ${count}.`);
}

export function guardUpdates(count: number, { live }: State, limit: Limit | undefined, label: string): void {
  if (!limit || count <= allowance(limit, live)) return;
  const wayOut = `check the extract, or allow that with --max-update ${count}`;
  throw new LookstageError('DATA', `${label} would make ${count} updates to ${live} live rows; ${wayOut}.`);
}
