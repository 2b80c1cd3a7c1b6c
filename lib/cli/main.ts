import manifest from '../../package.json' with { type: 'json' };
import { callContext } from '../options/context.js';
import { parseOptions, settle } from '../options/declare.js';
import { EXIT_STATUS } from '../rows/errors.js';
import { TERMINAL_OPTIONS } from './command.js';
import { COMMANDS, findCommand } from './commands/all.js';
import { failureOf, SIGNAL_STATUS, type StopSignal } from './failure.js';
import { readCommandLine } from './flags.js';
import { commandHelp, overview } from './help.js';
import { Log } from './messages/log.js';
import { print, printLines } from './messages/print.js';

const log = new Log();
let stoppedBy: StopSignal | undefined;

/** The first signal lets the run clean up. A second does not wait for that, which is as safe as any crash. */
function abortOnSignals(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.on(signal, () => {
      if (stoppedBy) process.exit(SIGNAL_STATUS[signal]);
      stoppedBy = signal;
      controller.abort();
    });
  }
  return controller.signal;
}

async function dispatch(words: string[]): Promise<number | void> {
  const args = words[0] === 'help' ? [...words.slice(1), '--help'] : words;
  const asksHelp = (word: string): boolean => word === '--help' || word === '-h';
  if (args.length === 0) return print(`${overview(COMMANDS).join('\n')}\n`, 2).then(() => EXIT_STATUS.USAGE);
  if (args[0] === '--version' || args[0] === '-V') return printLines([manifest.version]);
  if (asksHelp(args[0])) return printLines(overview(COMMANDS));
  if (args[0] === 'cache' && asksHelp(args[1])) return printLines(overview(COMMANDS.filter(({ name }) => name.startsWith('cache '))));

  const command = findCommand(args);
  const line = readCommandLine(command, args.slice(command.name.split(' ').length));
  const { quiet, logFormat, help, ...options } = line.options;
  const context = callContext(command.name);
  const terminal = settle(TERMINAL_OPTIONS, parseOptions(TERMINAL_OPTIONS, { quiet, logFormat, help }, context), context);
  if (terminal.help) return printLines(commandHelp(command));
  log.quiet = terminal.quiet;
  log.format = terminal.logFormat;
  if (line.mistake) throw line.mistake;
  return command.run({ options, signal: abortOnSignals(), log });
}

/** Exits outright, since an open standard input would keep the process alive. */
async function exit(status: number | void): Promise<never> {
  await log.flush();
  process.exit(status ?? 0);
}

function fail(error: unknown): void {
  const { status, code, message } = failureOf(error, stoppedBy);
  if (message !== undefined) log.error({ event: 'failed', lines: [message], details: { code, exit: status } });
  void exit(status);
}

// Work that can never finish empties the event loop, and must not pass for a success.
process.exitCode = 1;
process.on('uncaughtException', fail);
dispatch(process.argv.slice(2)).then(exit, fail);
