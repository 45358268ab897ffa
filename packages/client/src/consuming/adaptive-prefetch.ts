import { ConsumerControl, ConsumerInfo, isTopic, type Message, RemoveInfo, sizeOf } from '@steadywire/openwire';
import type { Connection } from '../connection.ts';
import type { Deliveries } from './deliveries.ts';
import { DurableRestart } from './durable-restart.ts';
import { PrefetchWindow, type WindowSettings } from './prefetch-window.ts';
import { WearGuard } from './wear-guard.ts';

/** How long a broker may take to dispatch what it had taken back, once it has begun. */
const HANDOVER_TIME = 1000;

/**
 * Keeps the prefetch of a consumer on the broker at the size of its window.
 *
 * ActiveMQ puts the messages that it takes back behind those that it took back before. So order is kept only if the
 * next consumer of a queue takes all of them at once, so it must begin with the `peak` of the last, and not shrink at once.
 * One that gave back a hoard cannot, so it takes the remainder just before it leaves, and all go back together.
 * Where the broker counts each return against the message, the next consumer begins small instead.
 */
export class AdaptivePrefetch {
  readonly window: PrefetchWindow;
  readonly #connection: Connection;
  readonly #info: ConsumerInfo;
  readonly #deliveries: Deliveries;
  readonly #unconfirmed = new Set<ConsumerControl>();
  readonly #restart: DurableRestart | undefined;
  readonly #wear = new WearGuard();
  readonly #initialSize: number;
  readonly #capacity: number;
  readonly #ceiling: number;
  #peak: number;
  /** How many of the last consumer's messages may be yet to come. */
  #awaited: number;
  /** How many of a hoard that it gave back may be with the broker still, beyond the awaited. */
  #remainder = 0;
  #firstArrivalAt = 0;
  /** `waiting` lasts until the first dispatch, which shows that the broker has the consumer. */
  #state: 'waiting' | 'adapting' | 'overruled' = 'waiting';

  /** It keeps `info.prefetchSize` up to date. */
  constructor(connection: Connection, info: ConsumerInfo, deliveries: Deliveries, settings: WindowSettings) {
    this.window = new PrefetchWindow(settings);
    this.#connection = connection;
    this.#info = info;
    this.#deliveries = deliveries;
    this.#restart =
      info.subscriptionName && settings.mode === 'bounded' ? new DurableRestart(settings.ceiling) : undefined;
    this.#initialSize = this.#peak = info.prefetchSize = this.window.size;
    this.#capacity = settings.capacity;
    this.#ceiling = settings.ceiling;
    this.#awaited = settings.returned ?? 0;
  }

  /** The most messages that the broker may hold as dispatched to this consumer. */
  get peak(): number {
    return this.#peak;
  }

  /** Whether the broker that has this consumer has shown that it counts each return of a message. */
  get isCounted(): boolean {
    return this.#wear.isCounted;
  }

  /** Whether it holds worn messages that it cannot run soon. */
  get isExposed(): boolean {
    return this.#state === 'adapting' && this.#wear.isExposed(this.#deliveries.buffered);
  }

  noteArrival(message: Message): void {
    const { prefetchSize } = this.#info;
    this.window.noteArrival(sizeOf(message));
    this.#restart?.noteArrival(message);
    this.#wear.noteArrival(message);
    if (this.#awaited > 0) this.#awaited--;
    else if (this.#remainder > 0) this.#remainder--;
    if (this.#state === 'waiting') [this.#state, this.#firstArrivalAt] = ['adapting', performance.now()];
    // A dispatch under the smaller prefetch shows that the surplus has been acknowledged.
    if (this.#peak > prefetchSize && this.#unconfirmed.size === 0 && this.#deliveries.buffered < prefetchSize)
      this.#peak = prefetchSize;
  }

  /** `room` is how many messages the application has just asked for in vain. */
  review(room: number, isPaused: boolean): void {
    if (this.#state !== 'adapting') return;
    if (isPaused) this.window.pause();
    else if (this.#restart?.isOver === false)
      this.window.keepSmall(this.#deliveries, this.#deliveries.outstanding, room);
    else this.window.review(this.#deliveries, room);
    const { buffered, outstanding, takeable } = this.#deliveries;
    this.window.keepWithin(outstanding - takeable + this.#wear.allowance(buffered), this.#info.prefetchSize, room);
    const change = this.window.size - this.#info.prefetchSize;
    if (change > 0 || (change < 0 && !this.#isTakingOver)) this.#resize(this.window.size);
  }

  /** The broker has set the prefetch itself, for as long as it has this consumer. */
  overrule(): void {
    this.#state = 'overruled';
  }

  /** The broker has lost the consumer. The next begins with no more than this size. */
  reset(largest: number = this.#restoredSize): void {
    const { buffered } = this.#deliveries;
    const size = Math.min(largest, this.#wear.allowance(buffered));
    this.#wear.reset(buffered);
    for (const control of this.#unconfirmed) this.#connection.transport.cancel(control);
    this.#unconfirmed.clear();
    this.#state = 'waiting';
    this.#restart?.reset();
    this.window.reset(size);
    this.#peak = this.#info.prefetchSize = size;
    this.#awaited = isTopic(this.#info.destination) ? 0 : size;
  }

  /** After a `reset`: the consumer has given back a hoard, and the next begins with no more than this size. */
  beginSmall(largest: number): void {
    const returned = this.#peak;
    this.reset(largest);
    this.#remainder = Math.max(0, returned - this.#peak);
  }

  /** Has the broker dispatch the remainder to the consumer, which must leave in the same turn. */
  takeRemainder(): void {
    const count = Math.min(this.#remainder, this.window.affordable);
    this.#remainder = 0;
    if (count === 0 || this.isCounted || this.#state === 'overruled') return;
    const { consumerId, destination, selector } = this.#info;
    this.#peak = Math.min(this.#ceiling, this.#peak + count);
    // ActiveMQ fills a wider prefetch in the background, but at once when any consumer of the queue leaves.
    // That one needs the selector too, because bridges and the selector cache act on each consumer's.
    const passerId = this.#connection.identity.newConsumerId();
    const commands = [
      ConsumerControl.create({ consumerId, destination, prefetch: this.#peak }),
      ConsumerInfo.create({ consumerId: passerId, destination, selector, prefetchSize: 0 }),
      RemoveInfo.create({ objectId: passerId }),
    ];
    // A refusal costs only the order, and must not keep the consumer from leaving.
    for (const command of commands) this.#connection.request(command).catch(() => {});
  }

  get #restoredSize(): number {
    if (this.isCounted) return this.#capacity;
    return this.#restart ? this.#initialSize : this.#peak;
  }

  get #isTakingOver(): boolean {
    return !this.isCounted && this.#awaited > 0 && performance.now() - this.#firstArrivalAt < HANDOVER_TIME;
  }

  #resize(prefetch: number): void {
    const { consumerId, destination, prefetchSize: before } = this.#info;
    const control = ConsumerControl.create({ responseRequired: true, consumerId, destination, prefetch });
    const sentAt = performance.now();
    let isSent = false;
    this.#unconfirmed.add(control);
    this.#info.prefetchSize = prefetch;
    this.#peak = Math.max(this.#peak, prefetch);
    this.#connection.send(control, (error) => {
      // A response within the call has not come from a broker.
      if (this.#unconfirmed.delete(control) && isSent && !error) this.window.noteRoundTrip(performance.now() - sentAt);
    });
    isSent = true;
    // ActiveMQ fills a topic subscription's wider prefetch only at its next acknowledgement.
    if (prefetch > before && isTopic(destination)) this.#deliveries.nudge();
  }
}
