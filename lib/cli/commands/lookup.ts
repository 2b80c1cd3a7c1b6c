import { planLookup } from '../../job/plan/plan.js';
import { LOOKUP_CALL } from '../../options/lookup.js';
import type { Command } from '../command.js';
import { execute } from './execute.js';

export const lookup: Command = {
  name: 'lookup',
  summary: 'Add columns from a reference to each input row.',
  options: LOOKUP_CALL,
  examples: [
    'lookstage lookup orders.csv --from customers.csv --on customer_id --return name,city',
    'lookstage lookup orders.csv --from customers.csv --on buyer=id --cache customers -o out.csv',
    'lookstage lookup orders.csv --cache dim --on customer_id --as-of ordered_at --return sk',
    "lookstage lookup parcels.csv --from fees.csv --on 'kg>=min,kg<max' --type min:float,max:float",
  ],
  run: (invocation) => execute(planLookup({ output: '-', ...invocation.options }), invocation),
};
