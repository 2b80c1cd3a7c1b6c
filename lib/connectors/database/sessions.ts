import { LookstageError, printable } from '../../rows/errors.js';
import type { DatabaseLocation } from '../connector.js';
import type { Access, Connection, Dialect } from './dialect.js';
import { failure } from './failure.js';

/** The connections to one database. Each reader has one to itself, and an abort closes them all. */
export class Sessions {
  private readonly open = new Set<Connection>();
  private readonly idle: Connection[] = [];
  private closed = false;
  private readonly onAbort = (): void => void this.close();

  constructor(
    readonly dialect: Dialect,
    readonly location: DatabaseLocation,
    private readonly signal?: AbortSignal,
  ) {
    signal?.addEventListener('abort', this.onAbort);
  }

  /** Runs `work`, and words whatever goes wrong in it as a failure of `label`. */
  async guard<T>(work: () => Promise<T>, label = this.location.label): Promise<T> {
    try {
      this.signal?.throwIfAborted();
      return await work();
    } catch (error) {
      throw failure(error, { ...this.location, label }, this.signal);
    }
  }

  async connect(access: Access): Promise<Connection> {
    this.checkNotClosed();
    const connection = this.dialect.connection(this.location.address, access);
    this.open.add(connection);
    try {
      await connection.open();
      this.checkNotClosed();
      return connection;
    } catch (error) {
      await this.discard(connection);
      throw error;
    }
  }

  /** A connection for reading. It goes back by `release` if it is between statements, and else by `discard`. */
  async borrow(): Promise<Connection> {
    return this.idle.pop() ?? this.connect('read');
  }

  release(connection: Connection): void {
    if (this.open.has(connection)) this.idle.push(connection);
  }

  async discard(connection: Connection): Promise<void> {
    if (this.open.delete(connection)) await connection.close();
  }

  reading<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.guard(async () => {
      const connection = await this.borrow();
      try {
        const result = await work(connection);
        this.release(connection);
        return result;
      } catch (error) {
        await this.discard(connection);
        throw error;
      }
    });
  }

  async close(): Promise<void> {
    this.signal?.removeEventListener('abort', this.onAbort);
    this.closed = true;
    this.idle.length = 0;
    await Promise.all([...this.open].map((connection) => this.discard(connection)));
  }

  private checkNotClosed(): void {
    if (this.closed) throw new LookstageError('ABORTED', `${printable(this.location.label)} was closed while it was in use.`);
  }
}
