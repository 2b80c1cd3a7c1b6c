// The rules that span stages or mappings, judged from the plan before anything runs.
import { realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { DatabaseLocation, SourceSpec } from '../../connectors/connector.js';
import { WILDCARD, mayMatch } from '../../connectors/patterns.js';
import { type Context, type KeyPath, OptionError } from '../../options/context.js';
import { basesOf } from '../../options/sources.js';
import type { Mapping, Stage } from './plan.js';

type Refuse = (path: KeyPath, message: string) => never;

/** The one name of a file, whatever links lead to it. It need not exist yet. */
function canonical(path: string): string {
  if (path === '-' || dirname(path) === path) return path;
  try {
    return realpathSync.native(path);
  } catch {
    return join(canonical(dirname(path)), basename(path));
  }
}

const writesCache = (stage: Stage): boolean => stage.kind === 'load' || stage.onMiss === 'insert';

function checkWriters({ stages, output }: Mapping, refuse: Refuse): void {
  const caches = new Set<string>();
  let database: DatabaseLocation | undefined;
  const writeCache = (name: string, path: KeyPath): void => {
    if (caches.has(name)) {
      refuse(path, `The cache ${name} is written twice in one mapping; move one of its writers to a mapping of its own.`);
    }
    caches.add(name);
  };
  const writeTable = (table: DatabaseLocation, path: KeyPath): void => {
    if (database && database.address !== table.address) {
      refuse(path, `A mapping commits to one database, but this one writes ${database.label} and ${table.label}; split it in two.`);
    }
    if (database?.subject === table.subject) refuse(path, `${table.label} is written twice in one mapping; choose another table.`);
    database = table;
  };
  stages.forEach((stage, i) => {
    if (!writesCache(stage)) return;
    if (stage.cache !== undefined) writeCache(stage.cache, ['stages', i, stage.kind, 'cache']);
    if (stage.target) writeTable(stage.target, ['stages', i, stage.kind, 'target']);
  });
  if (output?.kind === 'cache' && !output.temporary) writeCache(output.name, ['output']);
  if (output?.kind === 'database') writeTable(output, ['output']);
}

/** Takes away the mapping's `rejects` from the stages where a bad row must stop the run, and refuses what asks to lose a row there. */
function keepEveryRow(mapping: Mapping, refuse: Refuse): void {
  const firstLoad = mapping.stages.findIndex((stage) => stage.kind === 'load');
  const lastFull = mapping.stages.findLastIndex((stage) => stage.kind === 'load' && stage.full);
  mapping.stages.forEach((stage, i) => {
    const afterLoad = firstLoad >= 0 && i > firstLoad;
    if (!afterLoad && i >= lastFull) return;
    const place = afterLoad ? 'after a load, which has already kept the row' : 'before a full load, which would delete its key';
    const lose = (option: string, what: string): never =>
      refuse(['stages', i, stage.kind, option], `${what} would lose a row ${place}; remove it, or move the stage to another mapping.`);
    if (stage.kind === 'lookup' && (stage.onMiss === 'drop' || stage.onMiss === 'reject')) lose('onMiss', `--on-miss ${stage.onMiss}`);
    if (stage.rejects && stage.rejects !== mapping.rejects) lose('rejects', '--rejects');
    stage.rejects = undefined;
  });
}

/** Is shown the mappings in the order in which they will run. */
export class Conflicts {
  private readonly read = new Set<string>();
  /** The files written so far, each with the option that names it. */
  private readonly written = new Map<string, string>();
  /** The outputs that a later mapping has read, and another may therefore replace. */
  private readonly consumed = new Set<string>();
  private readonly temporaries = new Set<string>();
  private readsStandardInput = false;

  addJobFile(path: string): void {
    this.written.set(canonical(path), 'the job file');
  }

  add(mapping: Mapping, context: Context): void {
    const refuse: Refuse = (path, message) => {
      throw new OptionError([...context.path, ...path], message);
    };
    checkWriters(mapping, refuse);
    keepEveryRow(mapping, refuse);
    this.addSource(mapping.input, ['input'], refuse);
    mapping.stages.forEach((stage, i) => this.addSource(stage.from, ['stages', i, stage.kind, 'from'], refuse));

    const { output } = mapping;
    for (const table of [output, ...mapping.stages.map((stage) => stage.target)]) if (table?.kind === 'database') this.addDatabase(table);
    if (output?.kind === 'cache' && output.temporary) this.temporaries.add(output.name);
    if (output?.kind === 'file') this.addWritten(output.path, output.label, '--output', ['output'], refuse);
    if (mapping.rejects) this.addWritten(mapping.rejects.path, mapping.rejects.label, '--rejects', ['rejects'], refuse);
    mapping.stages.forEach(({ kind, rejects }, i) => {
      if (!rejects || rejects === mapping.rejects) return;
      this.addWritten(rejects.path, rejects.label, '--rejects', ['stages', i, kind, 'rejects'], refuse);
    });
  }

  finish(files: { stats?: string; report?: string }): void {
    const refuse: Refuse = (path, message) => {
      throw new OptionError(path, message);
    };
    for (const option of ['stats', 'report'] as const) {
      const path = files[option];
      if (path !== undefined) this.addWritten(path, path, `--${option}`, [option], refuse);
    }
  }

  private addDatabase({ dialect, address }: DatabaseLocation): void {
    if (dialect === 'sqlite') this.read.add(canonical(address));
  }

  private addSource(source: SourceSpec | undefined, at: KeyPath, refuse: Refuse): void {
    for (const spec of basesOf(source)) {
      if (spec.kind === 'cache' && spec.temporary && !this.temporaries.has(spec.name)) {
        refuse(at, `${spec.label} is read before any mapping has written it; make it the output of an earlier mapping.`);
      } else if (spec.kind === 'database') {
        this.addDatabase(spec);
      } else if (spec.kind === 'file' && spec.path === '-') {
        if (this.readsStandardInput && !spec.cached) refuse(at, 'Standard input can be read only once; give a file for one of its uses.');
        this.readsStandardInput = true;
      } else if (spec.kind === 'file') {
        const path = canonical(spec.path);
        this.read.add(path);
        for (const file of WILDCARD.test(path) ? this.written.keys() : [path]) {
          if (this.written.get(file) === '--output' && mayMatch(path, file)) this.consumed.add(file);
        }
      }
    }
  }

  /** Only an output may replace an input, since it does so whole and after the read. */
  private addWritten(name: string, label: string, option: string, at: KeyPath, refuse: Refuse): void {
    const path = canonical(name);
    const isOutput = option === '--output';
    const earlier = this.written.get(path);
    const mayReplace = isOutput && earlier === option && (path === '-' || this.consumed.delete(path));
    if (earlier && !mayReplace) {
      const other = earlier === option ? `an earlier ${option}` : earlier;
      refuse(at, `${option} and ${other} are both ${path === '-' ? 'standard output' : label}; give each a file of its own.`);
    }
    if (!isOutput && [...this.read].some((pattern) => mayMatch(pattern, path))) {
      refuse(at, `${option} would overwrite ${label}, which is also read; choose another file.`);
    }
    this.written.set(path, option);
  }
}
