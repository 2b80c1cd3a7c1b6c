// Runs loads through the library, in this process, with tables as text.
import { load, lookup, run } from '../../dist/index.cjs';
import { csv, csvRows, scratch } from '../support/command.js';

export const HISTORY = { history: true, surrogateKey: 'sk', create: true };
export const DATED = { ...HISTORY, timeColumn: 'at' };

/** Day `n` of 2026, as an input spells it and as lookstage does. */
export const day = (n) => new Date(Date.UTC(2026, 0, n)).toISOString().slice(0, 10);
export const midnight = (n) => `${day(n)}T00:00:00Z`;

/** Rows as CSV. No value may need quotes. */
export const tableOf = (names, rows) => [names, ...rows.map((row) => names.map((name) => row[name] ?? ''))].join('\n');

/** A seeded source of choices. */
export function dice(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const below = (n) => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return Math.floor((((state ^ (state >>> 15)) >>> 0) / 2 ** 32) * n);
  };
  return {
    below,
    chance: (percent) => below(100) < percent,
    pick: (items) => items[below(items.length)],
    shuffled: (items) =>
      items
        .map((item) => [below(2 ** 30), item])
        .sort((a, b) => a[0] - b[0])
        .map(([, item]) => item),
  };
}

/** What a call wrote. */
class Written {
  constructor(text, stats) {
    Object.assign(this, { text, stats, rows: csvRows(text) });
  }

  get tags() {
    return this.rows.map((row) => row._tag).join(' ');
  }

  /** These columns, as a drawing would have them. A midnight in UTC is cut to its date. */
  show(columns) {
    return `${tableOf(columns.split(','), this.rows).replaceAll('T00:00:00Z', '')}\n`;
  }
}

/** One cache, in a folder of its own. `stated` are the options that every load repeats. */
export class Dimension {
  constructor(t, stated = {}, call = load) {
    this.call = call;
    this.folder = scratch(t);
    this.stated = stated;
    this.place = { cache: 'd', cacheDir: this.folder.path('cachedir') };
  }

  /** The table and `from` are drawings, in which ` / ` also ends a line. */
  load(table, given) {
    const { from, rejects, ...options } = { ...this.stated, ...given };
    const files = { from: from && this.#file('from.csv', from), rejects: rejects && this.folder.path('bad.csv') };
    return this.#written(this.call, { input: this.#file('in.csv', table), ...this.place, key: ['id'], ...files, ...options });
  }

  lookup(table, options) {
    return this.#written(lookup, { input: this.#file('facts.csv', table), ...this.place, on: ['id'], ...options });
  }

  export() {
    const job = ({ output }) => run({ job: { input: 'cache:d', output }, cacheDir: this.place.cacheDir });
    return this.#written(job, {});
  }

  get rejected() {
    return this.folder.rows('bad.csv');
  }

  #file(name, table) {
    return this.folder.write(name, csv(table.replaceAll(' / ', '\n')));
  }

  async #written(call, options) {
    const stats = await call({ ...options, output: this.folder.path('out.csv') });
    return new Written(this.folder.read('out.csv'), stats);
  }
}

/** Asserts that what a call wrote has the drawing's columns as drawn. */
export async function shows(t, written, drawing) {
  const wanted = csv(drawing.replaceAll(' / ', '\n'));
  t.equal((await written).show(wanted.slice(0, wanted.indexOf('\n'))), wanted);
}
