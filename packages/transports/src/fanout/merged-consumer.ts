import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import type { OnResponse } from '../transport.ts';
import { Broadcast } from './broadcast.ts';
import type { Channel } from './channel.ts';
import type { Deduplicator, OpenMessage, Receiver } from './deduplicator.ts';
import { QUIET_TIME, wouldOvertake } from './late-start.ts';
import { CONSUMED, MemberConsumer } from './member-consumer.ts';
import { kindsOf } from './routing.ts';

/** How long a queue message that nobody has pulled is kept for the next pull, before it goes back to its broker. */
const SURPLUS_TIMEOUT = 250;

export interface ConsumerHost {
  readonly deduplicator: Deduplicator;
  /** Where the members' commands go, by the number in their consumer id. */
  readonly routes: Map<number | bigint, (command: wire.MessageDispatch | wire.ConsumerControl) => void>;
  newConsumerId(): wire.ConsumerId;
  /** Passes a command to the client. A message comes with the name of its member. */
  emit(command: wire.MessageDispatch | wire.ConsumerControl, member?: string): void;
  warn(warning: SteadywireError): void;
}

/**
 * Presents consumers on several members as one, with one prefetch. Each dispatch gets a number of its own as its
 * broker sequence id, which the client's acknowledgements then name.
 */
export class MergedConsumer implements Receiver {
  readonly info: wire.ConsumerInfo;
  readonly scope: string;
  readonly waiting: Set<OpenMessage> = new Set();
  readonly #host: ConsumerHost;
  readonly #request: Broadcast;
  readonly #consumers = new Map<Channel, MemberConsumer>();
  /** What the client has not acknowledged, by number. */
  readonly #dispatched = new Map<number, OpenMessage>();
  /** The members that were given a message back. Each has the next pull to itself at first, or a nearer one would always win. */
  readonly #passedOver = new Set<Channel>();
  #state: 'reading' | 'browsed' | 'closed' = 'reading';
  #lastNumber = 0;
  #prefetch: number;
  /** The client's credit beyond the prefetch. */
  #extension = 0;
  /** The client's open pull. */
  #pull: { readonly timeout: number; only: Channel | undefined } | undefined;
  #timer: NodeJS.Timeout | undefined;
  #lateStartTimer: NodeJS.Timeout | undefined;
  #isAwake = false;

  constructor(info: wire.ConsumerInfo, onResponse: OnResponse, host: ConsumerHost) {
    const { destination, subscriptionName, consumerId, browser } = info;
    const name = wire.formatDestination(destination);
    this.info = info;
    this.#prefetch = info.prefetchSize;
    this.scope = JSON.stringify([
      name,
      subscriptionName ?? (browser || wire.isTopic(destination) ? `${consumerId.value}` : 0),
    ]);
    this.#host = host;
    const subject = subscriptionName
      ? `the durable subscription ${subscriptionName} to ${name}`
      : `a consumer of ${name}`;
    this.#request = new Broadcast(subject, onResponse, host.warn);
  }

  /** Reads these members from now on, and no others. */
  readFrom(channels: readonly Channel[]): void {
    for (const consumer of this.#consumers.values()) {
      if (!channels.includes(consumer.channel)) consumer.channel.send(this.#remove(consumer, this.#lastNumber));
    }
    for (const channel of channels) if (!this.#consumers.has(channel)) this.#open(channel);
    for (const channel of this.#passedOver) if (!channels.includes(channel)) this.#passedOver.delete(channel);
    this.#request.retain(channels);
    this.#request.review();
    this.wake();
  }

  /** A member has lost its link. Its failover restores the consumer, unless the broker had refused it. */
  reset(channel: Channel): void {
    const consumer = this.#consumers.get(channel);
    if (!consumer) return;
    this.#host.deduplicator.remove(consumer.reset());
    this.#noteStart(consumer);
    if (this.#request.isRefusedBy(channel)) this.#reopen(consumer);
    this.wake();
  }

  acknowledge({ ackType, poisonCause, firstMessageId, lastMessageId, messageCount }: wire.MessageAck): void {
    this.wake();
    this.#extension = Math.max(
      0,
      this.#extension + (ackType === wire.AckType.delivered ? messageCount : -messageCount),
    );
    if (ackType === wire.AckType.delivered && messageCount === 0)
      for (const consumer of this.#consumers.values()) consumer.nudge();
    const isRejection = ackType === wire.AckType.poison || ackType === wire.AckType.expired;
    if (!isRejection && ackType !== wire.AckType.standard && ackType !== wire.AckType.individual) return;
    const last = Number(lastMessageId?.brokerSequenceId);
    for (let number = Number(firstMessageId?.brokerSequenceId ?? last); number <= last; number++) {
      const open = this.#dispatched.get(number);
      this.#dispatched.delete(number);
      if (open) this.#host.deduplicator.settle(open, isRejection ? { ackType, poisonCause } : CONSUMED);
    }
  }

  /** Changes the prefetch, here and on every member. The response is the first member's, as a measure of distance. */
  resize(prefetch: number, onResponse: OnResponse): void {
    const nearest = this.#accepted.find(({ channel }) => channel.hasLink());
    this.#prefetch = prefetch;
    if (!nearest?.resize(prefetch, onResponse)) onResponse(undefined);
    this.wake();
  }

  pull(timeout: number): void {
    const [only] = this.waiting.size === 0 ? this.#passedOver : [];
    const pull = { timeout, only };
    this.#pull = pull;
    if (only) this.#passedOver.delete(only);
    this.#setTimer(only && (() => (pull.only = undefined)));
    for (const consumer of this.#consumers.values()) if (consumer.pull === 'exhausted') consumer.pull = 'none';
    this.wake();
  }

  /** Returns each member's removal. The client has delivered the messages up to `lastDelivered` to the application. */
  close(lastDelivered: number): Map<Channel, wire.RemoveInfo> {
    this.#state = 'closed';
    this.#setTimer(undefined);
    this.#request.end();
    const consumers = [...this.#consumers.values()];
    const removals = new Map(consumers.map((each) => [each.channel, this.#remove(each, lastDelivered)]));
    for (const open of this.#dispatched.values()) this.#host.deduplicator.requeue(open);
    return removals;
  }

  /** The fanout has ended. */
  end(cause: SteadywireError): void {
    this.#state = 'closed';
    this.#setTimer(undefined);
    this.#request.end(this.#request.isPending ? cause : undefined);
  }

  /** Once for a whole batch of dispatches or acknowledgements, and never within a call of the client's. */
  wake(): void {
    if (this.#isAwake) return;
    this.#isAwake = true;
    queueMicrotask(() => {
      this.#isAwake = false;
      if (this.#state !== 'closed') this.#run();
    });
  }

  get #accepted(): MemberConsumer[] {
    return [...this.#consumers.values()].filter(({ channel }) => !this.#request.isRefusedBy(channel));
  }

  get #hasRoom(): boolean {
    if (this.#state !== 'reading') return false;
    return this.#prefetch > 0 ? this.#dispatched.size < this.#prefetch + this.#extension : this.#pull !== undefined;
  }

  #run(): void {
    for (const consumer of this.#consumers.values()) if (consumer.deferred?.length) this.#admit(consumer);
    for (const consumer of this.#consumers.values()) {
      consumer.resize(this.#prefetch);
      consumer.flush(this.#extension);
    }
    for (const open of this.waiting) {
      if (!this.#hasRoom) break;
      this.#dispatch(open);
    }
    if (this.#hasRoom) this.#askForMore();
    else if (this.info.prefetchSize === 0 && this.waiting.size > 0 && !this.#timer)
      this.#setTimer(() => this.#returnSurplus());
  }

  #noteStart(consumer: MemberConsumer): void {
    const { destination, subscriptionName } = this.info;
    consumer.deferred = this.#lastNumber > 0 && wire.isTopic(destination) && !subscriptionName ? [] : undefined;
  }

  /** Takes in the deferred dispatches of a consumer that started late, if they are due. */
  #admit(consumer: MemberConsumer): void {
    const { deferred = [] } = consumer;
    const others = this.#accepted.filter((other) => !other.deferred && other.channel.hasLink());
    if (wouldOvertake(deferred[0], others)) {
      this.#lateStartTimer = this.#lateStartTimer?.refresh() ?? setTimeout(() => this.wake(), QUIET_TIME).unref();
      return;
    }
    consumer.deferred = undefined;
    for (const dispatch of deferred) this.#onCommand(consumer, dispatch);
  }

  #dispatch(open: OpenMessage): void {
    const { dispatch, copies } = open;
    const message = dispatch.message as wire.Message;
    const [first] = copies.keys();
    open.number = ++this.#lastNumber;
    this.waiting.delete(open);
    this.#dispatched.set(open.number, open);
    this.#pull = undefined;
    message.messageId = wire.MessageId.create({ ...message.messageId, brokerSequenceId: open.number });
    dispatch.consumerId = this.info.consumerId;
    this.#host.emit(dispatch, first?.member);
  }

  /** Pulls where that is needed, and tells the client once every member that has a link has nothing more. */
  #askForMore(): void {
    const { timeout = wire.PullTimeout.forever, only = undefined } = this.#pull ?? {};
    const { consumerId, destination, browser } = this.info;
    const asked = this.#accepted;
    for (const consumer of asked) if (consumer.channel === (only ?? consumer.channel)) consumer.request(timeout);
    const unfinished = asked.filter(({ pull }) => pull !== 'exhausted').map(({ channel }) => channel);
    if (unfinished.length === asked.length || unfinished.some((channel) => channel.hasLink())) return;
    this.#pull = undefined;
    if (browser) this.#state = 'browsed';
    for (const { name } of browser ? unfinished : []) {
      const text = `The browse of ${wire.formatDestination(destination)} is incomplete: ${name} is not connected`;
      this.#host.warn(new SteadywireError('CONNECTION_LOST', text));
    }
    this.#host.emit(wire.MessageDispatch.create({ consumerId, destination }));
  }

  /** A broker takes a message back only with its consumer, so this is for those of which the client holds nothing. */
  #returnSurplus(): void {
    if (this.#pull || kindsOf(this.info.destination).some((kind) => kind.endsWith('topic'))) return;
    for (const consumer of [...this.#consumers.values()]) {
      const { copies, channel } = consumer;
      if (copies.length === 0 || copies.some((copy) => this.#host.deduplicator.find(copy)?.number)) continue;
      this.#passedOver.add(channel);
      this.#reopen(consumer);
    }
  }

  #setTimer(action: (() => void) | undefined): void {
    clearTimeout(this.#timer);
    const fire = (): void => {
      this.#timer = undefined;
      action?.();
      if (this.#pull) this.wake();
    };
    this.#timer = action && setTimeout(fire, SURPLUS_TIMEOUT).unref();
  }

  /** Each has a new id, so that a late dispatch to an earlier one is not taken for its own. */
  #open(channel: Channel): void {
    const info = wire.ConsumerInfo.create({
      ...this.info,
      prefetchSize: this.#prefetch,
      consumerId: this.#host.newConsumerId(),
    });
    const consumer = new MemberConsumer(channel, info);
    this.#noteStart(consumer);
    this.#consumers.set(channel, consumer);
    this.#host.routes.set(info.consumerId.value, (command) => this.#onCommand(consumer, command));
    this.#request.sendTo(channel, info);
  }

  #reopen(consumer: MemberConsumer): void {
    consumer.channel.send(this.#remove(consumer, 0));
    this.#open(consumer.channel);
  }

  #remove(consumer: MemberConsumer, lastDelivered: number): wire.RemoveInfo {
    const { deduplicator, routes } = this.#host;
    const objectId = consumer.info.consumerId;
    consumer.flush(0);
    const copies = consumer.reset();
    const last = copies.findLast((copy) => (deduplicator.find(copy)?.number ?? Number.NaN) <= lastDelivered);
    deduplicator.remove(copies);
    routes.delete(objectId.value);
    this.#consumers.delete(consumer.channel);
    const lastDeliveredSequenceId = last?.messageId.brokerSequenceId ?? wire.LastDelivered.none;
    return wire.RemoveInfo.create({ objectId, lastDeliveredSequenceId });
  }

  #onCommand(consumer: MemberConsumer, command: wire.MessageDispatch | wire.ConsumerControl): void {
    if (command.kind === 'ConsumerControl') {
      if (command.close) this.#host.emit(wire.ConsumerControl.create({ ...command, consumerId: this.info.consumerId }));
      else consumer.overrule(command.prefetch);
    } else if (consumer.deferred) {
      consumer.deferred.push(command);
    } else if (command.message) {
      consumer.pull = 'none';
      consumer.timestamp = command.message.timestamp;
      consumer.activeAt = performance.now();
      consumer.copies.push(this.#host.deduplicator.add(this, consumer.channel.name, command, command.message));
    } else if (consumer.pull !== wire.PullTimeout.forever) {
      consumer.pull = 'exhausted';
    }
    this.wake();
  }
}
