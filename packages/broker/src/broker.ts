import type { Duplex } from 'node:stream';
import { messageOf, SteadywireError } from '@steadywire/errors';
import { deferred } from '@steadywire/transports';
import { listenOptions, parseListenUri } from '@steadywire/uri';
import type { Core } from './core.ts';
import type { ListenerSettings } from './network/links.ts';
import type { Listener } from './network/listener.ts';
import { type BrokerStats, statsOf } from './stats.ts';

/** A running broker. */
export interface Broker extends AsyncDisposable {
  readonly name: string;
  /** The first listener's address, with the port that it got. With no listener, `vm://name`. */
  readonly uri: string;
  /** The address of each listener. */
  readonly uris: readonly string[];
  /** Resolves once the broker has ended: with the error if its store failed, and otherwise with nothing. */
  readonly stopped: Promise<SteadywireError | undefined>;
  stats(): BrokerStats;
  /** Serves one client over a stream, as if it had connected to a listener. */
  accept(stream: Duplex): void;
  /** Confirms the sends being stored, sends each client a ShutdownInfo and closes the store. Safe to call again. */
  stop(): Promise<void>;
  /** Cuts every link at once, with no response and no ShutdownInfo, as the death of a process would. For tests. */
  kill(): Promise<void>;
}

/** Something that runs beside the core from the start, such as a bridge, and ends before it. */
export interface Service {
  /** With `isAbrupt`, it notifies no other broker. */
  stop(isAbrupt: boolean): void | Promise<void>;
}

/** A stream given to `accept` is treated as if it had come through a listener with default options. */
function inProcessSettings(publicUri: string): ListenerSettings {
  const uri = 'tcp://127.0.0.1:0';
  const off = { updateClusterClients: false, updateClusterClientsOnRemove: false, rebalanceClusterClients: false };
  const config = { uri, ...off, allowLinkStealing: false };
  return { config, options: listenOptions(parseListenUri(uri)), publicUri };
}

/** Ties a core, its listeners and its services together, and ends them in the right order. */
export class RunningBroker implements Broker {
  readonly services: Service[] = [];
  readonly #core: Core;
  readonly #listeners: readonly Listener[];
  readonly #stopped = deferred<SteadywireError | undefined>();
  #ending: Promise<void> | undefined;
  #failure: SteadywireError | undefined;

  constructor(core: Core, listeners: readonly Listener[]) {
    this.#core = core;
    this.#listeners = listeners;
    core.status.on('failure', (cause) => this.#fail(cause));
  }

  get name(): string {
    return this.#core.identity.name;
  }

  get uri(): string {
    return this.uris[0] ?? this.#core.identity.uri;
  }

  get uris(): string[] {
    return this.#listeners.map(({ uri }) => uri);
  }

  get stopped(): Promise<SteadywireError | undefined> {
    return this.#stopped.promise;
  }

  stats(): BrokerStats {
    return statsOf(this.#core);
  }

  accept(stream: Duplex): void {
    this.#core.links.serve(stream, inProcessSettings(this.#core.identity.uri));
  }

  stop(): Promise<void> {
    this.#ending ??= this.#end(false);
    return this.#ending;
  }

  kill(): Promise<void> {
    this.#ending ??= this.#end(true);
    this.#core.links.destroy();
    return this.#ending;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #end(isAbrupt: boolean): Promise<void> {
    const core = this.#core;
    core.halt();
    for (const listener of this.#listeners) listener.close();
    await Promise.allSettled(this.services.map(async (service) => service.stop(isAbrupt)));
    if (!isAbrupt) {
      await new Promise<void>((resolve) => {
        core.status.once('failure', () => resolve());
        core.messages.afterWrites(resolve);
      });
      await core.links.end();
    }
    core.links.destroy();
    await core.store.close().catch((error) => this.#fail(error));
    // Messages that were on their way to the disk may have started timers since the first halt.
    core.halt();
    core.status.removeAllListeners();
    this.#stopped.resolve(this.#failure);
  }

  /** No send is refused: the outcome of those under way is unknown, so their clients must reconnect and resend. */
  #fail(cause: unknown): void {
    const isClosedOnPurpose = cause instanceof SteadywireError && cause.code === 'CLOSED';
    if (this.#failure || isClosedOnPurpose) return;
    this.#failure = new SteadywireError('STORE_FAILED', `The broker stopped: ${messageOf(cause)}`, { cause });
    this.#core.status.warn('The broker is stopping', cause);
    this.#core.status.isStopping = true;
    process.nextTick(() => this.kill());
  }
}
