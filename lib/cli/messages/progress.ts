// Tells the user how long work is going: bars on a terminal, and elsewhere a plain line now and then. Short work shows nothing.
import { fstatSync } from 'node:fs';
import type { ProgressEvent } from '../../job/stats.js';
import type { Log } from './log.js';
import { type Advance, type Task, paceOf, speedOf } from './pace.js';

const TICK_MS = 250;
const BARS_AFTER_MS = 500;
const FIRST_LINE_AFTER_MS = 10_000;
const LINE_EVERY_MS = 30_000;

/** A terminal, or a pipe, at the other end of which a pager or a filter may well write to the terminal. */
async function outputMayShow(): Promise<boolean> {
  const output = fstatSync(1);
  return output.isCharacterDevice() ? (await import('node:tty')).isatty(1) : !output.isFile();
}

export class Progress {
  private readonly tasks = new Map<string, Task>();
  private readonly waits = new Set<string>();
  private readonly started = performance.now();
  private nextLine = FIRST_LINE_AFTER_MS;
  private timer?: NodeJS.Timeout;
  private wipe?: () => void;
  private flowed = false;

  /** `writesRows` says whether rows go to standard output. Bars never share a screen with them. */
  constructor(
    private readonly log: Log,
    private readonly writesRows: boolean,
  ) {
    log.makeRoom = (last) => (last ? this.end() : this.clear());
  }

  readonly take = (event: ProgressEvent): void => {
    if (this.log.quiet) return;
    if (event.kind !== 'wait') return this.advance(event);
    const line = `cache ${event.name}: waiting for ${event.holder}`;
    if (!this.waits.has(line)) this.log.info({ event: 'wait', lines: [line], details: event });
    this.waits.add(line);
  };

  private end(): void {
    clearInterval(this.timer);
    this.tasks.clear();
    this.clear();
  }

  private advance(event: Advance): void {
    const key = `${event.kind} ${event.name}`;
    const task = this.tasks.get(key);
    this.flowed ||= event.kind === 'flow';
    // Fewer rows than before are a second pass, which has a pace of its own.
    const goesOn = task && !task.done && event.rows >= task.rows;
    // Indexing or committing follows the last row, so a task is shown until the next begins, unless rows may need its place.
    if (goesOn && !(event.done && this.writesRows)) return void Object.assign(task, event);
    for (const [other, { done }] of this.tasks) if (done || other === key) this.tasks.delete(other);
    if (!event.done) this.tasks.set(key, { ...event, first: { at: performance.now(), rows: event.rows, bytes: event.bytes } });
    this.clear();
    // Progress that cannot be shown is no reason to stop the work.
    this.timer ??= setInterval(() => void this.tick().catch(() => this.end()), TICK_MS).unref();
  }

  private clear(): void {
    this.wipe?.();
    this.wipe = undefined;
  }

  private async tick(): Promise<void> {
    const elapsed = performance.now() - this.started;
    if (this.wipe || this.tasks.size === 0 || elapsed < BARS_AFTER_MS) return;
    const onTerminal = (await import('node:tty')).isatty(2);
    const shared = onTerminal && this.writesRows && (await outputMayShow());
    const drawBars = onTerminal && this.log.format === 'text' && process.env.TERM !== 'dumb' && (await import('./bars.js')).drawBars;
    if (this.tasks.size === 0 || (shared && this.flowed)) return;
    if (drawBars) this.wipe ??= drawBars([...this.tasks.values()]);
    else if (elapsed >= this.nextLine) this.writeLines(elapsed);
  }

  private writeLines(elapsed: number): void {
    this.nextLine = elapsed + LINE_EVERY_MS;
    for (const task of this.tasks.values()) {
      const { kind, name, rows, bytes, totalBytes } = task;
      const lines = [`${kind === 'build' ? `cache ${name}: building,` : `${name}:`} ${paceOf(task)}`];
      this.log.info({ event: 'progress', lines, details: { kind, name, rows, bytes, totalBytes, ...speedOf(task) } });
    }
  }
}
