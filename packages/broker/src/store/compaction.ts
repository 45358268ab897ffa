// Compaction replaces a run of neighbouring, finished files by one that holds only what is still needed of them.
// Nothing changes its place in the journal's order, so recovery needs to know nothing about it.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { BodyReader } from './body-reader.ts';
import type { Catalog } from './catalog.ts';
import { publish } from './files.ts';
import { encodeFileHeader, encodeSeal, FILE_HEADER_BYTES } from './format.ts';
import { RecordBuilder } from './record-builder.ts';
import { type Entry, fileNameOf, Segment } from './segment.ts';

/** The sum of something over segments. */
export function total(segments: readonly Segment[], key: 'size' | 'neededBytes'): number {
  return segments.reduce((sum: number, segment: Segment) => sum + segment[key], 0);
}

/**
 * The files to compact next, if any. A file that is nearly all garbage is always worth it. One that is half garbage
 * is copied only when space is wanted, since a backlog that drains in order soon empties it for nothing.
 * `room` is given when the disk is full, and is the most that may be written.
 */
export function chooseRun({ segments }: Catalog, segmentBytes: number, room?: number): Segment[] {
  const finished = segments.slice(0, -1);
  const wasteful = total(finished, 'size') > 2 * (total(finished, 'neededBytes') + segmentBytes);
  const share = room !== undefined || wasteful ? 1 / 2 : 1 / 16;
  const isSparse = ({ neededBytes, size }: Segment): boolean => neededBytes <= size * share;
  const seed = finished.find((segment: Segment) => isSparse(segment) && segment.neededBytes < (room ?? Infinity));
  if (!seed) return [];

  // Small neighbours come along, or each lingering message would end up with a file of its own.
  let budget = Math.min(segmentBytes / 2, room ?? Infinity) - seed.neededBytes;
  const joins = (segment: Segment | undefined): boolean => {
    if (!segment || segment.neededBytes > budget) return false;
    if (!isSparse(segment) && segment.neededBytes > segmentBytes / 16) return false;
    budget -= segment.neededBytes;
    return true;
  };
  let start = finished.indexOf(seed);
  let end = start + 1;
  while (joins(finished[start - 1])) start--;
  while (joins(finished[end])) end++;
  return finished.slice(start, end);
}

/** Carries over the removals and drops that an earlier file would otherwise undo. */
function carryRemovals(catalog: Catalog, run: readonly Segment[], merged: Segment, record: RecordBuilder): void {
  const earlier = catalog.segments.filter(({ last }: Segment) => last < merged.first);
  for (const owner of new Set(run.flatMap(({ dropped }: Segment) => [...dropped]))) {
    if (!earlier.some(({ owners }: Segment) => owners.has(owner))) continue;
    record.drop(owner);
    merged.dropped.add(owner);
  }
  for (const id of new Set(run.flatMap(({ removals }: Segment) => removals))) {
    const entry = id < merged.firstId ? catalog.segmentOf(id)?.find(id) : undefined;
    if (!entry) continue;
    record.keep(id, entry.owners);
    merged.removals.push(id);
  }
}

function carryRecords(catalog: Catalog, run: readonly Segment[], merged: Segment, record: RecordBuilder): void {
  for (const owner of new Set(run.flatMap(({ declared }: Segment) => [...declared]))) {
    const bytes = catalog.declared.get(owner);
    if (!bytes) continue;
    record.declare(owner, bytes);
    merged.declare(owner);
  }
  for (const [producerId, { sequence, file }] of catalog.sequences) {
    if (file >= merged.first && file <= merged.last) record.sequence(producerId, sequence);
  }
}

/** Replaces a run of files. No write may be under way. */
export async function compact(directory: string, catalog: Catalog, bodies: BodyReader, run: Segment[]): Promise<void> {
  const { first, firstId } = run[0] as Segment;
  const merged = new Segment({ first, last: (run.at(-1) as Segment).last }, firstId);
  const builder = new RecordBuilder(FILE_HEADER_BYTES, Math.ceil(total(run, 'neededBytes')));
  carryRemovals(catalog, run, merged, builder);
  carryRecords(catalog, run, merged, builder);
  const offsets: number[] = [];
  for (const segment of run) {
    for (const entry of segment.entries) {
      if (entry.owners.length === 0) continue;
      offsets.push(builder.add(entry.id, entry, bodies.read(segment, entry)));
      merged.add(entry);
    }
  }
  const record = builder.finish();
  const parts = [encodeFileHeader(firstId), record, encodeSeal(FILE_HEADER_BYTES + record.length)];
  merged.size = parts.reduce((sum: number, part: Buffer) => sum + part.length, 0);
  merged.markRewritten();

  await publish(directory, fileNameOf(merged), parts, () => {
    merged.entries.forEach((entry: Entry, index: number) => {
      entry.offset = offsets[index] as number;
    });
    catalog.segments.splice(catalog.segments.indexOf(run[0] as Segment), run.length, merged);
    bodies.forget();
  });

  // The new file has its messages' present owners, so later removals of them have done their work.
  const later = catalog.segments.filter((segment: Segment) => segment.first > merged.last);
  const endId = (later[0] as Segment).firstId;
  for (const segment of later) segment.removals = segment.removals.filter((id: number) => id < firstId || id >= endId);
  if (run.length > 1) for (const segment of run) await rm(join(directory, fileNameOf(segment)));
}
