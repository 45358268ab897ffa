import { type Message, sizeOf } from '@steadywire/openwire';

/** Several batches, so that a broker that is behind catches up at full speed. */
const WINDOW = 4 * 1024 * 1024;

/**
 * The fanned-out messages that one broker has not answered, in the order of sending. While a send is open its bytes
 * are the caller's to bound. Once it has resolved they count here, and past the limit the oldest are skipped.
 */
export class Backlog {
  readonly #limit: number;
  readonly #isOpen: (message: Message) => boolean;
  #waiting = new Set<Message>();
  /** Given to the transport, which keeps them across its links. Older than all that wait. */
  #handed = new Set<Message>();
  readonly #takenBack = new WeakSet<Message>();
  #resolvedWaiting = 0;
  #resolvedHanded = 0;
  #bytes = 0;

  constructor(limit: number, isOpen: (message: Message) => boolean) {
    this.#limit = limit;
    this.#isOpen = isOpen;
  }

  get count(): number {
    return this.#waiting.size + this.#handed.size;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get isOverLimit(): boolean {
    return this.#resolvedWaiting > 0 && this.#resolvedWaiting + this.#resolvedHanded > this.#limit;
  }

  /** What a transport has been given cannot be taken back from its socket, so a slow broker is given no more. */
  get #hasRoom(): boolean {
    return this.#resolvedHanded <= Math.min(WINDOW, this.#limit / 2);
  }

  has(message: Message): boolean {
    return this.#handed.has(message) || this.#waiting.has(message);
  }

  isWaiting(message: Message): boolean {
    return this.#waiting.has(message);
  }

  /** Whether an earlier transport had it, and so may have written it. */
  wasTakenBack(message: Message): boolean {
    return this.#takenBack.has(message);
  }

  add(message: Message): void {
    this.#waiting.add(message);
    this.#bytes += sizeOf(message);
  }

  /** Call when a message's send has resolved. */
  noteResolved(message: Message): void {
    this.#countResolved(message, sizeOf(message));
  }

  /** False if it was not here. */
  remove(message: Message): boolean {
    if (!this.#isOpen(message)) this.#countResolved(message, -sizeOf(message));
    if (!this.#handed.delete(message) && !this.#waiting.delete(message)) return false;
    this.#bytes -= sizeOf(message);
    return true;
  }

  /** Passes on as many as there is room for. */
  handOver(send: (message: Message) => void): void {
    if (this.#waiting.size === 0) return;
    for (const message of this.#waiting) {
      if (!this.#hasRoom) return;
      const size = this.#isOpen(message) ? 0 : sizeOf(message);
      this.#waiting.delete(message);
      this.#handed.add(message);
      this.#resolvedWaiting -= size;
      this.#resolvedHanded += size;
      send(message);
    }
  }

  /** The transport is gone, so what it had waits again, in front. */
  takeBack(): void {
    for (const message of this.#handed) this.#takenBack.add(message);
    this.#waiting = new Set([...this.#handed, ...this.#waiting]);
    this.#handed = new Set();
    this.#resolvedWaiting += this.#resolvedHanded;
    this.#resolvedHanded = 0;
  }

  /** Removes the oldest resolved messages until the rest fit, and returns them. */
  trim(): Message[] {
    const skipped: Message[] = [];
    for (const message of this.#waiting) {
      if (!this.isOverLimit) break;
      if (!this.#isOpen(message) && this.remove(message)) skipped.push(message);
    }
    return skipped;
  }

  /** How many the application was told are sent, and this broker has not confirmed. */
  countResolved(): number {
    return [...this.#handed, ...this.#waiting].filter((message) => !this.#isOpen(message)).length;
  }

  #countResolved(message: Message, change: number): void {
    if (this.#handed.has(message)) this.#resolvedHanded += change;
    else if (this.#waiting.has(message)) this.#resolvedWaiting += change;
  }
}
