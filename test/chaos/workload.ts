import { type Client, connect, type Message, type SendError } from 'steadywire';
import { bodyOf, type History, type Stream } from './history.ts';
import type { Cluster, Site } from './topology.ts';

const LIVE_QUEUE = 'chaos.live';
const AUDIT_QUEUE = 'chaos.audit';
const DEAD_LETTER_QUEUE = 'ActiveMQ.DLQ';
/** Sent last, so that a reader knows when it has seen everything. */
const END = 'end';

/** `window` is how many sends may be pending: many go in batches, and a lone one goes plain. */
const STREAMS = [
  { name: 'bulk-live', producer: 0, queues: [LIVE_QUEUE], window: 1000, share: 0.5 },
  { name: 'lone-audit', producer: 0, queues: [AUDIT_QUEUE], window: 1, share: 0.01 },
  { name: 'bulk-audit', producer: 1, queues: [AUDIT_QUEUE], window: 1000, share: 0.3 },
  { name: 'bulk-both', producer: 1, queues: [LIVE_QUEUE, AUDIT_QUEUE], window: 100, share: 0.16 },
  { name: 'lone-live', producer: 2, queues: [LIVE_QUEUE], window: 1, share: 0.02 },
  { name: 'lone-both', producer: 2, queues: [AUDIT_QUEUE, LIVE_QUEUE], window: 1, share: 0.01 },
];

type Recorder = (message: Message) => void;

interface Sender {
  readonly client: Client;
  readonly stream: Stream;
  readonly window: number;
  readonly share: number;
  allowed: number;
  pending: number;
}

/** Producers and consumers that use the public API with its defaults, and write down what happens to them. */
export class Workload {
  /** Rises with each send that settles and each message that is read. */
  progress = 0;
  readonly #cluster: Cluster;
  readonly #history: History;
  readonly #clients: Client[] = [];
  readonly #senders: Sender[] = [];
  readonly #liveReaders = new Map<Site, Promise<void>>();

  constructor(cluster: Cluster, history: History) {
    this.#cluster = cluster;
    this.#history = history;
  }

  get isIdle(): boolean {
    return this.#senders.every(({ pending }) => pending === 0);
  }

  async start(): Promise<void> {
    const producers: Client[] = [];
    for (const { name, producer, queues, window, share } of STREAMS) {
      producers[producer] ??= await this.#connect(this.#cluster.producerUri);
      const stream = { name, queues, outcomes: [] };
      this.#history.streams.push(stream);
      this.#senders.push({ client: producers[producer], stream, window, share, allowed: 0, pending: 0 });
    }
    for (const site of this.#cluster.sites) {
      if (!site.consumerUri) continue;
      const reading = this.#read(await this.#connect(site.consumerUri), LIVE_QUEUE, (message) =>
        this.#history.handled.push({ site: site.name, queue: LIVE_QUEUE, body: message.text() }),
      );
      this.#liveReaders.set(site, reading);
    }
  }

  /** Lets the producers go on until they have sent this many messages between them. */
  allow(total: number): void {
    for (const sender of this.#senders) {
      sender.allowed = Math.round(total * sender.share);
      this.#pump(sender);
    }
  }

  /** Waits for the live consumers to catch up, and then empties the other queues. */
  async collect(): Promise<void> {
    await this.#cluster.quiesce?.(this.#senders.map(({ client }) => client));
    for (const site of this.#cluster.sites) {
      const auditor = await this.#connect(site.directUri);
      const drain = async (queue: string, record: Recorder): Promise<void> => {
        await auditor.send(queue, END);
        await this.#read(auditor, queue, record);
      };
      if (this.#liveReaders.has(site)) await auditor.send(LIVE_QUEUE, END);
      await this.#liveReaders.get(site);
      await drain(AUDIT_QUEUE, (message) =>
        this.#history.audited.push({ site: site.name, queue: AUDIT_QUEUE, body: message.text() }),
      );
      await drain(DEAD_LETTER_QUEUE, (message) =>
        this.#history.deadLetters.push(`${message.text()}: ${message.properties.dlqDeliveryFailureCause}`),
      );
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#clients.map((client) => client.close()));
  }

  async #connect(uri: string): Promise<Client> {
    const client = await connect(uri, { groupCommit: true });
    client.on('warning', ({ code, message }) => code === 'MESSAGES_MISSED' && this.#history.errors.push(message));
    this.#clients.push(client.on('error', (error) => this.#history.errors.push(error.message)));
    return client;
  }

  /** Resolves at the end marker. */
  #read(client: Client, queue: string, record: Recorder): Promise<void> {
    return new Promise((resolve) => {
      const handler = (message: Message): void => {
        this.progress++;
        if (message.text() === END) resolve();
        else record(message);
      };
      client.consume(queue, handler).catch((error) => this.#history.errors.push(error.message));
    });
  }

  #pump(sender: Sender): void {
    const { client, stream, window } = sender;
    while (sender.pending < window && stream.outcomes.length < sender.allowed) {
      const index = stream.outcomes.push('pending') - 1;
      const settle = (error?: SendError): void => {
        stream.outcomes[index] = error?.outcome ?? 'confirmed';
        if (error) this.#history.errors.push(`${bodyOf(stream, index)}: ${error.message}`);
        this.progress++;
        sender.pending--;
        if (error?.code !== 'CLOSED') this.#pump(sender);
      };
      sender.pending++;
      client.send(stream.queues.join(), bodyOf(stream, index)).then(() => settle(), settle);
    }
  }
}
