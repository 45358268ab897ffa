const SIZE_BYTES = 4;
/** Above the 100 MiB of ActiveMQ's stock configuration, and below what a TLS record or a line of text reads as. */
const MAX_FRAME_SIZE = 128 * 1024 * 1024;

/** A whole OpenWire frame, or bytes that are none. */
export interface Piece {
  readonly bytes: Buffer;
  readonly isFrame: boolean;
}

/** Regroups a stream into frames. From the first size that no frame can have, as in TLS, bytes pass as they come. */
export async function* splitFrames(chunks: AsyncIterable<Buffer>): AsyncGenerator<Piece> {
  let pending: Buffer[] = [];
  let pendingLength = 0;
  let wantedLength = SIZE_BYTES;
  let isOpenWire = true;
  for await (const chunk of chunks) {
    pending.push(chunk);
    pendingLength += chunk.length;
    if (isOpenWire && pendingLength < wantedLength) continue;

    let rest = Buffer.concat(pending);
    wantedLength = SIZE_BYTES;
    while (isOpenWire && rest.length >= SIZE_BYTES) {
      const size = rest.readInt32BE();
      isOpenWire = size > 0 && size <= MAX_FRAME_SIZE;
      wantedLength = SIZE_BYTES + size;
      if (!isOpenWire || rest.length < wantedLength) break;
      yield { bytes: rest.subarray(0, wantedLength), isFrame: true };
      rest = rest.subarray(wantedLength);
      wantedLength = SIZE_BYTES;
    }
    if (!isOpenWire) yield { bytes: rest, isFrame: false };
    pending = isOpenWire ? [rest] : [];
    pendingLength = isOpenWire ? rest.length : 0;
  }
  if (pendingLength > 0) yield { bytes: Buffer.concat(pending), isFrame: false };
}
