import { encodeMap } from '@steadywire/openwire';
import { startBroker } from 'steadywire/broker';
import { owned, runScript } from '../support/vitest.ts';
import { WirePeer } from '../support/wire-peer.ts';

export const KIB_OF_TEXT = 'x'.repeat(1020);

export const withProperties = (properties) => ({ marshalledProperties: encodeMap(Object.entries(properties)) });
export const delayedBy = (milliseconds) => withProperties({ AMQ_SCHEDULED_DELAY: milliseconds });

/** A broker for one test, with its warnings and a way to log in to it. */
export async function start(options) {
  const warnings = [];
  const broker = await owned(startBroker({ onWarning: (text) => warnings.push(text), ...options }));
  const logIn = (info) => owned(WirePeer.logIn(broker.uri, info));
  const statsOf = (queue) => broker.stats().destinations[`queue://${queue}`];
  return { broker, warnings, logIn, statsOf };
}

/** A broker in a process of its own. It prints `standby` if it has to wait, and its address once it listens. */
export function spawnBroker(options) {
  return runScript(`
    import { startBroker } from 'steadywire/broker';
    const broker = await startBroker({ ...${JSON.stringify(options)}, onStandby: () => console.log('standby') });
    console.log(broker.uri);
  `);
}
