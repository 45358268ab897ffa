import { type Identity, STORE_PASSWORD, testCertificates } from './certificates.ts';
import type { JvmOptions } from './jvm.ts';

type Attributes = Record<string, string | number | boolean | undefined>;

/** Who may use the destinations that match `queue` or `topic`. Each right is a comma-separated list of groups. */
export interface Right {
  queue?: string;
  topic?: string;
  read?: string;
  write?: string;
  admin?: string;
}

export interface ActiveMqOptions extends JvmOptions {
  /** The broker's name. Unique by default. */
  name?: string;
  /** A KahaDB store, as in production. True by default; false starts sooner. */
  persistent?: boolean;
  /** Honours delayed and scheduled delivery. */
  scheduler?: boolean;
  /** Where the store lives. A scratch folder by default. */
  dataDir?: string;
  /** Attributes of `<broker>`. */
  brokerAttributes?: Attributes;
  /** Attributes of `<kahaDB>`. */
  storeAttributes?: Attributes;
  /** Children of `<broker>`, in any order: `<destinationPolicy>`, `<systemUsage>`, `<networkConnectors>`... */
  xml?: string;
  /** Children of `<plugins>`. */
  plugins?: string;
  /** The query of the OpenWire connectors, such as `wireFormat.maxFrameSize=1024&maximumConnections=2`. */
  connectorQuery?: string;
  /** Attributes of the OpenWire connectors, such as `updateClusterClients` or `discoveryUri`. */
  connectorAttributes?: Attributes;
  /** Also listens for STOMP, on `stompPort`. */
  stomp?: boolean;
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
  dataDir: string;
}

function element(name: string, attributes: Attributes, ...children: string[]): string {
  const escaped = (value: unknown): string => String(value).replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const pairs = Object.entries(attributes).filter(([, value]) => value !== undefined);
  const text = pairs.map(([key, value]) => ` ${key}="${escaped(value)}"`).join('');
  return `<${name}${text}>${children.join('\n')}</${name}>`;
}

function store({ persistent = true, storeAttributes }: ActiveMqOptions, { dataDir }: Placement): string {
  if (!persistent) return '';
  const locker = '<locker><shared-file-locker lockAcquireSleepInterval="100"/></locker>';
  const kahaDb = element('kahaDB', { directory: `${dataDir}/kahadb`, ...storeAttributes }, locker);
  return element('persistenceAdapter', {}, kahaDb);
}

function connectors(options: ActiveMqOptions, at: Placement): string {
  const openWire = (name: string, port: number, ...query: (string | undefined)[]): string => {
    const uri = `${name}://127.0.0.1:${port}?${query.filter(Boolean).join('&')}`.replace(/\?$/, '');
    return element('transportConnector', { name, uri, ...options.connectorAttributes });
  };
  const clientAuth = typeof options.ssl === 'object' && options.ssl.needClientAuth ? 'needClientAuth=true' : '';
  const stomp = `stomp://127.0.0.1:${at.stompPort}?transport.tcpNoDelay=true`;
  return element(
    'transportConnectors',
    {},
    openWire('tcp', at.port, options.connectorQuery),
    options.ssl ? openWire('ssl', at.sslPort, options.connectorQuery, clientAuth) : '',
    options.stomp ? element('transportConnector', { name: 'stomp', uri: stomp }) : '',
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
    store(options, at),
    plugins && element('plugins', {}, plugins),
    sslContext(options),
    options.xml ?? '',
    connectors(options, at),
  );
  return element('beans', { xmlns: 'http://www.springframework.org/schema/beans' }, broker);
}
