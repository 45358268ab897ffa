import Denque from 'denque';
import type { Space } from '../custody/space.ts';
import { startTimer } from '../timers.ts';

/** A send, or a command that must not overtake one. */
export interface Step {
  /** It stays behind every parked step that shares one of these. */
  readonly keys: readonly string[];
  readonly size: number;
  /** Does the work, or else tells until when it will wait for room: a time, or Infinity. It does not throw. */
  attempt(): number | undefined;
}

interface Lane {
  readonly keys: Set<string>;
  readonly steps: Denque<Step>;
}

/** One client's sends that wait for room, in order, while its other commands go on. */
export class Parking {
  /** The size of everything that waits. */
  bytes = 0;
  readonly #space: Space;
  readonly #onProgress: () => void;
  readonly #lanes = new Set<Lane>();
  readonly #byKey = new Map<string, Lane>();
  #timer: NodeJS.Timeout | undefined;
  #deadline = Number.POSITIVE_INFINITY;

  constructor(space: Space, onProgress: () => void) {
    this.#space = space;
    this.#onProgress = onProgress;
  }

  get isEmpty(): boolean {
    return this.#lanes.size === 0;
  }

  /** Takes a step now if it can, and otherwise as soon as it can. */
  run(step: Step): void {
    const ahead = new Set(step.keys.flatMap((key) => this.#byKey.get(key) ?? []));
    const deadline = ahead.size > 0 ? Number.POSITIVE_INFINITY : step.attempt();
    if (deadline === undefined) return;
    const [lane = { keys: new Set<string>(), steps: new Denque<Step>() }, ...others] = ahead;
    this.#lanes.add(lane);
    for (const other of others) {
      this.#lanes.delete(other);
      this.#join(lane, other.keys, other.steps.toArray());
    }
    this.#join(lane, step.keys, [step]);
    this.#count(step.size);
    this.#wait(deadline);
  }

  /** Drops what waits. None of it has been confirmed. */
  clear(): void {
    this.#lanes.clear();
    this.#byKey.clear();
    this.#count(-this.bytes);
    this.#space.cancel(this.#retry);
    clearTimeout(this.#timer);
  }

  #join(lane: Lane, keys: Iterable<string>, steps: readonly Step[]): void {
    for (const key of keys) {
      lane.keys.add(key);
      this.#byKey.set(key, lane);
    }
    for (const step of steps) lane.steps.push(step);
  }

  #count(size: number): void {
    this.bytes += size;
    this.#space.parked += size;
  }

  #wait(deadline: number): void {
    this.#space.whenFreed(this.#retry);
    if (deadline >= this.#deadline) return;
    this.#deadline = deadline;
    clearTimeout(this.#timer);
    this.#timer = startTimer(deadline - Date.now(), this.#retry);
  }

  readonly #retry = (): void => {
    clearTimeout(this.#timer);
    this.#deadline = Number.POSITIVE_INFINITY;
    for (const lane of this.#lanes) this.#advance(lane);
    this.#onProgress();
  };

  #advance(lane: Lane): void {
    for (let step = lane.steps.peekFront(); step; step = lane.steps.peekFront()) {
      const deadline = step.attempt();
      if (!this.#lanes.has(lane)) return;
      if (deadline !== undefined) {
        this.#wait(deadline);
        return;
      }
      lane.steps.shift();
      this.#count(-step.size);
    }
    this.#lanes.delete(lane);
    for (const key of lane.keys) this.#byKey.delete(key);
  }
}
