import { discover, type Found, socketEndpoint, type TlsOptions } from '@steadywire/transports';
import { isSecure, parseListenUri, withNestedOptions } from '@steadywire/uri';
import { type BrokerConfig, type NetworkConnectorConfig, readTls } from '../../config/index.ts';
import { addressesOf, type ConnectorAddress, isFromAnotherMachine, parseConnectorAddress } from './address.ts';
import type { BridgeHost } from './bridge.ts';
import { BridgeReconnector } from './reconnector.ts';
import type { BridgeSettings } from './scope.ts';

/** One network connector: keeps a bridge to each broker that its address stands for. */
export class NetworkConnector {
  readonly #settings: BridgeSettings;
  readonly #address: ConnectorAddress;
  readonly #tls: TlsOptions;
  readonly #requireTls: boolean;
  readonly #reconnectors = new Map<string, BridgeReconnector>();
  readonly #ending = new AbortController();
  #wanted = new Set<string>();

  /** Checks the address and the certificates, and opens nothing. */
  constructor({ uri, ...settings }: NetworkConnectorConfig, { listen, tls }: BrokerConfig) {
    this.#settings = settings;
    this.#address = parseConnectorAddress(uri);
    const { root } = this.#address;
    const servesOnlyTls = listen.length > 0 && listen.every((listener) => isSecure(parseListenUri(listener.uri)));
    this.#requireTls = isSecure(root) || servesOnlyTls;
    this.#tls = /ssl|multicast:/i.test(uri) ? readTls(tls) : {};
  }

  start(host: BridgeHost): void {
    const { members, unused } = this.#address;
    const subject = `The network connector ${this.#settings.name}`;
    if (unused.length > 0) host.warn(`${subject} has no use for these options`, unused.join(', '));
    discover(members, {
      signal: this.#ending.signal,
      requireTls: this.#requireTls,
      onChange: (found) => this.#follow(host, found),
      onWarning: (warning) => host.warn(subject, warning),
    });
  }

  async stop(isAbrupt: boolean): Promise<void> {
    this.#ending.abort();
    await Promise.all([...this.#reconnectors.values()].map((reconnector) => reconnector.stop(isAbrupt)));
  }

  #follow(host: BridgeHost, all: readonly Found[]): void {
    const { root, policy } = this.#address;
    const found = all.filter(({ node, source }) => source.kind !== 'multicast' || !isFromAnotherMachine(node, source));
    this.#wanted = new Set(found.map(({ name }) => name));
    for (const [name, reconnector] of this.#reconnectors)
      if (!this.#wanted.has(name)) void this.#retire(name, reconnector);
    for (const { name, node } of found) {
      if (this.#reconnectors.has(name) || name === host.identity.uri) continue;
      const plan = { host, settings: this.#settings, connectionId: host.identity.nextConnectionId() };
      const broker = root.kind === 'failover' ? withNestedOptions(root, node) : node;
      const endpoints = () => addressesOf(broker).map((address) => socketEndpoint(address, this.#tls));
      this.#reconnectors.set(name, new BridgeReconnector({ plan, name, policy, endpoints }));
    }
  }

  /** Discovery can miss a broker through lost datagrams, so a connected bridge is kept until it ends by itself. */
  async #retire(name: string, reconnector: BridgeReconnector): Promise<void> {
    await reconnector.idle;
    if (this.#wanted.has(name) || this.#reconnectors.get(name) !== reconnector) return;
    this.#reconnectors.delete(name);
    await reconnector.stop(true);
  }
}
