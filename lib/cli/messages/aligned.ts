import { count } from '../../job/report/figures.js';
import { printable } from '../../rows/errors.js';

export type Cell = string | number | null | undefined;

/** Lines of aligned columns. A column that holds a number is aligned to the right. */
export function aligned(rows: readonly (readonly Cell[])[]): string[] {
  const texts = rows.map((row) => row.map((cell) => (typeof cell === 'number' ? count(cell) : printable(cell ?? ''))));
  const widths: number[] = [];
  const numeric: boolean[] = [];
  rows.forEach((row, r) =>
    row.forEach((cell, i) => {
      widths[i] = Math.max(widths[i] ?? 0, texts[r][i].length);
      numeric[i] ||= typeof cell === 'number';
    }),
  );
  return texts.map((row) =>
    row
      .map((text, i) => (numeric[i] ? text.padStart(widths[i]) : text.padEnd(widths[i])))
      .join('  ')
      .trimEnd(),
  );
}
