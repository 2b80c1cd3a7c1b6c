import { type Job, sinksOf } from '../../job/plan/plan.js';
import type { Hooks } from '../../job/scope.js';
import type { Invocation } from '../command.js';
import { Progress } from '../messages/progress.js';
import { checkSummary, summaryOf } from '../messages/summary.js';

/** What lets the user stop long work, and tells them how it is going. `writesRows`: whether rows go to standard output. */
export function hooksOf({ signal, log, options }: Invocation, writesRows = (options.output ?? '-') === '-'): Required<Hooks> {
  return { signal, onProgress: new Progress(log, writesRows).take };
}

export async function execute(job: Job, invocation: Invocation): Promise<void> {
  const { runJob } = await import('../../job/run.js');
  const writesRows = job.mappings.flatMap(sinksOf).some((sink) => sink.kind === 'file' && sink.path === '-');
  const stats = await runJob(job, hooksOf(invocation, writesRows));
  for (const entry of job.check ? checkSummary(stats) : summaryOf(stats)) invocation.log.info(entry);
}
