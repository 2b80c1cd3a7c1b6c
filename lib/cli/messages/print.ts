import { fstatSync, writeSync } from 'node:fs';
import { hasCode } from '../../rows/errors.js';

/** Resolves once the text has left the process. Only a full pipe or a Windows console pays the milliseconds that a stream takes. */
export async function print(text: string, descriptor: 1 | 2 = 1): Promise<void> {
  let bytes = Buffer.from(text);
  try {
    // A Windows console does not take UTF-8.
    const needsStream = process.platform === 'win32' && fstatSync(descriptor).isCharacterDevice();
    if (!needsStream) while (bytes.length > 0) bytes = bytes.subarray(writeSync(descriptor, bytes));
  } catch (error) {
    if (!hasCode(error, 'EAGAIN')) throw error;
  }
  if (bytes.length === 0) return;
  const stream = descriptor === 1 ? process.stdout : process.stderr;
  await new Promise<void>((resolve, reject) => {
    stream.once('error', reject).write(bytes, (error) => {
      if (error) return;
      stream.off('error', reject);
      resolve();
    });
  });
}

export function printLines(lines: readonly string[]): Promise<void> {
  return print(lines.map((line) => `${line}\n`).join(''));
}

export function printJson(value: unknown): Promise<void> {
  return print(`${JSON.stringify(value, null, 2)}\n`);
}
