import type { SteadywireError } from '@steadywire/errors';
import {
  type ConnectionId,
  LocalTransactionId,
  Message,
  TransactionInfo,
  TransactionOperation,
} from '@steadywire/openwire';

// Negative, so as never to meet the numbers of an application's transactions on the same connection.
let lastNumber = 0;

/** The commands of one transaction that the application knows nothing of. */
export class HiddenTransaction {
  readonly #id: LocalTransactionId;
  readonly #connectionId: ConnectionId;

  constructor(connectionId: ConnectionId) {
    this.#id = LocalTransactionId.create({ value: --lastNumber, connectionId });
    this.#connectionId = connectionId;
  }

  command(operation: keyof typeof TransactionOperation, responseRequired: boolean): TransactionInfo {
    return TransactionInfo.create({
      responseRequired,
      connectionId: this.#connectionId,
      transactionId: this.#id,
      type: TransactionOperation[operation],
    });
  }

  /** A copy of the message that belongs to this transaction. The original may have to go again without one. */
  member(message: Message, responseRequired: boolean): Message {
    const member = Message.create(message.bodyType, message);
    member.responseRequired = responseRequired;
    member.transactionId = this.#id;
    return member;
  }
}

/** Whether a commit that failed so is known to have stored nothing. */
export function isRolledBack({ code }: SteadywireError): boolean {
  return code === 'TRANSACTION_ROLLED_BACK';
}
