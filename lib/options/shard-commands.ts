// The options of the two commands on which a distributed run stands.
import { MAX_SHARDS } from '../rows/shards.js';
import { CACHE_DIR_OPTION, FILE_OPTIONS, INPUT_OPTION, MATCHING_OPTIONS, OUTPUT_OPTIONS, PROCESS_OPTIONS } from './common.js';
import { TIME_ZONE_OPTION } from './common.js';
import type { Declarations, Settings } from './declare.js';
import { columns, conditions } from './lists.js';
import { cacheName, flag, limit, path, text, time, wholeNumber } from './scalars.js';
import { SPELLING_OPTIONS } from './sources.js';

const group = 'Common';
const shardCount = wholeNumber(1, MAX_SHARDS);

export const SHARDS = {
  name: { kind: cacheName, group, required: true, argument: 'NAME', help: 'The dimension, whose shards are NAME.1, NAME.2 ...' },
  count: { kind: shardCount, group, help: 'Prepare a load into this many shards. Otherwise prepare a lookup.' },
  runId: { kind: text, group, placeholder: 'ID', help: 'The ID of the load.' },
  at: { kind: time, group, help: 'The time of the load, if not now. One that has begun keeps its time.' },
  trials: { kind: path, group, help: 'A JSON array of the --stats of a dry run on each shard, to judge the whole load by.' },
  full: { kind: flag, group, help: 'The load is a --full one.' },
  maxDelete: { kind: limit, group, help: 'As for load, over all the shards.' },
  maxUpdate: { kind: limit, group, help: 'As for load, over all the shards.' },
  ...CACHE_DIR_OPTION,
} satisfies Declarations;

export type ShardsSettings = Settings<typeof SHARDS>;

export const ROUTE = {
  ...INPUT_OPTION,
  count: { kind: shardCount, group, help: 'For a load: the number of shards.' },
  key: { kind: columns, group, help: 'For a load: its key.' },
  cache: { kind: cacheName, group, help: 'For a lookup: any one shard of the dimension.' },
  on: { kind: conditions, group, help: 'For a lookup: what must match.' },
  ...OUTPUT_OPTIONS,
  ...MATCHING_OPTIONS,
  ...TIME_ZONE_OPTION,
  ...SPELLING_OPTIONS,
  ...FILE_OPTIONS,
  ...CACHE_DIR_OPTION,
  threads: PROCESS_OPTIONS.threads,
} satisfies Declarations;
