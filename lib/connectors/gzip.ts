import { Readable, pipeline } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { ByteBuffer } from '../rows/bytes.js';
import { LookstageError } from '../rows/errors.js';
import type { ByteOutput, Sink } from './connector.js';
import { StreamInput, type ByteInput } from './input.js';

const CHUNK_BYTES = 2 ** 18;
const USUAL_RATIO = 4;

export function gunzipped(stored: ByteInput): ByteInput {
  const { label } = stored;
  const gunzip = createGunzip({ chunkSize: CHUNK_BYTES });
  /** Where the stored bytes end, but for zeros that pad them. */
  let dataEnd = 0;

  async function* chunks(): AsyncGenerator<Buffer> {
    const buffer = new ByteBuffer();
    for (let position = 0; (await stored.read(buffer, CHUNK_BYTES)) > 0; position += buffer.used, buffer.used = 0) {
      const last = buffer.contents().findLastIndex((byte) => byte !== 0);
      if (last >= 0) dataEnd = position + last + 1;
      yield Buffer.from(buffer.contents());
    }
  }

  // The input hears of a failure from the last stream, which the pipeline destroys with it.
  const failed = new Promise((resolve) => pipeline(Readable.from(chunks(), { objectMode: false }), gunzip, resolve));
  const plain = new StreamInput(gunzip, label);
  return {
    label,
    size: stored.size === undefined ? undefined : stored.size * USUAL_RATIO,
    async read(into, length) {
      const count = await plain.read(into, length);
      if (count > 0) return count;
      // zlib ends its output at a zero byte that follows a member, whatever comes after that.
      const failure = await failed;
      if (failure instanceof LookstageError) throw failure;
      if (!failure && dataEnd <= gunzip.bytesWritten) return 0;
      throw new LookstageError('DATA', `${label} has more data after a gap in its gzip stream; copy or compress it again.`);
    },
    async close() {
      await plain.close();
      await stored.close();
    },
  };
}

/** The sink that `open` makes, with its bytes compressed on their way to `output`. */
export async function gzipped(open: (output: ByteOutput) => Promise<Sink>, output: ByteOutput): Promise<Sink> {
  const gzip = createGzip({ chunkSize: CHUNK_BYTES });
  const ready: Buffer[] = [];
  gzip.on('data', (chunk: Buffer) => ready.push(chunk));

  async function step(start: (done: () => void) => void): Promise<void> {
    await new Promise<void>((resolve, reject) => {
      gzip.removeAllListeners('error').on('error', reject);
      start(resolve);
    });
    for (const chunk of ready.splice(0)) await output.write(chunk);
  }

  const sink = await open({ write: (bytes) => step((done) => gzip.write(bytes, done)) });
  return {
    encoder: sink.encoder,
    bytesOnly: sink.bytesOnly,
    write: (batch) => sink.write(batch),
    async finish() {
      await sink.finish();
      await step((done) => gzip.end().once('end', done));
    },
  };
}
