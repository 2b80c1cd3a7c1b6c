import fc from 'fast-check';
import t from 'tap';
import { sortedPositions } from '../../.build/lib/stages/lookup/sorting.js';
import { holds, order } from '../values/support.js';

const endless = fc.constantFrom(-Infinity, Infinity);
const spreads = [
  fc.double({ noNaN: true }),
  fc.oneof(fc.integer({ min: -5, max: 5 }), endless),
  fc.oneof({ arbitrary: fc.nat(1000), weight: 30 }, fc.nat(2 ** 30), endless),
  fc.integer({ min: -1074, max: 1000 }).map((power) => 2 ** power),
];

holds(
  t,
  'numbers sort as they do by comparison, however they are spread',
  [fc.oneof(...spreads.map((value) => fc.array(value, { maxLength: 400, size: 'max' })))],
  (values) => {
    const breakTie = (a, b) => (a % 3) - (b % 3);
    const expected = [...values.keys()].sort((a, b) => order(values[a], values[b]) || breakTie(a, b));
    return sortedPositions(Float64Array.from(values), breakTie).join() === expected.join();
  },
  500,
);
