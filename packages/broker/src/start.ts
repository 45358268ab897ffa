import { SteadywireError } from '@steadywire/errors';
import { parseListenUri } from '@steadywire/uri';
import { type Broker, RunningBroker } from './broker.ts';
import { type BrokerConfig, type BrokerOptions, loadConfig, parseConfig, type XmlOptions } from './config/index.ts';
import { createCore } from './core.ts';
import { register } from './embedded/registry.ts';
import { announceListener } from './network/announcing.ts';
import { isLoopback } from './network/bridge/address.ts';
import { Bridges } from './network/bridge/index.ts';
import { Listener } from './network/listener.ts';
import { emptyStore, restore } from './restore.ts';
import { openStore } from './store/index.ts';

/** A broker's configuration, and what only code can give. */
export interface StartOptions extends BrokerOptions, XmlOptions {
  /** The path of a JSON file or an activemq.xml. Any other option here replaces the file's. */
  readonly config?: string | undefined;
  /** Ends the wait as a standby with ABORTED, and stops the broker once it runs. */
  readonly signal?: AbortSignal | undefined;
  /** Called once if another broker holds `dataDir`. The start then waits, with no port open, until that one ends. */
  readonly onStandby?: (() => void) | undefined;
  /**
   * Called with each fault that the broker survives, and each setting that does not apply. Default: a line on stderr.
   */
  readonly onWarning?: ((text: string) => void) | undefined;
}

function warnOnStderr(text: string): void {
  process.stderr.write(`steadywire broker: ${text}\n`);
}

async function configure(
  path: string | undefined,
  { allowBridges, withoutSecurity, ...options }: BrokerOptions & XmlOptions,
  warn: (text: string) => void,
): Promise<BrokerConfig> {
  if (path === undefined) return parseConfig(options);
  const { config, notice } = await loadConfig(path, { allowBridges, withoutSecurity });
  if (notice) warn(notice);
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const merged = parseConfig({ ...config, ...Object.fromEntries(given) });
  if (withoutSecurity && !merged.listen.every(({ uri }) => isLoopback(parseListenUri(uri).host))) {
    throw new SteadywireError('INVALID_CONFIG', 'A broker without security listens on loopback only');
  }
  return merged;
}

function checkNotAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw new SteadywireError('ABORTED', "The broker's start was aborted", { cause: signal.reason });
}

/** Starts a broker, and resolves once it listens. With no options it runs in memory, on a free loopback port. */
export async function startBroker(options: StartOptions = {}): Promise<Broker> {
  const { config: path, signal, onStandby, onWarning = warnOnStderr, ...settings } = options;
  const config = await configure(path, settings, onWarning);
  // A standby should learn of a bad address or certificate now, and not when it is needed.
  const listeners = config.listen.map((listener) => new Listener(listener, config));
  for (const { ignored } of listeners) {
    if (ignored.length > 0) onWarning(`These listener options have no effect here: ${ignored.join(', ')}`);
  }
  const bridges = new Bridges(config);
  checkNotAborted(signal);
  const store = await openStore({
    directory: config.dataDir,
    signal,
    onStandby() {
      if (config.failIfLocked) throw new SteadywireError('STORE_FAILED', `Another broker holds ${config.dataDir}`);
      onStandby?.();
    },
  });
  const core = createCore(config, store);
  const { identity, status, links, bridgeHost } = core;
  status.on('warning', onWarning);
  const broker = new RunningBroker(core, listeners);
  try {
    if (config.deleteAllMessagesOnStartup) await emptyStore(store);
    restore(core, config.destinations);
    broker.services.push(bridges);
    bridges.acceptOn(links, bridgeHost);
    for (const listener of listeners) await listener.open(links, status.warn);
    identity.uri = listeners[0]?.publicUri ?? identity.uri;
    for (const listener of listeners) {
      const { discoveryUri } = listener.config;
      if (discoveryUri) broker.services.push(await announceListener(discoveryUri, listener.publicUri, onWarning));
    }
    bridges.connect(bridgeHost);
    checkNotAborted(signal);
  } catch (error) {
    await broker.kill();
    throw error;
  }
  const stop = (): Promise<void> => broker.stop();
  signal?.addEventListener('abort', stop);
  broker.services.push({ stop: () => signal?.removeEventListener('abort', stop) });
  broker.services.push(register(broker));
  return broker;
}
