import { SteadywireError } from '@steadywire/errors';
import { type Command, DestinationOperation, formatDestination, type RemoveInfo } from '@steadywire/openwire';
import type { OnResponse } from '../transport.ts';
import { Broadcast } from './broadcast.ts';
import type { Channel } from './channel.ts';
import { Deduplicator } from './deduplicator.ts';
import { type ConsumerHost, MergedConsumer } from './merged-consumer.ts';
import { kindsOf } from './routing.ts';

/** Carries every command but a message between the client and the members. */
export class CommandRouter {
  readonly #host: ConsumerHost;
  readonly #fanOutQueues: boolean;
  /** By the number in the client's consumer id. */
  readonly #consumers = new Map<number | bigint, MergedConsumer>();
  /** Those that await their response, and the temporary destinations. A member that starts later is sent them too. */
  readonly #requests = new Map<Command, Broadcast>();
  #channels: readonly Channel[] = [];
  #primary: Channel | undefined;

  constructor(fanOutQueues: boolean, host: Omit<ConsumerHost, 'deduplicator' | 'routes'>) {
    this.#fanOutQueues = fanOutQueues;
    this.#host = { ...host, deduplicator: new Deduplicator(), routes: new Map() };
  }

  /** Call after any change of the members. */
  update(channels: readonly Channel[], primary: Channel | undefined): void {
    this.#channels = channels;
    this.#primary = primary;
    for (const [command, request] of this.#requests) this.#spread(command, request);
    for (const consumer of this.#consumers.values()) this.#place(consumer);
  }

  reset(channel: Channel): void {
    for (const consumer of this.#consumers.values()) consumer.reset(channel);
  }

  /** Takes a member's command. False if it is for no consumer. */
  receive(command: Command): boolean {
    if (command.kind !== 'MessageDispatch' && command.kind !== 'ConsumerControl') return false;
    this.#host.routes.get(command.consumerId.value)?.(command);
    return true;
  }

  send(command: Command, onResponse: OnResponse): void {
    if (command.kind === 'ConsumerInfo') {
      const consumer = new MergedConsumer(command, onResponse, this.#host);
      this.#consumers.set(command.consumerId.value, consumer);
      this.#place(consumer);
    } else if (command.kind === 'MessageAck' || command.kind === 'MessagePull') {
      const consumer = this.#consumers.get(command.consumerId.value);
      if (command.kind === 'MessageAck') consumer?.acknowledge(command);
      else consumer?.pull(command.timeout);
      onResponse(undefined);
    } else if (command.kind === 'ConsumerControl') {
      const consumer = this.#consumers.get(command.consumerId.value);
      if (consumer) consumer.resize(command.prefetch, onResponse);
      else onResponse(undefined);
    } else if (command.kind === 'RemoveInfo' && command.objectId.kind === 'ConsumerId') {
      this.#removeConsumer(command, command.objectId.value, onResponse);
    } else {
      this.#spread(command, this.#track(command, onResponse));
    }
  }

  cancel(command: Command): void {
    const request = this.#requests.get(command);
    if (!request?.isPending) return;
    this.#requests.delete(command);
    request.end();
  }

  end(cause: SteadywireError): void {
    for (const request of this.#requests.values()) request.end(request.isPending ? cause : undefined);
    for (const consumer of this.#consumers.values()) consumer.end(cause);
  }

  /** Every broker has every message of a fanned-out queue, so consumers that share the work must read just one. */
  #place(consumer: MergedConsumer): void {
    const needsPrimary = this.#fanOutQueues && kindsOf(consumer.info.destination).includes('queue');
    consumer.readFrom(this.#channels.filter((channel) => !needsPrimary || channel === this.#primary));
  }

  #removeConsumer(command: RemoveInfo, id: number | bigint, onResponse: OnResponse): void {
    const removals = this.#consumers.get(id)?.close(Number(command.lastDeliveredSequenceId));
    this.#consumers.delete(id);
    if (!removals?.size) {
      onResponse(undefined);
      return;
    }
    const request = this.#track(command, onResponse);
    for (const [channel, removal] of removals) request.sendTo(channel, removal);
  }

  #track(command: Command, onResponse: OnResponse): Broadcast {
    const name = command.kind === 'DestinationInfo' ? formatDestination(command.destination) : undefined;
    const isKept = command.kind === 'DestinationInfo' && command.operationType === DestinationOperation.add;
    for (const other of name && !isKept ? this.#requests.keys() : []) {
      if (other.kind === 'DestinationInfo' && formatDestination(other.destination) === name)
        this.#requests.delete(other);
    }
    const respond: OnResponse = (error) => {
      if (error || !isKept) this.#requests.delete(command);
      onResponse(error);
    };
    const request = new Broadcast(name ?? `a ${command.kind}`, respond, this.#host.warn);
    this.#requests.set(command, request);
    return request;
  }

  #spread(command: Command, request: Broadcast): void {
    request.retain(this.#channels);
    const others = this.#channels.filter((channel) => !request.has(channel));
    // A consumer's removal concerns only the members that had it.
    if (command.kind !== 'RemoveInfo' || command.objectId.kind !== 'ConsumerId')
      for (const channel of others) request.sendTo(channel, { ...command });
    else if (others.length === this.#channels.length)
      request.end(new SteadywireError('CONNECTION_LOST', 'Its brokers are gone'));
    request.review();
  }
}
