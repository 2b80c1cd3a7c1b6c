// Sorting by numbers that say roughly where each item belongs.

/** Fewer items than this are sorted by comparing them. */
const FEW = 24;

/** The span of some numbers, cut into equal stretches: one for each number. */
export interface Stretches {
  /** Where the numbers of each stretch begin once they are sorted, and where the last ones end. */
  starts: Int32Array;
  last: number;
  least: number;
  scale: number;
}

export function stretchesOf(values: Float64Array, allocate = (bytes: number): ArrayBufferLike => new ArrayBuffer(bytes)): Stretches {
  const { length } = values;
  let least = Infinity;
  let most = -Infinity;
  for (let k = 0; k < length; k++) {
    if (values[k] < least && values[k] > -Infinity) least = values[k];
    if (values[k] > most && values[k] < Infinity) most = values[k];
  }
  const starts = new Int32Array(allocate((length + 2) * 4));
  const stretches = { starts, last: length, least, scale: most > least ? length / (most - least) : 0 };
  for (let k = 0; k < length; k++) starts[stretchOf(stretches, values[k]) + 1]++;
  for (let stretch = 1; stretch < length + 2; stretch++) starts[stretch] += starts[stretch - 1];
  return stretches;
}

/** Never decreases as the value increases. Where the span is empty or too wide to measure, there is only stretch 0. */
export function stretchOf({ least, scale, last }: Stretches, value: number): number {
  const stretch = (value - least) * scale;
  return stretch > 0 ? (stretch < last ? stretch | 0 : last) : 0;
}

type BreakTie = (a: number, b: number) => number;

function sortedByComparing(values: Float64Array, breakTie: BreakTie): Int32Array {
  const positions = new Int32Array(values.length);
  for (let k = 0; k < values.length; k++) positions[k] = k;
  return positions.sort((a, b) => (values[a] === values[b] ? breakTie(a, b) : values[a] - values[b]));
}

/** The positions of `values` in ascending order. Those of equal values keep their order, unless `breakTie` gives another. */
export function sortedPositions(values: Float64Array, breakTie: BreakTie, stretches?: Stretches): Int32Array {
  const { length } = values;
  if (length < FEW) return sortedByComparing(values, breakTie);
  stretches ??= stretchesOf(values);
  const { starts } = stretches;
  const positions = new Int32Array(length);
  const dealt = new Float64Array(length);
  deal(values, stretches, positions, dealt);
  for (let stretch = 0; stretch <= length; stretch++) {
    const start = starts[stretch];
    const end = starts[stretch + 1];
    if (end - start === length) return sortedByComparing(values, breakTie);
    if (end - start >= FEW) sortCrowded(positions.subarray(start, end), dealt.subarray(start, end), breakTie);
    else if (end - start > 1) sortFew(positions, dealt, start, end, breakTie);
  }
  return positions;
}

/** Puts each value, and its position, into its stretch. */
function deal(values: Float64Array, stretches: Stretches, positions: Int32Array, dealt: Float64Array): void {
  const next = stretches.starts.slice();
  for (let k = 0; k < values.length; k++) {
    const at = next[stretchOf(stretches, values[k])]++;
    positions[at] = k;
    dealt[at] = values[k];
  }
}

function sortCrowded(positions: Int32Array, values: Float64Array, breakTie: BreakTie): void {
  positions.set(sortedPositions(values, (a, b) => breakTie(positions[a], positions[b])).map((k) => positions[k]));
}

function sortFew(positions: Int32Array, values: Float64Array, start: number, end: number, breakTie: BreakTie): void {
  for (let next = start + 1; next < end; next++) {
    const position = positions[next];
    const value = values[next];
    let at = next;
    for (; at > start && (values[at - 1] === value ? breakTie(positions[at - 1], position) > 0 : values[at - 1] > value); at--) {
      positions[at] = positions[at - 1];
      values[at] = values[at - 1];
    }
    positions[at] = position;
    values[at] = value;
  }
}
