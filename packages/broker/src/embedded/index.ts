import type { Duplex } from 'node:stream';
import { SteadywireError } from '@steadywire/errors';
import { createPipe } from '@steadywire/transports';
import {
  formatUri,
  type PeerOptions,
  type PeerUri,
  peerOptions,
  type VmOptions,
  type VmUri,
  vmOptions,
} from '@steadywire/uri';
import type { Broker } from '../broker.ts';
import type { StartOptions } from '../start.ts';
import { LONGEST_DELAY } from '../timers.ts';
import { peerSettings, usePeer } from './peer.ts';
import { findBroker, waitForBroker } from './registry.ts';
import { SharedBrokers } from './shared-brokers.ts';

const started = new SharedBrokers();

/** Opens a stream to the in-process broker that an address names. The caller uses it until the signal aborts. */
export async function openEmbedded(node: VmUri | PeerUri, signal: AbortSignal): Promise<Duplex> {
  signal.throwIfAborted();
  // An open connection holds the process, as it would with a socket.
  const keepAlive = setInterval(() => {}, LONGEST_DELAY);
  signal.addEventListener('abort', () => clearInterval(keepAlive), { once: true });
  const broker = await (node.kind === 'peer' ? peerOf(node, signal) : brokerOf(node, signal));
  signal.throwIfAborted();
  const [clientEnd, brokerEnd] = createPipe();
  broker.accept(brokerEnd);
  return clientEnd;
}

function peerOf(node: PeerUri, signal: AbortSignal): Promise<Broker> {
  const options = { ...peerSettings(node), ...storeSettings(peerOptions(node)) };
  return usePeer((end) => started.use(`peer://${node.group}/${node.name ?? ''}`, options, end), signal);
}

async function brokerOf(node: VmUri, signal: AbortSignal): Promise<Broker> {
  const { name, listeners } = node;
  const options = vmOptions(node);
  const { create, waitForStart } = options;
  // As in Java, a file takes the place of the broker.* options.
  const config = options.brokerConfig?.replace(/^(xbean:)?classpath:\/?/, '');
  const settings = config ? { config } : { listen: listeners.map(formatUri), ...storeSettings(options) };
  const use = (): Promise<Broker> => started.use(name, { name, ...settings }, signal);
  if (started.has(name) || (create && !findBroker(name))) return use();

  const broker = await within(waitForStart, signal, (limit) => waitForBroker(name, limit));
  if (broker) return started.has(name) ? use() : broker;
  const wait = waitForStart > 0 ? `started within ${waitForStart} ms` : 'runs';
  throw new SteadywireError('CONNECT_FAILED', `no broker of that name ${wait} in this process, and create is false`);
}

/** The `broker.*` options of a connection string, as `startBroker` takes them. */
function storeSettings(options: VmOptions | PeerOptions): StartOptions {
  return {
    dataDir: options['broker.persistent'] ? options['broker.dataDirectory'] : undefined,
    deleteAllMessagesOnStartup: options['broker.deleteAllMessagesOnStartup'],
  };
}

function within<T>(timeout: number, signal: AbortSignal, wait: (limit: AbortSignal) => Promise<T>): Promise<T> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), Math.max(0, timeout));
  return wait(AbortSignal.any([signal, limit.signal])).finally(() => clearTimeout(timer));
}
