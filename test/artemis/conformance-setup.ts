// The conformance suite's three brokers and its Java client, in Artemis's terms.
import { USERS } from '../conformance/brokers.ts';
import { CLASSIC } from '../conformance/traits.ts';
import { startArtemis, typed, uniqueName } from '../support/index.ts';

const multicast = (address, queues = '') => `<address name="${address}"><multicast>${queues}</multicast></address>`;
const granted = (roles, ...permissions) => Object.fromEntries(permissions.map((permission) => [permission, roles]));
const CREATING = ['createAddress', 'createDurableQueue', 'createNonDurableQueue'];

export const BROKERS = {
  open: () =>
    startArtemis({
      acceptor: { supportAdvisory: true, virtualTopicConsumerWildcards: 'Consumer.*.>;2' },
      xml: '<message-expiry-scan-period>50</message-expiry-scan-period>',
      addresses:
        multicast('OwnLetters') +
        multicast('VirtualTopic.declared', '<queue name="Consumer.declared.VirtualTopic.declared"/>'),
      addressSettings: {
        'exclusive.#': { 'default-exclusive-queue': true },
        'swept.#': { 'expiry-address': 'DLQ' },
        'tight.#': { 'max-size-bytes': '24K', 'address-full-policy': 'BLOCK' },
        'lossy.#': { 'default-ring-size': 3 },
        // Artemis's own client leaves the limit on redeliveries to the broker.
        'mark.#': { 'max-delivery-attempts': 1 },
        'own-dlq.mark.#': { 'max-delivery-attempts': 1 },
        'own-dlq.#': {
          'max-delivery-attempts': 3,
          'dead-letter-address': 'OwnLetters',
          'auto-create-dead-letter-resources': true,
          'expiry-address': 'OwnLetters',
          'auto-create-expiry-resources': true,
          'expiry-queue-prefix': 'DLQ.',
        },
      },
    }),
  guarded: () =>
    startArtemis({
      persistent: false,
      ssl: true,
      users: USERS,
      xml: '<populate-validated-user>true</populate-validated-user>',
      rights: {
        '#': granted('admin', ...CREATING, 'send', 'consume', 'browse'),
        'guarded.#': {
          ...granted('admin', ...CREATING),
          ...granted('admin,writer', 'send'),
          ...granted('admin,reader', 'consume', 'browse'),
        },
      },
    }),
  small: () =>
    startArtemis({
      persistent: false,
      acceptor: { connectionsAllowed: 3 },
      xml: '<global-max-size>64K</global-max-size>',
      addressSettings: { '#': { 'address-full-policy': 'FAIL' } },
    }),
};

const urlWith = (query) => (uri) => `${uri.replace('ssl:', 'tcp:')}?sslEnabled=${uri.startsWith('ssl:')}&${query}`;

export const ARTEMIS_JMS = {
  // A producer's window is room that it has been promised, even on an address that has filled since.
  url: urlWith('blockOnNonDurableSend=true&blockOnAcknowledge=true&producerWindowSize=1024'),
  urlWithoutRedelivery: urlWith(''),
  urlWithoutPrefetch: urlWith('consumerWindowSize=0'),
  delay: (delay) => ({ _AMQ_SCHED_DELIVERY: typed('long', String(Date.now() + delay)) }),
};

export const ARTEMIS = {
  ...CLASSIC,
  deadLetters: 'DLQ',
  ownDeadLetters: (queue) => `OwnLetters::DLQ.${queue}`,
  rejected: () => ({ text: 'bad' }),
  overLimit: { body: { value: 'bad' } },
  expired: [{ text: 'fleeting' }, { text: 'kept' }],
  delayed: {},
  virtualDestination: (_queue, topic) => `queue://${topic}`,
  exclusive: {},
  plainOrder: '9441',
  // It counts two bytes for each character, and its own properties.
  tightRoom: [4, 12],
  smallRoom: [10, 32],
  sentBy: () => ({}),
  refusals: {
    login: /or password is invalid|Unable to validate user/,
    create: /permission='CREATE_/,
    write: /permission='SEND'/,
    read: /permission='CONSUME'/,
    clientId: /already connected|already set into another connection/,
  },
  // Without its own client id, a login would have to wait for Artemis to clear the old connection.
  login: () => ({ faultTolerant: true, clientId: uniqueName() }),
  browsesInFlight: false,
  endsOldConnection: false,
};
