// A file that changes while it is being read stops the run, in every format and role.
import { call, litter, must, skipSyncs, upTo } from './support.js';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { setTimeout } from 'node:timers/promises';
import t from 'tap';
import { scratch } from '../support/command.js';

const ROLES = {
  input: (file) => `load ${file} --cache c --key id`,
  reference: (file) => `lookup one.csv --from ${file} --on id --prefix r --cache c`,
  'adopted table': (file) => `load one.csv --from ${file} --cache c --key id`,
};
const CHANGES = {
  grows: (path, bytes) => fs.appendFileSync(path, bytes.subarray(0, 7)),
  shrinks: (path, bytes) => fs.truncateSync(path, bytes.length >> 1),
  'is written again with its size and time': (path, bytes) => {
    fs.writeFileSync(path, bytes.with(bytes.length >> 1, 0x41));
    fs.utimesSync(path, 1000, 1000);
  },
};

/** Calls `change` just after the first read of the file. Returns what ends the watch. */
function afterFirstRead(path, change) {
  const { readSync } = fs;
  const { ino } = fs.statSync(path);
  const readWith = (read) => {
    fs.readSync = read;
    syncBuiltinESMExports();
  };
  readWith((fd, ...rest) => {
    const length = readSync(fd, ...rest);
    if (fs.fstatSync(fd).ino !== ino) return length;
    readWith(readSync);
    change();
    return length;
  });
  return () => readWith(readSync);
}

/** File times move in ticks of the system's clock. Resolves once a change would give the file a later one. */
async function nextTick(dir, path) {
  const changed = (file) => fs.statSync(file, { bigint: true }).ctimeNs;
  while (changed(dir.write('clock', 'now')) <= changed(path)) await setTimeout(1);
}

skipSyncs(t);
for (const file of ['f.csv', 'f.csv.gz', 'f.jsonl', 'f.parquet']) {
  t.test(file, async (t) => {
    const dir = scratch(t);
    dir.table('one.csv', ['id,v', 'k1,x']);
    dir.table('rows.csv', ['id,v', ...upTo(500).map((n) => `k${n},value ${n}`)]);
    await must(dir, `lookup rows.csv --from one.csv --on id --prefix r --select id,v -o ${file}`);
    const bytes = fs.readFileSync(dir.path(file));
    for (const [role, line] of Object.entries(ROLES)) {
      for (const [how, change] of Object.entries(CHANGES)) {
        const path = dir.write(file, bytes);
        fs.utimesSync(path, 1000, 1000);
        await nextTick(dir, path);
        const stop = afterFirstRead(path, () => change(path, bytes));
        const result = await call(dir, `${line(file)} -o out.csv`).finally(stop);
        t.match(result, { status: 1, message: /changed while/ }, `the ${role} ${how}`);
        t.same([dir.exists('out.csv'), dir.exists('cachedir/c'), litter(dir)], [false, false, []]);
      }
    }
  });
}
