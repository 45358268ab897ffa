import { SteadywireError } from '@steadywire/errors';

/** Which way bytes travel through the proxy. */
export type Direction = 'toBroker' | 'toClient';

/** What is wrong with one direction of a link. */
export interface Condition {
  readonly held: boolean;
  readonly dropping: boolean;
  readonly bytesPerSecond: number;
  readonly maxPieceSize: number;
}

export const HEALTHY: Condition = {
  held: false,
  dropping: false,
  bytesPerSecond: Number.POSITIVE_INFINITY,
  maxPieceSize: Number.POSITIVE_INFINITY,
};

function atLeastOne(name: string, value: number): number {
  if (value >= 1) return Math.floor(value);
  throw new SteadywireError('INVALID_ARGUMENT', `${name} must be at least 1, not ${value}`);
}

/** The lasting faults. Each applies to both directions unless one is named, and stays until `heal()`. */
export abstract class Faults {
  /** Discards whole frames, so the stream still makes sense after `heal()`. A close gets through. */
  drop(direction?: Direction): void {
    this.change({ dropping: true }, direction);
  }

  /** Stops reading, so that nothing is lost and the sender's socket fills. A close is held too. */
  hold(direction?: Direction): void {
    this.change({ held: true }, direction);
  }

  /** Passes on what was held, in order. */
  release(direction?: Direction): void {
    this.change({ held: false }, direction);
  }

  /** Goes silent without closing, like a dead network: holds both directions. */
  mute(): void {
    this.hold();
  }

  /** Limits the rate, slowing the sender down. */
  throttle(bytesPerSecond: number, direction?: Direction): void {
    this.change({ bytesPerSecond: atLeastOne('bytesPerSecond', bytesPerSecond) }, direction);
  }

  /** Writes in pieces whose sizes cycle from 1 to `maxPieceSize` bytes, so that frames break at odd places. */
  split(maxPieceSize: number = 13, direction?: Direction): void {
    this.change({ maxPieceSize: atLeastOne('maxPieceSize', maxPieceSize) }, direction);
  }

  /** Ends every lasting fault. */
  heal(): void {
    this.change(HEALTHY);
  }

  protected change(changes: Partial<Condition>, direction?: Direction): void {
    if (direction !== 'toClient') this.apply(changes, 'toBroker');
    if (direction !== 'toBroker') this.apply(changes, 'toClient');
  }

  protected abstract apply(changes: Partial<Condition>, direction: Direction): void;
}
