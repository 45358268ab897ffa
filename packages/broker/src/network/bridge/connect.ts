import { SteadywireError } from '@steadywire/errors';
import { BrokerInfo, type Command } from '@steadywire/openwire';
import { deferred, type Endpoint, Link } from '@steadywire/transports';
import { Bridge, type BridgeOptions } from './bridge.ts';
import { serveReverseBridge } from './duplex.ts';
import { formatSettings } from './duplex-settings.ts';

/** What is known of a bridge before it has a link. */
export type BridgePlan = Omit<BridgeOptions, 'link' | 'remote'>;

/** A link that a connector has opened. */
export interface OutboundLink {
  readonly link: Link;
  readonly closed: Promise<SteadywireError>;
  /** Whether it led back to this very broker, and so carries no bridge. */
  readonly isSelf: boolean;
}

/** Opens a link to a broker, and starts a bridge on it. The signal ends the attempt, but not the bridge. */
export async function connectBridge(endpoint: Endpoint, plan: BridgePlan, signal: AbortSignal): Promise<OutboundLink> {
  const attempt = new AbortController();
  const abort = (): void => attempt.abort(new SteadywireError('ABORTED', 'The bridge is no longer wanted'));
  const giveUp = (): void =>
    attempt.abort(new SteadywireError('TIMEOUT', `${endpoint.uri}: no broker answered within ${endpoint.timeout} ms`));
  const timer = endpoint.timeout > 0 ? setTimeout(giveUp, endpoint.timeout) : undefined;
  signal.addEventListener('abort', abort);
  try {
    signal.throwIfAborted();
    const link = new Link(await endpoint.open(attempt.signal), { ...endpoint.link, peerName: endpoint.uri });
    const cut = (): void => link.destroy(attempt.signal.reason);
    const outbound = awaitBrokerInfo(link, plan);
    if (attempt.signal.aborted) cut();
    attempt.signal.addEventListener('abort', cut);
    return await outbound;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}

function awaitBrokerInfo(link: Link, plan: BridgePlan): Promise<OutboundLink> {
  const outbound = deferred<OutboundLink>();
  const closed = new Promise<SteadywireError>((resolve) => link.once('closed', resolve));
  void closed.then(outbound.reject);
  const onCommand = (remote: Command): void => {
    if (remote.kind !== 'BrokerInfo') return;
    link.off('command', onCommand);
    const isSelf = remote.brokerId?.value === plan.host.identity.id.value;
    try {
      if (isSelf) link.end();
      else startBridge({ ...plan, link, remote });
      outbound.resolve({ link, closed, isSelf });
    } catch (error) {
      if (!(error instanceof SteadywireError)) throw error;
      link.destroy(error);
    }
  };
  link.on('command', onCommand);
  return outbound.promise;
}

function startBridge(options: BridgeOptions): void {
  const { host, settings, link } = options;
  const { identity } = host;
  const bridge = new Bridge(options);
  const serve = settings.duplex ? serveReverseBridge(options, bridge.scope) : undefined;
  link.on('command', (command) => {
    if (command.kind === 'ShutdownInfo') link.destroy(new SteadywireError('CONNECTION_LOST', 'the broker has stopped'));
    else if (!bridge.receive(command)) serve?.(command);
  });
  link.write(
    BrokerInfo.create({
      brokerId: identity.id,
      brokerName: identity.name,
      brokerUrl: identity.uri,
      networkConnection: true,
      duplexConnection: settings.duplex,
      networkProperties: settings.duplex ? formatSettings(settings) : '',
    }),
  );
  bridge.start();
}
