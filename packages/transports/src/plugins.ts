import type { Duplex } from 'node:stream';
import type { CustomUri } from '@steadywire/uri';
import type { Observer } from './discovery/agent.ts';
import type { Transport } from './transport.ts';

/** Gives a scheme to a discovery agent, as in `discovery:(registry://orders)`. */
export interface AgentPlugin {
  /**
   * Reports addresses such as `tcp://host:61616` until the observer's signal aborts. They are checked like any
   * that come from the network. If it throws or rejects, it is called again after a delay.
   */
  discover(uri: CustomUri, observer: Observer): void | Promise<void>;
}

/** Gives a scheme to a new kind of byte stream, such as a Unix socket or a tunnel. */
export interface StreamPlugin {
  /** Opens one stream to the broker. The signal aborts when the stream is no longer wanted. */
  open(uri: CustomUri, signal: AbortSignal): Duplex | Promise<Duplex>;
}

/** Gives a scheme to a whole transport, which is usually a layer over others. */
export interface TransportPlugin {
  /** Makes a transport for one use. `build` makes the stack of any connection string, for the same client. */
  createTransport(uri: CustomUri, build: (uri: string) => Transport): Transport;
}

/** What a scheme of the application's own stands for. */
export type Plugin = AgentPlugin | StreamPlugin | TransportPlugin;

/** Plug-ins by the name of their scheme, in lower case. */
export type Plugins = Readonly<Record<string, Plugin>>;
