import type { ActiveMqVersion } from './activemq-versions.ts';
import { type Identity, STORE_PASSWORD, testCertificates } from './certificates.ts';
import type { JvmOptions } from './jvm.ts';
import { type Database, jdbcUrl } from './postgres.ts';
import { type Attributes, element } from './xml.ts';

/** Who may use the destinations that match `queue` or `topic`. Each right is a comma-separated list of groups. */
export interface Right {
  queue?: string;
  topic?: string;
  read?: string;
  write?: string;
  admin?: string;
}

export interface ActiveMqOptions extends JvmOptions {
  /** The line of ActiveMQ Classic. `ACTIVEMQ_VERSION` by default. */
  version?: ActiveMqVersion;
  /** The broker's name. Unique by default. */
  name?: string;
  /** A KahaDB store, as in production. True by default; false starts sooner. */
  persistent?: boolean;
  /** The JDBC store in this database, in place of KahaDB. */
  jdbc?: Database;
  /** mKahaDB, with a journal for each destination, in place of KahaDB. */
  mKahaDb?: boolean;
  /** Honours delayed and scheduled delivery. */
  scheduler?: boolean;
  /** Where the store lives. A scratch folder by default. */
  dataDir?: string;
  /** Attributes of `<broker>`. */
  brokerAttributes?: Attributes;
  /** Attributes of `<kahaDB>`, or of `<jdbcPersistenceAdapter>`, such as `enableAudit`. */
  storeAttributes?: Attributes;
  /** Children of `<broker>`, in any order: `<destinationPolicy>`, `<systemUsage>`, `<networkConnectors>`... */
  xml?: string;
  /** `<policyEntry>` elements, for a broker whose `xml` has no `<destinationPolicy>`. */
  policies?: string;
  /** Children of `<plugins>`. */
  plugins?: string;
  /** The query of the OpenWire connectors, such as `wireFormat.maxFrameSize=1024&maximumConnections=2`. */
  connectorQuery?: string;
  /** Attributes of the OpenWire connectors, such as `updateClusterClients` or `discoveryUri`. */
  connectorAttributes?: Attributes;
  /** Also listens for STOMP, on `stompPort`, and with `ssl` on `stompSslPort`. */
  stomp?: boolean;
  /** The same for AMQP, on `amqpPort` and `amqpSslPort`. Only on 6.3. */
  amqp?: boolean;
  /** Also listens for TLS, on `sslPort`: by default as `testCertificates().server`, asking for no client certificate. */
  ssl?: boolean | { identity?: Identity; needClientAuth?: boolean };
  /** Requires a login. `groups` is a comma-separated list, `users` by default. */
  users?: { username: string; password: string; groups?: string }[];
  /** Refuses whatever these do not grant. Advisories and temporary destinations stay open to every user. */
  rights?: Right[];
}

/** Where one broker listens and stores. */
export interface Placement {
  name: string;
  port: number;
  stompPort: number;
  sslPort: number;
  stompSslPort: number;
  amqpPort: number;
  amqpSslPort: number;
  dataDir: string;
}

function dataSources({ jdbc }: ActiveMqOptions): string {
  if (!jdbc) return '';
  const bean = (id: string, type: string, url: string): string =>
    element('bean', { id, class: `org.postgresql.ds.${type}` }, element('property', { name: 'url', value: url }));
  // Without a timeout, a standby waits for the lock in silence, and nothing shows that it is ready.
  const impatient = `${jdbcUrl(jdbc)}&options=-c%20lock_timeout=200`;
  return bean('store', 'PGPoolingDataSource', jdbcUrl(jdbc)) + bean('lock', 'PGSimpleDataSource', impatient);
}

function store({ jdbc, mKahaDb, storeAttributes }: ActiveMqOptions, { dataDir }: Placement): string {
  const locker = (kind: string): string => element('locker', {}, element(kind, { lockAcquireSleepInterval: 100 }));
  if (jdbc) {
    const attributes = { dataSource: '#store', lockDataSource: '#lock', useLock: false, ...storeAttributes };
    return element('jdbcPersistenceAdapter', attributes, locker('database-locker'));
  }
  const directory = `${dataDir}/kahadb`;
  if (!mKahaDb) return element('kahaDB', { directory, ...storeAttributes }, locker('shared-file-locker'));
  const template = element('persistenceAdapter', {}, element('kahaDB', { ...storeAttributes }));
  const adapters = element(
    'filteredPersistenceAdapters',
    {},
    element('filteredKahaDB', { perDestination: true }, template),
  );
  return element('mKahaDB', { directory }, locker('shared-file-locker'), adapters);
}

function destinationPolicy({ policies }: ActiveMqOptions): string {
  if (!policies) return '';
  return element('destinationPolicy', {}, element('policyMap', {}, element('policyEntries', {}, policies)));
}

function connectors(options: ActiveMqOptions, at: Placement): string {
  const openWire = (name: string, port: number, ...query: (string | undefined)[]): string => {
    const uri = `${name}://127.0.0.1:${port}?${query.filter(Boolean).join('&')}`.replace(/\?$/, '');
    return element('transportConnector', { name, uri, ...options.connectorAttributes });
  };
  const clientAuth = typeof options.ssl === 'object' && options.ssl.needClientAuth ? 'needClientAuth=true' : '';
  const other = (name: string, port: number): string =>
    element('transportConnector', { name, uri: `${name}://127.0.0.1:${port}?transport.tcpNoDelay=true` });
  return element(
    'transportConnectors',
    {},
    openWire('tcp', at.port, options.connectorQuery),
    options.ssl ? openWire('ssl', at.sslPort, options.connectorQuery, clientAuth) : '',
    options.stomp ? other('stomp', at.stompPort) : '',
    options.stomp && options.ssl ? other('stomp+ssl', at.stompSslPort) : '',
    options.amqp ? other('amqp', at.amqpPort) : '',
    options.amqp && options.ssl ? other('amqp+ssl', at.amqpSslPort) : '',
  );
}

function sslContext({ ssl }: ActiveMqOptions): string {
  if (!ssl) return '';
  const { ca, server } = testCertificates();
  const identity = ssl === true ? server : (ssl.identity ?? server);
  const stores = {
    keyStore: `file:${identity.pkcs12File}`,
    keyStoreType: 'PKCS12',
    keyStorePassword: STORE_PASSWORD,
    trustStore: `file:${ca.pkcs12File}`,
    trustStoreType: 'PKCS12',
    trustStorePassword: STORE_PASSWORD,
  };
  return element('sslContext', {}, element('sslContext', stores));
}

function security({ users, rights }: ActiveMqOptions): string {
  if (!users) return '';
  const accounts = users.map((user) => ({ ...user, groups: user.groups ?? 'users' }));
  const logins = element('users', {}, ...accounts.map((account) => element('authenticationUser', account)));
  const authentication = element('simpleAuthenticationPlugin', {}, logins);
  if (!rights) return authentication;

  const groups = accounts.map((account) => account.groups).join(',');
  const everyone = { read: groups, write: groups, admin: groups };
  const entries = [...rights, { topic: 'ActiveMQ.Advisory.>', ...everyone }];
  const map = element(
    'authorizationMap',
    {},
    element('authorizationEntries', {}, ...entries.map((entry) => element('authorizationEntry', { ...entry }))),
    element('tempDestinationAuthorizationEntry', {}, element('tempDestinationAuthorizationEntry', everyone)),
  );
  return authentication + element('authorizationPlugin', {}, element('map', {}, map));
}

/** The text of an activemq.xml. */
export function activeMqXml(options: ActiveMqOptions, at: Placement): string {
  const plugins = security(options) + (options.plugins ?? '');
  const broker = element(
    'broker',
    {
      xmlns: 'http://activemq.apache.org/schema/core',
      brokerName: at.name,
      dataDirectory: at.dataDir,
      useJmx: false,
      persistent: options.persistent ?? true,
      schedulerSupport: options.scheduler ?? false,
      schedulerDirectory: `${at.dataDir}/scheduler`,
      ...options.brokerAttributes,
    },
    options.persistent === false ? '' : element('persistenceAdapter', {}, store(options, at)),
    destinationPolicy(options),
    plugins && element('plugins', {}, plugins),
    sslContext(options),
    options.xml ?? '',
    connectors(options, at),
  );
  return element('beans', { xmlns: 'http://www.springframework.org/schema/beans' }, dataSources(options), broker);
}
