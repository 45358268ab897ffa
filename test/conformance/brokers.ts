// The two brokers, each set up the same way in its own terms.
import { startBroker } from 'steadywire/broker';
import { claimPort, scratchDirectory, startActiveMq, testCertificates } from '../support/index.ts';

export const KIB = 1024;

export const USERS = ['admin', 'reader', 'writer'].map((name) => ({
  username: name,
  password: `${name}-secret`,
  groups: name,
}));
const RIGHTS = [
  { queue: '>', read: 'admin', write: 'admin', admin: 'admin' },
  { topic: '>', read: 'admin', write: 'admin', admin: 'admin' },
  { queue: 'guarded.>', read: 'reader', write: 'writer' },
];
const LISTENER_QUERY = `wireFormat.maxFrameSize=${256 * KIB}`;

export const loginOf = (name) => ({ username: name, password: `${name}-secret` });

async function startOurs(options) {
  const listen = options.listen ?? [`tcp://127.0.0.1:${await claimPort()}`];
  const settings = { onWarning: () => {}, dataDir: scratchDirectory(), ...options, listen };
  let broker = await startBroker(settings);
  return {
    uri: broker.uri,
    sslUri: broker.uris[1],
    async restart() {
      await broker.kill();
      broker = await startBroker(settings);
    },
    [Symbol.asyncDispose]: () => broker.stop(),
  };
}

const vmCursor = '<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>';
const policies = (entries) =>
  `<destinationPolicy><policyMap><policyEntries>${entries}</policyEntries></policyMap></destinationPolicy>`;

/** Each kind can start three brokers: `open` to anyone, `guarded` by logins and rights, and `small` in every limit. */
export const BROKERS = {
  ActiveMQ: {
    open: () =>
      startActiveMq({
        scheduler: true,
        xml: `${policies(`
          <policyEntry queue="prioritized.>" prioritizedMessages="true"/>
          <policyEntry queue="swept.>" expireMessagesPeriod="50"/>
          <policyEntry queue="tight.>" memoryLimit="16kb">${vmCursor}</policyEntry>
          <policyEntry queue="own-dlq.>">
            <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ."/></deadLetterStrategy>
          </policyEntry>
          <policyEntry topic="lossy.>">
            <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="3"/></pendingMessageLimitStrategy>
          </policyEntry>`)}
          <destinations><queue physicalName="Consumer.declared.VirtualTopic.declared"/></destinations>`,
      }),
    guarded: () =>
      startActiveMq({
        persistent: false,
        users: USERS,
        rights: RIGHTS,
        ssl: true,
        connectorQuery: LISTENER_QUERY,
        brokerAttributes: { populateJMSXUserID: true },
      }),
    small: () =>
      startActiveMq({
        persistent: false,
        connectorQuery: 'maximumConnections=3',
        connectorAttributes: { updateClusterClients: true, rebalanceClusterClients: true },
        xml: `<systemUsage><systemUsage sendFailIfNoSpace="true">
          <memoryUsage><memoryUsage limit="64kb"/></memoryUsage>
        </systemUsage></systemUsage>`,
      }),
  },
  Steadywire: {
    open: () =>
      startOurs({
        policies: [
          { destinations: 'prioritized.>', prioritizedMessages: true },
          { destinations: 'swept.>', expireMessagesPeriod: 50 },
          { destinations: 'tight.>', memoryLimit: '16kb' },
          { destinations: 'own-dlq.>', deadLetter: { strategy: 'individual', queuePrefix: 'DLQ.' } },
          { destinations: 'topic://lossy.>', pendingMessageLimit: 3 },
        ],
        destinations: ['Consumer.declared.VirtualTopic.declared'],
      }),
    guarded: () =>
      startOurs({
        dataDir: undefined,
        listen: ['tcp', 'ssl'].map((scheme) => `${scheme}://127.0.0.1:0?${LISTENER_QUERY}`),
        tls: { key: testCertificates().server.key, cert: testCertificates().server.cert },
        populateJMSXUserID: true,
        authentication: { users: USERS },
        authorization: {
          entries: [
            ...RIGHTS.map(({ queue, topic, ...rights }) => ({ destinations: queue ?? `topic://${topic}`, ...rights })),
            { destinations: 'topic://ActiveMQ.Advisory.>', read: '*' },
          ],
        },
      }),
    small: () =>
      startOurs({
        dataDir: undefined,
        listen: [
          { uri: 'tcp://127.0.0.1:0?maximumConnections=3', updateClusterClients: true, rebalanceClusterClients: true },
        ],
        limits: { memory: '64kb', sendFailIfNoSpace: true },
      }),
  },
};
