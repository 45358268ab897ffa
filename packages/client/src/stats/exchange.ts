import { type SendError, SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { deferred, PendingSend, type SendQueue } from '@steadywire/transports';
import { MAX_INT32 } from '../checks.ts';
import type { Connection } from '../connection.ts';
import { Producer } from '../producing/producer.ts';
import type { MessageOptions } from '../producing/send-options.ts';
import { onAbort, within } from '../wait.ts';

/** A way to one broker. */
export interface BrokerAccess {
  readonly connection: Connection;
  readonly queue: SendQueue;
}

/** What a consumer has been sent so far. */
export interface Replies {
  readonly messages: wire.Message[];
  /** Resolves when it has been sent more. */
  next(timeout?: number): Promise<void>;
}

/**
 * Management requests and their replies, on one link. It works beneath the client's consumers and sends, so that it
 * shows in no counter or trace. A lost link ends it, since the next broker may store what this one would answer.
 */
export class Exchange implements Disposable {
  readonly connection: Connection;
  readonly #queue: SendQueue;
  readonly #producer: Producer;
  readonly #ended = new AbortController();
  readonly #cleanUps: (() => void)[] = [];

  constructor({ connection, queue }: BrokerAccess, signal: AbortSignal) {
    this.connection = connection;
    this.#queue = queue;
    this.#producer = new Producer(connection);
    const end = (): void => this.#ended.abort();
    connection.on('reset', end).on('ended', end);
    this.#cleanUps.push(onAbort(signal, end), () => connection.off('reset', end).off('ended', end));
  }

  /** Whether its link is lost or its time is up, so that a failure says nothing of what the broker offers. */
  get hasEnded(): boolean {
    return this.#ended.signal.aborted || this.connection.state !== 'connected';
  }

  /** Makes a temporary destination, and listens to it. */
  async openReplies(kind: 'temp-queue' | 'temp-topic'): Promise<Replies & { readonly name: string }> {
    const { id: connectionId, identity } = this.connection;
    const destination: wire.Destination = { kind, name: `${connectionId.value}:${identity.nextNumber()}` };
    const change = (operationType: number): wire.Command =>
      wire.DestinationInfo.create({ connectionId, destination, operationType });
    const [, replies] = await Promise.all([
      this.#create(change(wire.DestinationOperation.add), change(wire.DestinationOperation.remove)),
      this.listen(destination),
    ]);
    return { ...replies, name: wire.formatDestination(destination) };
  }

  /**
   * Without `dispatchAsync`, and with a prefetch that is never reached, ActiveMQ writes a topic's messages on the thread
   * that causes them. So all that a command causes comes before its response.
   */
  async listen(destination: wire.Destination): Promise<Replies> {
    const { identity, recipients } = this.connection;
    const consumerId = identity.newConsumerId();
    const messages: wire.Message[] = [];
    let arrival = deferred();
    recipients.set(consumerId.value, {
      recoverFrom: () => false,
      onCommand(command) {
        if (command.kind !== 'MessageDispatch' || !command.message) return;
        messages.push(command.message);
        arrival.resolve();
      },
    });
    this.#cleanUps.push(() => recipients.delete(consumerId.value));
    await this.#create(
      wire.ConsumerInfo.create({ consumerId, destination, prefetchSize: MAX_INT32 >> 1, dispatchAsync: false }),
      wire.RemoveInfo.create({ objectId: consumerId }),
    );
    const next = (timeout?: number): Promise<void> => {
      arrival = deferred();
      return within({ timeout, signal: this.#ended.signal }, arrival.promise);
    };
    return { messages, next };
  }

  /** Resolves when the broker has confirmed the request, and rejects with the cause if it has not. */
  send(destination: wire.Destination, body: string, options: MessageOptions): Promise<void> {
    return new Promise((resolve, reject) => {
      const lost = new SteadywireError('CONNECTION_LOST', 'The connection was lost');
      if (this.hasEnded) throw lost;
      const message = this.#producer.compose(destination, body, { ...options, persistent: false });
      const onSettled = (error: SendError | undefined): void => (error ? reject(error.cause) : resolve());
      const send = new PendingSend(message, wire.formatDestination(destination), onSettled);
      send.cancelDeadline = onAbort(this.#ended.signal, () => send.giveUp(lost));
      this.#queue.add(send);
    });
  }

  [Symbol.dispose](): void {
    this.#ended.abort();
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) cleanUp();
  }

  #create(creation: wire.Command, removal: wire.Command): Promise<void> {
    const { connection } = this;
    // A refusal means that it is gone already.
    this.#cleanUps.push(() => void connection.request(removal).catch(() => {}));
    const created = connection.request(creation);
    created.catch(() => {});
    return within({ signal: this.#ended.signal }, created);
  }
}
