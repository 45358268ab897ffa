import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'steadywire';
import type { Clients } from './clients.ts';
import { type History, labelIn } from './history.ts';
import { type Absence, absences, sequenceOf } from './promises.ts';
import { END, Reader } from './reader.ts';
import { Sender } from './sender.ts';
import type { Cluster, Site } from './topology.ts';
import type { Plan, ReaderPlan } from './workloads/plan.ts';

const POLL_INTERVAL = 20;
const HEAD_START_TIME = 3000;
/** How long after the last arrival a message that may follow the end marker is given up. */
const STRAGGLER_PATIENCE = 12_000;

const markerOf = (place: string): string => `${END} of ${place}`;

/** Producers and consumers that use the public API, and write down what happens to them. */
export class Workload {
  readonly senders: Sender[] = [];
  readonly #plan: Plan;
  readonly #cluster: Cluster;
  readonly #clients: Clients;
  readonly #history: History;
  readonly #readers = new Map<Reader, Site>();
  readonly #visits: Promise<void>[] = [];
  /** A bridge may take one site's marker to the reader at another. */
  readonly #deadLetterMarkers = new Set<string>();
  #isClosed = false;

  constructor(plan: Plan, cluster: Cluster, clients: Clients, history: History) {
    this.#plan = plan;
    this.#cluster = cluster;
    this.#clients = clients;
    this.#history = history;
  }

  /** Rises with each send that settles and each message that is consumed. */
  get progress(): number {
    const { handled, audited, deadLetters } = this.#history;
    return this.senders.reduce(
      (sum, { settled }) => sum + settled,
      handled.length + audited.length + deadLetters.length,
    );
  }

  get isIdle(): boolean {
    return this.senders.every(({ pending }) => pending === 0);
  }

  /** Who is waited for, to explain a hang. */
  get waiting(): string[] {
    const senders = this.senders.filter(({ pending }) => pending > 0);
    const readers = [...this.#readers.keys()].filter(
      ({ plan, markers }) => !plan.isRelay && !markers.has(markerOf(plan.place)),
    );
    return senders.length > 0
      ? senders.map(({ plan, pending, client }) => `${pending} of ${plan.name} (${client.status.state})`)
      : readers.map(({ plan }) => `the end of ${plan.place}`);
  }

  async start(): Promise<void> {
    for (const site of this.#cluster.sites) if (site.consumerUri) await this.#startReaders(site);
    const producers: Client[] = [];
    for (const plan of this.#plan.streams) {
      producers[plan.client] ??= await this.#clients.connect(this.#cluster.producerUri);
      const sender = new Sender(producers[plan.client], plan);
      this.senders.push(sender);
      this.#history.streams.push(sender.stream);
    }
    for (const reader of this.#readers.keys()) {
      if (reader.plan.attends !== 'visits') continue;
      this.#visits.push(reader.visit(this.senders).catch((error) => this.#isClosed || this.#clients.report(error)));
    }
  }

  /** Builds the backlogs that some defects need, which faults would break up. A slow link gets less far. */
  async giveHeadStart(): Promise<void> {
    const latest = Date.now() + HEAD_START_TIME;
    for (const sender of this.senders) {
      while (sender.confirmedBytes <= sender.plan.headStart && Date.now() < latest) {
        sender.topUp();
        await sleep(POLL_INTERVAL);
      }
    }
  }

  /** Lets the producers go on: to this fraction of a fixed number of messages, or else as far as their progress earns. */
  allow(fraction: number): void {
    const { messages } = this.#plan;
    for (const sender of this.senders) {
      if (messages === undefined) sender.topUp();
      else sender.allow(Math.round(Math.round(messages * fraction) * sender.plan.quota));
    }
  }

  /** Returns a test of whether the clients have got over a fault that has just passed. */
  watchRecovery(): () => boolean {
    if (this.#plan.messages !== undefined) return () => this.isIdle;
    const before = new Map(this.senders.map((sender) => [sender, sender.settled]));
    const hasMoved = (sender: Sender): boolean => sender.pending === 0 || sender.settled > before.get(sender);
    const prompt = this.senders.filter(({ plan }) => !plan.nextTransaction);
    return () => this.#clients.areConnected && prompt.every(hasMoved);
  }

  /** Reads every place to its end, and then the dead letters. */
  async collect(): Promise<void> {
    await this.#cluster.quiesce?.(this.senders.map(({ client }) => client));
    for (const reader of this.#readers.keys()) reader.stay();
    await Promise.all(this.#visits);
    for (const site of this.#cluster.sites) await this.#collectAt(site);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#history.endedAt = Date.now();
    for (const reader of this.#readers.keys()) reader.stay();
    await this.#clients.close();
  }

  async #startReaders(site: Site): Promise<void> {
    const consumers: Client[] = [];
    for (const plan of this.#plan.readers) {
      // A virtual topic copies only to the queues that exist, and a topic keeps nothing for a future subscriber.
      const mustExist = plan.durable !== undefined || plan.destination.startsWith('Consumer.');
      if (plan.attends === 'afterwards' && !mustExist) continue;
      const identity = this.#plan.readers.some(({ durable }) => durable) ? { clientId: `chaos-${plan.client}` } : {};
      consumers[plan.client] ??= await this.#clients.connect(site.consumerUri, identity);
      const reader = new Reader(consumers[plan.client], site.name, plan, this.#history);
      if (plan.attends !== 'afterwards') this.#readers.set(reader, site);
      if (plan.attends === 'always') await reader.consume();
      else if (mustExist) await (await reader.consume()).close();
    }
  }

  async #collectAt(site: Site): Promise<void> {
    const plans = this.#plan.readers.filter(({ isRelay }) => !isRelay);
    const withheld = this.#history.broker.withholdsFromSubscriptions ? plans.filter(({ durable }) => durable) : [];
    await this.#audit(
      site,
      plans.filter((plan) => !withheld.includes(plan)),
    );
    if (withheld.length === 0) return;
    await site.restart('stop');
    await this.#audit(site, withheld);
  }

  async #audit(site: Site, plans: readonly ReaderPlan[]): Promise<void> {
    // The auditor must see each copy that a store holds.
    const auditor = await this.#clients.connect(`${site.directUri}?jms.checkForDuplicates=false`);
    const { deadLetterQueue = 'ActiveMQ.DLQ' } = this.#cluster;
    const places = plans.map(({ place }) => place);
    const marker = markerOf(`${places} at ${site.name}`);
    await auditor.consume(deadLetterQueue, (message) => {
      const [label, cause] = [labelIn(this.#history, message.json()), message.properties.dlqDeliveryFailureCause];
      if (label === END) this.#deadLetterMarkers.add(message.json());
      else
        this.#history.deadLetters.push({ label, at: Date.now(), from: message.originalDestination, cause: `${cause}` });
    });
    for (const plan of plans.filter(({ attends }) => attends === 'afterwards')) {
      const reader = new Reader(auditor, site.name, plan, this.#history);
      this.#readers.set(reader, site);
      await reader.consume();
    }

    const readers = [...this.#readers].filter(([{ plan }, at]) => at === site && plans.includes(plan));
    await Promise.all(readers.map(([reader]) => this.#readToEnd(reader, auditor)));
    if (site.consumerUri) await this.#awaitStragglers(places);
    await this.#mark(auditor, deadLetterQueue, marker);
    await this.#until(() => this.#deadLetterMarkers.has(marker));
    if (this.#history.broker.withholdsFromSubscriptions) await auditor.close();
  }

  async #readToEnd({ plan, markers }: Reader, auditor: Client): Promise<void> {
    const { destination } = this.#plan.streams.find(({ places }) => places.includes(plan.place));
    const inlet = plan.isFedIndirectly ? destination : plan.destination;
    const marker = markerOf(plan.place);
    await this.#mark(auditor, inlet, marker);
    // ActiveMQ's cursor counts two copies of a non-persistent message as one, and may then hold back the queue's last
    // message until another is sent. That must not be the marker.
    const sends = this.#history.streams
      .filter(({ places }) => places.includes(plan.place))
      .flatMap(({ sends }) => sends);
    const doubled = sends.filter(({ persistent, writes }) => !persistent && writes.length > 1);
    for (const _ of doubled) await this.#mark(auditor, inlet, `${END}, padding`);
    await this.#until(() => markers.has(marker));
  }

  /** The lowest priority keeps a marker behind the rest. A full destination has a reader by now, which makes room. */
  async #mark(auditor: Client, destination: string, marker: string): Promise<void> {
    let isSent = false;
    while (!isSent && !this.#isClosed) {
      isSent = await auditor.send(destination, JSON.stringify(marker), { priority: 0 }).then(
        () => true,
        (error) => (error.code === 'BROKER_FULL' ? sleep(POLL_INTERVAL, false) : Promise.reject(error)),
      );
    }
  }

  /** Waits for the messages that a marker can overtake: those without an order, non-persistent ones and those that fail. */
  async #awaitStragglers(places: readonly string[]): Promise<void> {
    const history = this.#history;
    const mayFollow = ({ send, place, label }: Absence): boolean =>
      places.includes(place) &&
      (!send.persistent || send.failures > 0 || !sequenceOf(history, place, '', send)) &&
      !history.deadLetters.some((letter) => letter.label === label && letter.from === `queue://${place}`);
    let [progress, movedAt] = [-1, 0];
    while (!this.#isClosed) {
      history.endedAt = Date.now();
      if (progress !== this.progress) [progress, movedAt] = [this.progress, history.endedAt];
      if (!absences(history).some(mayFollow) || history.endedAt - movedAt > STRAGGLER_PATIENCE) return;
      await sleep(POLL_INTERVAL * 10);
    }
  }

  async #until(isDone: () => boolean): Promise<void> {
    while (!this.#isClosed && !isDone()) await sleep(POLL_INTERVAL);
  }
}
