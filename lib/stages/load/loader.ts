// The ordered half of a load. It visits every row in input order, on the calling thread, and owns all that the run changes.
// A row's draft holds if the run has left its key alone so far. Any other row goes to the decider.
import { SURROGATE_FIELD } from '../../cache/definition.js';
import type { Changes } from '../../cache/dynamic/changes.js';
import * as entry from '../../cache/dynamic/entry.js';
import type { Sightings } from '../../cache/dynamic/sightings.js';
import type { Timeline } from '../../cache/dynamic/timeline.js';
import { type BadRow, Batch } from '../../rows/batch.js';
import { ByteBuffer, sharedInts, wordsOver } from '../../rows/bytes.js';
import { digitsOf, writeDigits } from '../../rows/digits.js';
import { shown } from '../../rows/errors.js';
import { GROUP, KeyEncoder, Keys } from '../../rows/keys.js';
import { RECORD_HEADER, keyLength, payloadOf, recordSize } from '../../store/format.js';
import { fieldEnd, fieldStart } from '../../store/stored-row.js';
import type { Table } from '../../store/table.js';
import type { Parcel } from '../step.js';
import { Decider, type DeciderParts, type InputRow } from './decider.js';
import { Drafter } from './drafter.js';
import type { KeyCounter } from './key-counter.js';
import type { CachedField, LoadLayout } from './layout.js';
import * as note from './notes.js';
import { Splice } from './splice.js';
import { INSERT, TaggedRows, type Tally, UNCHANGED, UPDATE } from './tagged-rows.js';
import { Visits } from './visits.js';

export class Loader {
  /** Reads the segments that the sorter's notes point into. */
  table: Table;
  readonly tally: Tally;
  /** How many rows of the last unit were not simply unchanged. */
  changing = 0;
  /** Only where two rows for one key can be a fault. */
  readonly visits?: Visits;
  /** For the sorter's plan. */
  readonly keyDigits = sharedInts(1);
  private readonly layout: LoadLayout;
  private readonly changes: Changes;
  private readonly sightings: Sightings;
  private readonly surrogates: KeyCounter;
  private readonly tagged: TaggedRows;
  private readonly decider: Decider;
  private readonly drafter: Drafter;
  private readonly splice = new Splice();
  private readonly input: InputRow;
  private readonly key: KeyEncoder;
  /** The key of a drafted record, where it lies in the notes. */
  private readonly draftKey = new Keys();
  private readonly hashes = new Int32Array(GROUP);
  private notes!: ByteBuffer;
  private words!: Int32Array;
  private drafted!: Batch;
  private bad: BadRow[] = [];

  /** `memory` is for the lines on which keys were met. */
  constructor(parts: DeciderParts, table: Table, memory: number) {
    const { layout, times, changes } = parts;
    this.layout = layout;
    this.table = table;
    this.changes = changes;
    this.sightings = parts.sightings;
    this.surrogates = parts.keys;
    this.keyDigits[0] = digitsOf(parts.keys.next);
    this.tally = { tags: new Float64Array(4), columns: new Float64Array(layout.compared.length) };
    this.visits = layout.once && new Visits(changes.ordinals, layout.once === 'instant', memory);
    this.key = new KeyEncoder(layout.key);
    this.tagged = new TaggedRows(layout);
    this.decider = new Decider(parts, this.tagged, this.tally);
    this.drafter = new Drafter(layout, times, this.draftKey, this.tagged);
    this.drafter.out = new ByteBuffer();
    this.input = { batch: new Batch(), row: 0, at: { ...times.now }, deletes: false, final: false, earlier: 0 };
  }

  /** Applies a unit as the sorter left it, makes the tagged rows its batch, and returns the bad rows. `finals` is a sweep's. */
  apply(parcel: Parcel, finals = -1): BadRow[] {
    const { batch, spare, notes, firstLine } = parcel;
    this.bad = [];
    this.changing = 0;
    this.input.batch = batch;
    this.notes = notes;
    this.drafted = spare;
    this.draftKey.adopt(notes.bytes.buffer);
    this.words = wordsOver(notes.bytes.buffer);
    this.splice.begin(spare, this.words);
    for (let from = 0; from < batch.rows; from += GROUP) this.applyGroup(from, Math.min(batch.rows, from + GROUP), firstLine, finals);
    parcel.batch = this.splice.end(batch.rows);
    parcel.spare = batch;
    Atomics.store(this.keyDigits, 0, digitsOf(this.surrogates.next));
    return this.bad;
  }

  /** Makes room for `times` as many new keys as have come so far. */
  expectMore(times: number): void {
    const ordinals = this.changes.expectMore(times);
    this.visits?.reserve(ordinals);
  }

  /** Empties `out` for the rows of `removeLacking`. */
  beginLacking(out: Batch): void {
    this.tagged.out = out.reset(this.tagged.width);
  }

  /** Deletes a key that a full load lacks. */
  removeLacking(region: number, offset: number): void {
    this.decider.removeLacking(this.open(region, offset));
  }

  private applyGroup(from: number, to: number, firstLine: number, finals: number): void {
    const { visits, changes, input, words } = this;
    const { batch, at } = input;
    const { bytes, view } = this.notes;
    const dated = this.layout.time !== undefined;
    let unchanged = 0;
    this.expectNew(from, to);
    for (let row = from; row < to; row++) {
      const verdict = words[row * note.NOTE + note.VERDICT];
      let ordinal = words[row * note.NOTE + note.ORDINAL];
      if (verdict === note.BAD) {
        if (ordinal >= 0) visits?.present(ordinal);
        continue;
      }
      if (dated) entry.readInstant(view, note.timeAt(batch.rows, row), at);
      const final = finals >= 0 && bytes[finals + row] === 1;
      if (ordinal < 0) ordinal = this.ordinalOfNew(row, verdict, final);
      const earlier = visits && ordinal >= 0 ? visits.visit(ordinal, firstLine + batch.lines[row], at, final) : 0;
      if (verdict < note.LOADS && earlier === 0 && !changes.has(ordinal)) {
        if (verdict === note.SAME || (verdict === note.SIGHTED && this.noteSighting(row, ordinal))) {
          unchanged++;
          continue;
        }
        if (verdict === note.INSERTS) {
          this.confirmInsert(row, ordinal, final);
          continue;
        }
        if (verdict === note.UPDATES && this.confirmUpdate(row, ordinal, final)) continue;
      }
      this.decide(row, verdict, ordinal, final, earlier);
    }
    this.tally.tags[UNCHANGED] += unchanged;
    this.changing += to - from - unchanged;
  }

  /** Readies the set of new keys for those of a group of rows. */
  private expectNew(from: number, to: number): void {
    const { words, hashes } = this;
    let count = 0;
    for (let at = from * note.NOTE; at < to * note.NOTE; at += note.NOTE)
      if (words[at + note.ORDINAL] < 0) hashes[count++] = words[at + note.HASH];
    if (count > 1) this.changes.added.expect(hashes, count);
  }

  /** For a key that the cache lacks. It is -1 if the run has not added the key, and this row cannot. */
  private ordinalOfNew(row: number, verdict: number, final: boolean): number {
    const { changes, layout, key, draftKey, words } = this;
    if (verdict === note.INSERTS) {
      const draft = words[row * note.NOTE + note.DRAFT];
      draftKey.starts[0] = draft + RECORD_HEADER;
      draftKey.lengths[0] = keyLength(draftKey.view, draft);
      draftKey.hashes[0] = words[row * note.NOTE + note.HASH];
      return changes.ordinalFor(draftKey, 0, final);
    }
    key.encode(this.input.batch, row, row + 1);
    // A delete counts even for an unknown key where the row that it deletes may come late, or another may contradict it.
    const mayAdd = verdict === note.DELETES ? layout.time !== undefined || layout.once !== undefined : layout.mode !== 'update-only';
    return mayAdd ? changes.ordinalFor(key, 0, final) : changes.findOrdinal(key, 0);
  }

  private noteSighting(row: number, ordinal: number): boolean {
    const { batch, at } = this.input;
    const { column } = this.layout.time as CachedField;
    return this.sightings.note(ordinal, at, batch.view, batch.start(row, column), batch.end(row, column));
  }

  private confirmInsert(row: number, ordinal: number, final: boolean): void {
    const draft = this.words[row * note.NOTE + note.DRAFT];
    const hash = this.words[row * note.NOTE + note.HASH];
    if (!this.layout.surrogate || this.giveKey(draft)) this.changes.addDraft(this.notes.view, draft, hash, ordinal, final, 1, 1);
    else this.changes.addDraft(this.draftAgain(row), 0, hash, ordinal, final, 1, 1);
    this.tally.tags[INSERT]++;
  }

  /** Returns false, having done nothing, if the row is for the rules after all. */
  private confirmUpdate(row: number, ordinal: number, final: boolean): boolean {
    const { words, tally } = this;
    const { history, surrogate, time } = this.layout;
    const { view } = this.notes;
    const draft = words[row * note.NOTE + note.DRAFT];
    if (time && this.sightings.next(ordinal, this.input.at, undefined)) return false;
    if (history && surrogate && !this.giveKey(draft)) return false;
    this.changes.addDraft(view, draft, words[row * note.NOTE + note.HASH], ordinal, final, history ? 1 : 0, 0);
    tally.tags[UPDATE]++;
    const after = (draft + recordSize(view, draft)) >> 2;
    for (let n = 0; n < words[after + note.CHANGED_COUNT]; n++) tally.columns[words[after + note.CHANGED + n]]++;
    return true;
  }

  /** Writes the next surrogate key into a drafted record and its output, if it fits the room left for it. */
  private giveKey(draft: number): boolean {
    const { bytes, view } = this.notes;
    const stored = entry.liveRow(view, payloadOf(view, draft));
    const start = fieldStart(view, stored, SURROGATE_FIELD);
    const digits = fieldEnd(view, stored, SURROGATE_FIELD) - start;
    if (digits !== digitsOf(this.surrogates.next)) return false;
    writeDigits(bytes, start, digits, this.surrogates.takeNew());
    const output = this.drafted.bytes;
    const keyAt = this.words[((draft + recordSize(view, draft)) >> 2) + note.KEY_AT];
    for (let n = 0; n < digits; n++) output[keyAt + n] = bytes[start + n];
    return true;
  }

  /** Drafts an insert with its own surrogate key, and returns the memory that has the record at 0. */
  private draftAgain(row: number): DataView {
    const { drafter, input } = this;
    this.tagged.out = this.splice.replace(row);
    drafter.batch = input.batch;
    drafter.surrogateKey = this.surrogates.takeNew();
    drafter.out.used = 0;
    drafter.insert(row, 0, input.at);
    return drafter.out.view;
  }

  private decide(row: number, verdict: number, ordinal: number, final: boolean, earlier: number): void {
    const { input, changes } = this;
    input.row = row;
    input.deletes = verdict === note.DELETES;
    input.final = final;
    input.earlier = earlier;
    this.tagged.out = this.splice.replace(row);
    if (ordinal < 0) return this.decider.pass(input);
    const reason = this.decider.decide(input, changes.has(ordinal) ? changes.reopen(ordinal) : this.openUntouched(row, ordinal));
    if (reason === undefined) return;
    this.bad.push(input.batch.badRow(row, `for the key ${this.key.values(input.batch, row).map(shown).join(', ')}, ${reason}`));
  }

  private openUntouched(row: number, ordinal: number): Timeline {
    const { key, changes, table, words } = this;
    const { view } = this.notes;
    const isNew = words[row * note.NOTE + note.ORDINAL] < 0;
    const region = words[row * note.NOTE + note.REGION];
    const offset = words[row * note.NOTE + note.OFFSET];
    if (!isNew && offset >= 0) return region === note.IN_NOTES ? changes.openStored(view, offset) : this.open(region, offset);
    key.encode(this.input.batch, row, row + 1);
    if (isNew) return changes.codec.create(key, 0, ordinal);
    // A sweep left the record out of the notes.
    table.probe(key);
    return this.open(table.region[0], table.offset[0]);
  }

  private open(region: number, offset: number): Timeline {
    const record = this.table.fetch(region, offset);
    return this.changes.openStored(this.table.regions[region].view, record);
  }
}
