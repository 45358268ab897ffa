// A bundled broker and a real one behind one interface, each started from the same activemq.xml.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Broker, startBroker } from 'steadywire/broker';
import { activeMqXml } from '../support/activemq-config.ts';
import { type ActiveMqOptions, claimPort, createActiveMq, scratchDirectory, uniqueName } from '../support/index.ts';

export type Kind = 'bundled' | 'ActiveMQ';

export interface Node extends AsyncDisposable {
  readonly name: string;
  readonly uri: string;
  /** Resolves once it serves or stands by. `changes` last for later starts too. */
  start(changes?: ActiveMqOptions): Promise<unknown>;
  kill(): Promise<void>;
}

/** Reconnect options that both kinds of broker understand. */
export const QUICKLY = 'initialReconnectDelay=50&maxReconnectDelay=100';

/** Where a bundled broker is to run, and the activemq.xml that says so. */
export async function placeBundled(initial: ActiveMqOptions) {
  const directory = scratchDirectory();
  const { name = uniqueName('bundled'), dataDir = join(directory, 'data') } = initial;
  const port = await claimPort();
  const config = join(directory, 'activemq.xml');
  let options = initial;
  const configure = (changes: ActiveMqOptions = {}): string => {
    options = { ...options, ...changes };
    writeFileSync(config, activeMqXml(options, { name, port, dataDir, stompPort: 0, sslPort: 0 }));
    return config;
  };
  return { name, uri: `tcp://127.0.0.1:${port}`, configure };
}

async function createBundled(options: ActiveMqOptions): Promise<Node> {
  const { name, uri, configure } = await placeBundled(options);
  let running: Promise<Broker> | undefined;
  let standby = new AbortController();
  const kill = async (): Promise<void> => {
    const broker = await Promise.race([running, undefined]);
    const killed = broker?.kill();
    standby.abort();
    await Promise.allSettled([killed, running?.then(({ stopped }) => stopped)]);
    running = undefined;
  };
  const start = (changes?: ActiveMqOptions): Promise<unknown> =>
    new Promise((resolve, reject) => {
      standby = new AbortController();
      const onStandby = (): void => resolve(undefined);
      running = startBroker({
        config: configure(changes),
        allowBridges: true,
        signal: standby.signal,
        onStandby,
        onWarning: () => {},
      });
      running.then(resolve, reject);
    });
  return { name, uri, start, kill, [Symbol.asyncDispose]: kill };
}

/** A broker that has its address, and is not started. */
export function createNode(kind: Kind, options: ActiveMqOptions = {}): Promise<Node> {
  return kind === 'bundled' ? createBundled(options) : createActiveMq(options);
}

type Attributes = Record<string, string | number | boolean | string[]>;

/** `<networkConnectors>`. A list is one of destinations, such as `queue://a.>`. */
export function connectorsXml(...connectors: Attributes[]): string {
  const destination = (text: string): string => text.replace(/^(\w+):\/\/(.*)$/, '<$1 physicalName="$2"/>');
  const elements = connectors.map((connector) => {
    const entries = Object.entries(connector);
    const attributes = entries.map(([name, value]) => (Array.isArray(value) ? '' : ` ${name}="${value}"`));
    const lists = entries.map(([name, value]) =>
      Array.isArray(value) ? `<${name}>${value.map(destination).join('')}</${name}>` : '',
    );
    return `<networkConnector${attributes.join('').replaceAll('&', '&amp;')}>${lists.join('')}</networkConnector>`;
  });
  return `<networkConnectors>${elements.join('\n')}</networkConnectors>`;
}

/** The address of a connector with a bridge to each of these. */
export function toEach(...brokers: { readonly uri: string }[]): string {
  return `static:(${brokers.map(({ uri }) => uri).join()})?${QUICKLY}`;
}
