import {
  AckType,
  type Destination,
  formatId,
  isSameMessageId,
  type MessageAck,
  type MessageId,
} from '@steadywire/openwire';
import Denque from 'denque';
import { refuse } from '../refusal.ts';

interface Dispatched {
  readonly messageId: MessageId;
  readonly destination: Destination;
  readonly sequence: number;
}

/** What a consumer has been sent and has not acknowledged, in the order of dispatch. */
export class DispatchedList<Delivery extends Dispatched> {
  #list = new Denque<Delivery>();

  get length(): number {
    return this.#list.length;
  }

  push(delivery: Delivery): void {
    this.#list.push(delivery);
  }

  toArray(): Delivery[] {
    return this.#list.toArray();
  }

  /** Takes back deliveries whose acknowledgement was rolled back. */
  restore(deliveries: readonly Delivery[]): void {
    this.#list = new Denque([...deliveries, ...this.toArray()].sort((a, b) => a.sequence - b.sequence));
  }

  clear(): void {
    this.#list.clear();
  }

  /** Takes out what an acknowledgement covers. With `isStrict`, a range must be known, and as long as it claims. */
  take(ack: MessageAck, isStrict: boolean): Delivery[] {
    const { firstMessageId, lastMessageId, messageCount } = ack;
    if (!lastMessageId) refuse('PROTOCOL_ERROR', 'An acknowledgement names no message');
    if (ack.ackType === AckType.individual) {
      const index = this.#find(lastMessageId, 0, ack);
      return index < 0 ? [] : this.#remove(index, 1);
    }
    const first = firstMessageId ? this.#find(firstMessageId, 0, ack) : 0;
    const claimed = messageCount > 0 && first >= 0 ? this.#list.peekAt(first + messageCount - 1) : undefined;
    if (claimed && isSameMessageId(claimed.messageId, lastMessageId)) return this.#remove(first, messageCount);

    const last = this.#find(lastMessageId, Math.max(first, 0), ack);
    const mustCount = ack.ackType === AckType.standard && !ack.transactionId;
    if (isStrict && (first < 0 || last < 0 || mustCount)) {
      const range = `${messageCount} messages up to ${formatId(lastMessageId)}`;
      refuse('PROTOCOL_ERROR', `Unmatched acknowledge: ${range} are not in the dispatched list`);
    }
    return last < 0 ? [] : this.#remove(Math.max(first, 0), last - Math.max(first, 0) + 1);
  }

  /** A composite send leaves one id in several queues, so a delivery from the ack's own destination is preferred. */
  #find(id: MessageId, from: number, { destination }: MessageAck): number {
    let fallback = -1;
    for (let index = from; index < this.#list.length; index++) {
      const delivery = this.#list.peekAt(index) as Delivery;
      if (!isSameMessageId(delivery.messageId, id)) continue;
      if (!destination || delivery.destination.name === destination.name) return index;
      if (fallback < 0) fallback = index;
    }
    return fallback;
  }

  #remove(start: number, count: number): Delivery[] {
    const taken: Delivery[] = [];
    while (taken.length < count) {
      taken.push((start === 0 ? this.#list.shift() : this.#list.removeOne(start)) as Delivery);
    }
    return taken;
  }
}
