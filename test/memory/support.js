/** A limit under which a stage's cache cannot be resident, so that a few thousand rows take the path of many millions. */
export const TINY = '16KB';

/** The least that the process accepts. Under it, some 50,000 rows are too many for a load to remember them all. */
export const LEAST = '101MB';

/** Whole numbers below a bound, the same on every run. */
export function seeded(seed) {
  let state = seed;
  return (below) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * below);
}

export const lines = (header, count, row) => [header, ...Array.from({ length: count }, (_, i) => row(i))];

/** Writes a job whose stages, given as `{ lookup }` or `{ load }`, all have that `memory`, and returns the call that runs it. */
export function jobWith(dir, memory, { stages, ...mapping }) {
  const limited = stages.map((stage) => Object.fromEntries(Object.entries(stage).map(([kind, options]) => [kind, { ...options, memory }])));
  dir.write('job.json', JSON.stringify({ ...mapping, stages: limited }));
  return 'run job.json';
}

/** Runs a call that must succeed, and returns the most memory that its process had, in bytes. */
export function peakOf(dir, call) {
  dir.write('peak.cjs', "process.on('exit', () => require('node:fs').writeFileSync('peak', `${process.resourceUsage().maxRSS}`));");
  dir.run(call, { env: { NODE_OPTIONS: '--require ./peak.cjs' } }).ok();
  return Number(dir.read('peak')) * 1024;
}
