import { Reader } from '@steadywire/openwire';
import { RECORD_HEADER_BYTES } from './format.ts';
import { Tag } from './record-builder.ts';
import { type Entry, lastUpTo, type Segment } from './segment.ts';
import { HighestSequences } from './sequences.ts';

const NOBODY: readonly string[] = [];

function readBlock(reader: Reader): Buffer {
  return reader.bytes(reader.int32());
}

function readName(reader: Reader): string {
  return JSON.parse(readBlock(reader).toString());
}

/** The journal's state in memory. Only synced records change it, by the same code when writing and when recovering. */
export class Catalog {
  /** Oldest first. The last one is being appended to. */
  readonly segments: Segment[] = [];
  readonly declared = new Map<string, Uint8Array>();
  readonly sequences = new HighestSequences();
  /** The total size of the messages held. */
  bytes = 0;
  nextId = 1;
  /** The last segment's lists of owners by their encoding, so that its messages share them. */
  readonly #ownerLists = new Map<string, readonly string[]>();

  /** The segment that is being appended to, unless the journal has no file yet. */
  get active(): Segment | undefined {
    return this.segments.at(-1);
  }

  begin(segment: Segment): void {
    this.segments.push(segment);
    this.nextId = segment.firstId;
    this.#ownerLists.clear();
  }

  /** The segment whose range of ids includes this one. */
  segmentOf(id: number): Segment | undefined {
    return lastUpTo(this.segments, id, (segment: Segment) => segment.firstId);
  }

  *held(): Iterable<Entry> {
    for (const { entries } of this.segments) {
      for (const entry of entries) if (entry.owners.length > 0) yield entry;
    }
  }

  /** Takes in the record that has been appended to the active segment, and returns its new messages. */
  apply(record: Buffer): Entry[] {
    const segment = this.active as Segment;
    const reader = new Reader(record, RECORD_HEADER_BYTES);
    const added: Entry[] = [];
    let owners = NOBODY;
    while (reader.remaining > 0) {
      const tag = reader.uint8();
      if (tag === Tag.owners) owners = this.#ownerList(readBlock(reader).toString());
      else if (tag === Tag.add) added.push(this.#add(segment, reader, owners));
      else if (tag === Tag.remove || tag === Tag.keep) this.#narrow(segment, reader.int64(), owners, tag === Tag.keep);
      else if (tag === Tag.declare) this.#declare(segment, readName(reader), readBlock(reader));
      else if (tag === Tag.drop) this.#drop(segment, readName(reader));
      else if (tag === Tag.sequence) this.sequences.raise(readName(reader), reader.int64(), segment.first);
      else throw new RangeError(`unknown entry ${tag}`);
    }
    segment.size += record.length;
    segment.isSealed = record.length === RECORD_HEADER_BYTES;
    return added;
  }

  #ownerList(json: string): readonly string[] {
    let owners = this.#ownerLists.get(json);
    if (!owners) {
      owners = JSON.parse(json) as string[];
      this.#ownerLists.set(json, owners);
    }
    return owners;
  }

  #add(segment: Segment, reader: Reader, owners: readonly string[]): Entry {
    const id = reader.int64();
    const priority = reader.uint8();
    const expiresAt = reader.int64();
    const deliverAt = reader.int64();
    const size = reader.int32();
    const entry = { id, owners, priority, expiresAt, deliverAt, size, offset: segment.size + reader.skip(4 + size) };
    this.nextId = id + 1;
    if (owners.length > 0) {
      segment.add(entry);
      this.bytes += size;
    }
    return entry;
  }

  /** Keeps, of a message's owners, only the listed ones, or only the others. */
  #narrow(active: Segment, id: number, listed: readonly string[], keepListed: boolean): void {
    const home = this.segmentOf(id);
    const entry = home?.find(id);
    if (!home || !entry) return;
    const left = entry.owners.filter((owner: string) => listed.includes(owner) === keepListed);
    if (home !== active) active.removals.push(id);
    this.#setOwners(home, entry, left);
  }

  #setOwners(home: Segment, entry: Entry, owners: readonly string[]): void {
    if (owners.length === entry.owners.length) return;
    entry.owners = owners.length > 0 ? owners : NOBODY;
    if (owners.length > 0) return;
    home.release(entry);
    this.bytes -= entry.size;
  }

  #declare(active: Segment, owner: string, bytes: Buffer): void {
    this.declared.set(owner, Buffer.from(bytes));
    active.declare(owner);
  }

  #drop(active: Segment, owner: string): void {
    this.declared.delete(owner);
    active.dropped.add(owner);
    for (const segment of this.segments) {
      if (!segment.owners.has(owner)) continue;
      for (const entry of segment.entries) {
        if (!entry.owners.includes(owner)) continue;
        const left = entry.owners.filter((other: string) => other !== owner);
        this.#setOwners(segment, entry, left);
      }
    }
  }
}
