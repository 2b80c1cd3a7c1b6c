import { LookstageError } from '../rows/errors.js';
import { BYTES_PER_PROBE, type Stripe, promote, residentBytes } from '../store/residency.js';
import type { ScratchFiles } from '../store/scratch-file.js';
import type { SegmentHandle } from '../store/segment.js';

/** What a job lends to its caches. */
export interface Workspace {
  scratch: ScratchFiles;
  /** Bytes for one piece of work that can spill, such as building a segment. */
  memory: number;
  /** Bytes still free for holding caches in memory. */
  room: number;
  /** Spreads the reading over the job's threads. */
  readStripes(stripes: Stripe[]): Promise<void>;
  signal?: AbortSignal;
}

export interface MemoryRules {
  memory?: number;
  overflow?: string;
}

const megabytes = (bytes: number): string => `${Math.ceil(bytes / 1e6)}MB`;

/** A cache's open segments, which move into memory once enough probes are coming. Calling thread only. */
export class Segments {
  /** A new array whenever more is resident, so that plans made from it can be told apart. */
  handles: SegmentHandle[];
  private readonly workspace: Workspace;
  private taken: number;
  private warming: Promise<void> = Promise.resolve();

  constructor(handles: SegmentHandle[], workspace: Workspace) {
    this.handles = handles;
    this.workspace = workspace;
    this.taken = residentBytes(handles);
    workspace.room -= this.taken;
  }

  get bytes(): number {
    return this.handles.reduce((sum, { info }) => sum + info.recordBytes + info.indexBytes, 0);
  }

  /** From so many rows on, reading the whole cache once costs less than a page of index and a page of records for each. */
  get rowsWorthSweeping(): number {
    return this.bytes / (2 * BYTES_PER_PROBE);
  }

  /** Whether all of it is in memory, or could be. */
  fits(limit = Infinity): boolean {
    return this.bytes <= Math.max(this.taken, this.roomUnder(limit));
  }

  /** Applies `--overflow fail`. */
  checkFits(name: string, { memory = Infinity, overflow }: MemoryRules): void {
    const room = this.roomUnder(memory);
    if (overflow !== 'fail' || this.bytes <= room) return;
    const sizes = `needs ${megabytes(this.bytes)}, and --memory leaves it ${megabytes(Math.max(room, 0))}`;
    throw new LookstageError('DATA', `the cache of ${name} ${sizes}; raise --memory, or drop --overflow fail to page it from disk.`);
  }

  /** Prepares for `probes` probes in all. `limit` bounds this cache's memory. */
  warm(probes: number, limit = Infinity, inOrder = false): Promise<void> {
    return (this.warming = this.warming.then(async () => {
      const { handles, stripes, bytes } = promote(this.handles, probes, Math.min(this.workspace.room, limit - this.taken), inOrder);
      if (stripes.length === 0) return;
      this.taken += bytes;
      this.workspace.room -= bytes;
      await this.workspace.readStripes(stripes);
      this.handles = handles;
    }));
  }

  /** Gives the memory back to the job. Files are closed by whoever opened them. */
  release(): void {
    this.workspace.room += this.taken;
    this.taken = 0;
  }

  roomUnder(limit: number): number {
    return Math.min(limit, this.workspace.room + this.taken);
  }
}
