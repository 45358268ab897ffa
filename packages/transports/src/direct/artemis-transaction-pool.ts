import { LocalTransactionId, TransactionInfo, TransactionOperation } from '@steadywire/openwire';
import type { BrokerConnection } from './broker-connection.ts';

const MAX_SPARES = 64;

export interface BegunTransaction {
  readonly id: LocalTransactionId;
  /** Present until the broker has responded to the beginning, or the connection has ended. */
  beginning: Promise<void> | undefined;
}

/**
 * Begins one connection's transactions ahead of time.
 *
 * Artemis 2.40 stores a message at once if it does not know its transaction, and at a lost connection it can skip a
 * command and still run a later one. So no message is written until its transaction's beginning has had a response.
 */
export class ArtemisTransactionPool {
  readonly #connection: BrokerConnection;
  readonly #spares: BegunTransaction[] = [];

  constructor(connection: BrokerConnection) {
    this.#connection = connection;
  }

  /** The pool grows whenever a transaction would have to wait. */
  take(): BegunTransaction {
    const [oldest] = this.#spares;
    if (!oldest || (oldest.beginning && this.#spares.length < MAX_SPARES)) this.#beginSpare();
    this.#beginSpare();
    return this.#spares.shift() as BegunTransaction;
  }

  #beginSpare(): void {
    const { identity } = this.#connection;
    const { connectionId } = identity;
    const id = LocalTransactionId.create({ value: identity.nextNumber(), connectionId });
    const begin = TransactionInfo.create({ connectionId, transactionId: id, type: TransactionOperation.begin });
    const spare: BegunTransaction = {
      id,
      beginning: this.#connection.request(begin).then((refusal) => {
        if (refusal) this.#connection.destroy(refusal);
        spare.beginning = undefined;
      }),
    };
    this.#spares.push(spare);
  }
}
