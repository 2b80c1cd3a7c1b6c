// Runs the contenders of one case in turn, and times each whole process.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { works } from './contenders.js';
import { digest } from './digest.js';
import { bytesIn, copy, empty, outputsIn, remove } from './folder.js';

/** GNU time reports a process's peak memory, the same way for every contender. */
const TIME = ['time', '--format=%M'];
const hasTime = works([...TIME, 'true']);

const median = (values) => {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
};

/** A contender with its folder. */
export class Entry {
  #runs = [];

  constructor(benchmark, contender, parent) {
    this.benchmark = benchmark;
    this.contender = contender;
    this.folder = join(parent, contender.name.replaceAll(/\W+/g, '-'));
    this.start = `${this.folder}.start`;
  }

  #execute([file, ...args]) {
    // The benchmark must never load into a cache directory that holds real dimensions.
    // Extra certificates would add about 30 ms to the start of every Node process, ours and the peers'.
    const env = { ...process.env, LOOKSTAGE_CACHE_DIR: undefined, NODE_EXTRA_CA_CERTS: undefined };
    const options = { cwd: this.folder, env, stdio: ['ignore', 'ignore', 'pipe'], encoding: 'utf8' };
    const { status, stderr, error } = spawnSync(file, args, options);
    if (error || status !== 0) throw new Error(`${this.contender.name} failed: ${error?.message ?? stderr.trim().slice(-1000)}`);
    return stderr;
  }

  #executeAll(step) {
    for (const command of this.contender[step] || []) this.#execute(command);
  }

  #removeOutputs() {
    outputsIn(this.folder).forEach(remove);
  }

  prepare() {
    empty(this.folder);
    for (const [name, text] of Object.entries(this.contender.files ?? {})) writeFileSync(join(this.folder, name), text);
    this.#executeAll('setup');
    this.#removeOutputs();
    this.startBytes = bytesIn(this.folder);
    if (this.benchmark.mutates) copy(this.folder, this.start);
  }

  restore() {
    if (this.benchmark.mutates) copy(this.start, this.folder);
    this.#executeAll('reset');
  }

  /** An untimed run, whose outputs are the ones compared. */
  async warmUp() {
    this.restore();
    this.#execute(this.contender.run);
    this.#executeAll('inspect');
    if (!this.contender.aside) this.digest = await digest(this.folder, this.benchmark.ignore);
    this.#removeOutputs();
  }

  time() {
    this.restore();
    const began = performance.now();
    const stderr = this.#execute(hasTime ? [...TIME, ...this.contender.run] : this.contender.run);
    const elapsed = (performance.now() - began) / 1000;
    const seconds = this.benchmark.selfTimed ? JSON.parse(readFileSync(join(this.folder, 'out.json'), 'utf8')).seconds : elapsed;
    // Removed at once, so that the next contender does not wait on their way to the disk.
    this.#removeOutputs();
    const memory = hasTime ? Number(stderr.match(/(\d+)\s*$/)[1]) * 1024 : NaN;
    this.#runs.push({ seconds, memory, stored: bytesIn(this.folder) - this.startBytes });
  }

  cleanUp() {
    this.#executeAll('cleanup');
  }

  get result() {
    const all = (field) => this.#runs.map((run) => run[field]);
    const { name, aside } = this.contender;
    const [least, most] = [Math.min(...all('seconds')), Math.max(...all('seconds'))];
    return { name, aside, seconds: median(all('seconds')), least, most, memory: median(all('memory')), stored: median(all('stored')) };
  }
}

export async function measure(entries, runs) {
  try {
    for (const entry of entries) entry.prepare();
    for (const entry of entries) await entry.warmUp();
    const compared = entries.filter((entry) => entry.digest);
    if (new Set(compared.map((entry) => entry.digest)).size > 1) {
      throw new Error(`the outputs differ:${compared.map((entry) => `\n    ${entry.contender.name}: ${entry.digest}`).join('')}`);
    }
    // The order turns round, since a process runs faster on memory that the one before it has only just freed.
    for (let round = 0; round < runs; round++) {
      for (const entry of round % 2 === 0 ? entries : entries.toReversed()) entry.time();
    }
    return entries.map((entry) => entry.result);
  } finally {
    for (const entry of entries) entry.cleanUp();
  }
}
