import { fork, type ChildProcess, type StdioOptions } from 'node:child_process';
import { existsSync, rmSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Batch } from '../../rows/batch.js';
import { LookstageError, printable } from '../../rows/errors.js';
import type { Access, Connection, Field, Value } from './dialect.js';
import type { SqliteSession } from './sqlite-session.js';
import { doubleQuoted, textOf, valuesOf, type Statement } from './statement.js';

export interface SqliteRequest {
  method: keyof SqliteSession;
  args: unknown[];
}

export type SqliteReply = { result: unknown } | { error: string };

/** How long a session gets to close in good order, which removes its journal, before it is killed. */
const CLOSE_WAIT_MS = 500;

/** The calling side of a SqliteSession. Replies come in the order of the requests. */
export class SqliteConnection implements Connection {
  private readonly child: ChildProcess;
  private readonly waiting: { resolve(result: never): void; reject(error: Error): void }[] = [];
  private readonly exited: Promise<void>;
  private lost?: Error;
  /** The file that this connection makes, which goes again if nothing is committed to it. */
  private readonly created?: string;

  constructor(
    private readonly path: string,
    private readonly access: Access,
  ) {
    if (path !== '' && !existsSync(path)) {
      if (access === 'read') throw new LookstageError('IO', `There is no SQLite file at ${printable(path)}; check the path.`);
      this.created = path;
    }
    const entry = createRequire(import.meta.url).resolve('#sqlite');
    const stdio: StdioOptions = ['ignore', 'ignore', 'ignore', 'ipc'];
    this.child = fork(entry, [String(process.pid)], { execArgv: [], serialization: 'advanced', stdio });
    this.child.on('message', (reply: SqliteReply) => {
      const caller = this.waiting.shift();
      if ('error' in reply) caller?.reject(new Error(reply.error));
      else caller?.resolve(reply.result as never);
    });
    this.exited = new Promise((resolve) => {
      const end = (cause: unknown): void => {
        this.fail(`SQLite's process ended with ${String(cause)}`);
        resolve();
      };
      this.child.on('error', end).on('exit', (status, signal) => end(signal ?? `status ${status}`));
    });
  }

  open(): Promise<void> {
    return this.call('open', this.path, this.access === 'read');
  }

  /** Runs any number of statements, with no values. */
  script(sql: string): Promise<void> {
    return this.call('script', sql);
  }

  run(statement: Statement): Promise<Value[][]> {
    return this.call('run', textOf(statement, placeholder), valuesOf(statement));
  }

  describe(query: Statement): Promise<Field[]> {
    return this.call('describe', textOf(query, placeholder));
  }

  async *read(query: Statement): AsyncGenerator<Uint8Array> {
    await this.call('start', textOf(query, placeholder), valuesOf(query));
    for (let next = this.call('next'); ;) {
      const records = await next;
      if (records.length === 0) return;
      // SQLite works ahead by one chunk. Nobody awaits that one if the reader stops here.
      next = this.call('next');
      next.catch(() => undefined);
      yield records;
    }
  }

  insert(table: string, fields: Field[], batch: Batch): Promise<void> {
    const start = `INSERT INTO ${table} (${fields.map((field) => doubleQuoted(field.name)).join(', ')}) VALUES `;
    return this.call('insert', start, fields, batch.contents());
  }

  async close(): Promise<void> {
    this.fail('it was closed');
    if (this.child.connected) this.child.disconnect();
    const timer = setTimeout(() => this.child.kill('SIGKILL'), CLOSE_WAIT_MS);
    await this.exited;
    clearTimeout(timer);
    const { created } = this;
    if (created && statSync(created, { throwIfNoEntry: false })?.size === 0 && !existsSync(`${created}-journal`)) {
      rmSync(created, { force: true });
    }
  }

  private call<M extends keyof SqliteSession>(method: M, ...args: Parameters<SqliteSession[M]>): Promise<ReturnType<SqliteSession[M]>> {
    return new Promise((resolve, reject) => {
      if (this.lost) return reject(this.lost);
      this.waiting.push({ resolve, reject });
      this.child.send({ method, args } satisfies SqliteRequest);
    });
  }

  private fail(reason: string): void {
    this.lost ??= Object.assign(new Error(reason), { code: 'EPIPE' });
    for (const caller of this.waiting.splice(0)) caller.reject(this.lost);
  }
}

const placeholder = (): string => '?';
