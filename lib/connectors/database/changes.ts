// Collects a load's changes in staging tables, and applies them with a few set-based statements.
import type { Batch } from '../../rows/batch.js';
import { LookstageError, printable, shown } from '../../rows/errors.js';
import type { Column, ValueFormat } from '../../rows/schema.js';
import type { Field, Value } from './dialect.js';
import type { Table, Workspace, Writer } from './table.js';

/** `fields[i]` takes `columns[i]`; `identity` and `key` are positions in both. */
export interface Shape {
  columns: Column[];
  fields: Field[];
  identity: number[];
  key: number[];
  format?: ValueFormat;
  sameKey: (a: string, b: string) => boolean;
}

interface Stage {
  name: string;
  write: Writer;
  /** Which parts of the identity are null, as in "010", for every way that occurs. No database joins quickly on "equal or both null". */
  nulls: Set<string>;
}

export class Changes {
  private upserts?: Stage;
  private deletes?: Stage;
  private readonly identity: Field[];

  constructor(
    private readonly workspace: Workspace,
    private readonly table: Table,
    private readonly shape: Shape,
  ) {
    this.identity = shape.identity.map((i) => shape.fields[i]);
  }

  async upsert(batch: Batch): Promise<void> {
    const { columns, fields, identity, key } = this.shape;
    this.upserts ??= await this.stage(columns, fields, key);
    await add(this.upserts, batch, identity);
  }

  async delete(batch: Batch): Promise<void> {
    const { columns, identity } = this.shape;
    this.deletes ??= await this.stage(
      identity.map((i) => columns[i]),
      this.identity,
      [],
    );
    await add(
      this.deletes,
      batch,
      identity.map((_, i) => i),
    );
  }

  async apply(replacing: boolean): Promise<void> {
    const { dialect } = this.workspace;
    const { upserts, deletes } = this;
    const stages = [upserts, deletes].filter((stage) => stage !== undefined);
    if (dialect.analyze) for (const stage of stages) await this.run(dialect.analyze(stage.name, this.table.list(this.identity)));
    if (replacing) await this.run(`DELETE FROM ${this.table.quoted}`);
    if (deletes) for (const nulls of deletes.nulls) await this.run(this.deletion(deletes.name, nulls));
    if (upserts) {
      await this.refuseMergedKeys(upserts.name);
      if (!replacing) for (const nulls of upserts.nulls) await this.update(upserts.name, nulls);
      for (const nulls of upserts.nulls) {
        const absent = `NOT EXISTS (SELECT 1 FROM ${this.table.quoted} AS t WHERE ${this.matching(nulls)})`;
        await this.table.insertFrom(this.shape.fields, `FROM ${upserts.name} AS s WHERE ${this.having('s', nulls)} AND ${absent}`);
      }
    }
    for (const stage of stages) await this.run(dialect.dropTemporary(stage.name));
  }

  private async stage(columns: Column[], fields: Field[], key: number[]): Promise<Stage> {
    const name = await this.table.stage(fields);
    return { name, write: this.table.writer(name, columns, fields, { key, format: this.shape.format }), nulls: new Set() };
  }

  private deletion(stage: string, nulls: string): string {
    const { quoted } = this.table;
    const staged = this.having('s', nulls);
    // MySQL wants a default database for the alias of a table that it deletes from.
    if (this.workspace.dialect.joinedWrites) {
      return `DELETE ${quoted} FROM ${quoted} JOIN ${stage} AS s ON ${this.matching(nulls, quoted)} WHERE ${staged}`;
    }
    const given = this.identity.filter((_, i) => nulls[i] === '0');
    const among = `(${this.table.list(given, 't.')}) IN (SELECT ${this.table.list(given, 's.')} FROM ${stage} AS s WHERE ${staged})`;
    return `DELETE FROM ${quoted} AS t WHERE ${this.having('t', nulls)}${given.length > 0 ? ` AND ${among}` : ''}`;
  }

  private async update(stage: string, nulls: string): Promise<void> {
    const { quote, joinedWrites } = this.workspace.dialect;
    const names = this.shape.fields.filter((field) => !this.identity.includes(field)).map((field) => quote(field.name));
    if (names.length === 0) return;
    const assignments = names.map((name) => `${joinedWrites ? 't.' : ''}${name} = s.${name}`).join(', ');
    const body = joinedWrites ? `, ${stage} AS s SET ${assignments}` : ` SET ${assignments} FROM ${stage} AS s`;
    await this.run(`UPDATE ${this.table.quoted} AS t${body} WHERE ${this.having('s', nulls)} AND ${this.matching(nulls)}`);
  }

  /** Groups the table's keys with the new ones under the table's own collation, and looks for a group with two spellings. */
  private async refuseMergedKeys(stage: string): Promise<void> {
    const { quote, exact } = this.workspace.dialect;
    const { fields, key, identity, sameKey } = this.shape;
    const parts = key.map((i) => fields[i]);
    const list = this.table.list(parts);
    for (const field of parts.filter((part) => part.loose)) {
      const [least, greatest] = ['MIN', 'MAX'].map((pick) => `${pick}(${exact(quote(field.name))})`);
      const keys = `SELECT ${list}, 0 AS lookstage_new FROM ${this.table.quoted} UNION ALL SELECT ${list}, 1 FROM ${stage}`;
      const groups = `FROM (${keys}) AS k GROUP BY ${list} HAVING MAX(lookstage_new) = 1 AND ${least} <> ${greatest}`;
      // Where the key identifies the row, a new spelling has to come with a delete of the old one, which has been applied.
      const tolerated = !identity.includes(fields.indexOf(field));
      for (const [a, b] of await this.run(`SELECT ${least}, ${greatest} ${groups}`)) {
        if (tolerated && sameKey(a ?? '', b ?? '')) continue;
        throw new LookstageError(
          'DATA',
          `Column ${shown(field.name)} of ${printable(this.table.label)} takes the keys ${shown(a)} and ` +
            `${shown(b)} for one; give it a binary collation, or match keys as it does with --ignore-case or --trim.`,
        );
      }
    }
  }

  /** Holds for the rows of `alias` whose identity is null in just these places. */
  private having(alias: string, nulls: string): string {
    const { quote } = this.workspace.dialect;
    return this.identity.map((field, i) => `${alias}.${quote(field.name)} IS ${nulls[i] === '1' ? 'NULL' : 'NOT NULL'}`).join(' AND ');
  }

  /** Holds where a row of the table has the identity of the staged row s, which is null in these places. */
  private matching(nulls: string, alias = 't'): string {
    const names = this.identity.map((field) => this.workspace.dialect.quote(field.name));
    return names.map((name, i) => (nulls[i] === '1' ? `${alias}.${name} IS NULL` : `${alias}.${name} = s.${name}`)).join(' AND ');
  }

  private run(sql: string): Promise<Value[][]> {
    return this.workspace.connection.run([sql]);
  }
}

async function add(stage: Stage, batch: Batch, identity: number[]): Promise<void> {
  for (let row = 0; row < batch.rows; row++) {
    let nulls = '';
    for (const column of identity) nulls += batch.start(row, column) === batch.end(row, column) ? '1' : '0';
    stage.nulls.add(nulls);
  }
  await stage.write(batch);
}
