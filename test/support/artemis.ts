import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ArtemisOptions, artemisXml } from './artemis-config.ts';
import { ARTEMIS_VERSION, artemisLibraries } from './artemis-versions.ts';
import type { Child } from './child.ts';
import { runJava } from './jvm.ts';
import { JvmBroker, JvmBrokerGroup, JvmBrokerPair } from './jvm-broker.ts';
import { claimPort } from './ports.ts';
import { uniqueName } from './scratch.ts';
import { whyNot } from './tools.ts';

// Artemis's log codes stay the same between releases, and their wording does not.
const WAITING_FOR_STORE = /AMQ221034|AMQ221033/;
const REPLICA_IN_STEP = /AMQ221024/;
const BRIDGE_CONNECTED = /AMQ221027/;

/** Why real Artemis cannot run here, or undefined if it can. Fetches it if need be. */
export function whyNoArtemis(version = ARTEMIS_VERSION): string | undefined {
  return whyNot(() => artemisLibraries(version));
}

/** A real Artemis. Its one port speaks OpenWire, CORE, STOMP and AMQP. */
export class Artemis extends JvmBroker<ArtemisOptions> {
  readonly sslPort: number;
  readonly sslUri: string;
  readonly dataDir: string;
  protected readonly servingLine = /AMQ221007|AMQ221010/;

  constructor(options: ArtemisOptions, [port, sslPort]: [number, number]) {
    super(options, options.name ?? uniqueName('artemis'), port);
    this.sslPort = sslPort;
    this.sslUri = `ssl://127.0.0.1:${sslPort}`;
    this.dataDir = options.dataDir ?? join(this.directory, 'data');
  }

  protected standbyLine({ ha }: ArtemisOptions): RegExp | undefined {
    return ha && (ha.policy === 'replication' ? REPLICA_IN_STEP : WAITING_FOR_STORE);
  }

  protected launch(options: ArtemisOptions): Child {
    const libraries = artemisLibraries(options.version);
    const config = join(this.directory, 'broker.xml');
    writeFileSync(config, artemisXml(options, this));
    const users = (options.users ?? []).flatMap(({ username, password, groups = 'users' }) => [
      username,
      password,
      groups,
    ]);
    return runJava('RunArtemis', [config, ...users], { ...options, libraries, cwd: this.directory });
  }
}

export type ArtemisPair = JvmBrokerPair<Artemis>;
export type ArtemisCluster = JvmBrokerGroup<Artemis>;

/** A broker that has its addresses but is not started. */
export async function createArtemis(options: ArtemisOptions = {}): Promise<Artemis> {
  return new Artemis(options, await Promise.all([claimPort(), claimPort()]));
}

/** A broker that accepts clients. */
export async function startArtemis(options: ArtemisOptions = {}): Promise<Artemis> {
  return (await createArtemis(options)).start();
}

/** A pair in which `brokers[0]` is active and `brokers[1]` stands by, over one store or with a replica that is in step. */
export async function startArtemisPair(
  policy: 'shared-store' | 'replication' = 'shared-store',
  options: ArtemisOptions = {},
): Promise<ArtemisPair> {
  const replicated = policy === 'replication';
  const primary = await createArtemis(options);
  const backup = await createArtemis({ ...options, dataDir: replicated ? undefined : primary.dataDir });
  await primary.start({ ha: { policy, role: 'primary' }, peerPort: replicated ? backup.port : undefined });
  await primary.serving();
  await backup.start({ ha: { policy, role: 'backup' }, peerPort: replicated ? primary.port : undefined });
  return new JvmBrokerPair(primary, backup);
}

/** Two active brokers with a store each, which pass messages to the one that has a consumer. */
export async function startArtemisCluster(options: ArtemisOptions = {}): Promise<ArtemisCluster> {
  const [first, second] = await Promise.all([createArtemis(options), createArtemis(options)]);
  await Promise.all([first.start({ peerPort: second.port }), second.start({ peerPort: first.port })]);
  await Promise.all([first.waitForLog(BRIDGE_CONNECTED), second.waitForLog(BRIDGE_CONNECTED)]);
  return new JvmBrokerGroup(first, second);
}
