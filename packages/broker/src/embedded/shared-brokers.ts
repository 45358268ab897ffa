import type { Broker } from '../broker.ts';
import { type StartOptions, startBroker } from '../start.ts';

interface SharedBroker {
  readonly started: Promise<Broker>;
  readonly stopping: AbortController;
  users: number;
}

/** The brokers that connection strings have started. Each stops with its last connection. */
export class SharedBrokers {
  readonly #shares = new Map<string, SharedBroker>();
  /** A successor waits for these, which may hold its ports and its directory. */
  readonly #stopping = new Map<string, Promise<unknown>>();

  has(key: string): boolean {
    return this.#shares.has(key);
  }

  /** The broker under this key, started with these options unless it runs. The use lasts until the signal aborts. */
  use(key: string, options: StartOptions, signal: AbortSignal): Promise<Broker> {
    signal.throwIfAborted();
    const share = this.#shares.get(key) ?? this.#start(key, options);
    share.users++;
    signal.addEventListener('abort', () => this.#release(key, share), { once: true });
    return share.started;
  }

  #start(key: string, options: StartOptions): SharedBroker {
    const stopping = new AbortController();
    const predecessor = Promise.resolve(this.#stopping.get(key));
    const started = predecessor.then(() => startBroker({ ...options, signal: stopping.signal }));
    const share = { started, stopping, users: 0 };
    this.#shares.set(key, share);
    return share;
  }

  #release(key: string, share: SharedBroker): void {
    if (--share.users > 0) return;
    this.#shares.delete(key);
    share.stopping.abort();
    // A failure to start has been reported to the connections that waited for it.
    const stopped: Promise<unknown> = share.started
      .then((broker) => broker.stopped)
      .catch(() => {})
      .then(() => this.#stopping.get(key) === stopped && this.#stopping.delete(key));
    this.#stopping.set(key, stopped);
  }
}
