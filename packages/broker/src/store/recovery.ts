import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '@steadywire/errors';
import { readInto } from './body-reader.ts';
import { Catalog } from './catalog.ts';
import { damaged, storeFailed } from './errors.ts';
import { DRAFT } from './files.ts';
import { decodeFileHeader, recordAt } from './format.ts';
import { fileNameOf, Segment, type Span, spanOf } from './segment.ts';

const KAHADB_FILE = /^db(\.data|\.redo|\.free|-\d+\.log)$/;

/** What was found in a directory. */
export interface Recovered {
  readonly catalog: Catalog;
  /** The names of files that a crash left behind, and that hold nothing needed. */
  readonly leftovers: readonly string[];
}

/** Throws if the directory is one of ActiveMQ's own stores. */
export async function refuseKahaDb(directory: string): Promise<void> {
  const name = (await readdir(directory)).find((candidate: string) => KAHADB_FILE.test(candidate));
  if (name === undefined) return;
  throw storeFailed(
    `${directory} holds a KahaDB store (${name}), which this broker cannot read. Give it a directory of its own`,
  );
}

/** Applies a file's records, up to a torn one, which only the newest file may have. */
function replay(catalog: Catalog, span: Span, path: string, file: Buffer, isNewest: boolean): void {
  const segment = new Segment(span, decodeFileHeader(path, file));
  if (segment.firstId < catalog.nextId) throw damaged(path, 0, 'it does not follow from the file before it');
  catalog.begin(segment);
  while (segment.size < file.length) {
    const record = recordAt(path, file, segment.size);
    if (!record) break;
    try {
      catalog.apply(record);
    } catch (error) {
      throw damaged(path, segment.size, messageOf(error));
    }
  }
  const isFinished = segment.isSealed && segment.size === file.length;
  if (!isNewest && !isFinished) throw damaged(path, segment.size, 'it does not end as a finished file does');
}

/**
 * Reads and checks a whole journal, and changes nothing. It cannot detect damage to the last record after a crash, the
 * loss of the newest file or its end, or an older file cut exactly where the broker once stopped.
 */
export async function recover(directory: string): Promise<Recovered> {
  const names = await readdir(directory);
  const spans = names.flatMap((name: string) => spanOf(name) ?? []);
  // A merged file comes before the files that it replaces.
  spans.sort((a: Span, b: Span) => a.first - b.first || b.last - a.last);
  const newest = spans.reduce((most: number, { last }: Span) => Math.max(most, last), 0);

  const catalog = new Catalog();
  const leftovers: string[] = names.filter((name: string) => name === DRAFT);
  let buffer = Buffer.alloc(0);
  for (const span of spans) {
    const expected = (catalog.active?.last ?? 0) + 1;
    if (span.last < expected) {
      leftovers.push(fileNameOf(span));
      continue;
    }
    if (span.first !== expected) throw storeFailed(`The journal in ${directory} lacks its file number ${expected}`);
    const path = join(directory, fileNameOf(span));
    const { size } = await stat(path);
    // With a margin, since the files differ a little in size.
    if (size > buffer.length) buffer = Buffer.allocUnsafe(Math.ceil(size * 1.25));
    const length = readInto(buffer.subarray(0, size), path, 0);
    replay(catalog, span, path, buffer.subarray(0, length), span.last === newest);
  }
  return { catalog, leftovers };
}
