import type { State } from '../../cache/contents.js';
import type { LoadSettings } from '../../options/load.js';
import { LookstageError, shown } from '../../rows/errors.js';
import type { ValueFormat } from '../../rows/schema.js';
import { type Instant, TimeReader, compareInstants, formatInstant } from '../../rows/time.js';

export function instantOf(option: string, text: string, format: ValueFormat): Instant {
  const instant = new TimeReader(format).parse(text);
  if (!instant) throw new LookstageError('USAGE', `${option} takes a time such as 2026-03-01 or 2026-03-01T09:30:00Z, not ${shown(text)}.`);
  return instant;
}

/** The run's time: --at, which must not go back, or else now, and in any case after the last load. */
export function runTime({ at, cache }: LoadSettings, { time: last, definition }: State): Instant {
  if (at === undefined) {
    const clock = Date.now();
    const now = { seconds: Math.floor(clock / 1000), nanos: (clock % 1000) * 1e6 };
    if (!last || compareInstants(now, last) > 0) return now;
    return last.nanos < 999e6 ? { seconds: last.seconds, nanos: last.nanos + 1e6 } : { seconds: last.seconds + 1, nanos: 0 };
  }
  const time = instantOf('--at', at, definition.format);
  if (!last || compareInstants(time, last) >= 0) return time;
  const wayOut = 'give a later --at, or undo the later loads with cache rollback';
  const cause = `--at ${formatInstant(time)} is before the last load of the cache ${cache}, at ${formatInstant(last)}`;
  throw new LookstageError('DATA', `${cause}; ${wayOut}.`);
}
