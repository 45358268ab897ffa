import * as wire from '@steadywire/openwire';
import type { BrokerConnection } from './broker-connection.ts';

/** Artemis has no pull that waits for ever, so one of this length is renewed. */
const PULL_TIMEOUT = 2000;
/** A replaced pull's timer still fires, and its renewal starts another. This gap keeps them from piling up. */
const RENEWAL_GAP = 100;

/** One consumer on Artemis, of one destination. It turns Classic's pulls and prefetch into Artemis's credit. */
export class ArtemisConsumer {
  readonly info: wire.ConsumerInfo;
  readonly #connection: BrokerConnection;
  /** The timeout of the pull that is open, as the client gave it. */
  #pull: number | undefined;
  #pulledAt = 0;
  #renewal: NodeJS.Timeout | undefined;
  #prefetch: number;
  /** While the prefetch shrinks, the broker sends nothing. `draining` waits for enough acknowledgements. */
  #flow: 'flowing' | 'stopping' | 'draining' = 'flowing';
  #unacknowledged = 0;
  /** Credit beyond the prefetch. The broker takes one off for each message that is acknowledged. */
  #lent = 0;
  /** How many acknowledgements wait for their transactions. */
  #enlisted = 0;

  constructor(connection: BrokerConnection, info: wire.ConsumerInfo) {
    this.#connection = connection;
    this.info = info;
    this.#prefetch = info.prefetchSize;
  }

  get isPulling(): boolean {
    return this.#pull !== undefined;
  }

  pull(timeout: number): void {
    if (this.#prefetch > 0 || (timeout === wire.PullTimeout.forever && this.#pull === timeout)) return;
    if (this.isPulling) this.#setCredit(0);
    this.#pull = timeout;
    this.#writePull();
  }

  onMessage(): void {
    this.#unacknowledged++;
    this.#pull = undefined;
  }

  /** The broker has found nothing. Returns whether that ends the client's pull. */
  onEmpty(): boolean {
    if (!this.isPulling) return false;
    // Pulls add up, and before 2.42 an empty one keeps its credit.
    this.#setCredit(0);
    if (this.#pull !== wire.PullTimeout.forever) {
      this.#pull = undefined;
      return true;
    }
    const wait = Math.max(0, this.#pulledAt + RENEWAL_GAP - performance.now());
    this.#renewal ??= setTimeout(() => this.#writePull(), wait).unref();
    return false;
  }

  acknowledge(ack: wire.MessageAck): void {
    const { messageCount } = ack;
    if (ack.ackType === wire.AckType.delivered) this.#lent += messageCount;
    else {
      this.#lent = Math.max(0, this.#lent - messageCount);
      this.#unacknowledged -= messageCount;
    }
    this.#connection.write(ack);
    this.#resume();
  }

  /** An acknowledgement in a transaction earns no credit until the commit, so the credit is borrowed. */
  enlist({ lastMessageId }: wire.MessageAck): void {
    if (++this.#enlisted <= this.#lent) return;
    const { consumerId, destination } = this.info;
    const ackType = wire.AckType.delivered;
    this.acknowledge(wire.MessageAck.create({ consumerId, destination, ackType, lastMessageId, messageCount: 1 }));
  }

  delist(): void {
    this.#enlisted--;
  }

  /** Artemis takes a new prefetch as fresh credit, whatever is unacknowledged, so it is given only the difference. */
  resize(prefetch: number): void {
    const isShrinking = prefetch < this.#prefetch;
    this.#prefetch = prefetch;
    if (this.#flow === 'stopping') return;
    if (!isShrinking && this.#credit > 0) {
      this.#flow = 'flowing';
      this.#setCredit(this.#credit);
      return;
    }
    this.#flow = 'stopping';
    this.#setCredit(0);
    this.#connection.ping(() => {
      this.#flow = 'draining';
      this.#resume();
    });
  }

  close(): void {
    clearTimeout(this.#renewal);
    this.#pull = undefined;
  }

  get #credit(): number {
    return this.#prefetch && this.#prefetch + this.#lent - this.#unacknowledged;
  }

  #resume(): void {
    if (this.#flow !== 'draining' || this.#credit <= 0) return;
    this.#flow = 'flowing';
    this.#setCredit(this.#credit);
  }

  #writePull(): void {
    clearTimeout(this.#renewal);
    this.#renewal = undefined;
    if (this.#pull === undefined) return;
    const { consumerId, destination } = this.info;
    this.#pulledAt = performance.now();
    this.#connection.write(wire.MessagePull.create({ consumerId, destination, timeout: this.#pull || PULL_TIMEOUT }));
  }

  #setCredit(prefetch: number): void {
    const { consumerId, destination } = this.info;
    this.#connection.write(wire.ConsumerControl.create({ consumerId, destination, prefetch }));
  }
}
