// A small client of the commit protocol: two caches and an output that all hold the number of the last run.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Commit } from '../../.build/lib/cache/folder/commit.js';
import { CacheFolder } from '../../.build/lib/cache/folder/folder.js';
import { acquireLock } from '../../.build/lib/cache/folder/lock.js';
import { disk } from '../../.build/lib/store/disk.js';

export function temporary(t, parent = tmpdir()) {
  const root = fs.realpathSync(fs.mkdtempSync(join(parent, 'lookstage-commit-')));
  t.teardown(() => fs.rmSync(root, { recursive: true, force: true }));
  return root;
}

export const cacheIn = (root, name, fileMode) => new CacheFolder(join(root, 'cachedir'), name, fileMode);

export const listing = (root) => fs.readdirSync(root, { recursive: true }).sort();

/** What no finished or recovered run may leave behind. */
export const litter = (root) => listing(root).filter((path) => /staging\.|\.lookstage\./.test(path));

async function stageValue(commit, lock, value, keeps = []) {
  const { name, file } = commit.stageFile(lock, 'seg');
  const { fd } = file;
  commit.stageManifest(lock, { generation: lock.folder.nextGeneration(), files: [name], keeps, body: { value } });
  await disk.write(fd, Buffer.from(String(value)), 0).catch((error) => {
    disk.close(fd);
    throw error;
  });
  return fd;
}

/** One mapping. `value` may be a function of the first cache's present one. `beforePublish` is a chance to interfere. */
export async function run(root, value, options = {}) {
  const { names = ['a', 'b'], output = 'out.csv', commit = new Commit(), wait, fileMode, keeps, decision, decided } = options;
  const locks = [];
  const fds = [];
  try {
    for (const name of names) locks.push(await acquireLock(cacheIn(root, name, fileMode), 'write', { wait }));
    for (const lock of locks) {
      const parent = await lock.folder.current({ decided });
      if (typeof value === 'function') value = value(parent?.body.value);
      commit.enlist(lock);
    }
    if (output) await commit.stageOutput(join(root, output), output).write(Buffer.from(String(value)));
    for (const lock of locks) fds.push(await stageValue(commit, lock, value, keeps));
    await options.beforePublish?.();
    await commit.publish(decision);
  } finally {
    await commit.discard();
    for (const fd of fds) disk.close(fd);
    for (const lock of locks) await lock.release();
  }
}

/** The value in a cache, checked against its data file. 0 where there is no cache. */
export async function valueOf(folder, options) {
  const manifest = await folder.current(options);
  if (!manifest) return 0;
  const stored = fs.readFileSync(folder.pathOf(manifest.files[0]), 'utf8');
  if (stored !== String(manifest.body.value)) throw new Error(`${folder.name} holds "${stored}" for ${manifest.body.value}`);
  return manifest.body.value;
}

export function outputOf(root) {
  const path = join(root, 'out.csv');
  return fs.existsSync(path) ? JSON.parse(fs.readFileSync(path, 'utf8')) : 0;
}

/** Opens a cache as the next command would. */
export async function reopen(root, name, options) {
  const lock = await acquireLock(cacheIn(root, name), 'read');
  try {
    return await valueOf(lock.folder, options);
  } finally {
    await lock.release();
  }
}

/** Makes every lock look as it does after a long silence. */
export function ageLocks(root) {
  const past = new Date(Date.now() - 9000);
  for (const path of listing(root)) if (/[\\/]lock\.[^\\/]+$/.test(path)) fs.utimesSync(join(root, path), past, past);
}
