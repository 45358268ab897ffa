import { SteadywireError } from '@steadywire/errors';
import { BrokerInfo, type Command } from '@steadywire/openwire';
import { deferred, type Endpoint, Link } from '@steadywire/transports';
import { Bridge, type BridgeOptions } from './bridge.ts';
import { serveBridgeBack } from './duplex.ts';
import { formatSettings } from './duplex-settings.ts';

/** What is known of a bridge before it has a link. */
export type BridgePlan = Omit<BridgeOptions, 'link' | 'far'>;

/** A link that a connector has opened. */
export interface Dialled {
  readonly link: Link;
  readonly closed: Promise<SteadywireError>;
  /** Whether it led back to this very broker, and so carries no bridge. */
  readonly isSelf: boolean;
}

/** Opens a link to a broker, and starts a bridge on it. The signal ends the attempt, but not the bridge. */
export async function dial(endpoint: Endpoint, plan: BridgePlan, signal: AbortSignal): Promise<Dialled> {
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
    const dialled = awaitIntroduction(link, plan);
    if (attempt.signal.aborted) cut();
    attempt.signal.addEventListener('abort', cut);
    return await dialled;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}

function awaitIntroduction(link: Link, plan: BridgePlan): Promise<Dialled> {
  const dialled = deferred<Dialled>();
  const closed = new Promise<SteadywireError>((resolve) => link.once('closed', resolve));
  void closed.then(dialled.reject);
  const onCommand = (far: Command): void => {
    if (far.kind !== 'BrokerInfo') return;
    link.off('command', onCommand);
    const isSelf = far.brokerId?.value === plan.core.id.value;
    try {
      if (isSelf) link.end();
      else startBridge({ ...plan, link, far });
      dialled.resolve({ link, closed, isSelf });
    } catch (error) {
      if (!(error instanceof SteadywireError)) throw error;
      link.destroy(error);
    }
  };
  link.on('command', onCommand);
  return dialled.promise;
}

function startBridge(options: BridgeOptions): void {
  const { core, settings, link } = options;
  const bridge = new Bridge(options);
  const serve = settings.duplex ? serveBridgeBack(options, bridge.scope) : undefined;
  link.on('command', (command) => {
    if (command.kind === 'ShutdownInfo') link.destroy(new SteadywireError('CONNECTION_LOST', 'the broker has stopped'));
    else if (!bridge.receive(command)) serve?.(command);
  });
  link.write(
    BrokerInfo.create({
      brokerId: core.id,
      brokerName: core.config.name,
      brokerUrl: core.uri,
      networkConnection: true,
      duplexConnection: settings.duplex,
      networkProperties: settings.duplex ? formatSettings(settings) : '',
    }),
  );
  bridge.start();
}
