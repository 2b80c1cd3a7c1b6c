import fc from 'fast-check';
import { ByteBuffer } from '../../.build/lib/rows/bytes.js';
import { toField } from '../../.build/lib/rows/field.js';
import { valueType } from '../../.build/lib/rows/values.js';

/** A type's two methods on text. The field lies between digits, so that reading past either end shows. */
export function typed(rules) {
  const type = valueType(rules);
  const out = new ByteBuffer();
  const fieldOf = (text) => {
    const bytes = Buffer.from(`9${toField(text)}0101`);
    return [bytes, 1, bytes.length - 4];
  };
  return {
    /** The canonical bytes in hexadecimal, which sorts as they do, or undefined for a misfit. */
    key(text) {
      out.used = 3;
      if (type.encode(...fieldOf(text), out)) return out.contents().toString('hex', 3);
      if (out.used !== 3) throw new Error(`the misfit ${text} left bytes behind`);
      return undefined;
    },
    approximate: (text) => type.approximate(...fieldOf(text)),
    isExact: (text) => !Number.isNaN(type.approximate(...fieldOf(text))) && type.exact === true,
  };
}

export const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

/** Whether two values that fit compare as `expected` (-1, 0 or 1) says, exactly and approximately. */
export function comparesAs(type, a, b, expected) {
  const [x, y] = [type.approximate(a), type.approximate(b)];
  const mayTie = !type.isExact(a) || !type.isExact(b);
  const roughly = order(x, y) === expected || (x === y && mayTie);
  return order(type.key(a), type.key(b)) === expected && Number.isFinite(x) && Number.isFinite(y) && roughly;
}

export function holds(t, name, arbitraries, predicate, numRuns = 3000) {
  const result = fc.check(fc.property(...arbitraries, predicate), { seed: 1, numRuns });
  t.notOk(
    result.failed,
    name,
    result.failed ? { counterexample: fc.stringify(result.counterexample), error: String(result.errorInstance) } : {},
  );
}

/** Asserts that the values of a group are equal, and that the groups ascend. */
export function ascending(t, type, groups) {
  const ranked = groups.flatMap((group, rank) => [group].flat().map((text) => ({ text, rank })));
  const wrong = ranked.flatMap((a) =>
    ranked.filter((b) => !comparesAs(type, a.text, b.text, order(a.rank, b.rank))).map((b) => [a.text, b.text]),
  );
  t.same(wrong, []);
}

export function refuses(t, type, texts) {
  t.same(
    texts.filter((text) => type.key(text) !== undefined || !Number.isNaN(type.approximate(text))),
    [],
  );
}
