// Keeps a database table equal to a dynamic cache.
import type { Contents } from '../../cache/contents.js';
import type { DatabaseLocation } from '../../connectors/connector.js';
import type { TargetState } from '../../connectors/database/target.js';
import { LookstageError, printable } from '../../rows/errors.js';
import type { Snapshot } from './dynamic-cache.js';
import type { CommitScope } from '../scope.js';
import { connect } from '../io/sources.js';
import { parseRunRecord, runRecord } from './target-recovery.js';
import { writeRows } from './target-rows.js';

type Followed = Contents['target'];

/** The table is only read until the commit, which locks it and checks that nobody has moved it since. */
export class TargetTable {
  private constructor(
    readonly location: DatabaseLocation,
    private readonly found: TargetState,
    private readonly scope: CommitScope,
  ) {}

  static async inspect(location: DatabaseLocation, scope: CommitScope): Promise<TargetTable> {
    const database = await connect(location, scope.job);
    return new TargetTable(location, await database.targetState().finally(() => database.close()), scope);
  }

  get exists(): boolean {
    return this.found.exists;
  }

  get empty(): boolean {
    return this.found.empty;
  }

  /** No run that the table has taken gave out this surrogate key, or a higher one. */
  get nextKey(): number {
    return parseRunRecord(this.found.token).nextKey;
  }

  isInStep(followed: Followed): boolean {
    return followed !== undefined && followed.token === this.found.token;
  }

  /** Refuses a table that is neither as the cache left it nor new. */
  checkFollows(cache: string, followed: Followed): void {
    if (this.isInStep(followed)) return;
    const { exists, empty, token } = this.found;
    const { label } = this.location;
    const isNew = empty && (!exists || token === undefined);
    if (isNew && (!followed || followed.label === label)) return;
    let cause = `${label} is not as the cache ${cache} left it: another cache or a restore has changed one of them`;
    let wayOut = 'check --target and --cache-dir, or refill the cache from the table with load --recache';
    if (!followed) cause = `${label} is in use, and the cache ${cache} has never been kept in step with it`;
    if (followed && isNew) {
      cause = `The cache ${cache} is kept in step with ${followed.label}, not with ${label}`;
      wayOut = 'give that --target, or move to this one by giving that as --from with load --recache';
    }
    throw new LookstageError('CACHE_MISMATCH', printable(`${cause}; ${wayOut}.`));
  }

  /** Takes the table from `before`, which is what it holds if that is known, to `after`, in the transaction of the commit. */
  async write(before: Snapshot | undefined, after: Snapshot, nextKey: number): Promise<Followed> {
    const { location, found, scope } = this;
    const target = (await scope.transaction(location)).target(location);
    const now = await target.lock();
    if (now.token !== found.token || now.empty !== found.empty) {
      throw new LookstageError('LOCKED', `${printable(location.label)} was changed by another run during this one; run it again.`);
    }
    await writeRows(target, { before, after, empty: found.empty, signal: scope.job.hooks.signal });
    const token = runRecord(await scope.tokenFor(location), Math.max(nextKey, this.nextKey));
    await target.record(token);
    return { label: location.label, token };
  }
}
