import type { Socket } from 'node:net';
import { finished } from 'node:stream/promises';
import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Condition } from './faults.ts';
import { splitFrames } from './frame-splitter.ts';

/** What becomes of a frame. `cut` cuts the link just before it, and `forward-then-cut` just after. */
export type Verdict = 'forward' | 'drop' | 'cut' | 'forward-then-cut';

/** What a relay needs from its link. */
export interface RelayOwner {
  inspect(frame: Buffer): Promise<Verdict | undefined>;
  cut(): void;
}

const THROTTLE_STEPS_PER_SECOND = 50;

/** Closes with a TCP reset, which Node cannot send once a polite close has begun. */
export function reset(socket: Socket): void {
  if (socket.destroyed || socket.connecting || socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}

/** One direction of a link. It reads only as fast as it can write. */
export class Relay {
  readonly #source: Socket;
  readonly #sink: Socket;
  readonly #owner: RelayOwner;
  #condition: Condition;
  #isCut = false;
  #pieceCount = 0;
  #pendingPause = 0;
  #wake: (() => void) | undefined;

  constructor(source: Socket, sink: Socket, condition: Condition, owner: RelayOwner) {
    this.#source = source;
    this.#sink = sink;
    this.#condition = condition;
    this.#owner = owner;
    this.#run();
  }

  change(changes: Partial<Condition>): void {
    this.#condition = { ...this.#condition, ...changes };
    this.#wake?.();
  }

  /** Passes nothing more on, not even a close. What the source still sends is read and discarded. */
  cut(): void {
    this.#isCut = true;
    this.#sink.uncork();
    this.#wake?.();
  }

  async #run(): Promise<void> {
    try {
      for await (const { bytes, isFrame } of splitFrames(this.#source.iterator({ destroyOnReturn: false }))) {
        if (!(await this.#isOpen())) continue;
        const verdict = isFrame ? await this.#owner.inspect(bytes) : 'forward';
        const isLast = verdict === 'forward-then-cut';
        if (verdict !== 'drop' && verdict !== 'cut') await this.#forward(bytes, isLast);
        if (verdict === 'cut' || isLast) this.#owner.cut();
      }
      if (await this.#isOpen()) this.#sink.end();
      else this.#source.end();
      await finished(this.#source);
    } catch {
      // The source was reset, so pass that on.
      if (await this.#isOpen()) reset(this.#sink);
    }
  }

  /** Waits until any `hold()` has ended. False if the relay has been cut. */
  async #isOpen(): Promise<boolean> {
    while (this.#condition.held && !this.#isCut) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    return !this.#isCut;
  }

  async #forward(bytes: Buffer, flush: boolean): Promise<void> {
    if (!(await this.#isOpen()) || this.#condition.dropping) return;
    for (let start = 0; start < bytes.length && (await this.#isOpen()); ) {
      const { bytesPerSecond, maxPieceSize } = this.#condition;
      const isSplit = Number.isFinite(maxPieceSize);
      const splitSize = isSplit ? 1 + (this.#pieceCount++ % maxPieceSize) : bytes.length;
      const size = Math.min(splitSize, Math.ceil(bytesPerSecond / THROTTLE_STEPS_PER_SECOND));
      const piece = bytes.subarray(start, start + size);
      start += piece.length;
      await this.#write(piece, flush);
      if (Number.isFinite(bytesPerSecond)) await this.#pace((1000 * piece.length) / bytesPerSecond);
      if (isSplit) await setImmediate();
    }
  }

  /** Timers cannot wait for under a millisecond, so short pauses add up first. */
  async #pace(pause: number): Promise<void> {
    this.#pendingPause += pause;
    if (this.#pendingPause < 1) return;
    const start = performance.now();
    await setTimeout(this.#pendingPause);
    this.#pendingPause -= performance.now() - start;
  }

  #write(piece: Buffer, flush: boolean): Promise<void> {
    const sink = this.#sink;
    if (!sink.writableCorked) {
      sink.cork();
      process.nextTick(() => sink.uncork());
    }
    return new Promise((resolve) => {
      const hasRoom = sink.write(piece, () => resolve());
      if (hasRoom && !flush) resolve();
    });
  }
}
