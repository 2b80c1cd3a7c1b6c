import type { Declarations } from '../options/declare.js';
import { choice, flag } from '../options/scalars.js';
import type { Log } from './messages/log.js';

export interface Invocation {
  /** Unchecked, under the names that the library uses. */
  options: Record<string, unknown>;
  signal: AbortSignal;
  log: Log;
}

export interface Command {
  /** The words that follow `lookstage`. */
  name: string;
  summary: string;
  options: Declarations;
  examples: string[];
  /** Resolves to the exit status, where that is not 0. */
  run(invocation: Invocation): Promise<number | void>;
}

/** What every command takes, and only on the command line. */
export const TERMINAL_OPTIONS = {
  quiet: { kind: flag, group: 'Messages', short: 'q', help: 'Write nothing but errors to standard error.' },
  logFormat: { kind: choice('text', 'json'), group: 'Messages', default: 'text', help: 'json writes one object a line, for schedulers.' },
  help: { kind: flag, group: 'Messages', short: 'h', help: 'Show the help of the command.' },
} satisfies Declarations;
