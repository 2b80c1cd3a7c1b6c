import { type Column, nameFinder } from '../rows/schema.js';
import type { SourceRequest } from './connector.js';

export type Projection = Pick<SourceRequest, 'wanted' | 'onlyWanted'>;

/** The columns that a request needs, in their own order. Where it names one that is not there, all are kept for the message to list. */
export function projected<T extends Pick<Column, 'name'>>(columns: T[], request: Projection | undefined): T[] {
  if (!request?.onlyWanted || request.wanted.length === 0) return columns;
  const positions = new Set(request.wanted.map(nameFinder(columns.map(({ name }) => name))));
  return positions.has(-1) ? columns : columns.filter((_, i) => positions.has(i));
}
