import { SendError, type SteadywireError } from '@steadywire/errors';
import {
  type Command,
  type ConnectionId,
  isTemporary,
  type Message,
  type ProducerId,
  sizeOf,
} from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import type { Identity } from '../identity.ts';
import type { DirectTransport } from '../link/direct-transport.ts';
import type { Transport, TransportEvents, TransportStatus } from '../transport.ts';
import { BatchChannel } from './batch-channel.ts';
import type { BatchLink } from './batch-link.ts';
import { isActiveMqClassic, isBatchable } from './batchable.ts';
import { batchLinksOf, companionOf } from './companion.ts';
import { Lane } from './lane.ts';
import { MainLink } from './main-link.ts';

/** With fewer sends waiting, a batch's extra round trip gains nothing. */
const MIN_BATCH = 3;

/**
 * Paces sends to ActiveMQ Classic, which syncs its disk once per confirmed send but also once per transaction.
 * When many sends wait, they go as one transaction over a second link; a lone one goes plain. Either way a
 * message keeps its id, and the layers above see only its answer. Other brokers get every send as it comes.
 *
 * Classic drops a repeated send, and reports success, if it has stored a later one from that producer. It also lets
 * later sends overtake one that waits for memory. So a producer has one plain send or one commit under way at a time.
 */
export class GroupCommitTransport extends EventEmitter<TransportEvents> implements Transport {
  readonly #main: DirectTransport;
  readonly #mainLink: MainLink;
  readonly #batchLinks: Map<string | undefined, ConnectionId>;
  readonly #batches: BatchChannel | undefined;
  readonly #lanes = new Map<ProducerId, Lane>();
  /** The lanes with sends waiting, in turn. */
  readonly #busy = new Set<Lane>();
  #isEvicting = false;
  #isPaced = false;
  #isScheduled = false;

  constructor(createTransport: (identity: Identity) => DirectTransport, identity: Identity, isBatching: boolean) {
    super();
    this.#main = createTransport(identity);
    this.#mainLink = new MainLink(this.#main, identity, (command, error) => this.#onPlainAnswer(command, error));
    this.#batchLinks = batchLinksOf(identity);
    this.#main.on('command', (command) => this.emit('command', command));
    void this.#main.closed.then((cause) => this.#batches?.destroy(cause));
    if (!isBatching) return;
    const companion = companionOf(identity);
    this.#batches = new BatchChannel(companion, {
      createTransport,
      isSameBroker: ({ status: { broker } }) => broker?.id !== undefined && broker.id === this.status.broker?.id,
      onOpened: () => this.#batchLinks.set(this.status.broker?.id, companion.connectionId),
      onReady: () => this.#dispatch(),
      onCommitted: (messages, doubt) => this.#onCommitted(messages, doubt),
      onFailed: (uncommitted) => this.#takeBack(uncommitted),
      // Only a fresh pair of links makes the broker look up what it has stored.
      onOutcomeUnknown: (cause) => this.destroy(cause),
    });
  }

  get status(): TransportStatus {
    return this.#main.status;
  }

  get closed(): Promise<SteadywireError> {
    return this.#main.closed;
  }

  dial(): Promise<void> {
    return this.#main.dial();
  }

  async connect(): Promise<void> {
    await this.#main.connect();
    this.#isPaced = isActiveMqClassic(this.status.broker);
    void this.#evictLastBatchLink();
  }

  send(command: Command): void {
    if (this.#isPacedSend(command)) {
      const lane = this.#laneOf(command);
      lane.waiting.push(command);
      this.#busy.add(lane);
      this.#schedule();
      return;
    }
    if (command.kind === 'RemoveInfo' && command.objectId.kind === 'ProducerId') this.#removeProducer(command.objectId);
    this.#main.send(command);
  }

  withdraw(command: Command): boolean {
    const wasWaiting = command.kind === 'Message' && this.#lanes.get(command.producerId)?.remove(command);
    return wasWaiting || this.#main.withdraw(command);
  }

  async close(): Promise<void> {
    await this.#batches?.close();
    await this.#main.close();
  }

  destroy(cause: SteadywireError): void {
    this.#main.destroy(cause);
    this.#batches?.destroy(cause);
  }

  /**
   * The last link's commit may still be on its way, and would race the repeats. So would its rollback, which removes a
   * queue's pending message by id and can hit the repeat. So sends wait until the broker has ended that link.
   */
  async #evictLastBatchLink(): Promise<void> {
    const brokerId = this.status.broker?.id;
    const connectionId = this.#batchLinks.get(brokerId);
    if (!connectionId) return;
    this.#isEvicting = true;
    if (!(await this.#mainLink.evict(connectionId))) return;
    this.#batchLinks.delete(brokerId);
    this.#isEvicting = false;
    this.#dispatch();
  }

  /** Any send that the producer still has here has timed out. Nobody waits for it, so it is not tried again. */
  #removeProducer(producerId: ProducerId): void {
    this.#batches?.removeProducer(producerId);
    this.#lanes.get(producerId)?.waiting.clear();
    this.#lanes.delete(producerId);
  }

  #isPacedSend(command: Command): command is Message {
    return this.#isPaced && command.kind === 'Message' && command.transactionId === null;
  }

  #laneOf({ producerId }: Message): Lane {
    let lane = this.#lanes.get(producerId);
    if (!lane) {
      lane = new Lane();
      this.#lanes.set(producerId, lane);
    }
    return lane;
  }

  /** At the end of the tick, when it is known how many sends there are. */
  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    process.nextTick(() => {
      this.#isScheduled = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    const batches = this.#batches;
    if (this.#busy.size === 0 || this.#isEvicting) return;
    const wantsBatch = batches !== undefined && !batches.isResting && this.#wantsBatch();
    if (wantsBatch) {
      batches.open();
      if (batches.link?.isReady) this.#stage(batches.link);
    }
    for (const lane of this.#busy) {
      this.#sendPlain(lane, wantsBatch);
      if (lane.waiting.isEmpty()) this.#busy.delete(lane);
    }
  }

  #isBatchable(message: Message | undefined): message is Message {
    const frameLimit = this.#main.format?.maxFrameSize ?? 0;
    return message !== undefined && isBatchable(message, Math.min(this.#batches?.batchSize ?? 0, frameLimit / 2));
  }

  #wantsBatch(): boolean {
    let count = 0;
    for (const lane of this.#busy) {
      if (!this.#isBatchable(lane.waiting.peekFront())) continue;
      count += lane.waiting.length;
      if (count >= MIN_BATCH || lane.batched > 0) return true;
    }
    return false;
  }

  #stage(link: BatchLink): void {
    const messages: Message[] = [];
    let room = this.#batches?.batchSize ?? 0;
    for (const lane of [...this.#busy]) {
      if (room <= 0) break;
      while (lane.plain === 0 && room > 0 && this.#isBatchable(lane.waiting.peekFront())) {
        const message = lane.waiting.shift() as Message;
        messages.push(message);
        room -= sizeOf(message);
        lane.batched++;
      }
      // To the back of the line, so that one busy producer cannot starve the others.
      this.#busy.delete(lane);
      this.#busy.add(lane);
    }
    if (messages.length > 0) link.stage(messages);
  }

  #sendPlain(lane: Lane, wantsBatch: boolean): void {
    while (lane.batched === 0 && !lane.isBlocked) {
      const message = lane.waiting.peekFront();
      if (!message) return;
      const awaitsBatch = wantsBatch && this.#isBatchable(message) && !this.#batches?.isOpening;
      const isAlone = !this.#mayPipeline(message);
      if (awaitsBatch || (isAlone && lane.plain > 0)) return;
      lane.waiting.shift();
      lane.plain++;
      lane.isBlocked = isAlone;
      this.#mainLink.sendSingly(message);
    }
  }

  /** A non-persistent send is never dropped as a repeat. Where no batch can speed it up, it does not wait its turn. */
  #mayPipeline({ persistent, destination }: Message): boolean {
    return !persistent && (!this.#batches || this.#batches.isUnobtainable || isTemporary(destination));
  }

  #onPlainAnswer(command: Command, error: SteadywireError | undefined): void {
    const lane = this.#isPacedSend(command) && this.#lanes.get(command.producerId);
    if (lane) {
      lane.plain--;
      lane.isBlocked = false;
      if (!lane.waiting.isEmpty()) this.#schedule();
    }
    this.emit('answer', command, error);
  }

  #onCommitted(messages: readonly Message[], doubt: SteadywireError | undefined): void {
    for (const message of messages) {
      const lane = this.#lanes.get(message.producerId);
      if (lane) lane.batched--;
      this.emit('answer', message, doubt && new SendError('unknown', doubt));
    }
    this.#schedule();
  }

  /** Sent singly, each meets its own fate, so one refused message fails alone. */
  #takeBack(uncommitted: readonly Message[]): void {
    if (uncommitted.length > 0) void this.#evictLastBatchLink();
    for (const message of uncommitted.toReversed()) {
      const lane = this.#lanes.get(message.producerId);
      if (!lane) continue;
      lane.batched--;
      lane.waiting.unshift(message);
      this.#busy.add(lane);
    }
    this.#schedule();
  }
}
