// Remembers what a function returned, by the inputs that it declares.
import { CACHE_DIR_OPTION, DESCRIPTION_OPTION, INHERITED_OPTIONS, cacheDirOf } from '../options/common.js';
import { callContext, described, refusal } from '../options/context.js';
import { type Declarations, type Options, parseOptions } from '../options/declare.js';
import { Rules } from '../options/rules.js';
import { cacheName, duration, opaque, text, wholeNumber } from '../options/scalars.js';
import { LookstageError, shown } from '../rows/errors.js';
import type { MemoStore, StoreSettings } from './memo-store.js';
import { treeOf } from './plain-data.js';
import { Recent } from './recent.js';

const common = { group: 'Cache', libraryOnly: true } as const;
const isNames = (value: unknown): boolean => Array.isArray(value) && value.every((name) => typeof name === 'string');

const MEMO_OPTIONS = {
  inputs: { kind: opaque<readonly string[]>('a list of property names', isNames), ...common, help: 'What a result depends on.' },
  ttl: { kind: duration, ...common, help: 'How long a result lasts after it was written.' },
  max: { kind: wholeNumber(1, 10_000_000), ...common, help: 'The most entries to hold.' },
  cache: { kind: cacheName, ...common, help: 'Keep the results in a named cache.' },
  version: { kind: text, ...common, help: 'The named cache starts afresh when this changes.' },
  fileMode: INHERITED_OPTIONS.fileMode,
  ...DESCRIPTION_OPTION,
  ...CACHE_DIR_OPTION,
} satisfies Declarations;

const DEFAULT_MAX = 100_000;

export type MemoizeOptions<Request = Record<string, unknown>> = Omit<Options<typeof MEMO_OPTIONS>, 'inputs'> & {
  /** The properties of the first argument that the result depends on. With none, there is one entry. */
  inputs?: readonly (unknown extends Request ? string : keyof NonNullable<Request> & string)[];
};

export interface Memoized<Args extends unknown[], Result> {
  (...args: Args): Promise<Result>;
  /** The calls that were answered without a call of their own to the function. */
  readonly hits: number;
  /** The calls of the function. */
  readonly misses: number;
  /** The entries in this process's memory. */
  readonly size: number;
  /** Forgets every result, those in the named cache and those still being computed too. */
  clear(): Promise<void>;
  /** Resolves when the results so far are in the named cache. A process that ends by itself need not call it. */
  flush(): Promise<void>;
}

/** Starts every key that is spelled out. A lone input that is a number, or text with another start, is its own key. */
const SPELLED = '\0';

class Memo {
  hits = 0;
  misses = 0;
  readonly recent: Recent;
  private readonly running = new Map<unknown, Promise<unknown>>();
  private store?: Promise<MemoStore>;

  constructor(
    private readonly fn: (...args: unknown[]) => unknown,
    private readonly settings: Omit<StoreSettings, 'cache'> & { cache?: string },
  ) {
    this.recent = new Recent(settings.max);
  }

  call(self: unknown, args: unknown[]): Promise<unknown> {
    let key: unknown;
    try {
      key = this.keyOf(args[0]);
    } catch (error) {
      return Promise.reject(error);
    }
    const known = this.recent.get(key) ?? this.running.get(key);
    if (known === undefined) return this.begin(key, self, args);
    this.hits++;
    return known;
  }

  async clear(): Promise<void> {
    this.recent.clear();
    this.running.clear();
    await this.stored()?.then((store) => store.clear());
  }

  async flush(): Promise<void> {
    await this.store?.then((store) => store.flush());
  }

  private keyOf(request: unknown): unknown {
    const { inputs } = this.settings;
    if (inputs.length === 1) {
      const value = this.input(request, inputs[0]);
      // A Map takes -0 for 0.
      if (typeof value === 'string' ? value.charCodeAt(0) !== 0 : typeof value === 'number' && !Object.is(value, -0)) return value;
    }
    return SPELLED + this.spell(inputs.map((name) => this.input(request, name)));
  }

  /** A misspelt input would give every request the same key, so none may be absent. */
  private input(request: unknown, name: string): unknown {
    if (typeof request !== 'object' || request === null) {
      const cause = `The first argument of ${this.settings.label} is ${described(request)}`;
      throw new LookstageError('USAGE', `${cause}; pass an object with the input ${shown(name)}.`);
    }
    const value = (request as Record<string, unknown>)[name];
    if (value !== undefined || name in request) return value;
    throw new LookstageError('USAGE', `A request to ${this.settings.label} lacks the input ${shown(name)}; set it, to null if need be.`);
  }

  private spell(values: unknown[]): string {
    return JSON.stringify(
      values.map((value, i) => {
        try {
          return treeOf(value, true);
        } catch (error) {
          if (!(error instanceof TypeError)) throw error;
          const cause = `The input ${shown(this.settings.inputs[i])} of ${this.settings.label} holds ${error.message}`;
          throw new LookstageError('USAGE', `${cause}, which cannot be compared; pass plain data.`);
        }
      }),
    );
  }

  private stored(): Promise<MemoStore> | undefined {
    const { settings } = this;
    const { cache } = settings;
    if (cache === undefined) return undefined;
    return (this.store ??= import('./memo-store.js').then(({ MemoStore }) => new MemoStore({ ...settings, cache })));
  }

  private begin(key: unknown, self: unknown, args: unknown[]): Promise<unknown> {
    const compute = async (): Promise<{ value: unknown; writtenAt: number }> => {
      this.misses++;
      return { value: await this.fn.apply(self, args), writtenAt: Date.now() };
    };
    const text = (): string => (typeof key === 'string' && key[0] === SPELLED ? key.slice(1) : this.spell([key]));
    const wanted = (): boolean => this.running.get(key) === result;
    const recall = async (opening: Promise<MemoStore>): ReturnType<typeof compute> => {
      const store = await opening;
      const found = await store.find(text());
      if (found) {
        this.hits++;
        return found;
      }
      // The caller may have changed the request while the cache was being read, and the result would then be another key's.
      if (!Object.is(this.keyOf(args[0]), key)) {
        throw new LookstageError('USAGE', `A request to ${this.settings.label} changed during the call; pass a new object each time.`);
      }
      const made = await compute();
      if (wanted()) store.put(text(), made);
      return made;
    };
    const store = this.stored();
    const result: Promise<unknown> = (store ? recall(store) : compute()).then(
      ({ value, writtenAt }) => {
        if (wanted() && this.running.delete(key)) this.recent.add(key, result, writtenAt + this.settings.ttl);
        return value;
      },
      (error: unknown) => {
        if (wanted()) this.running.delete(key);
        throw error;
      },
    );
    this.running.set(key, result);
    return result;
  }
}

/** Returns a function that calls `fn` once for each set of values of the declared inputs, and never remembers a failure. */
export function memoize<Args extends unknown[], Result>(
  fn: (...args: Args) => Result,
  options: MemoizeOptions<Args extends [] ? unknown : Args[0]> = {},
): Memoized<Args, Awaited<Result>> {
  const context = callContext('memoize');
  if (typeof fn !== 'function') throw refusal(context, `takes a function first, not ${described(fn)}`);
  const given = parseOptions(MEMO_OPTIONS, options, context);
  new Rules(given, context).need(['fileMode', 'description'], given.cache, 'cache');
  if (!given.inputs && fn.length > 0) {
    throw refusal(context, 'needs inputs for a function that takes arguments; list what its result depends on, or give [] for one entry');
  }
  const memo = new Memo(fn as (...args: unknown[]) => unknown, {
    ...given,
    label: fn.name ? `the memoized function ${fn.name}` : 'a memoized function',
    inputs: [...new Set(given.inputs)].sort(),
    ttl: given.ttl ?? Infinity,
    max: given.max ?? DEFAULT_MAX,
    cacheDir: cacheDirOf(given.cacheDir),
  });
  function memoized(this: unknown, ...args: unknown[]): Promise<unknown> {
    return memo.call(this, args);
  }
  return Object.defineProperties(memoized, {
    hits: { get: () => memo.hits },
    misses: { get: () => memo.misses },
    size: { get: () => memo.recent.size },
    clear: { value: () => memo.clear() },
    flush: { value: () => memo.flush() },
  }) as unknown as Memoized<Args, Awaited<Result>>;
}
