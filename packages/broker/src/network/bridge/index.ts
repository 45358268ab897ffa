import type { Service } from '../../broker.ts';
import type { BrokerConfig } from '../../config/index.ts';
import type { Core } from '../../core.ts';
import { Connector } from './connector.ts';
import { bridgeBack } from './duplex.ts';

/** A broker's bridges: those that its connectors dial, and those back along the duplex links that others dial. */
export class Bridges implements Service {
  readonly #connectors: readonly Connector[];

  /** Checks the connectors, and opens nothing. */
  constructor(config: BrokerConfig) {
    this.#connectors = config.networkConnectors.map((connector) => new Connector(connector, config));
  }

  /** Call before the first listener opens. */
  acceptOn(core: Core): void {
    core.on('bridge', (connection, far) => {
      if (far.duplexConnection) bridgeBack(core, connection, far);
    });
  }

  /** Call once the broker knows its own address. */
  dialFrom(core: Core): void {
    for (const connector of this.#connectors) connector.start(core);
  }

  async stop(isAbrupt: boolean): Promise<void> {
    await Promise.all(this.#connectors.map((connector) => connector.stop(isAbrupt)));
  }
}
