import { discover, type Found, socketEndpoint, type TlsOptions } from '@steadywire/transports';
import { isSecure, parseListenUri, withNestedOptions } from '@steadywire/uri';
import { type BrokerConfig, type NetworkConnectorConfig, readTls } from '../../config/index.ts';
import type { Core } from '../../core.ts';
import { addressesOf, type ConnectorAddress, isStranger, parseConnectorAddress } from './address.ts';
import { Dialler } from './dialler.ts';
import { newConnectionId } from './local-login.ts';
import type { BridgeSettings } from './scope.ts';

/** One network connector: keeps a bridge to each broker that its address stands for. */
export class Connector {
  readonly #settings: BridgeSettings;
  readonly #address: ConnectorAddress;
  readonly #tls: TlsOptions;
  readonly #requireTls: boolean;
  readonly #diallers = new Map<string, Dialler>();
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

  start(core: Core): void {
    const { members, unused } = this.#address;
    const subject = `The network connector ${this.#settings.name}`;
    if (unused.length > 0) core.warn(`${subject} has no use for these options`, unused.join(', '));
    discover(members, {
      signal: this.#ending.signal,
      requireTls: this.#requireTls,
      onChange: (found) => this.#follow(core, found),
      onWarning: (warning) => core.warn(subject, warning),
    });
  }

  async stop(isAbrupt: boolean): Promise<void> {
    this.#ending.abort();
    await Promise.all([...this.#diallers.values()].map((dialler) => dialler.stop(isAbrupt)));
  }

  #follow(core: Core, all: readonly Found[]): void {
    const { root, policy } = this.#address;
    const found = all.filter(({ node, source }) => source.kind !== 'multicast' || !isStranger(node, source));
    this.#wanted = new Set(found.map(({ name }) => name));
    for (const [name, dialler] of this.#diallers) if (!this.#wanted.has(name)) void this.#retire(name, dialler);
    for (const { name, node } of found) {
      if (this.#diallers.has(name) || name === core.uri) continue;
      const plan = { core, settings: this.#settings, connectionId: newConnectionId(core) };
      const broker = root.kind === 'failover' ? withNestedOptions(root, node) : node;
      const endpoints = () => addressesOf(broker).map((address) => socketEndpoint(address, this.#tls));
      this.#diallers.set(name, new Dialler({ plan, name, policy, endpoints }));
    }
  }

  /** Lost datagrams are no reason to cut a bridge that works, so one that is up stays until it ends. */
  async #retire(name: string, dialler: Dialler): Promise<void> {
    await dialler.idle;
    if (this.#wanted.has(name) || this.#diallers.get(name) !== dialler) return;
    this.#diallers.delete(name);
    await dialler.stop(true);
  }
}
