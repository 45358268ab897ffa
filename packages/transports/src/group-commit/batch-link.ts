import { SteadywireError } from '@steadywire/errors';
import {
  type Command,
  type ConnectionId,
  type Message,
  type ProducerId,
  ProducerInfo,
  RemoveInfo,
  SessionId,
  SessionInfo,
} from '@steadywire/openwire';
import { toBrokerError } from '../broker-errors.ts';
import type { DirectTransport } from '../link/direct-transport.ts';
import { startWatchdog } from '../link/watchdog.ts';
import { HiddenTransaction, isRolledBack } from './hidden-transaction.ts';

/** A broker that takes this long over a batch is taken to have blocked the link, for want of memory. */
export const STALL_TIMEOUT = 1000;

export interface BatchLinkHost {
  /** The batch is stored, or, with an error, may be stored in part. */
  onCommitted(messages: readonly Message[], doubt: SteadywireError | undefined): void;
  /** There is room for the next batch. */
  onReady(): void;
  /** The link has ended, and the broker has stored none of these messages through it. */
  onFailed(uncommitted: readonly Message[], hasStalled: boolean): void;
  /** The link has ended with a commit under way. */
  onOutcomeUnknown(cause: SteadywireError): void;
}

interface Ending {
  readonly hasStalled?: boolean;
  /** Whether the commit under way is known to have stored nothing. */
  readonly isCommitUndone?: boolean;
}

interface Batch {
  readonly messages: readonly Message[];
  readonly transaction: HiddenTransaction;
  /** The request whose answer ends the batch's present step. */
  readonly awaited: Command;
}

/**
 * Stores batches as transactions, on a link of their own. A batch is first staged: its messages are written with
 * no response asked for, and then a request, whose answer shows that the broker has taken them all. Only then is it
 * committed. So a batch that blocks the link has no commit behind it, and is known for certain not to be stored.
 *
 *     [messages 1, begin 2]  ->  [commit 1, messages 2, begin 3]  ->  [commit 2, messages 3, begin 4]
 *
 * Any failure ends the link. ActiveMQ drops a send whose sequence this link has carried before, even in a transaction
 * that rolled back, so those messages can go again only over another.
 */
export class BatchLink {
  readonly #transport: DirectTransport;
  readonly #connectionId: ConnectionId;
  readonly #host: BatchLinkHost;
  readonly #producers = new Set<ProducerId>();
  readonly #watchdog: NodeJS.Timeout;
  #begun: HiddenTransaction;
  #staged: Batch | undefined;
  #committing: Batch | undefined;
  #commitDoubt: SteadywireError | undefined;
  #hasEnded = false;

  /** Takes over a transport that has logged in. */
  constructor(transport: DirectTransport, connectionId: ConnectionId, host: BatchLinkHost) {
    this.#transport = transport;
    this.#connectionId = connectionId;
    this.#host = host;
    transport.on('answer', (command, error) => this.#onAnswer(command, error));
    transport.on('command', (command) => {
      if (command.kind === 'ConnectionError') this.#onAsyncError(toBrokerError(command.exception));
    });
    void transport.closed.then((cause) => this.#end(cause));
    this.#begun = new HiddenTransaction(this.#connectionId);
    transport.send(this.#begun.command('begin', false));
    this.#watchdog = startWatchdog({
      limit: STALL_TIMEOUT,
      progress: () => (this.#committing ? undefined : this.#staged?.awaited.commandId),
      onStall: () => this.#end(new SteadywireError('TIMEOUT', 'A batch stalled'), { hasStalled: true }),
    });
  }

  get isReady(): boolean {
    return !this.#staged && !this.#hasEnded;
  }

  stage(messages: readonly Message[]): void {
    const transaction = this.#begun;
    this.#begun = new HiddenTransaction(this.#connectionId);
    // The next batch's begin doubles as this one's barrier.
    const next = this.#begun.command('begin', true);
    this.#staged = { messages, transaction, awaited: next };
    let producerId: ProducerId | undefined;
    for (const message of messages) {
      if (message.producerId !== producerId) this.#register(message.producerId);
      producerId = message.producerId;
      // With a response asked for, each member would cost a disk sync of its own.
      this.#transport.send(transaction.member(message, false));
    }
    this.#transport.send(next);
  }

  removeProducer(objectId: ProducerId): void {
    if (this.#producers.delete(objectId)) this.#transport.send(RemoveInfo.create({ objectId }));
  }

  /** The messages keep the main link's producer ids, so ids, duplicate suppression and noLocal work across both links. */
  #register(producerId: ProducerId): void {
    if (this.#producers.has(producerId)) return;
    this.#producers.add(producerId);
    const sessionId = SessionId.create({ connectionId: producerId.connectionId, value: producerId.sessionId });
    this.#transport.send(SessionInfo.create({ sessionId }));
    // With a window, a member that met full memory would be dropped in silence, and the commit would still succeed.
    this.#transport.send(ProducerInfo.create({ producerId, windowSize: 0 }));
  }

  #onAnswer(command: Command, error: SteadywireError | undefined): void {
    const committed = command === this.#committing?.awaited ? this.#committing : undefined;
    if (error) {
      this.#end(error, { isCommitUndone: committed !== undefined && isRolledBack(error) });
    } else if (committed) {
      this.#committing = undefined;
      this.#host.onCommitted(committed.messages, this.#commitDoubt);
      this.#commitDoubt = undefined;
    } else if (command === this.#staged?.awaited) {
      this.#commit(this.#staged);
    }
  }

  /** Answers come in order, so the commit before this one has succeeded by now. */
  #commit(batch: Batch): void {
    this.#staged = undefined;
    this.#committing = { ...batch, awaited: batch.transaction.command('commit', true) };
    this.#transport.send(this.#committing.awaited);
    // The broker syncs its disk while we encode the next batch.
    this.#transport.flush();
    this.#host.onReady();
  }

  /** A member was refused. The commit should then fail, but a broker can be set to commit the rest. */
  #onAsyncError(error: SteadywireError): void {
    if (this.#committing) this.#commitDoubt = error;
    else this.#end(error);
  }

  #end(cause: SteadywireError, { hasStalled = false, isCommitUndone = false }: Ending = {}): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    clearInterval(this.#watchdog);
    this.#transport.destroy(cause);
    if (this.#committing && !isCommitUndone) this.#host.onOutcomeUnknown(cause);
    else this.#host.onFailed([...(this.#committing?.messages ?? []), ...(this.#staged?.messages ?? [])], hasStalled);
  }
}
