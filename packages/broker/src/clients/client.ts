import {
  type Command,
  type ConnectionInfo,
  type ConsumerInfo,
  DestinationOperation,
  formatId,
  isTemporary,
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
import type { Core } from '../core.ts';
import type { Outlet } from '../delivery/consumer.ts';
import { type Done, refuse } from '../refusal.ts';
import { membersOf } from '../routing/patterns.ts';
import type { User } from '../security.ts';
import { Consumers } from './consumers.ts';
import { Intake } from './intake.ts';
import { checkOwner, OwnDestinations } from './own-destinations.ts';
import { type Transaction, Transactions } from './transactions.ts';

const MAX_WINDOWED_PRODUCERS = 100_000;
const PARKED_COMMIT_SIZE = 1024;

export interface ClientOptions {
  readonly info: ConnectionInfo;
  readonly user: User;
  /** A bridge carries ids and temporary destinations of other connections. Only our own may consume from those. */
  readonly bridge: 'own' | 'remote' | undefined;
  readonly outlet: Outlet;
  /** Hears that `intake.isOverloaded` may have changed. */
  readonly onProgress: () => void;
}

/** Whether a command takes something out of the store. */
function removes(command: Command): boolean {
  if (command.kind === 'DestinationInfo') return command.operationType === DestinationOperation.remove;
  return command.kind === 'MessageAck' || command.kind === 'RemoveSubscriptionInfo';
}

/** A connection that has logged in: what it has opened, and what its commands do. */
export class Client {
  readonly info: ConnectionInfo;
  readonly user: User;
  readonly intake: Intake;
  readonly consumers: Consumers;
  readonly #core: Core;
  readonly #bridge: ClientOptions['bridge'];
  readonly #outlet: Outlet;
  readonly #transactions: Transactions;
  readonly #destinations: OwnDestinations;
  /** The producers that wait to be told when their unconfirmed sends have been taken. */
  readonly #windowed = new Set<string>();

  constructor(core: Core, { info, user, bridge, outlet, onProgress }: ClientOptions) {
    this.#core = core;
    this.info = info;
    this.user = user;
    this.#bridge = bridge;
    this.#outlet = outlet;
    this.intake = new Intake(core, user, info.failoverReconnect, onProgress);
    this.consumers = new Consumers(core, user, outlet);
    this.#transactions = new Transactions(core.custody.space);
    this.#destinations = new OwnDestinations(core, user, bridge ? undefined : info.connectionId);
  }

  /** Carries out a command. It either throws or calls back, at once or later. */
  handle(command: Command, done: Done): void {
    if (command.kind === 'Message') this.#send(command, done);
    else if (command.kind === 'TransactionInfo') this.#transact(command, done);
    else if (command.kind === 'ConsumerInfo') this.#consume(command, (error) => this.#confirm(command, done, error));
    else {
      this.#apply(command);
      this.#confirm(command, done);
    }
  }

  close(lastDelivered: number = LastDelivered.unknown): void {
    this.intake.close();
    this.consumers.haltAll();
    this.#transactions.rollBackAll();
    this.consumers.removeAll(lastDelivered);
    this.#destinations.removeTemporaries();
  }

  /** An answer vouches for all that went before it, acknowledgements included. */
  #confirm(command: Command, done: Done, error?: unknown): void {
    if (error || !command.responseRequired) done(error);
    else if (removes(command)) this.#core.custody.afterRemovals(done);
    else this.#core.custody.afterWrites(done);
  }

  #apply(command: Command): void {
    switch (command.kind) {
      case 'MessageAck':
        this.#acknowledge(command);
        break;
      case 'MessagePull':
        this.#core.custody.afterWrites(() => this.consumers.find(command.consumerId)?.pull(command.timeout));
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
        this.#core.durables.unsubscribe(this.#clientIdFor(command), command.subscriptionName, this.user);
        break;
    }
  }

  #send(message: Message, done: Done): void {
    const { producerId, transactionId } = message;
    const isWindowed = this.#windowed.size > 0 && !message.responseRequired && this.#windowed.has(formatId(producerId));
    const size = isWindowed ? sizeOf(message) : 0;
    const finish: Done = (error) => {
      if (error) {
        this.intake.noteRefusal();
        this.#transactions.find(transactionId)?.doom(error);
      }
      if (isWindowed) this.#outlet.send(ProducerAck.create({ producerId, size }));
      done(error);
    };
    try {
      this.#checkOwn(producerId);
      this.#checkOwn(message.messageId.producerId);
      this.intake.send(message, transactionId ? this.#transactions.get(transactionId) : undefined, finish);
    } catch (error) {
      finish(error);
    }
  }

  #acknowledge(ack: MessageAck): void {
    const transaction = ack.transactionId ? this.#transactions.get(ack.transactionId) : undefined;
    try {
      this.consumers.acknowledge(ack, transaction);
    } catch (error) {
      transaction?.doom(error);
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
      // It waits behind those of its sends that are parked.
      const attempt = (): undefined => void this.#end(transaction, true, done);
      this.intake.parking.run({ keys: [transaction.key], size: PARKED_COMMIT_SIZE, attempt });
    } else {
      transaction.doom('by the client');
      this.#end(transaction, false, done);
    }
  }

  #end(transaction: Transaction, isCommit: boolean, done: Done): void {
    const isFirstEnd = this.#transactions.claim(transaction);
    const finish: Done = (error) => {
      if (isFirstEnd) this.#transactions.end(transaction, isCommit && !error);
      done(error);
    };
    try {
      if (!isFirstEnd) refuse('TRANSACTION_ROLLED_BACK', `Transaction '${transaction.key}' has already ended`);
      if (isCommit) this.intake.commit(transaction, this.#transactions.areAllCommitted, finish);
      else finish();
    } catch (error) {
      finish(error);
    }
  }

  #consume(info: ConsumerInfo, done: Done): void {
    this.#checkOwn(info.consumerId);
    if (this.#bridge !== 'own') {
      for (const each of membersOf(info.destination)) checkOwner(each, this.info.connectionId);
    }
    if (info.subscriptionName !== null) info.clientId = this.#clientIdFor(info);
    this.consumers.add(info, done);
  }

  #addProducer({ producerId, destination, windowSize }: ProducerInfo): void {
    this.#checkOwn(producerId);
    for (const member of destination ? membersOf(destination) : []) {
      this.user.check('write', member);
      if (!isTemporary(member)) this.#core.destinations.open(member, this.user);
    }
    if (windowSize <= 0) return;
    if (this.#windowed.size >= MAX_WINDOWED_PRODUCERS) refuse('BROKER_FULL', 'The connection has too many producers');
    this.#windowed.add(formatId(producerId));
  }

  #remove({ objectId, lastDeliveredSequenceId }: RemoveInfo): void {
    this.#checkOwn(objectId);
    if (objectId.kind === 'ProducerId') {
      this.#windowed.delete(formatId(objectId));
    } else if (objectId.kind === 'SessionId') {
      for (const id of this.#windowed) if (id.startsWith(`${formatId(objectId)}:`)) this.#windowed.delete(id);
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

  #checkOwn(id: ResourceId): void {
    const connectionId = id.kind === 'ConnectionId' ? id.value : id.connectionId;
    if (connectionId === this.info.connectionId.value || this.#bridge) return;
    refuse('NOT_AUTHORIZED', `${formatId(id)} belongs to another connection`);
  }
}
