import { SteadywireError } from '@steadywire/errors';
import { formatDestination, isComposite, isScheduled, isTemporary, type Message } from '@steadywire/openwire';
import type { SendAttempt } from '../sending/pending-send.ts';
import type { BrokerTransaction } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Dialect, ResendPlan, SendContext } from './dialect.ts';
import { headersOf, LocalTransaction } from './local-transaction.ts';
import type { Producers, WriteOptions } from './producers.ts';
import { SendLogins } from './send-logins.ts';

/** How a queue, and how a topic, refuses a producer that the broker does not know. */
const NO_PRODUCER_REFUSAL = /^Cannot send message to |\(NullPointerException\)$/;

/** ActiveMQ Classic. The bundled broker, and any broker that is not recognised, get these cautious rules too. */
export class ClassicDialect implements Dialect {
  readonly allowsGroupCommit = true;
  readonly #connection: BrokerConnection;
  readonly #producers: Producers;
  readonly #logins: SendLogins;
  #hasScheduler: boolean | undefined;

  constructor(connection: BrokerConnection, producers: Producers) {
    this.#connection = connection;
    this.#producers = producers;
    this.#logins = new SendLogins(connection, producers);
  }

  /**
   * Classic lets later sends overtake one that waits for memory, and would then drop a resend of the earlier one as
   * already stored. So a destination has one stored message in flight. It syncs once for each anyway. The scheduler
   * sets nothing aside.
   */
  mayPipeline(message: Message): boolean {
    return !message.persistent || isTemporary(message.destination) || isScheduled(message);
  }

  prepareFor(message: Message): Promise<void> | undefined {
    return this.mayPipeline(message) ? undefined : this.#logins.prepare();
  }

  /** ActiveMQ 6 takes the producer of `checkAgainst` only from the login that owns it. */
  write(message: Message, options: Pick<WriteOptions, 'checkAgainst'> & SendContext): SteadywireError | undefined {
    if (options.checkAgainst || this.mayPipeline(message)) return this.#producers.write(message, options);
    return this.#logins.write(message, options.onResponse);
  }

  begin(): BrokerTransaction {
    return new LocalTransaction(this.#connection, this.#producers, this);
  }

  checkSupport(message: Message): Promise<void> | undefined {
    if (this.#hasScheduler || !isScheduled(message)) return undefined;
    return this.#requireScheduler(message);
  }

  /**
   * The stored sequence rises when the *first* queue stores a message, so it proves nothing of the others to which
   * the broker copies it: the broker may have died in between, or one of them may have refused. Such a resend may be
   * a duplicate, which is better than a loss.
   */
  planResend(message: Message, lost: SendAttempt): ResendPlan | Promise<ResendPlan> {
    const { persistent, destination } = message;
    // Given an id that it holds, a durable subscription deletes the first copy along with the second. And after a
    // failed write, a store's audit remembers an id that it does not hold.
    const keepsId = destination.kind === 'queue' && !isComposite(destination) && !lost.hasBrokerFailed;
    if (!persistent || isTemporary(destination)) return { checksSequence: false, hasNewId: true };
    // A later job that has fired has raised the stored sequence too.
    if (isScheduled(message)) return { checksSequence: false, hasNewId: !keepsId };
    const brokerId = this.#connection.broker.id;
    const isSameBroker = (lost.brokerId ?? brokerId) === brokerId;
    // A write that failed may still have reached the database. The queue learns of that copy only at a restart.
    const checksSequence = !(lost.hasBrokerFailed && isSameBroker);
    if (lost.isAtomic) return { checksSequence, hasNewId: !keepsId };
    return this.#isPlainQueue(message).then(async (isPlainQueue) => {
      if (!isPlainQueue) return { checksSequence: false, hasNewId: true };
      // A full queue may still hold the first copy aside, by its id. Under `sendFailIfNoSpaceAfterTimeout`, that
      // copy's timer would remove the resend, with no response. A dry run waits behind it until it is gone.
      if (isSameBroker) await this.hasRoomFor(message);
      return { checksSequence, hasNewId: !keepsId };
    });
  }

  /** Whether the broker would take the message at once. If a destination is full, the answer waits until it is not. */
  async hasRoomFor(message: Message): Promise<boolean> {
    return !(await new LocalTransaction(this.#connection, this.#producers).dryRun([message]));
  }

  /** A broker without a scheduler ignores the delay, and delivers at once. With one, no destination sees the probe. */
  async #requireScheduler(message: Message): Promise<void> {
    if (this.#hasScheduler === undefined) {
      const refusal = await this.#probe(message);
      // Any other refusal is of this message alone, such as the scheduler's of a schedule that it cannot use.
      if (refusal && !NO_PRODUCER_REFUSAL.test(refusal.message)) throw refusal;
      // A <compositeQueue> whose selectors all decline a message takes it too, which shows nothing.
      if (!refusal && !(await this.#probe({ ...message, marshalledProperties: null }))) return;
      this.#hasScheduler = !refusal;
    }
    if (this.#hasScheduler) return;
    const reason =
      'this broker would deliver it at once; delay and schedule need schedulerSupport="true" on its <broker>';
    throw new SteadywireError('UNSUPPORTED', reason);
  }

  /** Only the broker's configuration says whether a name is a virtual destination, but its refusal names the real one. */
  async #isPlainQueue(message: Message): Promise<boolean> {
    if (message.destination.kind !== 'queue' || isComposite(message.destination)) return false;
    const refusal = await this.#probe(message);
    return (
      refusal?.message.startsWith(`Cannot send message to ${formatDestination(message.destination)} with `) === true
    );
  }

  /**
   * Sends a message's headers from a producer that the broker does not know, in a transaction that is rolled back.
   * The first real destination that they reach refuses them, and stores nothing.
   */
  async #probe(original: Message): Promise<SteadywireError | undefined> {
    const transaction = new LocalTransaction(this.#connection, this.#producers);
    const message = headersOf(original, this.#connection.identity);
    message.transactionId = transaction.open();
    const refusal = await this.#connection.request(message);
    transaction.rollback();
    return refusal;
  }
}
