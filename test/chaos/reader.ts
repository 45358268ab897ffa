import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ConsumeOptions, Consumer, Message, Transaction } from 'steadywire';
import { PlannedFailure } from './clients.ts';
import { type Delivery, type History, labelIn, sendOf } from './history.ts';
import type { Sender } from './sender.ts';
import { typedForReading } from './typed.ts';
import type { ReaderPlan } from './workloads/plan.ts';

/** Sent last, so that a reader knows when it has seen everything. It starts the body. */
export const END = 'end';

const POLL_INTERVAL = 20;
const RETRY_DELAY = 5;
const SLOW_CALL = 10;
const BATCH_WAIT = 5;
const PAUSE = 300;
/** A visitor leaves when nothing has come for this long, or when it has caught up with what had gathered. */
const QUIET = 250;
const BROWSE_TIMEOUT = 3000;
const HANG = 500;

const textOf = (message: Message): string => message.json();

/** Reads one place at one site, and writes down what its handler gets. */
export class Reader {
  readonly plan: ReaderPlan;
  /** Rises with each message that is read. */
  progress = 0;
  /** The end markers that have come. */
  readonly markers = new Set<string>();
  readonly #client: Client;
  readonly #site: string;
  readonly #history: History;
  readonly #failures = new Map<string, number>();
  #consumer: Consumer | undefined;
  #hangs = 0;
  #readAt = 0;
  #latestSentAt = 0;
  #mustStay = false;

  constructor(client: Client, site: string, plan: ReaderPlan, history: History) {
    this.#client = client;
    this.#site = site;
    this.plan = plan;
    this.#history = history;
  }

  async consume(): Promise<Consumer> {
    this.#consumer = await this.#start();
    return this.#consumer;
  }

  #start(): Promise<Consumer> {
    const { destination, durable, concurrency, prefetch, isRelay, batchSize, guards, hangs, isTyped } = this.plan;
    const options: ConsumeOptions = {
      durable,
      concurrency,
      prefetch,
      redelivery: this.#redelivery(),
      ...guards,
      ...(hangs && { handlerTimeout: HANG }),
      ...(isRelay && { ack: 'transacted' }),
      ...(batchSize && { size: batchSize, wait: BATCH_WAIT }),
    };
    const relayAll = async (messages: Message[], tx: Transaction): Promise<void> => {
      for (const message of messages) await this.#relay(message, tx, messages.length === 1);
    };
    const handleAll = isRelay ? relayAll : (messages: Message[]) => this.#handleBatch(messages);
    const handleOne = (message: Message, tx: Transaction) =>
      isRelay ? this.#relay(message, tx) : this.#handle(message);
    const [method, handler] = batchSize ? (['consumeBatch', handleAll] as const) : (['consume', handleOne] as const);
    if (!isTyped) return this.#client[method](destination, handler, options);
    return typedForReading(this.#client, destination)[method]((_body, ...rest) => handler(...rest), options);
  }

  /** Comes and goes until `stay()`, and then consumes for good. It comes early if the broker needs room. */
  async visit(senders: readonly Sender[]): Promise<void> {
    const { place, absence, browses } = this.plan;
    const feeders = senders.filter(({ stream }) => stream.places.includes(place));
    const sentBytes = (): number => feeders.reduce((sum, { confirmedBytes }) => sum + confirmedBytes, 0);
    for (;;) {
      const [leftAt, bytesBefore] = [Date.now(), sentBytes()];
      const isDue = (): boolean => Date.now() - leftAt > absence.time || sentBytes() - bytesBefore > absence.bytes;
      await this.#until(() => isDue() || senders.some(({ isBlocked }) => isBlocked));
      if (browses) await this.#browse();
      const cameAt = Date.now();
      const consumer = await this.consume();
      this.#readAt = Date.now();
      await this.#until(() => this.#latestSentAt > cameAt || Date.now() - this.#readAt > QUIET);
      if (this.#mustStay) return;
      await consumer.close();
    }
  }

  stay(): void {
    this.#mustStay = true;
  }

  async #until(isDone: () => boolean): Promise<void> {
    while (!this.#mustStay && !isDone()) await sleep(POLL_INTERVAL);
  }

  /** The limit on tries belongs to the handler that may fail, which for a relayed place is the relay's. */
  get #redeliveries(): number | undefined {
    const { isRelayed, redeliveries } = this.#history.places[this.plan.place] ?? {};
    return isRelayed && !this.plan.isRelay ? undefined : redeliveries;
  }

  #redelivery(): ConsumeOptions['redelivery'] {
    if (this.#redeliveries === undefined) return undefined;
    const delays = { initialRedeliveryDelay: RETRY_DELAY, redeliveryDelay: RETRY_DELAY };
    return { maximumRedeliveries: this.#redeliveries, ...delays };
  }

  async #browse(): Promise<void> {
    const shown: Delivery[] = [];
    this.#history.browses.push(shown);
    try {
      for await (const message of this.#client.browse(this.plan.destination, { timeout: BROWSE_TIMEOUT })) {
        if (!textOf(message).startsWith(END)) shown.push(this.#note(message));
      }
    } catch (error) {
      // An outage can outlast the timeout, and so can a broker that has no memory to page messages into.
      // A policy or a memory limit cuts a browse short.
      if (error.code !== 'TIMEOUT' && error.code !== 'BROWSE_INCOMPLETE') throw error;
    }
  }

  /** A batch with a message that is to fail does nothing else, as if it were one write to a database. */
  async #handleBatch(messages: Message[]): Promise<void> {
    const fails = (message: Message): boolean =>
      !textOf(message).startsWith(END) && this.#isToFail(labelIn(this.#history, textOf(message)));
    if (messages.length > 1 && messages.some(fails)) throw new PlannedFailure('a batch with a bad message');
    await Promise.all(messages.map((message) => this.#handle(message)));
  }

  #handle(message: Message): Promise<void> | void {
    if (textOf(message).startsWith(END)) return void this.markers.add(textOf(message));
    const delivery = this.#note(message);
    this.#readAt = delivery.at;
    this.#latestSentAt = sendOf(this.#history, delivery.label)?.sentAt ?? 0;
    if (this.plan.retries && this.#isToFail(delivery.label)) {
      const isLast = this.#countFailure(delivery) > this.#redeliveries;
      return isLast ? message.deadLetter('its last try') : message.retry({ delay: RETRY_DELAY });
    }
    if (this.#hangs < this.plan.hangs && this.#isToFail(delivery.label)) {
      this.#hangs++;
      this.#countFailure(delivery);
      return new Promise(() => {});
    }
    this.#failIfPlanned(delivery);
    if (this.progress % this.plan.pauseEvery === 0) this.#pause();
    (this.plan.attends === 'afterwards' ? this.#history.audited : this.#history.handled).push(delivery);
    if (this.progress % this.plan.slowEvery === 0) return sleep(SLOW_CALL);
  }

  /** It fails after its send, which the rollback must then undo. */
  async #relay(message: Message, tx: Transaction, isAlone = true): Promise<void> {
    const delivery = this.#note(message);
    await tx.send(this.plan.place, message.text()).catch((error) => {
      if (error.code === 'BROKER_FULL') this.#history.failed.push(delivery);
      throw error;
    });
    if (!isAlone && this.#isToFail(delivery.label)) throw new PlannedFailure('a batch with a bad message');
    this.#failIfPlanned(delivery);
  }

  #note(message: Message): Delivery {
    this.progress++;
    const label = labelIn(this.#history, textOf(message));
    return { site: this.#site, place: this.plan.place, label, at: Date.now(), id: message.id };
  }

  #pause(): void {
    const consumer = this.#consumer;
    consumer.pause();
    setTimeout(() => consumer.resume(), PAUSE);
  }

  #isToFail(label: string): boolean {
    const planned = this.#redeliveries === undefined ? 0 : (sendOf(this.#history, label)?.failures ?? 0);
    return (this.#failures.get(label) ?? 0) < planned;
  }

  #countFailure(delivery: Delivery): number {
    const failures = (this.#failures.get(delivery.label) ?? 0) + 1;
    this.#failures.set(delivery.label, failures);
    this.#history.failed.push(delivery);
    return failures;
  }

  #failIfPlanned(delivery: Delivery): void {
    if (this.#isToFail(delivery.label))
      throw new PlannedFailure(`failure ${this.#countFailure(delivery)} of ${delivery.label}`);
  }
}
