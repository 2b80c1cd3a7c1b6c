// What outlasts a rollback, because facts may hold it: the surrogate keys that the undone runs gave, and placeholders.
import { Batch } from '../../rows/batch.js';
import { equalBytes } from '../../rows/bytes.js';
import { RecordCursor } from '../../store/cursor.js';
import { RECORD_HEADER, keyLength, recordSize } from '../../store/format.js';
import type { SegmentHandle } from '../../store/segment.js';
import { addStored, storeRow, storedValue } from '../../store/stored-row.js';
import type { State } from '../contents.js';
import { type Definition, SURROGATE_FIELD, keyRules, ownFields } from '../definition.js';
import { NO_FIELD, RecordFinder } from './diff.js';
import { PAUSE_EVERY, pause } from '../pause.js';
import { PLACEHOLDER } from './entry.js';
import type { LayeredChanges } from './layered-changes.js';
import { BEGINNING, type Reservation, type Timeline, type Version, eventOf, startVersion } from './timeline.js';

/** Where an undone segment comes from. */
export interface Provenance {
  state: State;
  /** A surrogate key below this is older than the undone runs, or came with a table and may belong to another row here. */
  firstKey: number;
}

function keying(definition: Definition): string {
  const { key, format, surrogateKey, history } = definition;
  const rules = key.map((name) => keyRules(definition, name, format));
  const matching = rules.map(({ type = 'text', trim, ignoreCase }) => [type, trim, ignoreCase]);
  return JSON.stringify([matching, surrogateKey === undefined, history && [history.openEnd, history.currentFlag]]);
}

/** Whether a key means the same in both. Only a recache can change that. */
export function shareKeys(a: State, b: State): boolean {
  return a.seed === b.seed || (keying(a.definition) === keying(b.definition) && a.definition.key.join() === b.definition.key.join());
}

const versionsOf = ({ events }: Timeline): Version[] => events.flatMap((event) => (event.version?.start === event ? [event.version] : []));

/** Adds the remainders of undone segments, oldest first, to `changes`, which must store rows verbatim. */
export class Remainders {
  private readonly finder: RecordFinder;
  private readonly scratch = new Batch();

  constructor(
    private readonly base: State,
    handles: SegmentHandle[],
    private readonly changes: LayeredChanges,
  ) {
    this.finder = new RecordFinder(handles, base.seed);
  }

  /** If the segment turns out to be damaged, what came before the damage has been added. */
  async gather(segment: SegmentHandle, from: Provenance, signal: AbortSignal | undefined): Promise<void> {
    const cursor = new RecordCursor(segment);
    for (let n = 1; cursor.next(); n++) {
      this.add(cursor.region.view, cursor.record, from);
      if (n % PAUSE_EVERY === 0) await this.changes.settle().then(() => pause(signal));
    }
  }

  private add(view: DataView, record: number, from: Provenance): void {
    const { finder, changes } = this;
    const found = finder.find(view, record);
    const size = recordSize(view, record);
    if (found >= 0 && size === recordSize(finder.view, found) && equalBytes(view, record, finder.view, found, size)) return;
    const { arena } = changes.codec;
    const mark = arena.used;
    const undone = changes.codec.decode(changes.codec.take(view, record));
    const versions = versionsOf(undone);
    const placeholder = versions.find(({ flags }) => flags & PLACEHOLDER);
    const given = [...versions.map((version) => this.reservationOf(version)), ...(undone.reserved ?? [])].filter(
      ({ key }) => key >= from.firstKey,
    );
    if (!placeholder && given.length === 0) return void (arena.used = mark);

    const key = finder.key.only(view, record + RECORD_HEADER, keyLength(view, record), this.base.seed);
    const timeline = changes.open(key, 0, finder.view, found);
    const restores = placeholder !== undefined && timeline.events.length === 0;
    if (restores) this.addPlaceholder(timeline, placeholder, from.state.definition);
    const taken = new Set(versionsOf(timeline).map((version) => this.reservationOf(version).key));
    const before = timeline.reserved ?? [];
    timeline.reserved = [...before, ...given].filter(({ key }) => !taken.has(key) && taken.add(key));
    changes.close(timeline, restores || timeline.reserved.length !== before.length);
  }

  /** Its key is NaN where the cache has no surrogate keys. */
  private reservationOf({ row, start: { seconds, nanos } }: Version): Reservation {
    const keyed = this.base.definition.surrogateKey !== undefined;
    return { seconds, nanos, key: keyed ? Number(storedValue(this.changes.codec.arena, row, SURROGATE_FIELD)) : NaN };
  }

  /** The columns may have changed since, but a placeholder has values only in those of the key. */
  private addPlaceholder(timeline: Timeline, { row }: Version, written: Definition): void {
    const { definition } = this.base;
    const { arena } = this.changes.codec;
    const own = ownFields(definition);
    const out = this.scratch.reset(own + definition.columns.length);
    out.beginRow(0);
    addStored(out, arena.view, row, SURROGATE_FIELD, own);
    for (const { name } of definition.columns) {
      const part = definition.key.indexOf(name);
      const field = part < 0 ? NO_FIELD : own + written.columns.findIndex((column) => column.name === written.key[part]);
      addStored(out, arena.view, row, field, 1);
    }
    out.endRow();
    timeline.events.push(eventOf(BEGINNING));
    startVersion(timeline.events[0], storeRow(out, 0, arena), PLACEHOLDER);
  }
}
