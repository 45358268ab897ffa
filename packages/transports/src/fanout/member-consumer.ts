import * as wire from '@steadywire/openwire';
import type { OnResponse } from '../transport.ts';
import type { Channel } from './channel.ts';
import type { Progress } from './late-start.ts';

/** How to acknowledge a message. */
export type Verdict = Pick<wire.MessageAck, 'ackType' | 'poisonCause'>;

export const CONSUMED: Verdict = { ackType: wire.AckType.standard, poisonCause: null };

/** One member's dispatch of a message. */
export interface Copy {
  readonly member: string;
  readonly messageId: wire.MessageId;
  readonly brokerInTime: number;
  /** The same for every member's copy. */
  readonly key: string;
  /** Set once it may be acknowledged. */
  verdict: Verdict | undefined;
}

/** One consumer on one member. It mirrors that broker's list of dispatched messages, and acknowledges from it in ranges. */
export class MemberConsumer implements Progress {
  readonly channel: Channel;
  readonly info: wire.ConsumerInfo;
  copies: Copy[] = [];
  /** A policy on the broker can replace it, for as long as the link lasts. */
  prefetch: number;
  /** The timeout of the open pull. `exhausted` follows a pull that found nothing, or the end of a browse. */
  pull: number | 'none' | 'exhausted' = 'none';
  /** Present after a late start, with the dispatches that wait for the other members to catch up. */
  deferred: wire.MessageDispatch[] | undefined;
  timestamp = 0;
  activeAt = Number.NEGATIVE_INFINITY;
  /** The broker's count of our credit beyond the prefetch. It takes one off for each message that is acknowledged. */
  #extension = 0;
  #isOverruled = false;
  #isResized = false;

  constructor(channel: Channel, info: wire.ConsumerInfo) {
    this.channel = channel;
    this.info = info;
    this.prefetch = info.prefetchSize;
  }

  get hasCredit(): boolean {
    return this.prefetch > 0 ? this.copies.length < this.prefetch : this.pull !== 'none';
  }

  /** The broker has set the prefetch itself. */
  overrule(prefetch: number): void {
    this.prefetch = prefetch;
    this.#isOverruled = true;
  }

  /** False if there was nothing to send. Call it anew after a lost link. */
  resize(prefetch: number, onResponse?: OnResponse): boolean {
    if (prefetch === this.prefetch || this.#isOverruled || !this.channel.hasLink()) return false;
    const { consumerId, destination } = this.info;
    const grows = prefetch > this.prefetch;
    this.#isResized = true;
    this.prefetch = prefetch;
    const control = wire.ConsumerControl.create({
      responseRequired: onResponse !== undefined,
      consumerId,
      destination,
      prefetch,
    });
    this.channel.send(control, onResponse);
    if (grows && wire.isTopic(destination)) this.nudge();
    return true;
  }

  /** Has the broker look for more to dispatch, with an acknowledgement that changes nothing. */
  nudge(): void {
    const verdict = { ackType: wire.AckType.delivered, poisonCause: null };
    if (this.copies.length > 0) this.#send(verdict, this.copies.slice(0, 1), 0);
  }

  /** Asks for one message, unless the broker sends ahead or has been asked. */
  request(timeout: number): void {
    if (this.prefetch > 0 || this.pull === timeout || this.pull === 'exhausted' || !this.channel.hasLink()) return;
    const { consumerId, destination } = this.info;
    this.pull = timeout;
    this.activeAt = performance.now();
    this.channel.send(wire.MessagePull.create({ consumerId, destination, timeout }));
  }

  /**
   * Acknowledges the copies that have a verdict, and raises the broker's credit to `extension`.
   *
   * The broker takes an id that is in its list twice to mean the first, so a range holds each id once, and the second
   * waits for the first. On a durable subscription the JDBC store lets an acknowledgement remove every earlier message,
   * so there everything waits behind an open one.
   */
  flush(extension: number): void {
    const kept: Copy[] = [];
    const keptIds = new Set<string>();
    const run = new Map<string, Copy>();
    const sendRun = (): void => {
      if (run.size > 0) this.#send(CONSUMED, [...run.values()]);
      run.clear();
    };
    const end = this.copies.findLastIndex(({ verdict }) => verdict) + 1;
    let scanned = 0;
    for (; scanned < end; scanned++) {
      const copy = this.copies[scanned] as Copy;
      if (!copy.verdict && this.info.subscriptionName) break;
      const id = wire.formatSequenceId(copy.messageId);
      const verdict = keptIds.has(id) ? undefined : copy.verdict;
      if (verdict !== CONSUMED || run.has(id)) sendRun();
      if (verdict === CONSUMED) run.set(id, copy);
      else if (verdict) this.#send(verdict, [copy]);
      else {
        kept.push(copy);
        keptIds.add(id);
      }
    }
    sendRun();
    if (scanned > kept.length) this.copies = kept.concat(this.copies.slice(scanned));
    const credit = extension > this.#extension ? this.copies.slice(this.#extension - extension) : [];
    if (credit.length > 0) this.#send({ ackType: wire.AckType.delivered, poisonCause: null }, credit);
  }

  /** Forgets the list, as the broker has, and returns it. */
  reset(): Copy[] {
    // Its failover restores `info`. It must take all that comes back at once, or ActiveMQ could put them out of order.
    if (this.#isResized) this.info.prefetchSize = Math.max(this.prefetch, this.copies.length) || this.info.prefetchSize;
    this.prefetch = this.info.prefetchSize;
    this.#isOverruled = false;
    this.pull = 'none';
    this.#extension = 0;
    return this.copies.splice(0);
  }

  #send(verdict: Verdict, range: readonly Copy[], messageCount = range.length): void {
    const { consumerId, destination } = this.info;
    this.activeAt = performance.now();
    const [firstMessageId, lastMessageId] = [range[0]?.messageId, range.at(-1)?.messageId];
    const change = verdict.ackType === wire.AckType.delivered ? messageCount : -messageCount;
    this.#extension = Math.max(0, this.#extension + change);
    this.channel.send(
      wire.MessageAck.create({ ...verdict, consumerId, destination, firstMessageId, lastMessageId, messageCount }),
    );
  }
}
