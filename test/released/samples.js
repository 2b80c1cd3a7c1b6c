// What went into the sample caches in fixtures/. Add to it for a new format version, but change nothing.

export const LONG_NOTE = 'é'.repeat(1500);

export const PRODUCTS = ['shop,sku,note', '01,Tea ,"green, loose"', '1,JAM,first', '1,jam,second', `-2,Straße,${LONG_NOTE}`, '3,bare,'];

const HISTORY = 'load - --cache history --key id --history --surrogate-key sk --overwrite phone';

/** Calls with their input: a delete and a return, a placeholder, a rollback, and a column that is added. */
export const LOADS = [
  [`${HISTORY} --create --at 2026-03-01`, ['id,town,phone', 'A,Ely,1', 'B,Rye,2', 'C,Hove,3']],
  [`${HISTORY} --full --at 2026-03-02`, ['id,town,phone', 'A,York,1', 'C,Hove,33']],
  ['lookup - --cache history --on id --return sk --on-miss insert', ['id', 'P']],
  [`${HISTORY} --at 2026-03-03`, ['id,town,phone', 'D,Bath,4']],
  ['cache rollback history'],
  [`${HISTORY} --evolve --at 2026-03-04T10:00:00.5Z --run-id fourth`, ['id,town,phone,tier', 'B,Deal,2,gold']],
  ['load - --cache plain --key id --type id:integer --surrogate-key sk --create', ['id,town', '1,Ely', '2,Rye']],
  ['load - --cache plain --key id --type id:integer --surrogate-key sk --op-column op', ['id,town,op', '01,York,U', '2,,D', '3,Hove,I']],
];

/** Enough keys seen unchanged at one instant for the cache to keep them as a bitmap. */
export const seenOn = (day) => ['id,town,seen', ...Array.from({ length: 300 }, (_, n) => `K${n},Ely,2026-03-0${day}`)];

export const MEMOIZED = [
  'text',
  1.5,
  2n ** 70n,
  null,
  undefined,
  new Date(0),
  { list: [1, 'a'] },
  new Map([['a', new Set([1])]]),
  Buffer.from([1]),
];
