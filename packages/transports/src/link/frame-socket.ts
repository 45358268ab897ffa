import { connect, type Socket, type TcpNetConnectOpts } from 'node:net';

const SLAB_SIZE = 64 * 1024;
/** Enough to learn the size of the next frame, with little to copy if that one is large too. */
const PEEK_SIZE = 1024;

export interface GapReader {
  /** Set by whoever decodes the chunks: where the next bytes belong, if that is known. */
  findGap?: () => Buffer | undefined;
}

/**
 * Opens a TCP socket that reads a large frame straight into the frame's own buffer. An ordinary one would allocate
 * each byte a second time, and every buffer brings the next garbage collection nearer.
 */
export function connectFrameSocket(options: TcpNetConnectOpts): Socket & GapReader {
  // The part that no chunk has used yet. Chunks are never overwritten, since frames keep views of them.
  let slab = Buffer.alloc(0);
  let isInGap = false;

  function nextBuffer(): Buffer {
    const wasInGap = isInGap;
    // Chunks that still wait in the stream belong at the start of the gap.
    const gap = socket?.readableLength === 0 ? socket.findGap?.() : undefined;
    isInGap = gap !== undefined;
    if (gap) return gap;
    if (slab.length < PEEK_SIZE) slab = Buffer.allocUnsafe(SLAB_SIZE);
    return wasInGap ? slab.subarray(0, PEEK_SIZE) : slab;
  }

  function onRead(length: number, buffer: Uint8Array): boolean {
    if (!isInGap) slab = slab.subarray(length);
    return socket?.push(buffer.subarray(0, length)) === true;
  }

  // Node asks for the first buffer before `connect` returns.
  let socket: (Socket & GapReader) | undefined;
  socket = connect({ ...options, onread: { buffer: nextBuffer, callback: onRead } });
  return socket;
}
