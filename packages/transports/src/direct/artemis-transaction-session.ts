import type { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import type { ArtemisProducers, ProducerSession, Verdict } from './artemis-producers.ts';
import type { BrokerConnection } from './broker-connection.ts';

/** Gets a message that cannot be encoded. Unless it throws, the others are written without that one. */
export type OnUnwritable = (message: wire.Message, error: SteadywireError) => void;

/** A session with one producer. It serves one transaction at a time, so a send that is set aside can join no other. */
export class TransactionSession {
  readonly #connection: BrokerConnection;
  readonly #producers: ArtemisProducers;
  readonly #session: ProducerSession;
  readonly #producerId: wire.ProducerId;
  #written = 0;
  #taken = 0;

  constructor(connection: BrokerConnection, producers: ArtemisProducers) {
    this.#connection = connection;
    this.#producers = producers;
    this.#session = producers.openSession();
    this.#producerId = producers.open(this.#session, () => this.#taken++);
  }

  get refusal(): SteadywireError | undefined {
    return this.#session.refusal;
  }

  /** Whether none of its sends can be waiting in the broker. */
  get isReusable(): boolean {
    return this.#taken === this.#written;
  }

  /**
   * Gives whether the broker took each message before it read the next. One that is set aside at a full address can get
   * room a moment later, and join the transaction behind those that passed it. The order of the ProducerAcks can hide
   * that, since each comes after its message was routed. So a ping follows each, and must find just that many taken.
   */
  async write(
    messages: readonly wire.Message[],
    transactionId: wire.LocalTransactionId,
    onUnwritable: OnUnwritable,
  ): Promise<boolean> {
    let expected = this.#written;
    let isInOrder = true;
    const check = (): void => {
      if (this.#taken !== ++expected) isInOrder = false;
    };
    let needsPing = false;
    for (const message of messages) {
      if (needsPing) this.#connection.ping(check);
      const unwritable = this.#producers.write(message, this.#producerId, transactionId);
      if (unwritable) onUnwritable(message, unwritable);
      else this.#written++;
      needsPing = !unwritable;
    }
    await new Promise((resolve) => this.#connection.ping(resolve));
    return isInOrder && this.isReusable;
  }

  /** Writes a copy of a message under a new id, for the broker's verdict. It waits at a full address. */
  async ask(message: wire.Message, transactionId: wire.LocalTransactionId): Promise<Verdict> {
    const producerId = this.#producerId;
    const messageId = wire.MessageId.create({ producerId, producerSequenceId: 1 });
    this.#written++;
    const verdict = await this.#producers.ask({ ...message, messageId }, producerId, transactionId);
    if (verdict === 'taken') this.#taken++;
    return verdict;
  }

  close(): void {
    this.#producers.close(this.#producerId);
    this.#producers.closeSession(this.#session);
  }
}
