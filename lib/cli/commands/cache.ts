import { CACHE_BUILD, CACHE_CHANGES, CACHE_CLEAR, CACHE_EXPORT, CACHE_GET } from '../../options/cache-commands.js';
import { CACHE_INFO, CACHE_LIST, CACHE_LOG, CACHE_ROLLBACK, CACHE_VERIFY } from '../../options/cache-commands.js';
import type { Command } from '../command.js';

type Actions = typeof import('./cache-actions.js');

/** The engine is loaded only when a command runs, which keeps help quick. */
const action =
  (name: keyof Actions): Command['run'] =>
  async (invocation) =>
    (await import('./cache-actions.js'))[name](invocation);

export const CACHE_COMMANDS: Command[] = [
  {
    name: 'cache build',
    summary: 'Build a static cache ahead of time.',
    options: CACHE_BUILD,
    examples: ['lookstage cache build customers --from customers.csv --key customer_id'],
    run: action('build'),
  },
  {
    name: 'cache list',
    summary: 'List the named caches, with their kind, rows, size and age.',
    options: CACHE_LIST,
    examples: ['lookstage cache list'],
    run: action('list'),
  },
  {
    name: 'cache info',
    summary: 'Describe a cache: its source, its columns and who holds its lock.',
    options: CACHE_INFO,
    examples: ['lookstage cache info customers --json'],
    run: action('info'),
  },
  {
    name: 'cache get',
    summary: 'Write the rows of one key, or on a miss the keys that nearly match.',
    options: CACHE_GET,
    examples: ['lookstage cache get customers C1'],
    run: action('get'),
  },
  {
    name: 'cache export',
    summary: 'Write every row and version, or the table as it was at some time.',
    options: CACHE_EXPORT,
    examples: ['lookstage cache export dim --as-of 2026-03-01 -o march.csv'],
    run: action('exportTable'),
  },
  {
    name: 'cache verify',
    summary: 'Check every byte of a cache, or compare its rows with a table.',
    options: CACHE_VERIFY,
    examples: ["lookstage cache verify dim --against 'dw.sqlite#dim'"],
    run: action('verify'),
  },
  {
    name: 'cache log',
    summary: 'List the committed runs of a cache.',
    options: CACHE_LOG,
    examples: ['lookstage cache log dim'],
    run: action('log'),
  },
  {
    name: 'cache changes',
    summary: 'Write the rows that one run inserted, updated or removed.',
    options: CACHE_CHANGES,
    examples: ['lookstage cache changes dim --run 3'],
    run: action('changes'),
  },
  {
    name: 'cache rollback',
    summary: 'Undo the last load, or all after a given run.',
    options: CACHE_ROLLBACK,
    examples: ['lookstage cache rollback dim --to 3 --dry-run'],
    run: action('rollback'),
  },
  {
    name: 'cache clear',
    summary: 'Remove a cache.',
    options: CACHE_CLEAR,
    examples: ['lookstage cache clear customers'],
    run: action('clear'),
  },
];
