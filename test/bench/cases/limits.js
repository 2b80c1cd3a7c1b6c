// What the second thread gains, and how far the whole is from doing no work at all.
import { bareNode, program } from '../contenders.js';
import { faster } from '../report.js';
import { ourLoad, ourLookup } from './work.js';

const onThreads = (contender, count, name) => ({ ...contender, name, run: [...contender.run, '--threads', count] });
const twoAgainstOne = (contender) => [onThreads(contender, '2', 'lookstage'), onThreads(contender, '1', 'lookstage, one thread')];

export const limits = [
  {
    name: 'threads-cached',
    title: 'a cached lookup of 5M rows on two threads, against one',
    target: faster(1.6),
    contenders: (data) => twoAgainstOne(ourLookup(data.orders(), data.customers(), { cached: true })),
  },
  {
    name: 'threads-files',
    title: 'a lookup of 5M rows from both files on two threads, against one',
    target: faster(1.6),
    contenders: (data) => twoAgainstOne(ourLookup(data.orders(), data.customers())),
  },
  {
    name: 'threads-load',
    title: 'a nightly load of 2M rows on two threads, against one',
    target: faster(1.6),
    mutates: true,
    contenders: (data) => twoAgainstOne(ourLoad(data.customers(), data.customers({ night: 2 }))),
  },
  {
    name: 'floor',
    title: 'a cached lookup of 5M rows, beside only its reading and writing, only its memory traffic, and bare Node',
    contenders(data) {
      const ours = ourLookup(data.orders(), data.customers(), { cached: true });
      const setup = [ours.run, program('copy.cjs', 'measure')];
      const copying = { name: 'read and write', run: program('copy.cjs', 'copy', data.orders().path), setup, aside: true };
      return [ours, copying, { name: 'memory traffic', run: program('touch.cjs'), aside: true }, bareNode];
    },
  },
];
