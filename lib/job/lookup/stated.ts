// Without --from a cache is read with the types and matching that it was built with, so a call may only repeat them.
import type { Definition } from '../../cache/definition.js';
import { describeDifference, matchingTraits } from '../../cache/traits.js';
import type { LookupSettings } from '../../options/lookup.js';
import { LookstageError, opening, shown } from '../../rows/errors.js';
import { findName } from '../../rows/schema.js';
import { whereDifference } from './freshness.js';

function matchingDifference(built: Definition, settings: LookupSettings): string | undefined {
  const stated = {
    ...built,
    trim: settings.trim || built.trim,
    ignoreCase: settings.ignoreCase || built.ignoreCase,
    matchNulls: settings.matchNulls || built.matchNulls,
  };
  return describeDifference(matchingTraits(built), matchingTraits(stated));
}

function typeDifference({ columns }: Definition, settings: LookupSettings): string | undefined {
  const names = columns.map(({ name }) => name);
  const differences = [...settings.type].map(([name, stated]) => {
    const built = columns[findName(names, name)]?.type ?? 'text';
    return describeDifference({ '--type': `${name}:${built}` }, { '--type': `${name}:${stated}` });
  });
  return differences.find(Boolean);
}

export function checkStated(built: Definition, settings: LookupSettings, label: string): void {
  const refuse = (what: string): LookstageError => new LookstageError('CACHE_MISMATCH', `${opening(label)} ${what}.`);
  const filter = settings.where.length > 0 ? whereDifference(built.where, settings.where) : undefined;
  const difference = matchingDifference(built, settings) ?? filter ?? typeDifference(built, settings);
  if (difference) throw refuse(`${difference}; drop the option, or rebuild the cache with it`);
  const equal = settings.on.filter(({ op }) => op === '=').map(({ right }) => right);
  if (built.key.every((name) => findName(equal, name) >= 0)) return;
  throw refuse(`has the key ${built.key.map(shown).join(', ')}, which --on does not cover; add an = condition for each`);
}
