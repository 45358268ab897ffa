import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ActiveMqOptions, activeMqXml } from './activemq-config.ts';
import { ACTIVEMQ_VERSION, amqpJars } from './activemq-versions.ts';
import type { Child } from './child.ts';
import { activeMqLibraries, runJava } from './jvm.ts';
import { JvmBroker, JvmBrokerPair } from './jvm-broker.ts';
import { claimPort } from './ports.ts';
import { postgresDriver } from './postgres.ts';
import { uniqueName } from './scratch.ts';
import { whyNot } from './tools.ts';

/** Why real ActiveMQ and the Java peer cannot run here, or undefined if they can. Fetches them if need be. */
export function whyNoActiveMq(version = ACTIVEMQ_VERSION): string | undefined {
  return whyNot(() => activeMqLibraries(version));
}

type Ports = [tcp: number, ssl: number, stomp: number, stompSsl: number, amqp: number, amqpSsl: number];

/** A real ActiveMQ Classic. */
export class ActiveMq extends JvmBroker<ActiveMqOptions> {
  readonly stompPort: number;
  readonly stompSslPort: number;
  readonly amqpPort: number;
  readonly amqpSslPort: number;
  readonly sslPort: number;
  readonly sslUri: string;
  readonly dataDir: string;
  protected readonly servingLine = /Apache ActiveMQ .* started$/;

  constructor(options: ActiveMqOptions, [port, sslPort, ...others]: Ports) {
    super(options, options.name ?? uniqueName('broker'), port);
    [this.stompPort, this.stompSslPort, this.amqpPort, this.amqpSslPort] = others;
    this.sslPort = sslPort;
    this.sslUri = `ssl://127.0.0.1:${sslPort}`;
    this.dataDir = options.dataDir ?? join(this.directory, 'data');
  }

  protected standbyLine({ jdbc }: ActiveMqOptions): RegExp {
    return jdbc ? /Failed to acquire lock/ : /is locked by another server/;
  }

  protected launch(options: ActiveMqOptions): Child {
    const libraries = activeMqLibraries(options.version);
    const config = join(this.directory, 'activemq.xml');
    writeFileSync(config, activeMqXml(options, this));
    const classes = [options.jdbc ? postgresDriver() : [], options.amqp ? amqpJars() : []].flat();
    const args = [`xbean:file:${config}?validate=false`];
    return runJava('RunActiveMq', args, { ...options, libraries, classes, cwd: this.directory });
  }
}

export type ActiveMqPair = JvmBrokerPair<ActiveMq>;

/** A broker that has its addresses but is not started, for clients that come first and for brokers that name each other. */
export async function createActiveMq(options: ActiveMqOptions = {}): Promise<ActiveMq> {
  return new ActiveMq(options, (await Promise.all(Array.from({ length: 6 }, () => claimPort()))) as Ports);
}

/** A broker that accepts clients. */
export async function startActiveMq(options: ActiveMqOptions = {}): Promise<ActiveMq> {
  return (await createActiveMq(options)).start();
}

/** A shared-store pair, in which `brokers[0]` is active and `brokers[1]` stands by. */
export async function startActiveMqPair(options: ActiveMqOptions = {}): Promise<ActiveMqPair> {
  const locking = options.jdbc ? { useLock: true, ...options.storeAttributes } : options.storeAttributes;
  const first = await startActiveMq({ ...options, storeAttributes: locking });
  // A standby that creates tables would wait, before it logs anything, for the row that the active broker has locked.
  const storeAttributes = options.jdbc ? { ...locking, createTablesOnStartup: false } : locking;
  first.configure({ storeAttributes });
  const second = await startActiveMq({ ...options, storeAttributes, name: first.name, dataDir: first.dataDir });
  return new JvmBrokerPair(first, second);
}
