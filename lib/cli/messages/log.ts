import { printable } from '../../rows/errors.js';
import { print } from './print.js';

/** One thing that happened. `lines` are for people; `event` and `details` are for programs. */
export interface Entry {
  event: string;
  lines: string[];
  details?: object;
}

/** Standard error, as --quiet and --log-format ask for it. */
export class Log {
  quiet = false;
  format: 'text' | 'json' = 'text';
  /** Wipes whatever is drawn where the next line goes, and after the `last` lines draws no more. */
  makeRoom?: (last: boolean) => void;
  private written: Promise<void> = Promise.resolve();

  info(entry: Entry): void {
    if (!this.quiet) this.write('info', entry);
  }

  error(entry: Entry): void {
    this.write('error', entry);
  }

  /** Ends the log. */
  flush(): Promise<void> {
    this.makeRoom?.(true);
    return this.written;
  }

  private write(level: 'info' | 'error', { event, lines, details }: Entry): void {
    const texts =
      this.format === 'json'
        ? [JSON.stringify({ time: new Date().toISOString(), level, event, message: lines.join('\n'), ...details })]
        : lines.map((line) => (level === 'error' ? `lookstage: ${line}` : line));
    const text = texts.map((line) => `${printable(line)}\n`).join('');
    // A closed standard error must not turn a committed run into a failed one.
    this.written = this.written
      .then(() => this.makeRoom?.(false))
      .then(() => print(text, 2))
      .catch(() => undefined);
  }
}
