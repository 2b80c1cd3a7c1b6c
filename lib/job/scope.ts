// What the mappings of one job share, and what the stages of one mapping do. Calling thread only.
import { totalmem } from 'node:os';
import { Commit, type Decision } from '../cache/folder/commit.js';
import type { Contents } from '../cache/contents.js';
import { CacheFolder } from '../cache/folder/folder.js';
import { type Lock, type LockMode, acquireLock } from '../cache/folder/lock.js';
import type { Folder, OpenCache } from '../cache/open.js';
import type { Workspace } from '../cache/workspace.js';
import type { DatabaseLocation } from '../connectors/connector.js';
import type { Transaction } from '../connectors/database/transaction.js';
import { LookstageError } from '../rows/errors.js';
import { ScratchFiles } from '../store/scratch-file.js';
import { collectNear } from './engine/collector.js';
import type { CacheStats, ProgressEvent, SourceStats, Span, Stats } from './stats.js';
import { Threads } from './engine/threads.js';

export interface Hooks {
  signal?: AbortSignal;
  onProgress?: (event: ProgressEvent) => void;
}

export interface ScopeOptions {
  cacheDir: string;
  threads: number;
  memory?: number;
}

const MB = 2 ** 20;
/** What Node takes for itself, and each thread for its heap, its code and its units in flight. */
const PROCESS_BYTES = 48 * MB;
const THREAD_BYTES = 40 * MB;
const LEAST_WORKING_BYTES = 8 * MB;

/** Undoes things in the reverse of the order in which they were done. */
class Cleanup {
  private readonly actions: (() => unknown)[] = [];

  defer(action: () => unknown): void {
    this.actions.push(action);
  }

  /** Never fails: whatever stopped the run is the thing to report. */
  async close(): Promise<void> {
    for (let action = this.actions.pop(); action; action = this.actions.pop())
      await Promise.resolve()
        .then(action)
        .catch(() => {});
  }
}

export class JobScope extends Cleanup {
  readonly cacheDir: string;
  readonly hooks: Hooks;
  readonly threads: Threads;
  readonly workspace: Workspace;
  /** Bytes past a limit that nobody asked for, which are better taken than the run refused. */
  readonly leeway: number;
  readonly stats: Stats;
  /** The locks that the job holds from start to end. */
  readonly locks = new Map<string, Lock>();
  /** The caches that `temp:` outputs have made. */
  readonly temporary = new Map<string, OpenCache>();
  /** How many times the job has written to each database and cache. */
  readonly writes = new Map<string, number>();
  private readonly cacheStats = new Map<string, CacheStats>();
  private readonly started = performance.now();

  constructor({ cacheDir, threads, memory }: ScopeOptions, hooks: Hooks = {}) {
    super();
    const limit = memory ?? Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2;
    const least = PROCESS_BYTES + THREAD_BYTES + LEAST_WORKING_BYTES;
    if (memory !== undefined && memory < least) {
      throw new LookstageError('USAGE', `--memory is too small to work in; give at least ${Math.ceil(least / 1e6)}MB.`);
    }
    const affordable = Math.max(1, Math.floor((limit - PROCESS_BYTES) / 2 / THREAD_BYTES));
    const scratch = new ScratchFiles();
    this.cacheDir = cacheDir;
    this.hooks = hooks;
    this.leeway = memory === undefined ? limit / 2 : 0;
    this.threads = new Threads(Math.min(threads, affordable));
    const working = Math.max(LEAST_WORKING_BYTES, limit - PROCESS_BYTES - this.threads.count * THREAD_BYTES);
    this.workspace = {
      scratch,
      memory: working / 3,
      room: (working * 2) / 3,
      signal: hooks.signal,
      readStripes: (stripes) => this.threads.readStripes(stripes),
    };
    const startedAt = new Date().toISOString();
    this.stats = { stages: [], caches: [], sources: [], mappings: [], timeline: [], threads: this.threads.count, startedAt, ms: 0 };
    this.defer(collectNear(limit));
    this.defer(() => scratch.close());
    this.defer(() => this.threads.close());
  }

  get elapsed(): number {
    return performance.now() - this.started;
  }

  folder(name: string, fileMode?: number): Folder {
    return (this.locks.get(name)?.folder as Folder | undefined) ?? new CacheFolder<Contents>(this.cacheDir, name, fileMode);
  }

  /** The caller releases it. */
  async acquire(folder: Folder, mode: LockMode, wait?: number): Promise<Lock> {
    let since: number | undefined;
    try {
      return await acquireLock(folder, mode, {
        wait,
        signal: this.hooks.signal,
        onWait: ({ pid, host, mode: held, since: began }) => {
          since = this.elapsed;
          this.hooks.onProgress?.({ kind: 'wait', name: folder.name, holder: `process ${pid} on ${host} (${held}, since ${began})` });
        },
      });
    } finally {
      if (since !== undefined) this.stats.timeline.push({ kind: 'wait', name: folder.name, start: since, ms: this.elapsed - since });
    }
  }

  /** Locks a cache until the job ends. */
  async lock(name: string, mode: LockMode, { wait, fileMode }: { wait?: number; fileMode?: number }): Promise<Lock> {
    const lock = await this.acquire(this.folder(name, fileMode), mode, wait);
    this.locks.set(name, lock);
    this.defer(() => lock.release());
    return lock;
  }

  async timed<T>(kind: Span['kind'], name: string, work: () => Promise<T>): Promise<T> {
    const span = { kind, name, start: this.elapsed, ms: 0 };
    this.stats.timeline.push(span);
    try {
      return await work();
    } finally {
      span.ms = this.elapsed - span.start;
    }
  }

  wrote(place: string): void {
    this.writes.set(place, (this.writes.get(place) ?? 0) + 1);
  }

  /** One entry for each distinct cache. Using it again does not hide that the job built it. */
  reportCache(identity: string, report: CacheStats): CacheStats {
    const known = this.cacheStats.get(identity);
    if (!known) {
      this.cacheStats.set(identity, report);
      this.stats.caches.push(report);
      return report;
    }
    const { rows, bytes, ms } = report;
    return Object.assign(known, report.status === 'reused' ? { rows, bytes } : report, { ms: known.ms + ms });
  }

  sourceStats(source: string): SourceStats {
    const { sources } = this.stats;
    return sources.find((known) => known.source === source) ?? sources[sources.push({ source, calls: 0, rows: 0, ms: 0 }) - 1];
  }
}

/** Things that change together or not at all: a mapping's outputs and dynamic caches, and its one database. */
export class CommitScope extends Cleanup {
  readonly job: JobScope;
  readonly commit = new Commit();
  /** Run in order once every row has passed, to stage what remains. */
  readonly beforeCommit: (() => Promise<void>)[] = [];
  readonly afterCommit: (() => void)[] = [];
  /** Set by whoever stages a dynamic cache. */
  changesCaches = false;
  private database?: { location: DatabaseLocation; transaction: Promise<Transaction> };
  /** Names this commit in the run record of `location`, and maybe of more tables. */
  private recorded?: { location: DatabaseLocation; token: string };

  constructor(job: JobScope) {
    super();
    this.job = job;
  }

  transaction(location: DatabaseLocation): Promise<Transaction> {
    const begin = async (): Promise<Transaction> => {
      const database = await (await import('../connectors/database/database.js')).openDatabase(location, this.job.hooks.signal);
      this.defer(() => database.close());
      const transaction = await database.begin();
      this.defer(() => transaction.rollback());
      return transaction;
    };
    return (this.database ??= { location, transaction: begin() }).transaction;
  }

  /** The commit's token, which the caller writes to the run record of `location`. */
  async tokenFor(location: DatabaseLocation): Promise<string> {
    const { randomUUID } = await import('node:crypto');
    return (this.recorded ??= { location, token: randomUUID() }).token;
  }

  async publish(name: string): Promise<void> {
    const { job } = this;
    await job.timed('commit', name, async () => {
      for (const stage of this.beforeCommit) await stage();
      const decision = await this.decision();
      job.hooks.signal?.throwIfAborted();
      await this.commit.publish(decision);
    });
    if (this.database) job.wrote(this.database.location.address);
    for (const done of this.afterCommit) done();
  }

  private async decision(): Promise<Decision | undefined> {
    if (!this.database) return undefined;
    const transaction = await this.database.transaction;
    const isRecorded = this.recorded !== undefined;
    const { location } = this.recorded ?? this.database;
    const token = await this.tokenFor(location);
    const decision = { token, target: location.label, commit: () => transaction.commit() };
    // With no record to ask, only the database's own refusal tells that nothing was committed.
    if (!isRecorded && !this.changesCaches) return { ...decision, decided: () => transaction.assertRefused().then(() => false) };
    if (!isRecorded) {
      // The caches have no target, so the output's table keeps the token.
      const output = transaction.target(location);
      await output.lock();
      await output.record(token);
    }
    const { finalRecord, parseRunRecord } = await import('./load/target-recovery.js');
    return { ...decision, decided: async () => parseRunRecord(await finalRecord(location, this.job)).token === token };
  }

  override async close(): Promise<void> {
    await this.commit.discard();
    await super.close();
  }
}
