import { planJob } from '../../job/plan/plan.js';
import { RUN_CALL } from '../../options/job.js';
import type { Command } from '../command.js';
import { execute } from './execute.js';

export const run: Command = {
  name: 'run',
  summary: 'Run the mappings of a job file.',
  options: RUN_CALL,
  examples: ['lookstage run nightly.yaml --set day=2026-03-01', 'lookstage run nightly.yaml --check'],
  run: async (invocation) => execute(await planJob(invocation.options), invocation),
};
