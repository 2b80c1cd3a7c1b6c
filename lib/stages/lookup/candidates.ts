import { ByteBuffer, type Memory } from '../../rows/bytes.js';
import type { Keys } from '../../rows/keys.js';
import { payloadOf } from '../../store/format.js';
import { rowEnd } from '../../store/stored-row.js';
import type { Table } from '../../store/table.js';
import type { FieldOrder } from './conditions.js';
import { sortedPositions } from './sorting.js';

/** The rows that a static cache lists under one key. A member of the list is known by its record's ref. */
export class Candidates {
  /** Holds the row of the last `row`. */
  memory: Memory;
  private readonly table: Table;
  private readonly keys: Keys;
  /** The entry of the table that is selected. */
  key = 0;
  private readonly held = new ByteBuffer();

  constructor(table: Table, keys: Keys) {
    this.table = table;
    this.keys = keys;
    this.memory = this.held;
  }

  /** Turns to key `i` of the last probe, which has a list. */
  select(i: number): void {
    this.key = i;
  }

  get length(): number {
    return this.table.listLength(this.key);
  }

  /** Member `n` of the list, or 0 where that belongs to another key with the same hash. */
  member(n: number): number {
    return this.table.listed(this.keys, this.key, n) ? this.table.ref(this.key) : 0;
  }

  /** All the key's members, in the order of the reference. */
  members(): Int32Array {
    const members = new Int32Array(this.length);
    let count = 0;
    for (let n = 0; n < members.length; n++) if ((members[count] = this.member(n)) !== 0) count++;
    return members.subarray(0, count);
  }

  /** The address of a member's row. It is good until the next call. */
  row(member: number): number {
    const { table, key: i } = this;
    const record = table.moveTo(i, member);
    const region = (this.memory = table.regions[table.region[i]]);
    return payloadOf(region.view, record);
  }

  roughly(members: Int32Array, order: FieldOrder): Float64Array {
    const values = new Float64Array(members.length);
    for (let k = 0; k < members.length; k++) {
      const row = this.row(members[k]);
      values[k] = order.roughly(this.memory, row);
    }
    return values;
  }

  /** Orders members `a` and `b`, which tie in `order.roughly`. */
  breakTie(order: FieldOrder, a: number, b: number): number {
    if (order.exact) return 0;
    const first = this.row(a);
    this.held.used = 0;
    this.held.append(this.memory.view, first, rowEnd(this.memory.view, first));
    const second = this.row(b);
    return order.breakTie(this.held, 0, this.memory, second);
  }

  /** Sorts members by the orders. Those that tie stay as they are. */
  sort(members: Int32Array, orders: readonly FieldOrder[]): Int32Array {
    if (orders.length === 0 || members.length < 2) return members;
    const rough = orders.map((order) => this.roughly(members, order));
    const compare = (a: number, b: number): number => {
      for (let k = 0; k < orders.length; k++) {
        const order = rough[k][a] === rough[k][b] ? this.breakTie(orders[k], members[a], members[b]) : rough[k][a] - rough[k][b];
        if (order !== 0) return order;
      }
      return 0;
    };
    return sortedPositions(rough[0], compare).map((position) => members[position]);
  }
}
