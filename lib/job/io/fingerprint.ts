// How to tell one source from another, and whether one has changed.
import fs from 'node:fs';
import path from 'node:path';
import { pause } from '../../cache/pause.js';
import type { FileLocation, SourceSpec } from '../../connectors/connector.js';
import { matchFiles } from '../../connectors/files.js';
import { newDigest } from '../../rows/digest.js';
import type { JobScope } from '../scope.js';
import { connect, openCacheAt } from './sources.js';

/** A file can change again within its clock's tick and keep its times, so times this recent vouch for nothing. */
const RECENT_MS = 2000;

const objects = new WeakMap<object, number>();
let nextObject = 0;

function numberOf(object: object): number {
  if (!objects.has(object)) objects.set(object, nextObject++);
  return objects.get(object) as number;
}

/** Spellings of a source's address. They hold no password. A file that moves together with its cache keeps its second one. */
export function addressesOf(spec: SourceSpec, cacheDir: string): string[] {
  const spellings = (file: string): string[] => [file, `relative:${path.relative(cacheDir, file)}`];
  switch (spec.kind) {
    case 'file':
      return spellings(spec.path);
    case 'database': {
      const places = spec.dialect === 'sqlite' ? spellings(spec.address) : [spec.label];
      return places.map((place) => JSON.stringify([place, spec.subject, boundParams(spec.subject, spec.params)]));
    }
    case 'sql': {
      const tables = Object.entries(spec.tables).map(([name, table]) => [
        name,
        addressesOf(table, cacheDir).at(-1),
        table.read,
        table.types,
      ]);
      return [JSON.stringify([spec.sql, spec.ddl, boundParams(spec.sql, spec.params), tables])];
    }
    case 'cache':
      return [spec.label];
    default:
      return [spec.kind];
  }
}

function boundParams(query: string, params: Record<string, string>): [string, string][] {
  return Object.entries(params)
    .filter(([name]) => query.includes(`\${${name}}`))
    .sort();
}

/** Equal for two specs of one job exactly when they yield the same rows, as long as nothing writes in between. */
export function identityOf(spec: SourceSpec, cacheDir: string): string {
  const object = spec.kind === 'rows' ? spec.rows : spec.kind === 'function' ? spec.fetch : undefined;
  const inner = spec.kind === 'sql' ? Object.values(spec.tables).map((table) => identityOf(table, cacheDir)) : [];
  return JSON.stringify([addressesOf(spec, cacheDir)[0], Object.entries(spec.read).sort(), object && numberOf(object), inner]);
}

/** Changes whenever the job has written to the source. */
export function editionOf(spec: SourceSpec, job: JobScope): string {
  switch (spec.kind) {
    case 'file':
      return String(job.writes.size === 0 ? 0 : existingFiles(spec).reduce((sum, file) => sum + (job.writes.get(file) ?? 0), 0));
    case 'database':
      return String(job.writes.get(spec.address) ?? 0);
    case 'cache':
      return String(job.writes.get(`cache:${spec.name}`) ?? 0);
    case 'sql':
      return Object.values(spec.tables)
        .map((table) => editionOf(table, job))
        .join(';');
    default:
      return '';
  }
}

function existingFiles(spec: FileLocation): string[] {
  try {
    return matchFiles(spec).map(realPath);
  } catch {
    // A source that is gone is reported by whoever reads it, and with --refresh manual nobody does.
    return [];
  }
}

export function realPath(file: string): string {
  return file === '-' ? file : fs.realpathSync.native(file);
}

export interface FileStamp {
  /** The files' sizes, inodes and times. */
  stamp: string;
  settled: boolean;
  sizes: number[];
}

/** Undefined unless the source is regular files. */
export function stampOf(spec: SourceSpec): FileStamp | undefined {
  if (spec.kind !== 'file' || spec.path === '-') return undefined;
  const now = Date.now();
  const files = matchFiles(spec).map((file) => fs.statSync(file, { bigint: true }));
  if (!files.every((file) => file.isFile())) return undefined;
  return {
    stamp: files.map(({ size, ino, mtimeNs, ctimeNs }) => `${size}:${ino}:${mtimeNs}:${ctimeNs}`).join(),
    settled: files.every(({ mtimeMs, ctimeMs }) => Math.abs(now - Number(mtimeMs)) > RECENT_MS && now - Number(ctimeMs) > RECENT_MS),
    sizes: files.map(({ size }) => Number(size)),
  };
}

export interface FileDigest {
  update(bytes: Uint8Array): void;
  /** Undefined unless it has seen as many bytes as the files have. */
  version(): string | undefined;
}

export async function fileDigest({ sizes }: FileStamp): Promise<FileDigest> {
  const hash = await newDigest();
  let missing = sizes.reduce((a, b) => a + b, 0);
  return {
    update(bytes) {
      hash.update(bytes);
      missing -= bytes.length;
    },
    version: () => (missing === 0 ? `${sizes.join('+')} bytes, ${hash.text()}` : undefined),
  };
}

/** Whether files of these sizes can have the version. Most changes are seen this way, without reading anything. */
export function sizesFit({ sizes }: FileStamp, version: string | undefined): boolean {
  return version?.startsWith(`${sizes.join('+')} bytes,`) ?? false;
}

async function hashFiles(spec: FileLocation, stamp: FileStamp, signal?: AbortSignal): Promise<string | undefined> {
  const digest = await fileDigest(stamp);
  const buffer = Buffer.allocUnsafe(2 ** 19);
  for (const file of matchFiles(spec)) {
    const fd = fs.openSync(file, 'r');
    try {
      for (let read = fs.readSync(fd, buffer); read > 0; read = fs.readSync(fd, buffer)) {
        digest.update(buffer.subarray(0, read));
        await pause(signal);
      }
    } finally {
      fs.closeSync(fd);
    }
  }
  return digest.version();
}

export interface VersionQuery {
  sql: string;
  params: Record<string, string>;
}

/** Text that changes whenever the source's rows do. Undefined where there is no telling, as for a pipe. */
export async function versionOf(spec: SourceSpec, job: JobScope, versionQuery?: VersionQuery): Promise<string | undefined> {
  switch (spec.kind) {
    case 'file': {
      const stamp = stampOf(spec);
      return stamp && hashFiles(spec, stamp, job.hooks.signal);
    }
    case 'database': {
      const database = await connect({ ...spec, params: { ...spec.params, ...versionQuery?.params } }, job);
      const version =
        versionQuery === undefined ? database.checksum() : database.scalar(versionQuery.sql).then((value) => JSON.stringify([value]));
      return version.finally(() => database.close());
    }
    case 'cache': {
      const cache = await openCacheAt(spec, job, 'build it first, or check --cache-dir');
      cache.close();
      return JSON.stringify([cache.contents.state.definition, cache.contents.state.segments.map(({ salt }) => salt)]);
    }
    case 'sql': {
      const versions = [];
      for (const table of Object.values(spec.tables)) versions.push(await versionOf(table, job));
      return versions.includes(undefined) ? undefined : JSON.stringify(versions);
    }
    default:
      return undefined;
  }
}
