import fc from 'fast-check';
import t from 'tap';
import { OrdinalMap, OrdinalSet } from '../../.build/lib/cache/dynamic/ordinals.js';

t.test('sets and maps of ordinals agree with a Map, either side of the memory limit and of 2^24', async (t) => {
  const ordinal = fc.oneof(fc.nat(300), fc.integer({ min: 2 ** 24 - 50, max: 2 ** 24 + 50 }));
  const writes = fc.array(fc.tuple(ordinal, fc.integer()), { size: 'large' });
  t.doesNotThrow(() =>
    fc.assert(
      fc.property(writes, fc.array(ordinal), fc.constantFrom(1, 4), (pairs, others, stride) => {
        const [model, set, map] = [new Map(pairs), new OrdinalSet(0), new OrdinalMap(0, stride, 512)];
        for (const [key, value] of pairs) {
          set.add(key);
          map.set(key, value);
        }
        const members = [];
        for (let key = set.next(0); key >= 0; key = set.next(key + 1)) members.push(key);
        const agrees = (key) =>
          set.has(key) === model.has(key) &&
          map.get(key) === (model.get(key) ?? 0) &&
          set.hasAll(key, key + 2) === (model.has(key) && model.has(key + 1));
        return [...model.keys(), ...others].every(agrees) && members.join() === [...model.keys()].sort((a, b) => a - b).join();
      }),
      { seed: 1, numRuns: 40 },
    ),
  );
});
