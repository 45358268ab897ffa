import type { Message } from '@steadywire/openwire';
import Denque from 'denque';

/** One producer's sends, which must reach the broker's store in the order of their sequence numbers. */
export class Lane {
  readonly waiting = new Denque<Message>();
  /** How many are unanswered on the main link. */
  plain = 0;
  /** How many are in batches that have not committed. At most one of `plain` and `batched` is above zero. */
  batched = 0;
  /** Whether a send on the main link must be answered before any other follows it. */
  isBlocked = false;

  /** True if the message was still waiting. */
  remove(message: Message): boolean {
    const { producerSequenceId } = message.messageId;
    for (let index = 0; index < this.waiting.length; index++) {
      const waiting = this.waiting.peekAt(index) as Message;
      if (waiting.messageId.producerSequenceId > producerSequenceId) break;
      if (waiting !== message) continue;
      this.waiting.removeOne(index);
      return true;
    }
    return false;
  }
}
