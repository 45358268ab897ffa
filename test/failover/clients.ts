import { type ConnectOptions, createClient } from 'steadywire';
import { startFaultProxy } from 'steadywire/testing';
import { afterEach, expect, vi } from 'vitest';
import { claimPort, numbers, owned, portOf, until } from '../support/vitest.ts';
import { leftovers } from './leaks.ts';

const EVENTS = ['interrupted', 'resumed', 'retrying', 'warning', 'error'];
const CALLS = ['ready', 'send', 'sendAll', 'consume', 'receive', 'close'];

const clients = new Set();
const unsettled = new Set();

// Whatever a test did, closing settles every call and leaves nothing that could hold the process.
// This runs while the test's brokers and proxies are still up. Vitest itself fails a run on anything uncaught.
afterEach(async () => {
  await Promise.all([...clients].map((client) => client.close({ timeout: 200 })));
  clients.clear();
  // Shorter than any of the client's own limits, so that a forgotten timer cannot pass by running out.
  await vi.waitFor(() => expect([...unsettled, ...leftovers()]).toEqual([]), { timeout: 400, interval: 5 });
});

/** A client that records its events in `seen`, each with its time, and is checked for leaks when the test ends. */
export function watched(uri: string, options?: ConnectOptions) {
  const client = createClient(uri, options);
  const seen = Object.fromEntries(EVENTS.map((name) => [name, []]));
  for (const name of EVENTS) {
    client.on(name, (event) => seen[name].push(Object.assign(event, { at: performance.now() })));
  }
  for (const name of CALLS) {
    const call = client[name].bind(client);
    client[name] = (...args) => {
      const entry = { name };
      unsettled.add(entry);
      return call(...args).finally(() => unsettled.delete(entry));
    };
  }
  clients.add(client);
  return Object.assign(client, { seen });
}

export async function connected(uri: string, options?: ConnectOptions) {
  const client = watched(uri, options);
  await client.ready();
  return client;
}

export const proxyTo = (uri, options?) => owned(startFaultProxy(uri, options));

export const isOn = (mq, { uri }) => mq.status.state === 'connected' && portOf(mq.status.uri) === portOf(uri);

/** A loopback address that refuses connections. */
export const vacantUri = async () => `tcp://127.0.0.1:${await claimPort()}`;

/** Takes the proxy's broker out of reach until `heal()`, and waits for the client to notice. */
export async function cutOff(proxy, client) {
  proxy.refuse();
  proxy.cut();
  await until(() => client.status.state !== 'connected');
}

/** Resets the proxy's links, and waits until the client is back. */
export async function cutAndResume(proxy, client) {
  const before = client.seen.resumed.length;
  proxy.cut();
  await until(() => client.seen.resumed.length > before);
}

/** Sends 0, 1, 2... in small bursts until `stop()`, which resolves with the numbers once all are confirmed. */
export function traffic(client, destination, options?) {
  let [count, isStopped] = [0, false];
  const done = (async () => {
    while (!isStopped) {
      await Promise.all(numbers(1 + (count % 7)).map(() => client.send(destination, count++, options?.(count - 1))));
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
    return numbers(count);
  })();
  done.catch(() => {});
  return {
    /** Resolves once further sends have been confirmed. */
    async flowing() {
      const before = count;
      await Promise.race([done, until(() => count > before + 20)]);
    },
    stop() {
      isStopped = true;
      return done;
    },
  };
}
