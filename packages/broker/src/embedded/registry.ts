import { EventEmitter, once } from 'node:events';
import type { Broker, Service } from '../broker.ts';

/** Oldest first. Names need not be unique, since brokers that nobody reaches by `vm://` keep the default. */
const running = new Set<Broker>();
const starts = new EventEmitter().setMaxListeners(0);

/** Makes a broker known to `vm://` under its name, until the service that is returned stops. */
export function register(broker: Broker): Service {
  running.add(broker);
  starts.emit('start');
  return { stop: () => void running.delete(broker) };
}

export function findBroker(name: string): Broker | undefined {
  return [...running].find((broker) => broker.name === name);
}

/** Undefined if no broker of that name has started by the time that the signal aborts. */
export async function waitForBroker(name: string, signal: AbortSignal): Promise<Broker | undefined> {
  while (!findBroker(name) && !signal.aborted) await once(starts, 'start', { signal }).catch(() => {});
  return findBroker(name);
}
