// Runs command lines inside the test's process, which is many times quicker than starting one for each.
import { FaultyDisk, seededRandom } from '../support/faulty-disk.js';
import childProcess from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { basename } from 'node:path';
import { findCommand } from '../../.build/lib/cli/commands/all.js';
import { failureOf } from '../../.build/lib/cli/failure.js';
import { readCommandLine } from '../../.build/lib/cli/flags.js';
import { Log } from '../../.build/lib/cli/messages/log.js';
import { scratch } from '../support/command.js';

export const posix = { skip: process.platform === 'win32' && 'it needs POSIX signals and permissions' };
export const SEED = Number(process.env.SAFETY_SEED ?? 1);
export const countOf = (variable, share) => Number(process.env[variable] ?? share);
export const upTo = (count) => Array.from({ length: count }, (_, n) => n);

const { pid, kill } = process;
/** Above every real process ID, so that what a finished call leaves behind is known to be a dead process's. */
let lastPid = 2 ** 30;
const actAs = (value) => Object.defineProperty(process, 'pid', { value });
process.kill = (target, signal) => (signal === 0 && target === process.pid) || kill(target, signal);
// SQLite's process ends itself when it finds that the one it serves does not exist, so it is told the real ID.
const { fork } = childProcess;
childProcess.fork = (entry, _, options) => fork(entry, [String(pid)], options);
syncBuiltinESMExports();
// The names of a cache's files and the order of its index are then the same in every run.
Math.random = seededRandom(SEED);
delete process.env.LOOKSTAGE_CACHE_DIR;

/** Runs one command in `dir`, as if in a process of its own. Its rows must go to a file. Calls must not overlap. */
export async function call(dir, line) {
  const words = line.split(' ');
  const home = process.cwd();
  process.chdir(dir.dir);
  actAs(++lastPid);
  try {
    const command = findCommand(words);
    const { options, mistake } = readCommandLine(command, words.slice(command.name.split(' ').length));
    if (mistake) throw mistake;
    const log = Object.assign(new Log(), { quiet: true });
    return { status: (await command.run({ options, log, signal: new AbortController().signal })) ?? 0 };
  } catch (error) {
    return failureOf(error);
  } finally {
    actAs(pid);
    process.chdir(home);
  }
}

export async function must(dir, line) {
  const { status, message } = await call(dir, line);
  if (status !== 0) throw new Error(`lookstage ${line} ended with ${status}: ${message}`);
}

/** As `call`, with the rows that the command wrote as `text`. */
export async function ask(dir, line) {
  const result = await call(dir, `${line} -o answer.csv`);
  if (!dir.exists('answer.csv')) return result;
  const text = dir.read('answer.csv');
  fs.rmSync(dir.path('answer.csv'));
  return { ...result, text };
}

/** Remembers all that is in a folder, and returns what puts it back. */
export function remember(dir) {
  const entries = fs
    .readdirSync(dir.dir, { recursive: true })
    .sort()
    .map((name) => dir.path(name));
  const contents = entries.map((path) => (fs.statSync(path).isFile() ? fs.readFileSync(path) : undefined));
  return () => {
    for (const name of fs.readdirSync(dir.dir)) fs.rmSync(dir.path(name), { recursive: true });
    entries.forEach((path, i) => (contents[i] ? fs.writeFileSync(path, contents[i]) : fs.mkdirSync(path)));
  };
}

/** Locks, staging folders and staged outputs. */
export function litter(dir) {
  return fs.readdirSync(dir.dir, { recursive: true }).filter((name) => /\.held$|^\.lookstage\./.test(basename(name)));
}

/** From now on no sync in this process waits for the real disk. For tests in which the power stays on. */
export function skipSyncs(t) {
  return new FaultyDisk(scratch(t).dir);
}

/** Whole numbers below a bound, the same for the same seed. */
export function dice(seed) {
  const random = seededRandom(seed);
  return (bound) => Math.floor(random() * bound);
}
