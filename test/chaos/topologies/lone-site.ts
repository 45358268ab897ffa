import { startFaultProxy } from '@steadywire/testing';
import { failoverOver, type Site } from '../topology.ts';

/** A broker in a process of its own, which keeps its address and its store when it is started again. */
export interface BrokerProcess extends AsyncDisposable {
  readonly uri: string;
  start(): Promise<unknown>;
  kill(): Promise<unknown>;
  freeze(): void;
  thaw(): void;
}

/** One broker behind a proxy, which is restarted when it is killed. */
export async function loneSite(name: string, broker: BrokerProcess): Promise<Site & AsyncDisposable> {
  const proxy = await startFaultProxy(broker.uri);
  return {
    name,
    proxies: [proxy],
    consumerUri: failoverOver([proxy]),
    directUri: broker.uri,
    async kill() {
      await broker.kill();
      await broker.start();
    },
    async freeze(pause) {
      broker.freeze();
      await pause();
      broker.thaw();
    },
    async [Symbol.asyncDispose]() {
      await broker[Symbol.asyncDispose]();
      await proxy.close();
    },
  };
}
