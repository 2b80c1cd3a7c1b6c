import { Batch } from '../../rows/batch.js';
import { LookstageError, printable, shown } from '../../rows/errors.js';
import { MAX_RECORD_BYTES, type Column } from '../../rows/schema.js';
import { UNIT_BYTES, type Source, type Unit } from '../connector.js';
import type { Connection, Field } from './dialect.js';
import { lastRecordEnd, recordsDecoder, type RecordsPlan } from './records.js';
import type { Sessions } from './sessions.js';
import type { Statement } from './statement.js';

export function columnsOf(fields: Field[]): Column[] {
  return fields.map(({ name, type, detail }) => ({ name, ...(type && { type }), ...(detail && { detail }) }));
}

/** Refuses a result whose columns cannot be told apart by name. */
export function checkNames(fields: Field[], label: string): void {
  if (fields.length === 0) {
    throw new LookstageError('USAGE', `${printable(label)} has no columns; name a table, or a query that selects some.`);
  }
  const names = new Set<string>();
  for (const { name } of fields) {
    if (names.has(name)) throw new LookstageError('DATA', `${printable(label)} has two columns named ${shown(name)}; rename one with AS.`);
    names.add(name);
  }
}

/** The rows of one query, as units that any thread can decode. The query starts at the first read. */
export class QuerySource implements Source {
  readonly label: string;
  readonly columns: Column[];
  readonly plan: RecordsPlan;
  private connection?: Connection;
  private chunks?: AsyncIterator<Uint8Array>;
  /** The start of a record whose end has not arrived. */
  private rest: Uint8Array = new Uint8Array(0);
  private state: 'reading' | 'ended' | 'closed' = 'reading';

  constructor(
    private readonly sessions: Sessions,
    private readonly query: Statement,
    private readonly fields: Field[],
  ) {
    this.label = sessions.location.label;
    this.columns = columnsOf(fields);
    this.plan = { format: 'records', respell: fields.map((field) => field.respell) };
  }

  read(into: Batch): Promise<Unit | undefined> {
    return this.sessions.guard(async () => {
      try {
        const firstLine = this.chunks ? undefined : 1;
        return (await this.fill(into)) ? { label: this.label, firstLine, decoder: this.plan } : undefined;
      } catch (error) {
        await this.close();
        throw error;
      }
    });
  }

  async close(): Promise<void> {
    if (this.state !== 'reading') return;
    this.state = 'closed';
    if (this.connection) await this.sessions.discard(this.connection);
  }

  private async fill(into: Batch): Promise<boolean> {
    if (this.state === 'ended') return false;
    if (!this.chunks && this.state === 'reading') {
      this.connection = await this.sessions.borrow();
      this.chunks = this.connection.read(this.query, this.fields)[Symbol.asyncIterator]();
    }
    const { chunks, connection } = this;
    into.appendBytes(this.rest);
    for (let wanted = UNIT_BYTES; ;) {
      if (!chunks || !connection || this.state === 'closed') {
        if (connection) await this.sessions.discard(connection);
        throw new LookstageError('ABORTED', `${printable(this.label)} was closed before its last row.`);
      }
      const chunk = await chunks.next();
      if (chunk.done) {
        this.state = 'ended';
        this.sessions.release(connection);
        return into.used > 0;
      }
      into.appendBytes(chunk.value);
      if (into.used < wanted) continue;
      const end = lastRecordEnd(into);
      if (end > 0) {
        this.rest = Buffer.from(into.bytes.subarray(end, into.used));
        into.used = end;
        return true;
      }
      if (into.used > MAX_RECORD_BYTES) {
        throw new LookstageError('DATA', `${printable(this.label)} has a row over the limit of 64 MiB; leave its largest column out.`);
      }
      wanted = Math.min(into.used * 2, MAX_RECORD_BYTES + 1);
    }
  }
}

/** Decodes a query's rows on this thread. Each batch is reused for the next. */
export async function* batchesOf(source: QuerySource): AsyncGenerator<Batch> {
  const [batch, spare] = [new Batch(), new Batch()];
  const decode = recordsDecoder(source.plan);
  try {
    while (await source.read(batch.reset(source.columns.length))) {
      decode(batch, spare);
      yield batch;
    }
  } finally {
    await source.close();
  }
}
