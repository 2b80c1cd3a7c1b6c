import { described, listed } from '../../options/context.js';
import { suggestion } from '../../rows/suggest.js';
import { LookstageError } from '../../rows/errors.js';
import { CACHE_COMMANDS } from './cache.js';
import type { Command } from '../command.js';
import { completion } from './completion.js';
import { load } from './load.js';
import { lookup } from './lookup.js';
import { run } from './run.js';
import { route, shards } from './shards.js';

export const COMMANDS: Command[] = [lookup, load, run, ...CACHE_COMMANDS, shards, route];
COMMANDS.push(completion(COMMANDS));

export function findCommand(args: readonly string[]): Command {
  const command = COMMANDS.find(({ name }) => name.split(' ').every((word, i) => word === args[i]));
  if (command) return command;
  const depth = args[0] === 'cache' ? 1 : 0;
  const names = COMMANDS.map(({ name }) => name.split(' ')).filter((words) => words.length > depth);
  const words = [...new Set(names.map((name) => name[depth]))];
  const choices = `it is one of ${listed(words)}`;
  const typed = args.at(depth);
  if (typed === undefined || typed.startsWith('-')) {
    throw new LookstageError('USAGE', `A command must follow ${depth ? 'lookstage cache' : 'lookstage'}, before any option; ${choices}.`);
  }
  const lacksPrefix = CACHE_COMMANDS.some(({ name }) => name === `cache ${typed}`);
  const wayOut = lacksPrefix ? `the nearest is cache ${typed}` : suggestion(typed, words, choices);
  throw new LookstageError('USAGE', `There is no ${depth ? 'cache ' : ''}command ${described(typed)}; ${wayOut}.`);
}
