import Denque from 'denque';
import type { OnResponse } from '../transport.ts';

interface Request {
  readonly commandId: number;
  readonly onResponse: OnResponse;
}

/**
 * The requests of one connection that await a response. A Map alone would do, but V8 links each table that a busy Map
 * outgrows to the next. Once one is in the old generation, every send since survives until a full collection.
 */
export class PendingResponses {
  readonly #inOrder = new Denque<Request>();
  /** Those that a later request's response has overtaken, by command id. */
  readonly #overtaken = new Map<number, OnResponse>();

  add(commandId: number, onResponse: OnResponse): void {
    this.#inOrder.push({ commandId, onResponse });
  }

  /** Removes a request, and returns its callback. */
  take(commandId: number): OnResponse | undefined {
    const late = this.#overtaken.size > 0 ? this.#overtaken.get(commandId) : undefined;
    if (late) {
      this.#overtaken.delete(commandId);
      return late;
    }
    // Ids wrap at 32 bits, so their difference tells which is the earlier.
    for (let next = this.#inOrder.peekFront(); next && ((commandId - next.commandId) | 0) >= 0; ) {
      this.#inOrder.shift();
      if (next.commandId === commandId) return next.onResponse;
      this.#overtaken.set(next.commandId, next.onResponse);
      next = this.#inOrder.peekFront();
    }
    return undefined;
  }

  /** Removes them all, and returns their callbacks, oldest first. */
  takeAll(): OnResponse[] {
    const all = [...this.#overtaken.values(), ...this.#inOrder.toArray().map(({ onResponse }) => onResponse)];
    this.#overtaken.clear();
    this.#inOrder.clear();
    return all;
  }
}
