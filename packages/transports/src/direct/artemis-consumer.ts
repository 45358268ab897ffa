import * as wire from '@steadywire/openwire';
import type { BrokerConnection } from './broker-connection.ts';

/** Artemis has no pull that waits for ever, so one of this length is renewed. */
const PULL_TIMEOUT = 2000;
/** A replaced pull's timer still fires, and its renewal starts another. This gap keeps them from piling up. */
const RENEWAL_GAP = 100;
/** How long a consumer must be quiet before its credit is taken to be at rest. */
const QUIET_TIME = 250;

/** One consumer on Artemis, of one destination. It turns Classic's pulls and prefetch into Artemis's credit. */
export class ArtemisConsumer {
  readonly info: wire.ConsumerInfo;
  readonly #connection: BrokerConnection;
  /** The timeout of the pull that is open, as the client gave it. */
  #pull: number | undefined;
  #pulledAt = 0;
  #renewal: NodeJS.Timeout | undefined;
  /** Before 2.42, a dispatch that overlaps a reset of the credit leaves it at -1. */
  #mayOweCredit = false;
  #recheck: NodeJS.Timeout | undefined;
  #wasActive = false;
  #prefetch: number;
  /** While the prefetch shrinks, the broker sends nothing. `draining` waits for enough acknowledgements. */
  #flow: 'flowing' | 'stopping' | 'draining' | 'closed' = 'flowing';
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
    const isReplacing = this.isPulling;
    if (isReplacing || this.#mayOweCredit) this.#setCredit(0);
    this.#pull = timeout;
    this.#writePull();
    this.#mayOweCredit = isReplacing && timeout === wire.PullTimeout.immediate;
    // This withdraws a pull. Artemis reads on only once it has responded, so no later message finds credit left.
    if (this.#mayOweCredit) this.#setCredit(0);
  }

  onMessage(): void {
    this.#unacknowledged++;
    this.#wasActive = true;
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
    this.#renewal ??= setTimeout(() => this.#renew(), wait).unref();
    return false;
  }

  acknowledge(ack: wire.MessageAck): void {
    const { messageCount } = ack;
    if (ack.ackType === wire.AckType.delivered) this.#lent += messageCount;
    else {
      this.#lent = Math.max(0, this.#lent - messageCount);
      this.#unacknowledged -= messageCount;
    }
    this.#wasActive = true;
    this.#connection.write(ack);
    if (this.#flow === 'draining' && this.#credit > 0) this.#resume();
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
    clearTimeout(this.#recheck);
    if (prefetch > 0) this.#recheck = setTimeout(() => this.#correctCredit(), QUIET_TIME).unref();
    if (this.#flow === 'stopping') return;
    if (!isShrinking && this.#credit > 0) this.#grantCredit();
    else this.#stop();
  }

  close(): void {
    clearTimeout(this.#renewal);
    clearTimeout(this.#recheck);
    this.#flow = 'closed';
    this.#pull = undefined;
  }

  get #credit(): number {
    return this.#prefetch && this.#prefetch + this.#lent - this.#unacknowledged;
  }

  #stop(): void {
    this.#setCredit(0);
    this.#resume();
  }

  /** Waits for the dispatches that are on their way, and for acknowledgements, which earn credit only once stored. */
  #resume(): void {
    this.#flow = 'stopping';
    this.#connection.ping(() => {
      if (this.#flow === 'closed') return;
      this.#flow = 'draining';
      if (this.#credit > 0) this.#grantCredit();
    });
  }

  #grantCredit(): void {
    this.#flow = 'flowing';
    this.#setCredit(this.#credit);
    this.#wasActive = true;
  }

  /**
   * A grant can overlap a dispatch, which Artemis charges for only after it has sent it. One credit too few would stall a
   * consumer that waits for a full prefetch, and any too many would last. So it is set again once all is quiet.
   */
  #correctCredit(): void {
    if (this.#wasActive || this.#flow !== 'flowing') this.#recheck?.refresh();
    else this.#stop();
    this.#wasActive = false;
  }

  /** The old pull's message may be on its way, and a new pull would then bring a second that nobody has asked for. */
  #renew(): void {
    const pulledAt = this.#pulledAt;
    this.#renewal = undefined;
    this.#connection.ping(() => this.#pulledAt === pulledAt && this.#writePull());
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
