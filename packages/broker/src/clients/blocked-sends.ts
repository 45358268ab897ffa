import Denque from 'denque';
import type { SystemUsage } from '../messages/system-usage.ts';
import { startTimer } from '../timers.ts';

/** A send, or a command that must not overtake one. */
export interface BlockedCommand {
  /** It stays behind every blocked command that shares one of these keys. */
  readonly keys: readonly string[];
  readonly size: number;
  /** Processes the command, or else returns until when it may wait for space: a time, or Infinity. Never throws. */
  attempt(): number | undefined;
}

/** Blocked commands that share keys, and so must stay in order. */
interface WaitQueue {
  readonly keys: Set<string>;
  readonly commands: Denque<BlockedCommand>;
}

/** One connection's sends that flow control has blocked. They keep their order, while its other commands go on. */
export class BlockedSends {
  /** The size of everything that waits. */
  bytes = 0;
  readonly #systemUsage: SystemUsage;
  readonly #onProgress: () => void;
  readonly #queues = new Set<WaitQueue>();
  readonly #byKey = new Map<string, WaitQueue>();
  #timer: NodeJS.Timeout | undefined;
  #deadline = Number.POSITIVE_INFINITY;

  constructor(systemUsage: SystemUsage, onProgress: () => void) {
    this.#systemUsage = systemUsage;
    this.#onProgress = onProgress;
  }

  get isEmpty(): boolean {
    return this.#queues.size === 0;
  }

  /** Processes a command now if it can, and otherwise as soon as it can. */
  run(command: BlockedCommand): void {
    const ahead = new Set(command.keys.flatMap((key) => this.#byKey.get(key) ?? []));
    const deadline = ahead.size > 0 ? Number.POSITIVE_INFINITY : command.attempt();
    if (deadline === undefined) return;
    const [queue = { keys: new Set<string>(), commands: new Denque<BlockedCommand>() }, ...others] = ahead;
    this.#queues.add(queue);
    for (const other of others) {
      this.#queues.delete(other);
      this.#join(queue, other.keys, other.commands.toArray());
    }
    this.#join(queue, command.keys, [command]);
    this.#count(command.size);
    this.#wait(deadline);
  }

  /** Drops the blocked commands. None of them has been confirmed. */
  clear(): void {
    this.#queues.clear();
    this.#byKey.clear();
    this.#count(-this.bytes);
    this.#systemUsage.cancel(this.retry);
    clearTimeout(this.#timer);
  }

  #join(queue: WaitQueue, keys: Iterable<string>, commands: readonly BlockedCommand[]): void {
    for (const key of keys) {
      queue.keys.add(key);
      this.#byKey.set(key, queue);
    }
    for (const command of commands) queue.commands.push(command);
  }

  #count(size: number): void {
    this.bytes += size;
    this.#systemUsage.blocked += size;
  }

  #wait(deadline: number): void {
    this.#systemUsage.whenFreed(this.retry);
    if (deadline >= this.#deadline) return;
    this.#deadline = deadline;
    clearTimeout(this.#timer);
    this.#timer = startTimer(deadline - Date.now(), this.retry);
  }

  /** Tries the first command of each wait queue again. */
  readonly retry = (): void => {
    clearTimeout(this.#timer);
    this.#deadline = Number.POSITIVE_INFINITY;
    for (const queue of this.#queues) this.#advance(queue);
    this.#onProgress();
  };

  #advance(queue: WaitQueue): void {
    for (let command = queue.commands.peekFront(); command; command = queue.commands.peekFront()) {
      const deadline = command.attempt();
      if (!this.#queues.has(queue)) return;
      if (deadline !== undefined) {
        this.#wait(deadline);
        return;
      }
      queue.commands.shift();
      this.#count(-command.size);
    }
    this.#queues.delete(queue);
    for (const key of queue.keys) this.#byKey.delete(key);
  }
}
