// The rows that need more than a draft: it puts each to the rules, writes its output and logs its key. Calling thread only.
import { SURROGATE_FIELD } from '../../cache/definition.js';
import type { Changes } from '../../cache/dynamic/changes.js';
import type { Sightings } from '../../cache/dynamic/sightings.js';
import { type Timeline, type Version, liveVersion, typeOneRow } from '../../cache/dynamic/timeline.js';
import type { Batch } from '../../rows/batch.js';
import type { Instant } from '../../rows/time.js';
import { addStored } from '../../store/stored-row.js';
import { Editor } from './editor.js';
import { versionAt } from './history.js';
import type { KeyCounter } from './key-counter.js';
import type { LoadLayout, RunTimes } from './layout.js';
import { LoadRules, REFUSED } from './rules.js';
import { DELETE, INSERT, type TaggedRows, type Tally, UNCHANGED, UPDATE } from './tagged-rows.js';

export interface DeciderParts {
  layout: LoadLayout;
  times: RunTimes;
  changes: Changes;
  sightings: Sightings;
  keys: KeyCounter;
}

/** The row in hand. The loader changes it in place, so nothing may keep `at`. */
export interface InputRow {
  batch: Batch;
  row: number;
  at: Instant;
  deletes: boolean;
  /** Whether no later row has its key. */
  final: boolean;
  /** The line of an earlier row that it must not contradict, or 0. */
  earlier: number;
}

const DELETED = 'deleted';

export class Decider {
  private readonly layout: LoadLayout;
  private readonly changes: Changes;
  private readonly editor: Editor;
  private readonly rules: LoadRules;
  /** By ordinal, what a key's first row said, where the cache does not show it. There are several maps, since one ends at 2^24. */
  private readonly unapplied: (Map<number, string> | undefined)[] = [];

  constructor(
    { layout, times, changes, sightings, keys }: DeciderParts,
    private readonly tagged: TaggedRows,
    private readonly tally: Tally,
  ) {
    this.layout = layout;
    this.changes = changes;
    this.editor = new Editor(layout, changes.codec, keys);
    this.rules = new LoadRules(layout, times, this.editor, changes.codec, sightings);
  }

  /** Applies a row to its key's timeline, and closes that. Returns why the row is refused, if it is. */
  decide(input: InputRow, timeline: Timeline): string | undefined {
    const { editor, rules, layout } = this;
    const { at, deletes, final, earlier } = input;
    editor.batch = input.batch;
    editor.row = input.row;
    editor.timeline = timeline;
    if (earlier !== 0 && this.contradicts(input, timeline)) {
      this.changes.close(timeline, false, final);
      const same = layout.once === 'instant' || !layout.full ? 'at the same instant' : 'in this --full input';
      return `it differs from line ${earlier} ${same}; keep one with --on-duplicate first or last`;
    }
    const tag = deletes ? rules.remove(at) : rules.load(at);
    if (tag !== REFUSED) this.write(tag, input, timeline);
    const mayNotShow = tag === UNCHANGED || tag === REFUSED || rules.version !== liveVersion(timeline);
    if (layout.once === 'run' && earlier === 0 && !final && mayNotShow && this.differsFromCache(input, timeline)) {
      (this.unapplied[timeline.ordinal >> 23] ??= new Map()).set(timeline.ordinal, deletes ? DELETED : rules.signature());
    }
    this.changes.close(timeline, rules.touched, final);
    return tag === REFUSED ? rules.reason : undefined;
  }

  /** For a row that does nothing, because the cache does not have its key. */
  pass({ batch, row }: InputRow): void {
    this.tally.tags[UNCHANGED]++;
    if (!this.layout.emitsUnchanged) return;
    this.tagged.begin(batch, row);
    this.addNoIdentity();
    this.tagged.end(UNCHANGED);
  }

  /** Deletes a live key that a full load lacks, and writes its last values. */
  removeLacking(timeline: Timeline): void {
    const live = liveVersion(timeline) as Version;
    this.tally.tags[DELETE]++;
    this.tagged.beginCached(this.changes.codec.arena.view, live.row, typeOneRow(timeline, live), undefined, 0);
    this.addIdentity(timeline, live);
    this.tagged.end(DELETE);
    this.editor.timeline = timeline;
    this.rules.removeLacking();
    this.changes.close(timeline, true, true);
  }

  private write(tag: number, { batch, row }: InputRow, timeline: Timeline): void {
    const { tagged, rules, tally } = this;
    const { arena } = this.changes.codec;
    const { version } = rules;
    tally.tags[tag]++;
    if (tag === UNCHANGED && !this.layout.emitsUnchanged) return;
    const showsCached = version && (tag === INSERT || tag === UPDATE) && (tagged.merges || rules.revived);
    if (showsCached) tagged.beginCached(arena.view, version.row, typeOneRow(timeline, version), batch, row);
    else tagged.begin(batch, row);
    if (version) this.addIdentity(timeline, version);
    else this.addNoIdentity();
    if (tag !== UPDATE) return tagged.end(tag);
    tagged.endUpdate(batch, row, arena, rules.oldRow, rules.oldOverwritten, rules.keptOverwritten);
    for (let n = 0; n < tagged.changedCount; n++) tally.columns[tagged.changed[n]]++;
  }

  /** The version's row may not spell its valid_from until the timeline is encoded. */
  private addIdentity(timeline: Timeline, version: Version): void {
    const { out } = this.tagged;
    const { codec } = this.changes;
    if (this.layout.surrogate) addStored(out, codec.arena.view, version.row, SURROGATE_FIELD, 1);
    if (this.layout.history) codec.addValidFrom(out, timeline, version);
  }

  private addNoIdentity(): void {
    if (this.layout.surrogate) this.tagged.out.addValue(null);
    if (this.layout.history) this.tagged.out.addValue(null);
  }

  /** Whether the row differs from the earlier one for its key, which as a rule is what the cache now shows. */
  private contradicts(input: InputRow, timeline: Timeline): boolean {
    const said = this.unapplied[timeline.ordinal >> 23]?.get(timeline.ordinal);
    return said === undefined ? this.differsFromCache(input, timeline) : said !== (input.deletes ? DELETED : this.rules.signature());
  }

  private differsFromCache({ at, deletes }: InputRow, timeline: Timeline): boolean {
    const byInstant = this.layout.once === 'instant';
    const version = byInstant ? versionAt(timeline, at) : liveVersion(timeline);
    if (deletes || !version) return deletes === (version !== undefined);
    return !this.rules.agrees(version, !byInstant || this.rules.isNewest(timeline, at));
  }
}
