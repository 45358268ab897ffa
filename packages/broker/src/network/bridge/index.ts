import type { Service } from '../../broker.ts';
import type { BrokerConfig } from '../../config/index.ts';
import type { InboundLinks } from '../links.ts';
import type { BridgeHost } from './bridge.ts';
import { NetworkConnector } from './connector.ts';
import { startReverseBridge } from './duplex.ts';

/** A broker's bridges: those of its own connectors, and the reverse ones on duplex links from other brokers. */
export class Bridges implements Service {
  readonly #connectors: readonly NetworkConnector[];

  /** Checks the connectors, and opens nothing. */
  constructor(config: BrokerConfig) {
    this.#connectors = config.networkConnectors.map((connector) => new NetworkConnector(connector, config));
  }

  /** Call before the first listener opens. */
  acceptOn(links: InboundLinks, host: BridgeHost): void {
    links.on('bridge', (connection, link, remote) => {
      if (remote.duplexConnection) startReverseBridge(host, connection, link, remote);
    });
  }

  /** Call once the broker knows its own address. */
  connect(host: BridgeHost): void {
    for (const connector of this.#connectors) connector.start(host);
  }

  async stop(isAbrupt: boolean): Promise<void> {
    await Promise.all(this.#connectors.map((connector) => connector.stop(isAbrupt)));
  }
}
