// Fills a dynamic cache from the table that another tool, or an earlier cache, has kept. Its rows are stored as they stand.
import type { State } from '../../cache/contents.js';
import { CURRENT_FIELD, FROM_FIELD, NUMBER_FIELD } from '../../cache/definition.js';
import { PAUSE_EVERY } from '../../cache/pause.js';
import { FROZEN } from '../../cache/dynamic/entry.js';
import type { LayeredChanges } from '../../cache/dynamic/layered-changes.js';
import { countOf } from '../../cache/dynamic/event-list.js';
import { BEGINNING, type Timeline } from '../../cache/dynamic/timeline.js';
import type { Workspace } from '../../cache/workspace.js';
import { type BadRow, Batch } from '../../rows/batch.js';
import { KEY_WHOLE, Keys } from '../../rows/keys.js';
import type { Column } from '../../rows/schema.js';
import type { SegmentHandle } from '../../store/segment.js';
import { Spill } from '../../store/spill.js';
import { SurrogateSet } from './surrogate-set.js';
import { TableHistory } from './table-history.js';
import { Fault, TableRow } from './table-row.js';

export class Adoption {
  highestKey = 0;
  private readonly row: TableRow;
  private readonly history?: TableHistory;
  private readonly surrogates?: SurrogateSet;
  /** Rows with keys below 1, as chunks of JSON. They wait until the end, so that they never take a key that an ordinary row has. */
  private readonly frozen: Spill;
  private readonly lastFrozen: (string | null)[][] = [];
  private readonly madeKey = new Keys();

  constructor(
    private readonly state: State,
    private readonly table: Column[],
    private readonly changes: LayeredChanges,
    private readonly workspace: Workspace,
  ) {
    const { definition, seed } = state;
    const { history, surrogateKey, format } = definition;
    const row = (this.row = new TableRow(definition, seed, table));
    this.frozen = new Spill(workspace.scratch, workspace.memory / 16);
    if (surrogateKey !== undefined) this.surrogates = new SurrogateSet(workspace, seed);
    if (!history) return;
    this.history = new TableHistory(row, history, format);
    changes.codec.lacking = [CURRENT_FIELD, NUMBER_FIELD].filter((field) => history.names[field - FROM_FIELD] !== '' && !row.has(field));
  }

  async add(batch: Batch): Promise<BadRow[]> {
    try {
      await this.eachRow(batch, () => this.addRow());
      return [];
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      return [batch.badRow(this.row.row, error.message, 'fatal')];
    }
  }

  /** Call after the last row. */
  async finish(): Promise<void> {
    const { frozen } = this;
    const batch = new Batch();
    this.surrogates?.close();
    for (let chunk = 0, number = 0; chunk < frozen.length; chunk++) {
      batch.reset(this.table.length);
      for (const values of JSON.parse(new TextDecoder().decode(frozen.get(chunk)))) batch.addRow(values, 0);
      await this.eachRow(batch, () => this.addFrozen(number++));
    }
    frozen.close();
  }

  /** Refuses what only the finished segment shows. */
  async check(handles: SegmentHandle[]): Promise<void> {
    await this.history?.checkEnds(handles, this.workspace.signal);
  }

  private async eachRow(batch: Batch, take: () => void): Promise<void> {
    const { row, lastFrozen } = this;
    row.batch = batch;
    for (let from = 0; from < batch.rows; from += PAUSE_EVERY) {
      for (row.row = from; row.row < Math.min(batch.rows, from + PAUSE_EVERY); row.row++) take();
      if (lastFrozen.length > 0) await this.frozen.add(Buffer.from(JSON.stringify(lastFrozen.splice(0))));
      await this.surrogates?.settle();
      await this.changes.settle();
    }
  }

  private addRow(): void {
    const { row, changes, surrogates } = this;
    if (surrogates) {
      const key = row.surrogateKey();
      if (!surrogates.add(key)) throw new Fault(`the surrogate key ${key} stands on a second row; mend the table`);
      this.highestKey = Math.max(this.highestKey, key);
      if (key < 1) return void this.lastFrozen.push(row.batch.values(row.row));
    }
    row.check();
    const timeline = changes.open(row.keys, 0);
    const { arena } = changes.codec;
    if (this.history) this.history.add(timeline, arena);
    else if (countOf(timeline) === 0) row.startVersion(timeline, 0, row.instant(row.timeField) ?? BEGINNING, arena);
    else throw new Fault(`the key ${row.shownKey()} has a second live row; leave one row for each key in the table`);
    changes.close(timeline, true);
  }

  private addFrozen(number: number): void {
    const timeline = this.openOwnKey() ?? this.openMadeKey(number);
    this.row.startVersion(timeline, 0, BEGINNING, this.changes.codec.arena).flags = FROZEN;
    this.changes.close(timeline, true);
  }

  /** Undefined where the row has no usable key, or another row has taken it. */
  private openOwnKey(): Timeline | undefined {
    const { row, changes } = this;
    if (row.encodeKey() !== KEY_WHOLE) return undefined;
    const timeline = changes.open(row.keys, 0);
    if (countOf(timeline) === 0) return timeline;
    changes.close(timeline, false);
    return undefined;
  }

  /** No key of text or of a type starts with these bytes, so no row can ask for this one. */
  private openMadeKey(number: number): Timeline {
    const bytes = Buffer.concat([Buffer.alloc(8, 0xff), Buffer.from(String(number).padEnd(32))]);
    return this.changes.open(this.madeKey.only(new DataView(bytes.buffer, bytes.byteOffset), 0, 20, this.state.seed), 0);
  }
}
