import type { Batch } from './batch.js';
import { ByteBuffer, copyText, wordsOver } from './bytes.js';
import { COMMA } from './field.js';
import { type ValueRules, type ValueType, misfit, valueType } from './values.js';

/** Rows are keyed and probed this many at a time, so that their cache misses overlap. */
export const GROUP = 128;

export const KEY_WHOLE = 0;
/** A part is null, and nulls do not match. The key's bytes and hash are still there. */
export const KEY_NULL = 1;
/** A part does not fit its type. The state is this plus the part's number. */
export const KEY_MISFIT = 2;

export interface KeyPlan {
  parts: { name: string; column: number; rules: ValueRules }[];
  matchNulls: boolean;
  seed: number;
}

export const padded = (length: number): number => (length + 3) & ~3;

/** The seed is a multiplier in every round of the hash, so keys cannot be chosen to collide without knowing it. */
const multiplierOf = (seed: number): number => (seed & 0x3fffffff) | 0x40000001;

function mix(hash: number, word: number, multiplier: number): number {
  hash = Math.imul(hash ^ word, 0x9e3779b1 | 0);
  hash = Math.imul(hash ^ (hash >>> 15), multiplier);
  return hash ^ (hash >>> 13);
}

/** The low bit is clear, because an index uses it as a flag. */
function finish(hash: number): number {
  hash = Math.imul(hash, 0x85ebca6b | 0);
  return (hash ^ (hash >>> 16)) & ~1;
}

/** Hashes a key that is padded with zeros to whole words. */
export function hashKey(view: DataView, start: number, length: number, seed: number): number {
  const multiplier = multiplierOf(seed);
  let hash = seed ^ length;
  for (let at = start, end = start + length; at < end; at += 4) hash = mix(hash, view.getInt32(at, true), multiplier);
  return finish(hash);
}

export function randomSeed(): number {
  return (Math.random() * 2 ** 32) | 0;
}

/** Up to GROUP keys, each padded with zeros to whole words. */
export class Keys extends ByteBuffer {
  count = 0;
  words = wordsOver(this.bytes.buffer);
  readonly starts = new Int32Array(GROUP);
  readonly lengths = new Int32Array(GROUP);
  readonly hashes = new Int32Array(GROUP);
  readonly states = new Int32Array(GROUP);

  override adopt(buffer: ArrayBufferLike): void {
    super.adopt(buffer);
    this.words = wordsOver(buffer);
  }

  clear(): void {
    this.count = this.used = 0;
  }

  /** Makes the bytes from `start` on the next key. */
  seal(start: number, seed: number, state: number): void {
    const i = this.count;
    this.close(start, state);
    this.hashes[i] = hashKey(this.view, start, this.lengths[i], seed);
  }

  /** `seal` without the hash. */
  protected close(start: number, state: number): void {
    const length = this.used - start;
    const i = this.count++;
    this.view.setInt32(this.used, 0);
    this.used = start + padded(length);
    this.starts[i] = start;
    this.lengths[i] = length;
    this.states[i] = state;
  }

  /** Holds just the key `from[start, start + length)`. */
  only(from: DataView, start: number, length: number, seed: number): this {
    this.clear();
    this.append(from, start, start + length);
    this.seal(0, seed, KEY_WHOLE);
    return this;
  }
}

/**
 * Turns key columns into bytes that are equal exactly when the keys match. Plain text stays in field form and ends with a
 * comma; any other part is its canonical bytes after their length. The last part needs neither.
 */
export class KeyEncoder extends Keys {
  private readonly plan: KeyPlan;
  private readonly columns: Int32Array;
  private readonly types: (ValueType | undefined)[];
  /** Whether the parts are plain text in neighbouring columns, so that a row already holds its key. */
  private readonly verbatim: boolean;

  constructor(plan: KeyPlan) {
    super();
    this.plan = plan;
    this.columns = Int32Array.from(plan.parts, (part) => part.column);
    this.types = plan.parts.map(({ rules }) =>
      (rules.type ?? 'text') === 'text' && !rules.trim && !rules.ignoreCase ? undefined : valueType(rules),
    );
    this.verbatim = plan.parts.length > 0 && plan.parts.every(({ column }, n) => !this.types[n] && column === this.columns[0] + n);
  }

  /** Replaces the keys with those of rows `from` up to `to`, at most GROUP of them. */
  encode(batch: Batch, from: number, to: number): void {
    this.clear();
    if (this.verbatim) return this.copyKeys(batch, from, to);
    for (let row = from; row < to; row++) this.encodeParts(batch, row);
    // In a pass of its own, because reading a word that two stores have just made stalls the processor.
    const { view, starts, lengths, hashes } = this;
    const { seed } = this.plan;
    for (let i = 0, count = to - from; i < count; i++) hashes[i] = hashKey(view, starts[i], lengths[i], seed);
  }

  private copyKeys(batch: Batch, from: number, to: number): void {
    const { starts: fields, view: source } = batch;
    const { starts, lengths, hashes, states } = this;
    const { seed, matchNulls } = this.plan;
    const parts = this.columns.length;
    const stride = batch.width + 1;
    const first = from * stride + this.columns[0];
    const count = (this.count = to - from);
    let used = 0;
    for (let i = 0, entry = first; i < count; i++, entry += stride) {
      const length = fields[entry + parts] - 1 - fields[entry];
      let state = KEY_WHOLE;
      for (let n = entry; n < entry + parts; n++) if (fields[n + 1] - fields[n] === 1 && !matchNulls) state = KEY_NULL;
      starts[i] = used;
      lengths[i] = length;
      states[i] = state;
      used += padded(length);
    }
    this.reserve(used);
    this.used = used;
    const { words } = this;
    const multiplier = multiplierOf(seed);
    for (let i = 0, entry = first, word = 0; i < count; i++, entry += stride) {
      const length = lengths[i];
      let hash = seed ^ length;
      let at = fields[entry];
      for (const end = word + (length >> 2); word < end; at += 4) hash = mix(hash, (words[word++] = source.getInt32(at, true)), multiplier);
      if (length & 3) hash = mix(hash, (words[word++] = source.getInt32(at, true) & ~(-1 << (length << 3))), multiplier);
      hashes[i] = finish(hash);
    }
  }

  private encodeParts(batch: Batch, row: number): void {
    const { columns, types } = this;
    const last = columns.length - 1;
    const begin = this.used;
    let state = KEY_WHOLE;
    for (let part = 0; part <= last; part++) {
      const start = batch.start(row, columns[part]);
      const end = batch.end(row, columns[part]);
      const type = types[part];
      if (start === end && !this.plan.matchNulls && state === KEY_WHOLE) state = KEY_NULL;
      this.reserve(end - start + 8);
      if (type === undefined) {
        this.used = copyText(batch.view, start, end, this.view, this.used);
        if (part < last) this.view.setUint8(this.used++, COMMA);
      } else {
        const lengthAt = this.used;
        if (part < last) this.used += 4;
        if (start < end && !type.encode(batch.bytes, start, end, this)) state = KEY_MISFIT + part;
        if (part < last) this.view.setInt32(lengthAt, this.used - lengthAt, true);
      }
    }
    this.close(begin, state);
  }

  values(batch: Batch, row: number): (string | null)[] {
    return this.plan.parts.map((part) => batch.value(row, part.column));
  }

  /** Why a row whose key is in `state` has no usable key. */
  fault(batch: Batch, row: number, state: number): string {
    if (state === KEY_NULL) {
      const { name } = this.plan.parts[this.values(batch, row).indexOf(null)];
      return `the key column ${JSON.stringify(name)} is empty; fill it, or let empty keys match with --match-nulls`;
    }
    const { name, column, rules } = this.plan.parts[state - KEY_MISFIT];
    return misfit(name, batch.value(row, column) ?? '', rules);
  }
}
