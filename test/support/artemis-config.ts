import type { ArtemisVersion } from './artemis-versions.ts';
import { type Identity, STORE_PASSWORD, testCertificates } from './certificates.ts';
import type { JvmOptions } from './jvm.ts';
import { type Attributes, element, textElements } from './xml.ts';

export interface ArtemisOptions extends JvmOptions {
  /** The release. `ARTEMIS_VERSION` by default. */
  version?: ArtemisVersion;
  /** The broker's name. Unique by default. */
  name?: string;
  /** A journal, as in production. True by default. */
  persistent?: boolean;
  /** Where the journal lives. A scratch folder by default. */
  dataDir?: string;
  /** Parameters of the acceptors, such as `{ updateClusterClients: true }`. They win over the usual ones. */
  acceptor?: Attributes;
  /** Also listens for TLS, on `sslPort`: by default as `testCertificates().server`, asking for no client certificate. */
  ssl?: boolean | { identity?: Identity; needClientAuth?: boolean };
  /** Settings by address pattern, such as `{ 'small.#': { 'max-size-bytes': '64K', 'address-full-policy': 'BLOCK' } }`. */
  addressSettings?: Record<string, Attributes>;
  /** `<address>` elements, for those that must exist from the start. */
  addresses?: string;
  /** Requires a login. `groups` is a comma-separated list of roles, `users` by default. */
  users?: { username: string; password: string; groups?: string }[];
  /** By address pattern, the roles that have each permission, such as `{ 'orders.#': { send: 'writers' } }`. Elsewhere `users` may do anything. */
  rights?: Record<string, Partial<Record<Permission, string>>>;
  /** Further children of `<core>`. */
  xml?: string;
  /** The broker's part in a pair. */
  ha?: { policy: 'shared-store' | 'replication'; role: 'primary' | 'backup' };
  /** The port of the other broker of a cluster or a replicated pair. */
  peerPort?: number;
}

/** Where one broker listens and stores. */
interface Placement {
  name: string;
  port: number;
  sslPort: number;
  dataDir: string;
}

const PERMISSIONS = [
  'createAddress',
  'deleteAddress',
  'createDurableQueue',
  'deleteDurableQueue',
  'createNonDurableQueue',
  'deleteNonDurableQueue',
  'send',
  'consume',
  'browse',
  'manage',
] as const;
type Permission = (typeof PERMISSIONS)[number];

/** As `artemis create` writes them, but a cluster also moves messages to the broker that has a consumer. */
const ADDRESS_DEFAULTS = {
  'dead-letter-address': 'DLQ',
  'expiry-address': 'ExpiryQueue',
  'address-full-policy': 'PAGE',
  'auto-delete-queues': false,
  'auto-delete-addresses': false,
  'redistribution-delay': 0,
};

function acceptors({ acceptor, ssl }: ArtemisOptions, at: Placement): string {
  const listen = (name: string, port: number, tls: Attributes = {}): string => {
    const usual = {
      protocols: 'CORE,OPENWIRE,STOMP,AMQP',
      supportAdvisory: false,
      suppressInternalManagementObjects: false,
    };
    const parameters = Object.entries({ ...usual, ...tls, ...acceptor }).filter(([, value]) => value !== undefined);
    const query = parameters.map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`).join(';');
    return element('acceptor', { name }, `tcp://127.0.0.1:${port}?${query}`);
  };
  if (!ssl) return element('acceptors', {}, listen('tcp', at.port));
  const { identity = testCertificates().server, needClientAuth = false } = ssl === true ? {} : ssl;
  const tls = {
    sslEnabled: true,
    keyStorePath: identity.pkcs12File,
    keyStorePassword: STORE_PASSWORD,
    trustStorePath: testCertificates().ca.pkcs12File,
    trustStorePassword: STORE_PASSWORD,
    needClientAuth,
  };
  return element('acceptors', {}, listen('tcp', at.port), listen('ssl', at.sslPort, tls));
}

function addressing({ addressSettings = {}, addresses = '' }: ArtemisOptions): string {
  const settings = Object.entries({ ...addressSettings, '#': { ...ADDRESS_DEFAULTS, ...addressSettings['#'] } });
  const entries = settings.map(([match, values]) => element('address-setting', { match }, textElements(values)));
  const queue = (name: string): string =>
    element('address', { name }, element('anycast', {}, element('queue', { name })));
  return (
    element('address-settings', {}, ...entries) +
    element('addresses', {}, queue('DLQ'), queue('ExpiryQueue'), addresses)
  );
}

function security({ rights }: ArtemisOptions): string {
  const everything = Object.fromEntries(PERMISSIONS.map((type) => [type, 'users']));
  const entries = Object.entries({ '#': everything, ...rights }).map(([match, granted]) => {
    const permissions = Object.entries(granted).map(([type, roles]) => element('permission', { type, roles }));
    return element('security-setting', { match }, ...permissions);
  });
  return element('security-settings', {}, ...entries);
}

function cluster({ peerPort }: ArtemisOptions, at: Placement): string {
  if (peerPort === undefined) return '';
  const connector = (name: string, port: number): string => element('connector', { name }, `tcp://127.0.0.1:${port}`);
  const connection = element(
    'cluster-connection',
    { name: 'cluster' },
    textElements({
      'connector-ref': 'self',
      'retry-interval': 100,
      'message-load-balancing': 'ON_DEMAND',
      'max-hops': 1,
    }),
    element('static-connectors', {}, textElements({ 'connector-ref': 'peer' })),
  );
  return [
    textElements({ 'cluster-user': 'cluster', 'cluster-password': 'cluster-secret' }),
    element('connectors', {}, connector('self', at.port), connector('peer', peerPort)),
    element('cluster-connections', {}, connection),
  ].join('');
}

/** With no failback, a broker that returns stands by, as in a Classic pair. */
const HA_SETTINGS = {
  // Without failover-on-shutdown, an orderly stop does not hand over.
  'shared-store': {
    primary: { 'failover-on-shutdown': true },
    backup: { 'allow-failback': false, 'failover-on-shutdown': true },
  },
  replication: {
    primary: { 'check-for-active-server': true },
    backup: { 'allow-failback': false },
  },
};

function haPolicy({ ha }: ArtemisOptions): string {
  if (!ha) return '';
  return element(
    'ha-policy',
    {},
    element(ha.policy, {}, element(ha.role, {}, textElements(HA_SETTINGS[ha.policy][ha.role]))),
  );
}

/** The text of a broker.xml. */
export function artemisXml(options: ArtemisOptions, at: Placement): string {
  const settings = textElements({
    name: at.name,
    'persistence-enabled': options.persistent ?? true,
    'security-enabled': options.users !== undefined,
    'max-redelivery-records': 1,
    'journal-type': 'NIO',
    'journal-pool-files': 10,
    'journal-directory': `${at.dataDir}/journal`,
    'bindings-directory': `${at.dataDir}/bindings`,
    'paging-directory': `${at.dataDir}/paging`,
    'large-messages-directory': `${at.dataDir}/large-messages`,
    // By default, a disk that is 90% full blocks every sender.
    'max-disk-usage': -1,
  });
  const parts = [acceptors, addressing, security, cluster, haPolicy].map((part) => part(options, at));
  const core = element('core', { xmlns: 'urn:activemq:core' }, settings, ...parts, options.xml ?? '');
  return element('configuration', { xmlns: 'urn:activemq' }, core);
}
