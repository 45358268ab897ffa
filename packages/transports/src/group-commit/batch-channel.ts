import { SteadywireError } from '@steadywire/errors';
import type { ProducerId } from '@steadywire/openwire';
import { restingTime } from '../backoff.ts';
import type { Identity } from '../identity.ts';
import type { DirectTransport } from '../link/direct-transport.ts';
import { BatchLink, type BatchLinkHost } from './batch-link.ts';

/** In bytes as ActiveMQ counts them: about 500 messages of 1 KiB. A stall shrinks it, towards the least. */
const BATCH_SIZE = { most: 1024 * 1024, least: 16 * 1024 };
/** How long batches stay small after a stall, whose cause may have been a mere pause. */
const SHRUNK_FOR = 300_000;

export interface BatchChannelHost extends BatchLinkHost {
  /** Whether a transport has reached the same broker as the main link. Behind a load balancer it may not have. */
  isSameBroker(transport: DirectTransport): boolean;
  createTransport(identity: Identity): DirectTransport;
  /** A link has logged in, and is about to carry batches. */
  onOpened(): void;
}

/** Opens the link for batches when it is first needed, and rests after each failure. */
export class BatchChannel {
  readonly #identity: Identity;
  readonly #host: BatchChannelHost;
  #transport: DirectTransport | undefined;
  #link: BatchLink | undefined;
  #failures = 0;
  #restUntil = 0;
  #isUnobtainable = false;
  #isClosed = false;
  #batchSize = BATCH_SIZE.most;
  #shrunkUntil = 0;

  constructor(identity: Identity, host: BatchChannelHost) {
    this.#identity = identity;
    this.#host = host;
  }

  /** The link, if batches may go over it now. */
  get link(): BatchLink | undefined {
    return this.isResting ? undefined : this.#link;
  }

  get batchSize(): number {
    return this.#batchSize;
  }

  get isOpening(): boolean {
    return this.#transport !== undefined && this.#link === undefined;
  }

  get isResting(): boolean {
    return this.#restUntil > 0 && performance.now() < this.#restUntil;
  }

  /** Whether the last attempt to open a link failed, as it does at a broker's connection limit. */
  get isUnobtainable(): boolean {
    return this.#isUnobtainable;
  }

  /** Starts to open a link, unless there is one. The host's `onReady` follows, whether or not that works. */
  open(): void {
    if (this.#transport || this.#isClosed) return;
    const transport = this.#host.createTransport(this.#identity);
    this.#transport = transport;
    transport.connect().then(
      () => this.#onOpened(transport, this.#host.isSameBroker(transport)),
      () => this.#onOpened(transport, false),
    );
  }

  removeProducer(producerId: ProducerId): void {
    this.#link?.removeProducer(producerId);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#transport?.close();
  }

  destroy(cause: SteadywireError): void {
    this.#isClosed = true;
    this.#transport?.destroy(cause);
  }

  #onOpened(transport: DirectTransport, isUsable: boolean): void {
    this.#isUnobtainable = !isUsable;
    if (isUsable) {
      this.#host.onOpened();
      this.#link = new BatchLink(transport, this.#identity.connectionId, this.#linkHost());
    } else {
      transport.destroy(new SteadywireError('CLOSED', 'The link for batches is not usable'));
      this.#rest();
    }
    this.#host.onReady();
  }

  #linkHost(): BatchLinkHost {
    return {
      ...this.#host,
      onCommitted: (messages, doubt) => {
        this.#failures = this.#restUntil = 0;
        if (performance.now() > this.#shrunkUntil) this.#batchSize = BATCH_SIZE.most;
        this.#host.onCommitted(messages, doubt);
      },
      onFailed: (uncommitted, hasStalled) => {
        this.#rest();
        if (hasStalled) {
          this.#batchSize = Math.max(BATCH_SIZE.least, this.#batchSize / 4);
          this.#shrunkUntil = performance.now() + SHRUNK_FOR;
        }
        this.#host.onFailed(uncommitted, hasStalled);
      },
    };
  }

  #rest(): void {
    this.#transport = this.#link = undefined;
    this.#restUntil = performance.now() + restingTime(++this.#failures);
  }
}
