import { SteadywireError } from '@steadywire/errors';
import { startWatchdog } from '../link/watchdog.ts';
import type { BrokerConnection } from './broker-connection.ts';

const PINGS_PER_PERIOD = 4;
/** The longest silence that Artemis's default acceptor allows, and the delay after which that should apply. */
const LONG_TTL = { maxInactivityDuration: 30_000, maxInactivityInitialDelay: 5000 };
/** How long Artemis may give no response at all, once it is known to have read a request. */
const RESPONSE_TIMEOUT = 15_000;

/** Keeps each side from taking the other for dead, and ends a connection that is alive but gets no responses. */
export function keepAlive(connection: BrokerConnection): void {
  const period = connection.format?.maxInactivityDuration;
  if (!period) return;
  if (hasDefaultPeriod(connection)) void repeatHandshake(connection);
  pingWhenIdle(connection, period);
}

function hasDefaultPeriod({ endpoint }: BrokerConnection): boolean {
  return endpoint.link.silenceLimit !== undefined;
}

/**
 * Resolves when Artemis has answered, which it does without waiting for its disk.
 *
 * Artemis drops a client after one period of silence, where Classic waits for two. A longer period would also make its
 * own keep-alives too rare. But it applies every handshake, to its keep-alives at once and to the client's time to live
 * after the handshake's delay. So of these two, the first sets the time to live and the second the keep-alives.
 */
function repeatHandshake(connection: BrokerConnection): Promise<void> {
  if (hasDefaultPeriod(connection)) void connection.repeatHandshake(LONG_TTL);
  return connection.repeatHandshake({});
}

/** Artemis advertises keep-alives even where its acceptor sends none, and responds to none of ours. */
function pingWhenIdle(connection: BrokerConnection, period: number): void {
  let responses = connection.responseCount;
  let ping: 'none' | 'open' | 'overdue' = 'none';
  const timer = setInterval(() => {
    const isIdle = responses === connection.responseCount;
    responses = connection.responseCount;
    if (isIdle && ping === 'none') {
      ping = 'open';
      connection.ping(() => {
        ping = 'none';
      });
    } else if (isIdle && ping === 'open') {
      ping = 'overdue';
      void endIfStuck(connection);
    }
  }, period / PINGS_PER_PERIOD).unref();
  connection.once('closed', () => clearInterval(timer));
}

/**
 * If a backup starts to replicate while a connection's message is being paged, Artemis miscounts that connection's writes.
 * From then on it responds only when a later write finishes, which may be never. The handshake rules out a slow network.
 */
async function endIfStuck(connection: BrokerConnection): Promise<void> {
  await repeatHandshake(connection);
  const text = `${connection.endpoint.uri}: the broker has responded to nothing for ${RESPONSE_TIMEOUT} ms`;
  const watchdog = startWatchdog({
    limit: RESPONSE_TIMEOUT,
    progress: () => connection.responseCount,
    onStall: () => connection.destroy(new SteadywireError('CONNECTION_LOST', text)),
  });
  connection.ping(() => clearInterval(watchdog));
}
