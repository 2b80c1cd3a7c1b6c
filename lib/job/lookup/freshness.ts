// Whether a named static cache can serve a call, must be rebuilt, or is refused.
import type { Contents, Origin } from '../../cache/contents.js';
import type { Matching } from '../../cache/definition.js';
import { describeDifference, matchingTraits, sameNames } from '../../cache/traits.js';
import type { SourceRequest, SourceSpec } from '../../connectors/connector.js';
import { flagOf } from '../../options/context.js';
import type { Condition } from '../../options/terms.js';
import { LookstageError, printable, shown } from '../../rows/errors.js';
import { type ValueFormat, nameFinder } from '../../rows/schema.js';
import { addressesOf, fileDigest, sizesFit, stampOf, versionOf } from '../io/fingerprint.js';
import type { JobScope } from '../scope.js';
import type { Recipe } from './build.js';
import type { Reference } from './reference.js';

/** `origin` is present where the cache holds, but its record of the source is worth bringing up to date. */
export type Verdict = { holds: boolean; reason: string; origin?: Origin };

const loosely = (name: string): string => name.trim().toLowerCase();
export const asGiven = (name: string): string => name.trim();

/** Terms that each start with a column's name, in an order that does not depend on how the names are spelled. */
function termsText(terms: [name: string, rest: string][], spell: (name: string) => string): string {
  const loose = ([name, rest]: [string, string]): string => loosely(name) + rest;
  return terms
    .sort((a, b) => (loose(a) < loose(b) ? -1 : 1))
    .map(([name, rest]) => spell(name) + rest)
    .join();
}

/** The same text for any spelling of the names, unless `spell` keeps theirs for a message. */
export function typesText({ type }: Pick<Recipe, 'type'>, spell = loosely): string {
  return termsText(
    [...type].map(([name, declared]) => [name, `:${declared}`]),
    spell,
  );
}

export function whereText(where: Condition[], spell = loosely): string | undefined {
  return (
    termsText(
      where.map(({ left, op, right }) => [left, op + right]),
      spell,
    ) || undefined
  );
}

export function whereDifference(built: Condition[], stated: Condition[]): string | undefined {
  if (whereText(built) === whereText(stated)) return undefined;
  return describeDifference({ '--where': whereText(built, asGiven) }, { '--where': whereText(stated, asGiven) });
}

function typesDifference(built: string, stated: string): string | undefined {
  if (loosely(built) === loosely(stated)) return undefined;
  return describeDifference({ '--type': built || undefined }, { '--type': stated || undefined });
}

/** The options that a source was read with. How it spells values is compared with the matching. */
function readingTraits(reading: string): Record<string, unknown> {
  const { dateFormat: _, decimalComma: __, ...options } = JSON.parse(reading) as SourceSpec['read'];
  return Object.fromEntries(Object.entries(options).map(([option, value]) => [flagOf(option), value]));
}

function traits(definition: Matching & { format: ValueFormat }, reading: string): Record<string, unknown> {
  return { ...matchingTraits(definition), ...readingTraits(reading) };
}

export function originOf(reference: Reference, job: JobScope): Origin {
  const { from, columns } = reference;
  return {
    label: from.label,
    addresses: addressesOf(from, job.cacheDir),
    reading: JSON.stringify(from.read),
    types: typesText(reference, asGiven),
    narrowed: columns !== undefined,
  };
}

function refusal(name: string | undefined, difference: string): LookstageError {
  return new LookstageError(
    'CACHE_MISMATCH',
    printable(`The cache ${name} ${difference}; use another cache name, or rebuild it with --recache.`),
  );
}

function checkDefinition({ state: { definition }, origin }: Contents, reference: Reference, wanted: Origin): void {
  const keys = [definition.key, reference.key].map((key) => key.map(shown).join(', ') || 'none');
  if (!sameNames(definition.key, reference.key)) throw refusal(reference.name, `has the key ${keys[0]}, and this call needs ${keys[1]}`);
  if (!origin) throw refusal(reference.name, `was written by a mapping, not built from ${wanted.label}`);
  const difference =
    typesDifference(origin.types, wanted.types) ??
    whereDifference(definition.where, reference.where) ??
    describeDifference(traits(definition, origin.reading), traits(reference, wanted.reading));
  if (difference) throw refusal(reference.name, difference);
  if (!origin.narrowed) return;
  const held = definition.columns.map(({ name }) => name);
  const find = nameFinder(held);
  const needed = reference.columns ?? reference.used;
  if (!needed || needed.some((name) => find(name) < 0)) {
    throw refusal(reference.name, `holds only --columns ${held.join()}, and this call needs more`);
  }
}

/** The version to store with a build, where it is known before the source is read. */
function statedVersion({ version }: Reference): string | undefined {
  return version === undefined ? undefined : `stated ${version}`;
}

/** Records which version of its source a build has read. */
export interface Watch {
  /** As for a source. */
  onBytes?: (bytes: Uint8Array) => void;
  /** Call before the first row is read. It may be repeated. */
  beforeRead(): Promise<void>;
  /** For a source that is read whole, this takes the place of `beforeRead`. It gives what to add to the request. */
  beforeWholeRead(): Promise<Pick<SourceRequest, 'onBytes' | 'onVersion'>>;
  origin(): Origin;
}

/** Call before the source is opened. */
export async function watchSource(reference: Reference, job: JobScope): Promise<Watch> {
  const { from, versionQuery } = reference;
  const stamp = stampOf(from);
  let version = statedVersion(reference);
  const digest = stamp && version === undefined ? await fileDigest(stamp) : undefined;
  // Any other source is asked before it is read, so that a change in between makes the cache look stale and never fresh.
  let asks = !stamp && version === undefined && reference.ttl === undefined && reference.refresh !== 'manual';
  const onBytes = digest?.update;
  async function beforeRead(): Promise<void> {
    if (asks) version = await versionOf(from, job, versionQuery);
    asks = false;
  }
  return {
    onBytes,
    beforeRead,
    async beforeWholeRead() {
      if (asks && from.kind === 'database' && !versionQuery) return { onVersion: (found) => (version = found) };
      await beforeRead();
      return { onBytes };
    },
    origin() {
      const steady = stamp?.settled && stampOf(from)?.stamp === stamp.stamp;
      return { ...originOf(reference, job), version: (version ??= digest?.version()), stamp: steady ? stamp.stamp : undefined };
    },
  };
}

/** The error for a source that has no rows, unless the cache that it is to replace may go. */
export function emptiedSource({ from, name, recache }: Reference, old: Contents | undefined): LookstageError | undefined {
  if (!old || old.state.rows === 0 || recache) return undefined;
  const kept = `${from.label} now has no rows, so the cache ${name} keeps its ${old.state.rows}`;
  return new LookstageError('DATA', printable(`${kept}; check the source, or accept the empty table with --recache.`));
}

export async function judge(contents: Contents, reference: Reference, job: JobScope): Promise<Verdict> {
  const { from, ttl, name } = reference;
  const wanted = originOf(reference, job);
  checkDefinition(contents, reference, wanted);
  const origin = contents.origin as Origin;
  const moved = !wanted.addresses.some((address) => origin.addresses.includes(address));
  const stated = statedVersion(reference);
  if (!moved) {
    if (stated !== undefined && stated !== origin.version) {
      return { holds: false, reason: `its version is now ${shown(reference.version ?? '')}` };
    }
    if (reference.refresh === 'manual') return { holds: true, reason: '--refresh manual' };
    const age = Date.now() - contents.builtAt;
    if (ttl !== undefined) {
      return age >= 0 && age < ttl ? { holds: true, reason: 'within its --ttl' } : { holds: false, reason: 'its --ttl has run out' };
    }
    if (stated !== undefined) return { holds: true, reason: 'its version is the same' };
  }
  const files = stampOf(from);
  const unchanged = `${from.label} is unchanged`;
  if (!moved && files && files.stamp === origin.stamp) return { holds: true, reason: unchanged };
  const comparable = files ? sizesFit(files, origin.version) : !moved;
  const version = comparable ? await versionOf(from, job, reference.versionQuery) : undefined;
  if (version !== undefined && version === origin.version) {
    const stamp = files?.settled ? files.stamp : undefined;
    // A small file is hashed more quickly than a manifest is written.
    const worthIt = moved || (stamp !== undefined && (files?.sizes ?? []).some((size) => size > 2 ** 20));
    return {
      holds: true,
      reason: unchanged,
      origin: worthIt ? { ...origin, label: wanted.label, addresses: wanted.addresses, stamp } : undefined,
    };
  }
  const before = origin.label === from.label ? `another ${origin.label}` : origin.label;
  if (moved) throw refusal(name, `was built from ${before}, and this call has ${from.label}`);
  return {
    holds: false,
    reason: files || version !== undefined ? `${from.label} changed` : `there is no telling whether ${from.label} changed`,
  };
}
