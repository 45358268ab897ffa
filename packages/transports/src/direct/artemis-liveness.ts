import type { BrokerConnection } from './broker-connection.ts';

const PINGS_PER_PERIOD = 4;
/** The longest silence that Artemis's default acceptor allows, and the delay after which that should apply. */
const LONG_TTL = { maxInactivityDuration: 30_000, maxInactivityInitialDelay: 5000 };

/** Keeps each side from taking the other for dead. */
export function keepAlive(connection: BrokerConnection): void {
  const period = connection.format?.maxInactivityDuration;
  if (!period) return;
  const isDefaultPeriod = connection.endpoint.link.silenceLimit !== undefined;
  if (isDefaultPeriod) extendTtl(connection);
  pingWhenIdle(connection, period);
}

/**
 * Artemis drops a client after one period of silence, where Classic waits for two. A longer period would also make its
 * own keep-alives too rare. But it applies every handshake, to its keep-alives at once and to the client's time to live
 * after the handshake's delay. So of these two, the first sets the time to live and the second the keep-alives.
 */
function extendTtl(connection: BrokerConnection): void {
  connection.repeatHandshake(LONG_TTL);
  connection.repeatHandshake({});
}

/** Artemis advertises keep-alives even where its acceptor sends none, and responds to none of ours. */
function pingWhenIdle(connection: BrokerConnection, period: number): void {
  let responses = connection.responseCount;
  let isWaiting = false;
  const timer = setInterval(() => {
    if (responses === connection.responseCount && !isWaiting) {
      isWaiting = true;
      connection.ping(() => {
        isWaiting = false;
      });
    }
    responses = connection.responseCount;
  }, period / PINGS_PER_PERIOD).unref();
  connection.once('closed', () => clearInterval(timer));
}
