import { misuse } from '../common/failure.ts';

const MAX_MEBIBYTES = 256;
const MAX_BATCH = 65_536;
const EMPTY_LINES = [Buffer.from('\n'), Buffer.from('\r\n')];

/**
 * Cuts a stream at each `separator` byte, and gives the pieces that each chunk completes. Each keeps its separator,
 * which the last may lack. With no separator, the whole stream is one piece, even if it is empty.
 */
export async function* split(chunks: AsyncIterable<Buffer>, separator: number | undefined): AsyncGenerator<Buffer[]> {
  let begun: Buffer[] = [];
  let begunSize = 0;
  for await (const chunk of chunks) {
    const pieces: Buffer[] = [];
    let start = 0;
    for (let end = endOf(chunk, separator, 0); end > 0; end = endOf(chunk, separator, start)) {
      const piece = chunk.subarray(start, end);
      pieces.push(begunSize > 0 ? Buffer.concat([...begun, piece]) : piece);
      begun = [];
      begunSize = 0;
      start = end;
    }
    if (start < chunk.length) begun.push(chunk.subarray(start));
    begunSize += chunk.length - start;
    yield pieces;
    if (begunSize > MAX_MEBIBYTES * 2 ** 20) throw misuse(`longer than the limit of ${MAX_MEBIBYTES} MiB`);
  }
  if (begunSize > 0 || separator === undefined) yield [Buffer.concat(begun)];
}

function endOf(chunk: Buffer, separator: number | undefined, start: number): number {
  return separator === undefined ? 0 : chunk.indexOf(separator, start) + 1;
}

/** The same text in UTF-8. */
export async function* transcode(chunks: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
  yield Buffer.from(decoder.decode());
}

/** Holds empty lines back until another line follows, so that those which an editor left at the end count for nothing. */
export async function* withoutEmptyEnd(batches: AsyncIterable<Buffer[]>): AsyncGenerator<Buffer[]> {
  let held = 0;
  for await (const lines of batches) {
    const end = lines.findLastIndex((line) => !EMPTY_LINES.some((empty) => empty.equals(line))) + 1;
    while (end > 0 && held > 0) {
      const count = Math.min(held, MAX_BATCH);
      yield Array(count).fill(EMPTY_LINES[0]);
      held -= count;
    }
    held += lines.length - end;
    yield lines.slice(0, end);
  }
}
