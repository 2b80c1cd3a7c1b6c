// Rows that a program hands over as objects.
import type { Batch } from '../../rows/batch.js';
import { LookstageError, shown } from '../../rows/errors.js';
import { MAX_COLUMNS, MAX_RECORD_BYTES, nameFinder, type Column } from '../../rows/schema.js';
import { UNIT_BYTES, type RowsLocation, type Source, type SourceRequest, type Unit } from '../connector.js';
import { addText, valueText } from './values.js';

/** How long rows from a slow source wait for more to join them. */
const LINGER_MS = 10;

export interface ObjectsLocation extends RowsLocation {
  /** Objects tell their own columns. This is asked where there are none. */
  columnsIfEmpty?: () => Promise<string[]>;
}

export async function openObjectSource(location: ObjectsLocation, request: SourceRequest): Promise<Source> {
  const source = new ObjectSource(location, request.signal);
  try {
    await source.open(request.wanted, location.columnsIfEmpty);
  } catch (error) {
    await source.close();
    throw error;
  }
  return source;
}

type Step = IteratorResult<unknown>;

class ObjectSource implements Source {
  readonly label: string;
  columns: Column[] = [];
  private names: string[] = [];
  private known = new Set<string>();
  private readonly iterator: Iterator<unknown> | AsyncIterator<unknown>;
  private readonly waits: boolean;
  /** A step that has been asked for and not yet used. */
  private held: Step | undefined;
  private asking = false;
  private count = 0;
  private failure: { error: unknown } | undefined;
  /** The batch that a waiting `read` fills, and what ends that wait. */
  private target: Batch | undefined;
  private wake = (): void => {};
  private timer: NodeJS.Timeout | undefined;
  private readonly abort = (): void => void this.close();

  constructor(
    { rows, label }: RowsLocation,
    private readonly signal?: AbortSignal,
  ) {
    this.label = label;
    this.waits = Symbol.asyncIterator in rows;
    this.iterator = Symbol.asyncIterator in rows ? rows[Symbol.asyncIterator]() : rows[Symbol.iterator]();
  }

  async open(wanted: string[], columnsIfEmpty: ObjectsLocation['columnsIfEmpty']): Promise<void> {
    this.signal?.addEventListener('abort', this.abort);
    if (this.signal?.aborted) await this.close();
    await this.pull();
    const first = this.held!.done ? ((await columnsIfEmpty?.()) ?? []) : Object.keys(this.checked(this.held!.value));
    const find = nameFinder(first);
    this.known = new Set([...first, ...wanted.filter((name) => find(name) < 0)]);
    this.names = [...this.known];
    this.columns = this.names.map((name) => ({ name }));
    if (this.names.length === 0 && !this.held!.done) throw this.refusal('has no properties; give it one for each column');
    if (this.names.length > MAX_COLUMNS) throw this.refusal('has more than the limit of 10,000 columns; leave some out');
  }

  async read(into: Batch): Promise<Unit | undefined> {
    await this.pull(into);
    return into.rows === 0 ? undefined : { label: this.label, decoded: { lines: into.rows, bad: [] } };
  }

  async close(): Promise<void> {
    this.signal?.removeEventListener('abort', this.abort);
    if (this.failure && this.held?.done) return;
    const finished = this.held?.done;
    this.failure ??= { error: new LookstageError('ABORTED', `The reading of ${this.label} was stopped.`) };
    this.held = { done: true, value: undefined };
    this.wake();
    if (finished) return;
    // A generator that is waiting ends only after that wait, which may be never. The run's own outcome outranks a failed clean-up.
    const ended = (async () => this.iterator.return?.())().catch(() => {});
    if (!this.asking) await ended;
  }

  /** Fills `into`, or with none holds the next step. */
  private async pull(into?: Batch): Promise<void> {
    if (!this.failure) {
      await new Promise<void>((resolve) => {
        this.target = into;
        this.wake = () => {
          clearTimeout(this.timer);
          this.target = this.timer = undefined;
          resolve();
        };
        if (!this.asking) void this.pump();
      });
    }
    if (this.failure) throw this.failure.error;
  }

  /** Outlives the read that started it when that stops lingering, and then serves the next. */
  private async pump(): Promise<void> {
    this.asking = true;
    try {
      while (!this.failure) {
        // An iterator that has a row at hand may skip the promise, as a stream's does.
        const asked = this.held ?? this.iterator.next();
        const step = 'then' in asked ? await asked : asked;
        const into = this.target;
        if (this.failure) break;
        if (step.done || !into) {
          this.held = step;
          break;
        }
        this.held = undefined;
        this.add(this.checked(step.value), into);
        if (into.used >= UNIT_BYTES) break;
        if (this.waits) this.timer ??= setTimeout(this.wake, LINGER_MS);
      }
    } catch (error) {
      this.failure ??= { error };
    }
    this.asking = false;
    this.wake();
  }

  private checked(row: unknown): Record<string, unknown> {
    if (typeof row === 'object' && row !== null && !(Symbol.iterator in row) && !(row instanceof Promise)) {
      return row as Record<string, unknown>;
    }
    throw this.refusal('is not an object with a property for each column; hand over one such object per row');
  }

  private add(row: Record<string, unknown>, into: Batch): void {
    const { names } = this;
    let inOrder = 0;
    for (const name in row) {
      if (name === names[inOrder]) inOrder++;
      else if (!this.known.has(name) && Object.hasOwn(row, name) && row[name] !== undefined) {
        throw this.refusal(
          `has the property ${shown(name)}, which the first row lacks; give the first row every property, null if need be`,
        );
      }
    }
    const start = into.used;
    into.beginRow(into.rows);
    for (let i = 0; i < names.length; i++) {
      const name = names[i];
      // A getter of the row's class is a column, but `constructor` and the like are not.
      const value = i < inOrder || !(name in Object.prototype) || Object.hasOwn(row, name) ? row[name] : null;
      addText(into, typeof value === 'string' ? value : this.textOf(value, name));
    }
    into.endRow();
    if (into.used - start > MAX_RECORD_BYTES) throw this.refusal('is longer than the limit of 64 MiB; shorten it');
    this.count++;
  }

  private textOf(value: unknown, name: string): string | null {
    try {
      return valueText(value);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      throw this.refusal(`has no text for ${shown(name)} (${error.message.split('\n')[0]}); turn the value into a string`);
    }
  }

  private refusal(fault: string): LookstageError {
    return new LookstageError('DATA', `Row ${this.count + 1} of ${this.label} ${fault}.`);
  }
}
