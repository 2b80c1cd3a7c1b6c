// What a lookup stage asks of the table that it looks rows up in.
import type { SourceSpec } from '../../connectors/connector.js';
import type { LookupSettings } from '../../options/lookup.js';
import type { VersionQuery } from '../io/fingerprint.js';
import { valueFormatOf } from '../io/sources.js';
import type { Recipe } from './build.js';

export interface Reference extends Recipe {
  from: SourceSpec;
  /** The columns that the call names, even where it also uses all the others. */
  named?: string[];
  /** The columns that the call uses. Undefined where that is every column that the recipe holds. */
  used?: string[];
  name?: string;
  recache?: boolean;
  refresh?: string;
  ttl?: number;
  version?: string;
  versionQuery?: VersionQuery;
  description?: string;
  fileMode?: number;
  wait?: number;
}

/** Undefined for a stage that reads a cache as it stands. */
export function referenceOf(settings: LookupSettings): Reference | undefined {
  const { from, cache, on, orderBy, columns } = settings;
  if (!from) return undefined;
  const conditions = [...on.map(({ right }) => right), ...orderBy.map(({ column }) => column)];
  return {
    ...settings,
    from,
    name: cache,
    named: [...conditions, ...(settings.return ?? []).map(({ column }) => column)],
    key: [...new Set(on.filter(({ op }) => op === '=').map(({ right }) => right))],
    columns: columns && [...columns, ...conditions],
    used: settings.return && [...conditions, ...settings.return.map(({ column }) => column)],
    format: valueFormatOf(from, settings),
  };
}

/** The columns that any of several stages lists. Undefined, for all, where one of them lists none. */
function union(sharers: LookupSettings[], list: (reference: Reference) => string[] | undefined): string[] | undefined {
  const lists = sharers.map((stage) => list(referenceOf(stage) as Reference));
  return lists.includes(undefined) ? undefined : [...new Set(lists.flatMap((names) => names ?? []))];
}

/** One stage's reference, for all the stages that share its cache. An unnamed cache holds just the columns that they use. */
export function sharedReference(reference: Reference, sharers: LookupSettings[]): Reference {
  return {
    ...reference,
    used: union(sharers, ({ used }) => used),
    named: union(sharers, ({ named }) => named),
    columns: reference.name === undefined ? union(sharers, ({ used, columns }) => used ?? columns) : reference.columns,
  };
}
