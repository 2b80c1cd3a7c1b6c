// The rows in which two states of a dynamic cache differ, found in the segments that they do not share.
import { equalBytes } from '../../rows/bytes.js';
import { Keys, padded } from '../../rows/keys.js';
import { RECORD_HEADER, keyLength, payloadOf, recordSize } from '../../store/format.js';
import type { SegmentHandle } from '../../store/segment.js';
import { fieldEnd, fieldStart, isNull } from '../../store/stored-row.js';
import { Table } from '../../store/table.js';
import type { State } from '../contents.js';
import { type Definition, FROM_FIELD, SURROGATE_FIELD, tableColumns } from '../definition.js';
import { EntryCursor } from './entry-cursor.js';
import { STARTS, eventAt, eventCount, eventFlags, rowAfter, versionRows } from './entry.js';

export type RowChange = 'INSERT' | 'UPDATE' | 'DELETE';

/**
 * Takes a stored row, which is valid until the visitor returns. That of a DELETE is laid out by the earlier definition,
 * and any other by the later one. An UPDATE comes with the row that it replaces.
 */
export type RowVisitor = (change: RowChange, view: DataView, row: number, was?: DataView, old?: number) => void;

interface OpenState {
  state: State;
  handles: SegmentHandle[];
}

/** A field that no row is wide enough to have, so it reads as null. */
export const NO_FIELD = 2 ** 15;

/** The fields in which `state` keeps the table columns of `other`. Only a recache moves them, and it draws a new seed. */
export function fieldsFor(state: State, other: State): number[] {
  const named = new Map(tableColumns(state.definition).map(({ name, field }) => [name, field]));
  return tableColumns(other.definition).map(({ name, field }) => (state.seed === other.seed ? field : (named.get(name) ?? NO_FIELD)));
}

/** The field that tells a key's rows apart. */
function identityField({ surrogateKey, history }: Definition): number {
  if (surrogateKey !== undefined) return SURROGATE_FIELD;
  return history ? FROM_FIELD : NO_FIELD;
}

export function sameField(a: DataView, aRow: number, aField: number, b: DataView, bRow: number, bField: number): boolean {
  const aIsNull = isNull(a, aRow, aField);
  const bIsNull = isNull(b, bRow, bField);
  if (aIsNull || bIsNull) return aIsNull === bIsNull;
  const aStart = fieldStart(a, aRow, aField);
  const bStart = fieldStart(b, bRow, bField);
  const length = fieldEnd(a, aRow, aField) - aStart;
  return length === fieldEnd(b, bRow, bField) - bStart && equalBytes(a, aStart, b, bStart, length);
}

function fieldText(view: DataView, row: number, field: number): string {
  if (isNull(view, row, field)) return '';
  return Buffer.from(view.buffer).toString('latin1', fieldStart(view, row, field), fieldEnd(view, row, field));
}

function visitAll(change: RowChange, view: DataView, record: number, visit: RowVisitor): void {
  const entry = payloadOf(view, record);
  for (let n = 0, count = eventCount(view, entry); n < count; n++) {
    if (eventFlags(view, eventAt(entry, n)) & STARTS) visit(change, view, rowAfter(view, entry, n));
  }
}

/** Finds the record that has the key of a record from other segments, whatever their seed. */
export class RecordFinder {
  /** The memory of the record last found, which is valid until the next search. */
  view!: DataView;
  readonly table: Table;
  readonly key = new Keys();

  constructor(
    handles: readonly SegmentHandle[],
    private readonly seed: number,
  ) {
    this.table = new Table(handles);
  }

  /** The record's address, or -1. */
  find(view: DataView, record: number): number {
    const { table } = this;
    if (table.regions.length === 0) return -1;
    table.probe(this.key.only(view, record + RECORD_HEADER, keyLength(view, record), this.seed));
    if (table.region[0] < 0) return -1;
    const found = table.record(0);
    this.view = table.regions[table.region[0]].view;
    return found;
  }
}

/**
 * A cursor over the keys that may differ. A row's identity is its surrogate key, else its key and valid_from, else its key.
 * Across a recache an identity can leave one key and come to another, in either order: apply deletes first.
 */
export class Diff {
  private readonly earlier: EntryCursor;
  private readonly later: EntryCursor;
  private hasEarlier: boolean;
  private hasLater: boolean;
  private readonly inBefore: RecordFinder;
  private readonly inLater: RecordFinder;
  private readonly inShared: RecordFinder;
  /** For each column of either table, its field before and its field after. */
  private readonly fields: number[];
  private readonly sameLayout: boolean;
  /** Undefined where the two tables identify their rows in different ways. */
  private readonly identity: number | undefined;

  constructor(before: OpenState, after: OpenState) {
    let shared = 0;
    while (shared < before.handles.length && before.handles[shared].info.file === after.handles[shared]?.info.file) shared++;
    this.earlier = new EntryCursor(before.handles.slice(shared));
    this.later = new EntryCursor(after.handles.slice(shared));
    this.hasEarlier = this.earlier.next();
    this.hasLater = this.later.next();
    this.inBefore = new RecordFinder(before.handles, before.state.seed);
    this.inLater = new RecordFinder(after.handles.slice(shared), after.state.seed);
    this.inShared = new RecordFinder(after.handles.slice(0, shared), after.state.seed);
    const [was, is] = [before.state, after.state];
    const kept = fieldsFor(is, is);
    const keptBefore = fieldsFor(was, is);
    const known = new Set(keptBefore);
    const dropped = fieldsFor(was, was).filter((field) => !known.has(field));
    this.fields = [...kept.flatMap((field, i) => [keptBefore[i], field]), ...dropped.flatMap((field) => [field, NO_FIELD])];
    this.sameLayout = was.seed === is.seed;
    this.identity = identityField(was.definition) === identityField(is.definition) ? identityField(is.definition) : undefined;
  }

  /** Visits the changed rows of one more key, which may have none, so that the caller can pause. False once there are no more. */
  next(visit: RowVisitor): boolean {
    const { earlier, later, hasEarlier, hasLater } = this;
    if (!hasEarlier && !hasLater) return false;
    // Within one lineage a key keeps its ordinal, so a merged segment is compared with its sources without a probe.
    if (hasEarlier && hasLater && earlier.ordinal === later.ordinal && this.haveOneKey()) {
      this.compare(earlier.region.view, earlier.record, later.region.view, later.record, visit);
      this.hasEarlier = earlier.next();
      this.hasLater = later.next();
    } else if (!hasEarlier || (hasLater && later.ordinal < earlier.ordinal)) {
      const found = this.inBefore.find(later.region.view, later.record);
      if (found < 0) visitAll('INSERT', later.region.view, later.record, visit);
      else this.compare(this.inBefore.view, found, later.region.view, later.record, visit);
      this.hasLater = later.next();
    } else {
      if (this.inLater.find(earlier.region.view, earlier.record) < 0) this.compareWithShared(earlier.region.view, earlier.record, visit);
      this.hasEarlier = earlier.next();
    }
    return true;
  }

  private haveOneKey(): boolean {
    const { earlier, later } = this;
    const length = 4 + padded(keyLength(later.region.view, later.record));
    return (
      keyLength(earlier.region.view, earlier.record) === keyLength(later.region.view, later.record) &&
      equalBytes(earlier.region.view, earlier.record + 4, later.region.view, later.record + 4, length)
    );
  }

  private compareWithShared(view: DataView, record: number, visit: RowVisitor): void {
    const found = this.inShared.find(view, record);
    if (found < 0) visitAll('DELETE', view, record, visit);
    else this.compare(view, record, this.inShared.view, found, visit);
  }

  private compare(was: DataView, wasRecord: number, is: DataView, isRecord: number, visit: RowVisitor): void {
    const { identity } = this;
    const size = recordSize(is, isRecord);
    if (this.sameLayout && size === recordSize(was, wasRecord) && equalBytes(was, wasRecord, is, isRecord, size)) return;
    if (identity === undefined) {
      visitAll('DELETE', was, wasRecord, visit);
      visitAll('INSERT', is, isRecord, visit);
      return;
    }
    const olds = versionRows(was, payloadOf(was, wasRecord));
    const news = versionRows(is, payloadOf(is, isRecord));
    let n = 0;
    for (; n < olds.length && n < news.length && sameField(was, olds[n], identity, is, news[n], identity); n++) {
      if (!this.sameRow(was, olds[n], is, news[n])) visit('UPDATE', is, news[n], was, olds[n]);
    }
    if (n === olds.length) {
      for (; n < news.length; n++) visit('INSERT', is, news[n]);
      return;
    }
    // A version was spliced in or taken out, so the rest no longer pair up by position.
    const remaining = new Set(news.slice(n).map((row) => fieldText(is, row, identity)));
    const partners = new Map(olds.slice(n).map((row) => [fieldText(was, row, identity), row]));
    for (const [text, row] of partners) if (!remaining.has(text)) visit('DELETE', was, row);
    for (const row of news.slice(n)) {
      const partner = partners.get(fieldText(is, row, identity));
      if (partner === undefined) visit('INSERT', is, row);
      else if (!this.sameRow(was, partner, is, row)) visit('UPDATE', is, row, was, partner);
    }
  }

  private sameRow(was: DataView, old: number, is: DataView, row: number): boolean {
    const { fields } = this;
    for (let i = 0; i < fields.length; i += 2) if (!sameField(was, old, fields[i], is, row, fields[i + 1])) return false;
    return true;
  }
}
