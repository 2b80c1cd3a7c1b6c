import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

function stateOf(pid) {
  const stat = `/proc/${pid}/stat`;
  return existsSync(stat) ? readFileSync(stat, 'latin1').split(') ').at(-1) : String(execFileSync('ps', ['-o', 'state=', '-p', pid]));
}

/** Resolves once the process has really stopped, so that no heartbeat of its locks is still under way. */
export async function suspend(child) {
  child.kill('SIGSTOP');
  while (!stateOf(String(child.pid)).startsWith('T')) await setTimeout(1);
}
