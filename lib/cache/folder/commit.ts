import { dirname } from 'node:path';
import type { ByteOutput } from '../../connectors/connector.js';
import { LookstageError, hasCode, messageOf, printable } from '../../rows/errors.js';
import { allOf, disk, ifPossible, namesIn, unlessMissing } from '../../store/disk.js';
import type { GrowingFile } from '../../store/growing-file.js';
import { diskFailure } from './failure.js';
import type { CacheFolder, NewManifest } from './folder.js';
import { HEAD, OUTPUT_NOTE, RECORD, type CommitRecord, type Head, manifestName } from './layout.js';
import type { Lock } from './lock.js';
import { type DirectOutput, StagedOutput, openOutput, placeOutput, removeStaged, removeSuperseded } from './output.js';
import { finish, forestall, markDecided, recover } from './recovery.js';
import { Staging } from './staging.js';

/** A database transaction that decides a commit. It must have written `token` already, so that `decided` waits for it. */
export interface Decision {
  token: string;
  /** Names the database in messages. It is stored, so it holds no password. */
  target: string;
  commit(): Promise<void>;
  /** Asked when `commit` fails. Without an answer, the outcome is left to the next command that is given the target. */
  decided?: (token: string) => Promise<boolean>;
}

/** One cache's part in a commit. */
interface Change {
  staging: Staging;
  head: Head;
  /** What to move into the cache, the head last. */
  files: string[];
}

function headAfter(folder: CacheFolder<unknown>, { generation, files, keeps, nextKey, inFull }: NewManifest<unknown>): Head {
  const before = folder.head();
  const kept = new Set(keeps.filter((older) => older < generation));
  const users = new Map<string, number[]>();
  const use = (file: string, generations: number[]): void => {
    if (generations.length > 0) users.set(file, [...(users.get(file) ?? []), ...generations]);
  };
  for (const [file, generations] of before?.users ?? [])
    use(
      file,
      generations.filter((older) => kept.has(older)),
    );
  // Manifests are read only where the old head does not cover them, as when it is damaged.
  const covered = new Set(before?.generations);
  for (const older of kept) if (!covered.has(older)) for (const file of folder.intact(older)?.files ?? []) use(file, [older]);
  for (const file of files) use(file, [generation]);
  return { generations: [generation, ...kept], users, nextKey, inFull, fileMode: folder.fileMode };
}

function stageChange(staging: Staging, manifest: NewManifest<unknown>): Change {
  const { folder, dataFiles } = staging;
  staging.assertAlone();
  const before = folder.head();
  if (before?.generations.length === 0) staging.prune(before);
  if (manifest.generation <= (folder.generations().at(-1) ?? 0)) {
    throw new LookstageError('LOCKED', `The cache ${folder.name} changed while this run was preparing its commit; run it again.`);
  }
  const present = new Set(namesIn(folder.path));
  const lost = manifest.files.find((file) => !dataFiles.has(file) && !present.has(file));
  if (lost) throw folder.damaged(lost);
  if (folder.fileMode !== undefined) ifPossible(() => disk.setFolderMode(folder.path, folder.folderMode));
  const head = headAfter(folder, manifest);
  const { generation, files, nextKey, body } = manifest;
  staging.put(manifestName(generation), { generation, files, nextKey, body });
  staging.put(HEAD, head);
  return { staging, head, files: [...files.filter((file) => dataFiles.has(file)), manifestName(generation), HEAD] };
}

function ancestorsOf(path: string): string[] {
  return dirname(path) === path ? [] : [dirname(path), ...ancestorsOf(dirname(path))];
}

async function syncAncestor(path: string): Promise<void> {
  try {
    await disk.syncFolder(path);
  } catch (error) {
    // A writable volume may be mounted in a read-only one, which has nothing new.
    if (!hasCode(error, 'EROFS')) throw error;
  }
}

/** One mapping's commit: its caches and output files change together or not at all, durably. For the calling thread only. */
export class Commit {
  /** How things stand, also after `publish` has failed. */
  outcome: 'undecided' | 'unknown' | 'committed' = 'undecided';
  private readonly outputs: (StagedOutput | DirectOutput)[] = [];
  private readonly stagings = new Map<Lock, Staging>();
  private readonly manifests = new Map<Staging, NewManifest<unknown>>();
  private finished = false;
  /** Set by the first call of `publish` or `discard`. */
  private ending: Promise<void> | undefined;

  private get staged(): StagedOutput[] {
    return this.outputs.filter((output) => output instanceof StagedOutput);
  }

  private assertOpen(): void {
    if (this.ending) throw new LookstageError('ABORTED', 'The run was stopped before it could commit.');
  }

  stageOutput(path: string, label: string): ByteOutput {
    this.assertOpen();
    const output = openOutput(
      path,
      label,
      this.staged.map((other) => other.path),
    );
    this.outputs.push(output);
    if (output instanceof StagedOutput) for (const lock of this.stagings.keys()) this.within(lock, (staging) => this.note(staging, output));
    return output;
  }

  /** Names a cache that the commit may change. If the run is killed after this, whoever opens it removes the staged outputs. */
  enlist(lock: Lock): void {
    this.within(lock, () => {});
  }

  /**
   * A new data file, at `path` until it is published. The caller closes `fd`, and may read it for as long as it likes.
   * If the manifest lists the file, `fd` must stay open until `publish` has settled.
   */
  stageFile(lock: Lock, extension: string): { name: string; file: GrowingFile } {
    return this.within(lock, (staging) => staging.createDataFile(extension));
  }

  /** Staged files that the manifest does not list are discarded. A cache with no manifest stays as it is. */
  stageManifest<Body>(lock: Lock, manifest: NewManifest<Body>): void {
    this.within(lock, (staging) => this.manifests.set(staging, manifest));
  }

  private within<T>(lock: Lock, act: (staging: Staging) => T): T {
    this.assertOpen();
    try {
      let staging = this.stagings.get(lock);
      if (!staging) {
        this.stagings.set(lock, (staging = new Staging(lock)));
        for (const output of this.staged) this.note(staging, output);
      }
      return act(staging);
    } catch (error) {
      lock.assertHeld();
      throw diskFailure(error, `Cannot write to the cache ${lock.folder.name}`);
    }
  }

  private note(staging: Staging, output: StagedOutput): void {
    staging.put(OUTPUT_NOTE + this.outputs.indexOf(output), staging.linkTo(output.ready));
  }

  /** On a failure before the decision, everything staged is discarded. */
  async publish(decision?: Decision): Promise<void> {
    this.assertOpen();
    await (this.ending = this.run(decision).finally(() => this.tidy()));
  }

  /** Safe after anything, and never fails. It waits for a `publish` that is under way, and undoes no decision. */
  async discard(): Promise<void> {
    await (this.ending ??= this.tidy()).catch(() => {});
  }

  private async run(decision: Decision | undefined): Promise<void> {
    try {
      const changes = await this.prepare(decision);
      for (const { staging } of changes) staging.lock.assertHeld();
      if (decision) await this.decideInDatabase(decision);
      if (changes.length > 0) await this.publishCaches(changes);
      else await this.publishOutputs();
    } catch (error) {
      throw this.explain(error, decision);
    }
  }

  /** Makes everything durable where it is staged, in one round of syncs. */
  private async prepare(decision: Decision | undefined): Promise<Change[]> {
    for (const { folder } of this.manifests.keys()) await recover(folder, namesIn(folder.path), {});
    const changes = [...this.manifests].map(([staging, manifest]) => stageChange(staging, manifest));
    for (const [own, { staging }] of changes.entries()) {
      const record: CommitRecord = {
        caches: changes.map((change) => ({ staging: staging.linkTo(change.staging.path), files: change.files })),
        own,
        outputs: this.staged.map(({ ready, placement }) => ({ ready: staging.linkTo(ready), placement })),
        database: decision && { token: decision.token, target: decision.target },
      };
      staging.put(RECORD, record);
    }
    // The folders that lead to a new cache may be new as well, whoever made them.
    const parents = new Set(changes.flatMap(({ staging }) => (staging.folder.head() ? [] : ancestorsOf(dirname(staging.path)))));
    await allOf([
      ...this.outputs.map((output) => output.prepare()),
      ...changes.map(({ staging, files }) => staging.sync(files)),
      ...[...parents].map(syncAncestor),
    ]);
    return changes;
  }

  private async decideInDatabase(decision: Decision): Promise<void> {
    this.outcome = 'unknown';
    try {
      await decision.commit();
    } catch (error) {
      const decided = await decision.decided?.(decision.token).catch(() => undefined);
      if (decided === false) this.outcome = 'undecided';
      if (!decided) throw error;
    }
    this.outcome = 'committed';
  }

  private decideByRecord(first: string): void {
    this.outcome = 'unknown';
    try {
      markDecided(first);
    } catch (error) {
      // On a network file system, a rename that reports a failure may have happened.
      if (!forestall(first)) {
        this.outcome = 'undecided';
        throw error;
      }
    }
    this.outcome = 'committed';
  }

  private async publishCaches(changes: Change[]): Promise<void> {
    const first = changes[0].staging.path;
    if (this.outcome === 'committed') unlessMissing(() => markDecided(first));
    else this.decideByRecord(first);
    await finish({ caches: changes.map(({ staging, files }) => ({ staging: staging.path, files })), outputs: this.staged });
    this.finished = true;
    for (const { staging, head } of changes) ifPossible(() => staging.prune(head));
  }

  /** With no cache there is nowhere to keep a record, so each output is placed by itself, and the first one decides. */
  private async publishOutputs(): Promise<void> {
    for (const { ready, placement } of this.staged) {
      placeOutput(ready, placement);
      this.outcome = 'committed';
      removeSuperseded(ready, placement);
    }
    this.outcome = 'committed';
    await allOf([...new Set(this.staged.map(({ ready }) => dirname(ready)))].map(disk.syncFolder));
  }

  private explain(error: unknown, decision: Decision | undefined): unknown {
    const cache = [...this.manifests.keys()].at(0)?.folder.name;
    if (this.outcome === 'undecided') {
      if (hasCode(error, 'ENOENT')) for (const { lock } of this.manifests.keys()) lock.assertHeld();
      return diskFailure(error, 'The run could not commit, and changed nothing');
    }
    const next = `the next command that opens the cache ${cache}`;
    let what = 'The run is committed, but not all of its files are safely in place';
    let wayOut = cache ? `${next} completes it` : 'check its output files';
    if (this.outcome === 'unknown') {
      what = `It is not known whether the run was committed${decision ? ` to ${decision.target}` : ''}`;
      wayOut = cache ? `${next}${decision ? ' with that --target' : ''} settles it` : 'look there before you run it again';
    }
    return new LookstageError('IO', printable(`${what} (${messageOf(error)}); ${wayOut}.`), { cause: error });
  }

  private async tidy(): Promise<void> {
    await Promise.all(this.outputs.map((output) => output.close()));
    const leftToRecovery = this.outcome !== 'undecided' && this.manifests.size > 0 && !this.finished;
    if (!leftToRecovery && !this.finished) for (const { ready } of this.staged) ifPossible(() => removeStaged(ready));
    for (const staging of this.stagings.values()) {
      if (leftToRecovery && this.manifests.has(staging)) staging.close();
      else staging.remove();
    }
  }
}
