// Says of each row which shard it goes to. The key is bound exactly as the load or lookup that follows will bind it.
import { keyPlan } from '../../cache/definition.js';
import { statedDefinition } from '../../cache/dynamic/dimension.js';
import { addNumber } from '../../rows/digits.js';
import { INPUT_OPTION, cacheDirOf } from '../../options/common.js';
import { callContext, refusal } from '../../options/context.js';
import { type Given, parseOptions, settle } from '../../options/declare.js';
import { applyFileOptions, applySpellings } from '../../options/files.js';
import { LOAD_STAGE } from '../../options/load.js';
import { LOOKUP_STAGE } from '../../options/lookup.js';
import { Rules } from '../../options/rules.js';
import { ROUTE } from '../../options/shard-commands.js';
import type { Batch } from '../../rows/batch.js';
import { LookstageError } from '../../rows/errors.js';
import { COMMA } from '../../rows/field.js';
import { GROUP, type KeyPlan, type Keys } from '../../rows/keys.js';
import { type Column, columnFinder } from '../../rows/schema.js';
import { ShardFinder } from '../../rows/shards.js';
import { type Step, swap } from '../../stages/step.js';
import { SEE_LIST, withJob } from '../admin/snapshot.js';
import { type Shape, bindLookup } from '../lookup/binding.js';
import { CommitScope, type Hooks, type JobScope } from '../scope.js';
import { outputStep } from '../io/sinks.js';
import { drain, valueFormatOf, openCacheAt, openSource } from '../io/sources.js';

type Call = Given<typeof ROUTE>;

const COLUMNS: Column[] = [{ name: '_shard', type: 'integer', detail: { bits: 32 } }, { name: '_key' }];
const HEX = '0123456789abcdef';
const DOT = 46;

/** Spells key `i` so that two are equal exactly when they match: each part in hexadecimal, after a dot. */
function addKey(out: Batch, parts: Keys[], i: number): void {
  out.starts[out.cursor++] = out.used;
  for (const { bytes, starts, lengths } of parts) {
    out.reserve(lengths[i] * 2 + 2);
    out.bytes[out.used++] = DOT;
    for (let at = starts[i], end = at + lengths[i]; at < end; at++) {
      out.bytes[out.used++] = HEX.charCodeAt(bytes[at] >> 4);
      out.bytes[out.used++] = HEX.charCodeAt(bytes[at] & 15);
    }
  }
  out.bytes[out.used++] = COMMA;
}

/** A row with no usable key gets a shard too, which then deals with it as it would with any bad row or miss. */
function routeStep(key: KeyPlan, count: number): Step {
  const finder = new ShardFinder(key, count);
  return {
    async ordered(parcel) {
      const { batch } = parcel;
      const out = parcel.spare.reset(COLUMNS.length);
      for (let row = 0; row < batch.rows; row++) {
        const i = row % GROUP;
        if (i === 0) finder.find(batch, row, Math.min(batch.rows, row + GROUP));
        out.beginRow(batch.lines[row]);
        addNumber(out, finder.numbers[i]);
        addKey(out, finder.parts, i);
        out.endRow();
      }
      swap(parcel);
    },
  };
}

function loadStep(call: Call, count: number, { columns, label, format }: Shape): Step {
  const settings = settle(LOAD_STAGE, call, callContext('route'));
  const definition = statedDefinition(settings, columns, label, valueFormatOf(undefined, format, settings));
  const find = columnFinder(columns, label);
  const parts = definition.key.map((name) => ({ name, column: find(name) }));
  return routeStep(keyPlan(definition, 0, parts, definition.format), count);
}

async function lookupStep(call: Call, name: string, input: Shape, job: JobScope): Promise<Step> {
  const { contents, label, close } = await openCacheAt({ name, temporary: false }, job, SEE_LIST);
  close();
  const { definition } = contents.state;
  const { shard } = definition;
  if (!shard) throw new LookstageError('CACHE_MISMATCH', `The cache ${name} is not a shard; look rows up in it as they are.`);
  const settings = settle(LOOKUP_STAGE, { ...call, shard, return: [] }, callContext('route'));
  const format = valueFormatOf(undefined, input.format, settings, definition.format);
  return routeStep(bindLookup(settings, { ...input, format }, contents, label).plan.key, shard.count);
}

/** Writes one row of `_shard` and `_key` for each input row. */
export function route(options: unknown, hooks: Hooks): Promise<void> {
  const context = callContext('route');
  const call = parseOptions(ROUTE, options, context);
  const { count, cache, key, on } = call;
  const { input } = settle(INPUT_OPTION, call, context);
  if (cache === undefined ? !count || !key : !on) {
    throw refusal(context, 'needs --count and --key for a load, or --cache and --on for a lookup');
  }
  new Rules(call, context).exclude(cache === undefined ? ['on'] : ['count', 'key'], true, cache === undefined ? '--key' : '--cache');
  applyFileOptions(call, [input], context);
  applySpellings(input, call);
  return withJob({ cacheDir: cacheDirOf(call.cacheDir), threads: call.threads }, hooks, async (job) => {
    const source = await openSource(input, { wanted: key ?? on?.map(({ left }) => left) ?? [] }, job);
    const scope = new CommitScope(job);
    try {
      const shape = { label: source.label, columns: source.columns, format: valueFormatOf(input) };
      const step = cache === undefined ? loadStep(call, count as number, shape) : await lookupStep(call, cache, shape, job);
      await drain(source, [step], await outputStep(call.output, COLUMNS, {}, scope), job, { kind: 'flow', name: source.label });
      await scope.publish(source.label);
    } finally {
      await scope.close();
      await source.close();
    }
  });
}
