import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, MessageOptions, SendError } from 'steadywire';
import { PlannedFailure } from './clients.ts';
import { bodyOf, labelOf, type Send, type Stream } from './history.ts';
import { typedForSending } from './typed.ts';
import type { StreamPlan, TransactionPlan } from './workloads/plan.ts';

/** A send that has waited this long on a working link is taken to be held back by a full destination. */
const BLOCKED_AFTER = 1500;
const LEAST_TOP_UP = 8;
const PACE_TIME = 250;

/** Sends one stream, and writes down how each send ends. */
export class Sender {
  readonly client: Client;
  readonly stream: Stream;
  readonly plan: StreamPlan;
  /** How many sends have settled. */
  settled = 0;
  /** About how much memory the confirmed messages took in the broker, which counts 1 KiB more for each. */
  confirmedBytes = 0;
  readonly #typed: ReturnType<typeof typedForSending> | undefined;
  #allowed = 0;
  #settledAtTopUp = 0;
  #toppedUpAt = 0;
  /** How many have lately settled between two top-ups, or in `PACE_TIME` if that was shorter. */
  #pace = 0;
  #movedAt = 0;
  #wasRefused = false;

  constructor(client: Client, plan: StreamPlan) {
    this.client = client.on('resumed', () => {
      this.#movedAt = Date.now();
    });
    this.plan = plan;
    if (plan.isTyped) this.#typed = typedForSending(client, plan.destination);
    const { name, places } = plan;
    this.stream = { name, places, isCopied: places.length > 1, sends: [] };
  }

  get pending(): number {
    return this.stream.sends.length - this.settled;
  }

  /** Whether the broker seems to have no room for this stream. */
  get isBlocked(): boolean {
    const isWaiting = this.pending > 0 && this.client.status.state === 'connected';
    return this.#wasRefused || (isWaiting && Date.now() - this.#movedAt > BLOCKED_AFTER);
  }

  /** Goes on until it has sent this many in all. */
  allow(total: number): void {
    if (this.pending === 0) this.#movedAt = Date.now();
    this.#allowed = total;
    this.#wasRefused = false;
    this.#pump();
  }

  /** Allows up to a second's worth of sends at its present pace, so that a slow link never builds up a debt. */
  topUp(): void {
    const paces = Math.max(1, (Date.now() - this.#toppedUpAt) / PACE_TIME);
    this.#pace = Math.floor(Math.max((this.settled - this.#settledAtTopUp) / paces, this.#pace * 0.8));
    [this.#settledAtTopUp, this.#toppedUpAt] = [this.settled, Date.now()];
    this.allow(this.settled + Math.min(this.plan.quota, LEAST_TOP_UP + 4 * this.#pace));
  }

  #pump(): void {
    const { destination, window, nextTransaction } = this.plan;
    while (this.pending < (nextTransaction ? 1 : window) && this.stream.sends.length < this.#allowed) {
      if (nextTransaction) {
        this.#transact(nextTransaction());
      } else {
        const { send, body, options } = this.#compose();
        this.#follow(
          [send],
          this.#typed?.send(body, options) ?? this.client.send(destination, JSON.stringify(body), options),
        );
      }
    }
  }

  #transact({ size, linger, isAbandoned }: TransactionPlan): void {
    const first = this.stream.sends.length;
    const members = Array.from({ length: size }, () => this.#compose(first));
    const outcome = this.client.transaction(async (tx) => {
      await Promise.all(
        members.map(({ body, options }) => tx.send(this.plan.destination, JSON.stringify(body), options)),
      );
      await sleep(linger);
      if (isAbandoned) throw new PlannedFailure('abandoned');
    });
    this.#follow(
      members.map(({ send }) => send),
      outcome,
    );
  }

  #compose(transaction?: number): { send: Send; body: string; options: MessageOptions } {
    const send: Send = { ...this.plan.nextTraits(), outcome: 'pending', sentAt: Date.now(), transaction, writes: [] };
    const body = bodyOf(labelOf(this.stream, this.stream.sends.push(send) - 1), send);
    const { persistent, priority, ttl, delay } = send;
    return { send, body, options: { persistent, priority, ttl, ...(delay > 0 && { delay }) } };
  }

  #follow(sends: readonly Send[], outcome: Promise<unknown>): void {
    const settle = (error?: SendError): void => {
      this.#movedAt = Date.now();
      this.settled += sends.length;
      for (const send of sends) {
        send.settledAt = this.#movedAt;
        send.outcome = outcomeOf(send, error);
        if (!error) this.confirmedBytes += 1024 + send.padding;
        else if (!(error instanceof PlannedFailure)) send.error = { code: error.code, message: error.message };
      }
      if (error?.code === 'BROKER_FULL') this.#wasRefused = true;
      if (error?.code !== 'CLOSED') this.#pump();
    };
    outcome.then(() => settle(), settle);
  }
}

function outcomeOf({ transaction }: Send, error?: SendError): Send['outcome'] {
  if (!error) return 'confirmed';
  if (transaction === undefined) return error.outcome ?? 'unknown';
  return error.code === 'TRANSACTION_UNKNOWN' ? 'unknown' : 'not-sent';
}
