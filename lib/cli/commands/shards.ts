import { ROUTE, SHARDS } from '../../options/shard-commands.js';
import type { Command } from '../command.js';
import { printJson } from '../messages/print.js';

export const shards: Command = {
  name: 'shards',
  summary: 'For Spark: check the shards of a dimension, and list their options.',
  options: SHARDS,
  examples: ['lookstage shards dim --count 8 --run-id 2026-03-01'],
  async run({ options, signal }) {
    const { prepareShards } = await import('../../job/shards/prepare.js');
    await printJson(await prepareShards(options, { signal }));
  },
};

export const route: Command = {
  name: 'route',
  summary: 'For Spark: write the shard of each input row.',
  options: ROUTE,
  examples: ['lookstage route customers.csv --count 8 --key customer_id'],
  run: async ({ options, signal }) => (await import('../../job/shards/route.js')).route({ output: '-', ...options }, { signal }),
};
