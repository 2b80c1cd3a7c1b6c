// Binds the later files of a pattern to the columns of the first.
import type { Batch } from '../rows/batch.js';
import { LookstageError, shown } from '../rows/errors.js';
import { nameFinder } from '../rows/schema.js';
import type { CodecPlan, Decoded, Source } from './connector.js';

export interface ReorderPlan extends CodecPlan {
  format: 'reorder';
  decoder: CodecPlan;
  order: number[];
}

/** Where each column of `first` is in `later`, or undefined where they are in the same order. */
export function columnOrder(first: Source, later: Source): number[] | undefined {
  const differs = (verb: string, name: string, other: string): LookstageError =>
    new LookstageError(
      'DATA',
      `${later.label} ${verb} the column ${shown(name)}, which ${first.label} ${other}; the files of a pattern need the same columns.`,
    );
  const find = nameFinder(later.columns.map((column) => column.name));
  const taken = new Set<number>();
  for (const { name } of first.columns) {
    const position = find(name);
    if (position < 0 || taken.has(position)) throw differs('lacks', name, 'has');
    taken.add(position);
  }
  const extra = later.columns.find((_, position) => !taken.has(position));
  if (extra) throw differs('has', extra.name, 'lacks');
  const order = [...taken];
  return order.every((position, i) => position === i) ? undefined : order;
}

/** Makes column `order[i]` column `i`, in the batch and in its bad rows. */
export function reorder(batch: Batch, spare: Batch, decoded: Decoded, order: number[]): Decoded {
  spare.reset(batch.width);
  for (let row = 0; row < batch.rows; row++) {
    spare.beginRow(batch.lines[row]);
    for (let i = 0; i < order.length; i++) spare.addFields(batch, row, order[i], 1);
    spare.endRow();
  }
  batch.exchange(spare);
  for (const bad of decoded.bad) bad.values = order.map((position) => bad.values[position] ?? null);
  return decoded;
}
