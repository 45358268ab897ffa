import { FILE_HEADER_BYTES } from './format.ts';
import { ADD_BYTES, REMOVE_BYTES } from './record-builder.ts';
import type { StoredMessage } from './store.ts';

const FILE_NAME = /^(\d{10})-(\d{10})\.journal$/;

/** A message's handle in the journal. A backlog has millions, so every field counts. */
export interface Entry extends StoredMessage {
  owners: readonly string[];
  /** Where its checksum and bytes lie in its segment. */
  offset: number;
}

/** The numbers of the files that a file stands for. They differ once compaction has merged several. */
export interface Span {
  readonly first: number;
  readonly last: number;
}

/** The name of a span's file. */
export function fileNameOf({ first, last }: Span): string {
  return `${String(first).padStart(10, '0')}-${String(last).padStart(10, '0')}.journal`;
}

/** The span that a file's name states, if it is a journal file. */
export function spanOf(fileName: string): Span | undefined {
  const match = FILE_NAME.exec(fileName);
  return match ? { first: Number(match[1]), last: Number(match[2]) } : undefined;
}

/** What is known of one journal file: enough to rewrite it without parsing it again. */
export class Segment implements Span {
  readonly first: number;
  readonly last: number;
  /** Its messages have ids from this one up to the next segment's. */
  readonly firstId: number;
  /** The length of its synced records. */
  size = FILE_HEADER_BYTES;
  /** Whether the last of them is a seal. */
  isSealed = false;
  /** Every message in the file, held or not, by rising id. */
  readonly entries: Entry[] = [];
  /** The room that the held ones take. */
  heldBytes = 0;
  /** The ids of messages that lose an owner here, and still have it in an earlier file. */
  removals: number[] = [];
  /** The owners that have a message or a record here. */
  readonly owners = new Set<string>();
  readonly declared = new Set<string>();
  readonly dropped = new Set<string>();
  #rewrittenWeight: number | undefined;

  constructor({ first, last }: Span, firstId: number) {
    this.first = first;
    this.last = last;
    this.firstId = firstId;
  }

  /** Roughly the size that rewriting the file would leave. */
  get neededBytes(): number {
    if (this.#rewrittenWeight === undefined) return this.#weight;
    return this.#rewrittenWeight === 0 ? this.size : (this.size * this.#weight) / this.#rewrittenWeight;
  }

  get #weight(): number {
    return this.heldBytes + this.removals.length * REMOVE_BYTES;
  }

  /** Notes that all of the file is needed now, so that it is not rewritten again for nothing. */
  markRewritten(): void {
    this.#rewrittenWeight = this.#weight;
  }

  add(entry: Entry): void {
    if (entry.owners !== this.entries.at(-1)?.owners) for (const owner of entry.owners) this.owners.add(owner);
    this.entries.push(entry);
    this.heldBytes += ADD_BYTES + entry.size;
  }

  declare(owner: string): void {
    this.owners.add(owner);
    this.declared.add(owner);
  }

  /** Notes that a message has lost its last owner. */
  release(entry: Entry): void {
    this.heldBytes -= ADD_BYTES + entry.size;
  }

  find(id: number): Entry | undefined {
    const { entries } = this;
    // Ids have no gaps until the file is rewritten.
    const direct = entries[id - this.firstId];
    if (direct?.id === id) return direct;
    const entry = lastUpTo(entries, id, (candidate: Entry) => candidate.id);
    return entry?.id === id ? entry : undefined;
  }
}

/** Binary search for the last item whose key is at most `limit`. */
export function lastUpTo<T>(sorted: readonly T[], limit: number, keyOf: (item: T) => number): T | undefined {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keyOf(sorted[middle] as T) <= limit) low = middle + 1;
    else high = middle;
  }
  return sorted[low - 1];
}
