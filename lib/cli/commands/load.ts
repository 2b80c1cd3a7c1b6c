import { planLoad } from '../../job/plan/plan.js';
import { LOAD_CALL } from '../../options/load.js';
import type { Command } from '../command.js';
import { execute } from './execute.js';

export const load: Command = {
  name: 'load',
  summary: 'Load rows into a dimension, tagging each INSERT, UPDATE or UNCHANGED.',
  options: LOAD_CALL,
  examples: [
    'lookstage load customers.csv --cache dim --key customer_id --history --surrogate-key sk --create',
    'lookstage load today.csv --from yesterday.csv --key id --full --emit changes',
    "lookstage load products.csv --cache products --key sku --target 'dw.sqlite#products'",
  ],
  run: (invocation) => execute(planLoad({ output: '-', ...invocation.options }), invocation),
};
