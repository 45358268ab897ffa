import {
  type Command,
  type ConnectionInfo,
  type ConsumerInfo,
  DestinationOperation,
  formatDestination,
  formatId,
  LastDelivered,
  type Message,
  type MessageAck,
  ProducerAck,
  type ProducerInfo,
  type RemoveInfo,
  type ResourceId,
  sizeOf,
  type TransactionInfo,
  TransactionOperation,
} from '@steadywire/openwire';
import type { DispatchOutput } from '../delivery/consumer.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import { type Done, refuse } from '../refusal.ts';
import type { DurableSubscriptions } from '../routing/durables.ts';
import { membersOf } from '../routing/patterns.ts';
import type { User } from '../security.ts';
import type { ConnectionConsumers } from './consumers.ts';
import { checkOwner, type DestinationHandler } from './destination-handler.ts';
import type { Logins } from './logins.ts';
import { originalProducerOf } from './producer-audit.ts';
import { ConnectionProducers } from './producers.ts';
import type { SendHandler } from './send-handler.ts';
import type { BrokerTransaction, OpenTransactions } from './transactions.ts';

const BLOCKED_COMMIT_SIZE = 1024;

export interface ContextOptions {
  readonly info: ConnectionInfo;
  readonly user: User;
  /** A bridge may use other connections' ids and temporary destinations. Only a local one may consume from those. */
  readonly bridge: 'local' | 'remote' | undefined;
  readonly output: DispatchOutput;
  /** Called when `sends.isOverloaded` may have changed. */
  readonly onProgress: () => void;
}

export interface ContextParts {
  readonly messages: MessageManager;
  readonly durables: DurableSubscriptions;
  readonly logins: Logins;
  readonly sends: SendHandler;
  readonly consumers: ConnectionConsumers;
  readonly transactions: OpenTransactions;
  readonly destinations: DestinationHandler;
}

/** Whether a command takes something out of the store. */
function removes(command: Command): boolean {
  if (command.kind === 'DestinationInfo') return command.operationType === DestinationOperation.remove;
  return command.kind === 'MessageAck' || command.kind === 'RemoveSubscriptionInfo';
}

/** A connection that has logged in: what it has opened, and what its commands do. */
export class ConnectionContext {
  readonly info: ConnectionInfo;
  readonly user: User;
  readonly sends: SendHandler;
  readonly consumers: ConnectionConsumers;
  readonly #messages: MessageManager;
  readonly #durables: DurableSubscriptions;
  readonly #logins: Logins;
  readonly #bridge: ContextOptions['bridge'];
  readonly #output: DispatchOutput;
  readonly #transactions: OpenTransactions;
  readonly #destinations: DestinationHandler;
  readonly #producers = new ConnectionProducers();

  constructor({ info, user, bridge, output }: ContextOptions, parts: ContextParts) {
    this.info = info;
    this.user = user;
    this.#bridge = bridge;
    this.#output = output;
    this.#messages = parts.messages;
    this.#durables = parts.durables;
    this.#logins = parts.logins;
    this.sends = parts.sends;
    this.consumers = parts.consumers;
    this.#transactions = parts.transactions;
    this.#destinations = parts.destinations;
  }

  /** Processes a command. It either throws or calls back, at once or later. */
  handle(command: Command, done: Done): void {
    if (command.kind === 'Message') this.#send(command, done);
    else if (command.kind === 'TransactionInfo') this.#transact(command, done);
    else if (command.kind === 'ConsumerInfo') this.#consume(command, (error) => this.#confirm(command, done, error));
    else if (command.kind === 'ConnectionControl' && command.responseRequired) this.sends.afterTransactedSends(done);
    else {
      this.#apply(command);
      this.#confirm(command, done);
    }
  }

  close(lastDelivered: number = LastDelivered.unknown): void {
    this.sends.close();
    this.consumers.haltAll();
    this.#transactions.rollBackAll();
    this.consumers.removeAll(lastDelivered);
    this.#destinations.removeTemporaries();
  }

  /** A response confirms all the commands before it too, so it waits until their acks are stored. */
  #confirm(command: Command, done: Done, error?: unknown): void {
    if (error || !command.responseRequired) done(error);
    else if (removes(command)) this.#messages.afterRemovals(done);
    else this.#messages.afterWrites(done);
  }

  #apply(command: Command): void {
    switch (command.kind) {
      case 'MessageAck':
        this.#acknowledge(command);
        break;
      case 'MessagePull':
        this.#messages.afterWrites(() => this.consumers.find(command.consumerId)?.pull(command.timeout));
        break;
      case 'ConsumerControl':
        this.consumers.find(command.consumerId)?.resize(command.prefetch);
        break;
      case 'ProducerInfo':
        this.#addProducer(command);
        break;
      case 'SessionInfo':
        this.#checkOwn(command.sessionId);
        break;
      case 'RemoveInfo':
        this.#remove(command);
        break;
      case 'DestinationInfo':
        if (command.operationType === DestinationOperation.add) this.#destinations.add(command);
        else this.#destinations.remove(command.destination);
        break;
      case 'RemoveSubscriptionInfo':
        this.#durables.unsubscribe(this.#clientIdFor(command), command.subscriptionName, this.user);
        break;
    }
  }

  #send(message: Message, done: Done): void {
    const { producerId, transactionId } = message;
    const producer = this.#producers.find(producerId);
    // The reverse bridge of a duplex link declares no producer here.
    const isDeclared = producer !== undefined || this.#bridge !== undefined;
    // A client learns how a name is routed from the refusal of such a send, and never sends it again.
    const isProbe = !isDeclared && transactionId !== null;
    const isWindowed = producer?.isWindowed && !message.responseRequired;
    const size = isWindowed ? sizeOf(message) : 0;
    const finish: Done = (error) => {
      if (error) {
        if (!isProbe) this.sends.noteRefusal(message);
        this.#transactions.find(transactionId)?.markRollbackOnly(error);
      }
      if (isWindowed) this.#output.send(ProducerAck.create({ producerId, size }));
      done(error);
    };
    try {
      this.#checkOwn(producerId);
      this.#checkMessageId(message);
      const transaction = transactionId ? this.#transactions.get(transactionId) : undefined;
      if (!isDeclared && !this.sends.isForScheduler(message)) this.#refuseUndeclared(message);
      this.sends.send(message, transaction, finish);
    } catch (error) {
      finish(error);
    }
  }

  /** In ActiveMQ the first real destination refuses it, after the checks of rights. Clients read its words. */
  #refuseUndeclared(message: Message): never {
    this.#destinations.prepareToWrite(message.destination);
    const name = formatDestination(this.sends.firstDestinationOf(message));
    refuse('BROKER_ERROR', `Cannot send message to ${name} with a producer that has no ProducerInfo`);
  }

  #acknowledge(ack: MessageAck): void {
    const transaction = ack.transactionId ? this.#transactions.get(ack.transactionId) : undefined;
    try {
      this.consumers.acknowledge(ack, transaction);
    } catch (error) {
      transaction?.markRollbackOnly(error);
      throw error;
    }
  }

  #transact({ transactionId, type }: TransactionInfo, done: Done): void {
    if (type === TransactionOperation.begin) {
      this.#transactions.begin(transactionId);
      done();
      return;
    }
    const transaction = this.#transactions.get(transactionId);
    const isCommit = type === TransactionOperation.commit;
    if (!isCommit && type !== TransactionOperation.rollback) refuse('UNSUPPORTED', 'This broker does not support XA');
    if (isCommit) {
      // A commit waits behind its transaction's blocked sends.
      const attempt = (): undefined => void this.#end(transaction, true, done);
      this.sends.blockedSends.run({ keys: [transaction.key], size: BLOCKED_COMMIT_SIZE, attempt });
    } else {
      transaction.markRolledBack();
      this.#end(transaction, false, done);
      if (!this.sends.blockedSends.isEmpty) this.sends.blockedSends.retry();
    }
  }

  #end(transaction: BrokerTransaction, isCommit: boolean, done: Done): void {
    const isFirstEnd = this.#transactions.startEnding(transaction);
    const finish: Done = (error) => {
      if (isFirstEnd) this.#transactions.end(transaction, isCommit && !error);
      done(error);
    };
    try {
      if (!isFirstEnd) refuse('TRANSACTION_ROLLED_BACK', `Transaction '${transaction.key}' has already ended`);
      if (isCommit) this.sends.commit(transaction, this.#transactions.areAllCommitted, finish);
      else finish();
    } catch (error) {
      finish(error);
    }
  }

  #consume(info: ConsumerInfo, done: Done): void {
    this.#checkOwn(info.consumerId);
    if (this.#bridge !== 'local') {
      for (const each of membersOf(info.destination)) checkOwner(each, this.info.connectionId);
    }
    if (info.subscriptionName !== null) info.clientId = this.#clientIdFor(info);
    this.consumers.add(info, done);
  }

  #addProducer({ producerId, destination, windowSize }: ProducerInfo): void {
    this.#checkOwn(producerId);
    // ActiveMQ takes a second ProducerInfo for a replay, and ignores it.
    if (this.#producers.find(producerId)) return;
    if (destination) this.#destinations.prepareToWrite(destination);
    this.#producers.add(producerId, { isWindowed: windowSize > 0 });
  }

  #remove({ objectId, lastDeliveredSequenceId }: RemoveInfo): void {
    this.#checkOwn(objectId);
    if (objectId.kind === 'ProducerId') {
      this.#producers.remove(objectId);
    } else if (objectId.kind === 'SessionId') {
      this.#producers.removeSession(objectId);
      this.consumers.removeAll(lastDeliveredSequenceId, objectId.value);
    } else if (objectId.kind === 'ConsumerId') {
      const consumer = this.consumers.find(objectId);
      if (consumer) this.consumers.remove(consumer, lastDeliveredSequenceId);
    }
  }

  #clientIdFor({ clientId }: { clientId: string | null }): string | null {
    if (clientId === null || clientId === this.info.clientId) return this.info.clientId;
    return refuse('NOT_AUTHORIZED', `The subscriptions of client ${clientId} belong to another connection`);
  }

  /** ActiveMQ lets a resend keep the id that an earlier connection gave it. Here that must not be another user's. */
  #checkMessageId({ messageId }: Message): void {
    if (this.#bridge) return;
    for (const { connectionId } of [messageId.producerId, originalProducerOf(messageId)]) {
      if (connectionId !== this.info.connectionId.value) this.#logins.checkUser(connectionId, this.user, this.#output);
    }
  }

  #checkOwn(id: ResourceId): void {
    const connectionId = id.kind === 'ConnectionId' ? id.value : id.connectionId;
    if (connectionId === this.info.connectionId.value || this.#bridge) return;
    refuse('NOT_AUTHORIZED', `${formatId(id)} belongs to another connection`);
  }
}
