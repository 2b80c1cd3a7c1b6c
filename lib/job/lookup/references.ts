// The caches that a job's lookups read. Stages that ask for the same one share it.
import { type OpenCache, explainDamage } from '../../cache/open.js';
import { describeDifference, matchingTraits, sameNames } from '../../cache/traits.js';
import type { CacheLocation } from '../../connectors/connector.js';
import type { LookupSettings } from '../../options/lookup.js';
import { editionOf, identityOf } from '../io/fingerprint.js';
import { openCacheAt } from '../io/sources.js';
import type { Job } from '../plan/plan.js';
import type { JobScope } from '../scope.js';
import { typesText, whereText } from './freshness.js';
import { type Reference, referenceOf, sharedReference } from './reference.js';
import type { SequentialCache } from './sequential/cache.js';
import { checkStated } from './stated.js';
import { type Obtained, buildUnnamed, obtainNamed } from './static-cache.js';

export function lookupsOf(job: Job, first = 0): LookupSettings[] {
  return job.mappings.slice(first).flatMap(({ stages }) => stages.filter((stage) => stage.kind === 'lookup'));
}

/** A cache that holds all that it ever will, or one that is filled as rows ask. */
export type ReferenceCache = OpenCache | SequentialCache;

export const isOpenCache = (cache: ReferenceCache): cache is OpenCache => 'generation' in cache;

type Found = Obtained<ReferenceCache>;

export class References {
  private readonly held = new Map<string, { edition: string; obtained: Promise<Found> }>();
  /** Every cache that was opened and is not yet closed, with what it was asked for as. */
  private readonly open = new Map<ReferenceCache, string>();
  private readonly recached = new Set<string>();
  /** Two stages never work on one named cache at the same time. */
  private readonly turns = new Map<string, Promise<unknown>>();

  constructor(
    private readonly plan: Job,
    private readonly job: JobScope,
  ) {
    job.defer(() => this.keepOnly([]));
  }

  async obtain(settings: LookupSettings): Promise<ReferenceCache> {
    const { job } = this;
    const reference = referenceOf(settings);
    const identity = this.identity(settings);
    const source = reference ? editionOf(reference.from, job) : job.writes.get(`built:${settings.cache}`);
    const edition = `${source} ${job.writes.get(`cache:${settings.cache}`)}`;
    let held = this.held.get(identity);
    if (held?.edition !== edition) {
      this.held.set(identity, (held = { edition, obtained: this.fetch(settings, reference, identity, held !== undefined) }));
    }
    const { cache } = await held.obtained;
    if (!reference && isOpenCache(cache)) checkStated(cache.contents.state.definition, settings, cache.label);
    return cache;
  }

  /** Closes the caches that none of these stages will ask for. */
  async keepOnly(stages: LookupSettings[]): Promise<void> {
    const wanted = new Set(stages.map((stage) => this.identity(stage)));
    for (const [cache, identity] of this.open) {
      const current = await this.held.get(identity)?.obtained.catch(() => undefined);
      if (wanted.has(identity) && current?.cache === cache) continue;
      if (current?.cache === cache) this.held.delete(identity);
      this.open.delete(cache);
      await cache.close();
    }
  }

  /** Adds the way out to an error that is damage in one of the open caches. */
  explain(error: unknown): unknown {
    const caches = [...this.open.keys()].flatMap((cache) => (isOpenCache(cache) ? cache : (cache.stored ?? [])));
    return caches.reduce((known, { folder, contents }) => (folder ? explainDamage(known, folder, contents) : known), error);
  }

  private identity(settings: LookupSettings): string {
    const reference = referenceOf(settings);
    if (!reference) return JSON.stringify([settings.cache]);
    const { name, from, key, columns, where, ttl, refresh, version, recache } = reference;
    const named = name === undefined ? [settings.build === 'none'] : [name, columns, ttl, refresh, version, recache];
    const recipe = [[...key].sort(), typesText(reference), whereText(where), matchingTraits(reference)];
    return JSON.stringify([identityOf(from, this.job.cacheDir), ...recipe, ...named, from.kind === 'cache' && settings.asOf !== undefined]);
  }

  private async fetch(settings: LookupSettings, reference: Reference | undefined, identity: string, again: boolean): Promise<Found> {
    const { job } = this;
    const { cache: name } = settings;
    const start = job.elapsed;
    const sharers = lookupsOf(this.plan).filter((stage) => this.identity(stage) === identity);
    const obtained = await (name === undefined ? this.unnamed(settings, sharers, again) : this.named(name, reference, sharers));
    const { cache, status, reason } = obtained;
    this.open.set(cache, identity);
    const report = { status, reason, ms: job.elapsed - start };
    if (isOpenCache(cache)) {
      const { kind, state, origin } = cache.contents;
      const known = cache.folder?.name ?? null;
      const source = reference?.from.label ?? origin?.label;
      job.reportCache(known ?? identity, { name: known, source, kind, ...report, rows: state.rows, bytes: cache.segments.bytes });
    } else {
      const source = cache.reference.from.label;
      cache.report = job.reportCache(name ?? identity, { name: name ?? null, source, kind: 'partial', ...report, ...cache.size });
    }
    return obtained;
  }

  private named(name: string, own: Reference | undefined, sharers: LookupSettings[]): Promise<Found> {
    const obtain = async (): Promise<Found> => {
      if (!own) {
        const cache = await openCacheAt({ name, temporary: false }, this.job, 'build it by giving --from, or check --cache-dir');
        return { cache, status: 'reused', reason: 'read as it stands' };
      }
      const recache = (own.recache || this.plan.recache) && !this.recached.has(name);
      if (recache) this.recached.add(name);
      const reference = { ...sharedReference(own, sharers), recache };
      if (!isSequential(sharers)) return obtainNamed(reference, name, this.job);
      return (await import('./sequential/open.js')).obtainPartial(reference, name, this.job);
    };
    const turn = (this.turns.get(name) ?? Promise.resolve()).then(obtain, obtain);
    this.turns.set(name, turn);
    return turn;
  }

  /** A cache that is indexed as the stage needs is probed in place. Any other is just a source of rows. */
  private async inPlace(settings: LookupSettings, reference: Reference, from: CacheLocation): Promise<Found | undefined> {
    const cache = await openCacheAt(from, this.job, 'build it first, or check --cache-dir');
    const { kind } = cache.contents;
    const { definition } = cache.contents.state;
    const plain = reference.type.size + reference.where.length === 0;
    const alike = plain && !describeDifference(matchingTraits(definition), matchingTraits(reference));
    if (settings.asOf === undefined && (kind === 'partial' || !alike || !sameNames(definition.key, reference.key))) {
      cache.close();
      return undefined;
    }
    try {
      checkStated(definition, settings, cache.label);
    } catch (error) {
      cache.close();
      throw error;
    }
    return from.temporary
      ? { cache, status: 'built', reason: 'an earlier mapping wrote it' }
      : { cache, status: 'reused', reason: 'read as it stands' };
  }

  private async unnamed(settings: LookupSettings, sharers: LookupSettings[], again: boolean): Promise<Found> {
    const reference = sharedReference(referenceOf(settings) as Reference, sharers);
    const { from } = reference;
    const found = from.kind === 'cache' ? await this.inPlace(settings, reference, from) : undefined;
    if (found) return found;
    const ordered = sharers.some(({ onMultiple }) => onMultiple !== 'error');
    const cache = await (isSequential(sharers)
      ? (await import('./sequential/open.js')).openUnnamed(reference, ordered, this.job)
      : buildUnnamed(reference, this.job));
    if (again) return { cache, status: 'rebuilt', reason: `the job wrote ${from.label}` };
    return {
      cache,
      status: 'built',
      reason: settings.build === 'none' ? '--build none keeps nothing' : 'it has no name, so it lasts for this job',
    };
  }
}

/** A cache that one of its stages needs whole is built whole for them all. */
function isSequential(sharers: LookupSettings[]): boolean {
  return sharers.every(({ build, onMiss }) => build !== 'concurrent' && onMiss !== 'insert');
}
