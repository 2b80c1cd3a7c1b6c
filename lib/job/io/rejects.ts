import { encoderFor } from '../../connectors/codecs.js';
import { type Sink, UNIT_BYTES } from '../../connectors/connector.js';
import type { Limit } from '../../options/scalars.js';
import type { FileSink } from '../../options/sources.js';
import { type BadRow, Batch } from '../../rows/batch.js';
import { LookstageError } from '../../rows/errors.js';
import type { Column } from '../../rows/schema.js';
import { allowance } from '../../stages/load/guards.js';
import type { Parcel, Step } from '../../stages/step.js';
import { badRowError } from '../engine/flow.js';
import type { CommitScope } from '../scope.js';
import { fileSink } from './sinks.js';

const OWN_COLUMNS = ['_line', '_reason'];

/** A file of bad rows, which several stages of a mapping may share. It has the columns that reach the first of them. */
export class Rejects {
  private readonly batch = new Batch();
  private readonly spare = new Batch();
  /** Those that count towards the limit, and the error that the first of them would have been. */
  private counted = 0;
  private first?: string;

  private constructor(
    private readonly sink: Sink,
    private readonly names: string[],
    private readonly limit: Limit | undefined,
  ) {
    this.batch.reset(names.length + OWN_COLUMNS.length);
  }

  static async open(spec: FileSink, columns: Column[], limit: Limit | undefined, scope: CommitScope): Promise<Rejects> {
    // A rejects file that has been mended and fed back in brings these two columns with it.
    const names = columns.map(({ name }) => name).filter((name) => !OWN_COLUMNS.includes(name));
    return new Rejects(
      await fileSink(
        spec,
        [...names, ...OWN_COLUMNS].map((name) => ({ name })),
        scope,
      ),
      names,
      limit,
    );
  }

  /** Takes bad rows that have these columns. */
  taker(columns: Column[], onTaken: () => void): NonNullable<Step['reject']> {
    const byName = new Map(columns.map(({ name }, i) => [name, i]));
    const positions = this.names.map((name) => byName.get(name) ?? -1);
    return async (row: BadRow, parcel: Parcel) => {
      // The fields that a ragged row has too many would otherwise be lost.
      const extra = row.values.slice(columns.length).map((value) => value ?? '');
      const reason = extra.length > 0 ? `${row.reason} (the rest of the row: ${extra.join(',')})` : row.reason;
      this.batch.addRow([...positions.map((position) => row.values[position] ?? null), String(parcel.firstLine + row.line), reason], 0);
      onTaken();
      if (row.kind !== 'miss') {
        this.counted++;
        this.first ??= badRowError(row, parcel).message;
        if (this.limit && 'count' in this.limit) this.check(0);
      }
      if (this.batch.used > UNIT_BYTES) await this.flush();
    };
  }

  /** `read` is the number of rows in the mapping's input. */
  async finish(read: number): Promise<void> {
    this.check(read);
    await this.flush();
    await this.sink.finish();
  }

  private check(read: number): void {
    const allowed = this.limit ? allowance(this.limit, read) : Math.max(10, Math.floor(read / 20));
    if (this.counted <= allowed) return;
    throw new LookstageError(
      'DATA',
      `${this.counted} rows are bad, and --max-rejects allows ${allowed}; mend the input or raise it. The first: ${this.first}`,
    );
  }

  private async flush(): Promise<void> {
    const { batch, sink } = this;
    if (batch.rows > 0) await sink.write(sink.encoder ? encoderFor(sink.encoder)(batch, this.spare) : batch);
    batch.reset(this.names.length + OWN_COLUMNS.length);
  }
}
