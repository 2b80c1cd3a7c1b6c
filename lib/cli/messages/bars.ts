// Draws progress on a terminal. Loaded only once there is something to draw.
import { MultiBar } from 'cli-progress';
import { printable } from '../../rows/errors.js';
import { type Task, fractionOf, paceOf } from './pace.js';

const NAME_WIDTH = 18;
const PACE_WIDTH = 38;
const MOST_CELLS = 30;
const [CYAN, PLAIN] = ['\x1b[36m', '\x1b[0m'];

function lineOf(task: Task, columns: number): string {
  const name = printable(task.name);
  const title = `${task.kind === 'build' ? 'cache' : 'rows '} ${name.length > NAME_WIDTH ? `…${name.slice(1 - NAME_WIDTH)}` : name}`;
  // The library counts colour codes when it cuts a line to the terminal's width.
  const cells = Math.min(MOST_CELLS, columns - NAME_WIDTH - PACE_WIDTH - CYAN.length - PLAIN.length - 'cache   '.length);
  const fraction = fractionOf(task);
  if (fraction === undefined || cells < 5) return `${title} ${paceOf(task)}`.slice(0, columns - 1);
  const full = '█'.repeat(Math.round(fraction * cells));
  const bar = (process.env.NO_COLOR ? full : CYAN + full + PLAIN) + '░'.repeat(cells - full.length);
  return `${title.padEnd(NAME_WIDTH + 'cache '.length)} ${bar} ${paceOf(task)}`;
}

/** Keeps a bar for each task up to date, and returns what wipes them. The cursor stays visible, so a kill leaves nothing to undo. */
export function drawBars(tasks: Task[]): () => void {
  const bars = new MultiBar({
    stream: process.stderr,
    clearOnComplete: true,
    linewrap: true,
    format: (_options, { maxWidth }, { task }: { task: Task }) => lineOf(task, maxWidth),
  });
  for (const task of tasks.slice(0, (process.stderr.rows || 24) - 1)) bars.create(1, 0, { task });
  bars.update();
  return () => bars.stop();
}
