// Reads a job file into plain values, and finds the line of any of them again.
import { closeSync, open, read } from 'node:fs';
import { promisify } from 'node:util';
import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import type { Document } from 'yaml';
import { type KeyPath, mayHoldPassword } from '../../options/context.js';
import { hasCode, LookstageError, messageOf } from '../../rows/errors.js';

const MAX_JOB_BYTES = 2 ** 20;
/** More than a file of the greatest size can spell out, so only aliases get here. */
const MAX_VALUES = 1_000_000;
const MAX_DEPTH = 64;

interface JobText {
  value: unknown;
  lineOf(path: KeyPath): number;
}

/** Reads no further than the limit, since the file may be a pipe that has no size. */
async function readLimited(path: string): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(MAX_JOB_BYTES + 1);
  const fd = await promisify(open)(path, 'r');
  try {
    let length = 0;
    for (let count = -1; count !== 0; length += count) {
      count = (await promisify(read)(fd, bytes, length, bytes.length - length, null)).bytesRead;
    }
    return bytes.subarray(0, length);
  } finally {
    closeSync(fd);
  }
}

async function readText(path: string, label: string): Promise<string> {
  let bytes: Buffer;
  try {
    bytes = await readLimited(path);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'EISDIR')) throw new LookstageError('USAGE', `There is no job file ${label}; check the path.`);
    throw error;
  }
  if (bytes.length > MAX_JOB_BYTES) {
    throw new LookstageError('USAGE', `${label} is larger than 1 MiB, the limit for a job file; split it into jobs that run: joins.`);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new LookstageError('USAGE', `${label} is not UTF-8 text; save it as UTF-8.`);
  }
}

/** One pass for all aliases: asking each to resolve itself walks the whole document every time. */
function resolveAliases(document: Document): Map<unknown, unknown> {
  const anchors = new Map<string, unknown>();
  const targets = new Map<unknown, unknown>();
  visit(document, {
    Node(_, node) {
      if (isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node);
    },
  });
  return targets;
}

export async function readJobFile(path: string, label: string): Promise<JobText> {
  const lines = new LineCounter();
  const text = (await readText(path, label)).replace(/\r\n?/g, '\n');
  const lineAt = (node: unknown): number => lines.linePos(isNode(node) ? (node.range?.[0] ?? 0) : 0).line || 1;
  const refusal = (line: number, problem: string): Error => new LookstageError('USAGE', `${label} line ${line}: ${problem}.`);

  // The failsafe schema keeps every scalar as text. Repeated keys are found below, in linear time.
  const document = parseDocument(text, { schema: 'failsafe', lineCounter: lines, prettyErrors: false, uniqueKeys: false });
  const [fault] = document.errors;
  if (fault) {
    const { line } = lines.linePos(fault.pos[0]);
    const cause = mayHoldPassword(messageOf(fault)) ? '' : ` (${messageOf(fault)})`;
    const hint = text.split('\n')[line - 1]?.includes('${') ? '; inside { } or [ ], a value with ${...} goes in quotes' : '';
    throw refusal(line, `This is not valid YAML or JSON${cause}${hint}`);
  }

  const targets = resolveAliases(document);
  let values = 0;

  /** A bare null leaves an option out, except where it is data: the text of `null:`, an item, a parameter's value. */
  function isAbsent(node: unknown, key: string, parentKey: string): boolean {
    if (!isScalar(node) || node.type !== 'PLAIN') return false;
    if (key === 'null' || ['params', 'set', 'default', 'where'].includes(parentKey)) return parentKey === 'params' && node.value === '';
    return ['', '~', 'null'].includes(String(node.value));
  }

  function plain(node: unknown, parentKey: string, depth: number): unknown {
    if (++values > MAX_VALUES || depth > MAX_DEPTH) {
      throw refusal(lineAt(node), `The job nests deeper than ${MAX_DEPTH} levels or expands to over a million values; use fewer aliases`);
    }
    if (isAlias(node)) {
      if (!targets.get(node)) {
        throw refusal(lineAt(node), 'This alias has no anchor before it; a pattern that starts with * goes in quotes');
      }
      return plain(targets.get(node), parentKey, depth + 1);
    }
    if (isSeq(node)) return node.items.map((item) => plain(item, '', depth + 1));
    if (!isMap(node)) return isScalar(node) ? String(node.value ?? '') : null;
    const entries = new Map<string, unknown>();
    for (const pair of node.items) {
      const key = plain(pair.key, '', depth + 1);
      if (typeof key !== 'string') throw refusal(lineAt(pair.key ?? node), 'A key must be plain text');
      if (entries.has(key)) throw refusal(lineAt(pair.key), `The key ${mayHoldPassword(key) ? 'here' : key} is given twice; remove one`);
      entries.set(key, isAbsent(pair.value, key, parentKey) ? null : plain(pair.value, key, depth + 1));
    }
    const merged = [entries.get('<<') ?? []]
      .flat()
      .reverse()
      .flatMap((other) => Object.entries(other as object));
    entries.delete('<<');
    return Object.fromEntries([...merged, ...entries]);
  }

  function lineOf(keys: KeyPath): number {
    let node: unknown = document.contents;
    let found = node;
    for (const key of keys) {
      if (isAlias(node)) node = targets.get(node);
      const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
      const item = isSeq(node) && typeof key === 'number' ? node.items[key] : undefined;
      if (!pair && !item) break;
      [found, node] = pair ? [pair.key, pair.value] : [item, item];
    }
    return lineAt(found);
  }

  return { value: plain(document.contents, '', 0), lineOf };
}
