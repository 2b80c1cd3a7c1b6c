// A commit that a database decides leaves its token there. After a crash, only that token tells how it ended.
import type { Folder } from '../../cache/open.js';
import type { DatabaseLocation } from '../../connectors/connector.js';
import { LookstageError, hasCode, printable } from '../../rows/errors.js';
import type { Mapping } from '../plan/plan.js';
import type { JobScope } from '../scope.js';
import { connect } from '../io/sources.js';

/** What a table's run record holds. The next surrogate key is there so that it outlives a lost cache. */
export function runRecord(token: string, nextKey: number): string {
  return `${token} ${nextKey}`;
}

export function parseRunRecord(record: string | undefined): { token?: string; nextKey: number } {
  const [token, nextKey] = record?.split(' ') ?? [];
  return { token, nextKey: Number(nextKey) || 1 };
}

/** The table's run record, once any transaction that is writing it has ended. */
export async function finalRecord(location: DatabaseLocation, job: JobScope): Promise<string | undefined> {
  const database = await connect(location, job);
  try {
    const transaction = await database.begin();
    return (
      await transaction
        .target(location)
        .lock()
        .finally(() => transaction.rollback())
    ).token;
  } finally {
    await database.close();
  }
}

/** Finishes or discards a commit that was cut short at the database. Call it with the cache locked, before it is opened. */
export async function settleTarget(folder: Folder, location: DatabaseLocation, job: JobScope, recache = false): Promise<void> {
  const decided = async (token: string): Promise<boolean> => {
    const record = await finalRecord(location, job);
    if (parseRunRecord(record).token === token) return true;
    const followed = (await folder.current({ snapshot: true }))?.body.target;
    if (!followed || followed.token === record || recache) return false;
    // This table has neither that run nor the one before, so its word would throw away a run that another may have committed.
    const cause = `The last run on the cache ${folder.name} stopped while committing to ${followed.label}`;
    const wayOut = 'give that --target, or refill the cache from this one with load --recache';
    throw new LookstageError('CACHE_MISMATCH', printable(`${cause}, and ${location.label} has no record of the cache; ${wayOut}.`));
  };
  try {
    await folder.current({ decided });
  } catch (error) {
    // Whoever opens the cache decides what to do about damage.
    if (!hasCode(error, 'CACHE_DAMAGED')) throw error;
  }
}

/** Settles every cache of a job whose mapping names a database to ask, so that any stage may then open it. */
export async function settleTargets(mappings: Mapping[], job: JobScope): Promise<void> {
  for (const { stages, output } of mappings) {
    const shared = stages.find((stage) => stage.target)?.target ?? (output?.kind === 'database' ? output : undefined);
    for (const stage of stages) {
      const location = stage.target ?? (stage.kind === 'load' || stage.onMiss === 'insert' ? shared : undefined);
      if (!location || stage.cache === undefined || !job.locks.has(stage.cache)) continue;
      await settleTarget(job.folder(stage.cache), location, job, stage.kind === 'load' && stage.recache && !stage.dryRun);
    }
  }
}
