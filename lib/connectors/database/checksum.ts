// The version of a table or a query: text that changes with its columns or its rows.
import { type Digest, newDigest } from '../../rows/digest.js';
import type { Source } from '../connector.js';
import type { Connection, Field, ServerChecksum } from './dialect.js';
import type { Sessions } from './sessions.js';
import { columnsOf } from './source.js';
import type { Statement } from './statement.js';

async function digestOf(fields: Field[]): Promise<Digest> {
  const digest = await newDigest();
  digest.update(Buffer.from(JSON.stringify(columnsOf(fields))));
  return digest;
}

/** `sums` is the query by which the server sums up the rows. */
export async function summed(connection: Connection, sums: Statement, fields: Field[]): Promise<string> {
  const rows = await connection.run(sums);
  const digest = await digestOf(fields);
  digest.update(Buffer.from(JSON.stringify(rows)));
  return digest.text();
}

/** A source that ends only once `onVersion` has been given the version. */
function versioned(source: Source, version: () => Promise<string> | string, onVersion: (version: string) => void, digest?: Digest): Source {
  return {
    label: source.label,
    columns: source.columns,
    async read(into) {
      const unit = await source.read(into);
      if (unit) digest?.update(into.contents());
      else onVersion(await version());
      return unit;
    },
    close: () => source.close(),
  };
}

/** Where there is no server, the rows are hashed as they pass. `source` has all the `fields`. */
export async function hashedInPassing(source: Source, fields: Field[], onVersion: (version: string) => void): Promise<Source> {
  const digest = await digestOf(fields);
  return versioned(source, () => digest.text(), onVersion, digest);
}

/**
 * Has the server sum up the very state that `source` is about to read. With two states, a change that came between them
 * and was later undone would leave a cache that looks fresh for ever. The connections are good for nothing else afterwards.
 */
export async function summedAlongside(
  source: Source,
  sessions: Sessions,
  { snapshot, share }: ServerChecksum,
  sum: (connection: Connection) => Promise<string>,
  onVersion: (version: string) => void,
): Promise<Source> {
  // The source borrows this connection next, as it is the only idle one.
  const { version } = await sessions.reading(async (reader) => {
    await reader.run([snapshot]);
    // A user who may have only one connection waits for the sum.
    const helper = share && (await sessions.connect('read').catch(() => undefined));
    if (!helper) return { version: Promise.resolve(await sum(reader)) };
    await helper.run([snapshot]);
    await share(reader, helper);
    return { version: sessions.guard(() => sum(helper)) };
  });
  // A source that is closed early never asks for it.
  version.catch(() => undefined);
  return versioned(source, () => version, onVersion);
}
