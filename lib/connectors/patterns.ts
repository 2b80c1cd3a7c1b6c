// A folder that cannot be read must be an error here, never passed over, or a --full load would delete the keys in its files.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, parse, sep } from 'node:path';
import { hasCode } from '../rows/errors.js';

export const WILDCARD = /[*?]|\[.+\]/;

/** The files that an absolute pattern names, in name order. As in a shell, a wildcard passes over names that start with a dot. */
export function expandPattern(pattern: string): string[] {
  const { root } = parse(pattern);
  let paths = [root];
  for (const part of pattern.slice(root.length).split(sep)) paths = paths.flatMap((folder) => expandPart(folder, part));
  return [...new Set(paths)].filter((path) => !statSync(path).isDirectory()).sort();
}

function expandPart(folder: string, part: string): string[] {
  // A real name wins, because the folders above the pattern may have brackets in theirs.
  if (existsSync(join(folder, part))) return [join(folder, part)];
  if (!WILDCARD.test(part)) return [];
  const entries = entriesOf(folder).filter((entry) => part.startsWith('.') || !entry.name.startsWith('.'));
  if (part === '**')
    return [folder, ...entries.flatMap((entry) => (entry.isDirectory() ? expandPart(join(folder, entry.name), part) : []))];
  const matcher = matcherOf(part);
  return entries.filter(({ name }) => matcher.test(name)).map(({ name }) => join(folder, name));
}

/** Whether an absolute pattern would name this file, which need not exist. */
export function mayMatch(pattern: string, path: string): boolean {
  const fits = ([part, ...parts]: string[], [name, ...names]: string[]): boolean => {
    if (part === undefined || name === undefined) return part === name;
    if (part === name) return fits(parts, names);
    const isShown = part.startsWith('.') || !name.startsWith('.');
    if (part === '**') return fits(parts, [name, ...names]) || (isShown && fits([part, ...parts], names));
    return isShown && WILDCARD.test(part) && matcherOf(part).test(name) && fits(parts, names);
  };
  return fits(pattern.split(sep), path.split(sep));
}

function matcherOf(part: string): RegExp {
  return new RegExp(`^${part.replace(/\*+|\[!?(?:\w-\w|\w)+\]|[?\\^$.+(){}|[\]]/g, translate)}$`, 's');
}

function translate(token: string): string {
  if (token[0] === '*') return '.*';
  if (token === '?') return '.';
  if (token.length === 1) return `\\${token}`;
  return token.replace('!', '^').replace(/(\w)-(\w)/g, (range, low: string, high: string) => (low <= high ? range : ''));
}

function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    if (hasCode(error, 'ENOTDIR')) return [];
    throw error;
  }
}
