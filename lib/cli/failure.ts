// The one place where an error becomes an exit status and a sentence.
import { getSystemErrorMap } from 'node:util';
import { mayHoldPassword } from '../options/context.js';
import { EXIT_STATUS, hasCode, LookstageError, messageOf } from '../rows/errors.js';

/** As a shell reports a death by these signals. */
export const SIGNAL_STATUS = { SIGINT: 130, SIGPIPE: 141, SIGTERM: 143 } as const;

export type StopSignal = 'SIGINT' | 'SIGTERM';

interface Failure {
  status: number;
  code: string;
  /** Absent where the reader of standard output has left, which is no news to anyone. */
  message?: string;
}

const WAYS_OUT: Record<string, string> = {
  ENOSPC: 'free some space and run again',
  EDQUOT: 'free some space and run again',
  EACCES: 'check its permissions',
  EPERM: 'check its permissions',
  EROFS: 'choose a folder that can be written',
  EMFILE: 'raise the limit on open files',
  ENOENT: 'check the path',
  ENOTDIR: 'check the path',
  EISDIR: 'name a file',
};

function isBrokenPipe(error: unknown): boolean {
  return hasCode(error, 'EPIPE') && !(error instanceof LookstageError);
}

function systemMessage({ errno, code = '', syscall, path, message }: NodeJS.ErrnoException): string {
  const cause = getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
  return `The system could not ${syscall}${path ? ` ${path}` : ''}: ${cause} (${code}); ${WAYS_OUT[code] ?? 'mend that and run again'}.`;
}

export function failureOf(error: unknown, stoppedBy?: StopSignal): Failure {
  if (stoppedBy) return { status: SIGNAL_STATUS[stoppedBy], code: 'ABORTED', message: `Stopped by ${stoppedBy}.` };
  if (isBrokenPipe(error)) return { status: SIGNAL_STATUS.SIGPIPE, code: 'IO' };
  if (error instanceof LookstageError) return { status: EXIT_STATUS[error.code], code: error.code, message: error.message };
  if (error instanceof Error && 'syscall' in error) {
    return { status: EXIT_STATUS.IO, code: 'IO', message: systemMessage(error as NodeJS.ErrnoException) };
  }
  const detail = mayHoldPassword(messageOf(error)) ? '' : ` (${messageOf(error)})`;
  return { status: 1, code: 'INTERNAL', message: `An unexpected error stopped the run${detail}; please report it.` };
}
