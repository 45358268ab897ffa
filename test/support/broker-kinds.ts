// What a failure scenario needs to know of a product, so that it is written once for both.
import { expect } from 'vitest';
import { createActiveMq } from './activemq.ts';
import { createArtemis } from './artemis.ts';
import { ARTEMIS_VERSION } from './artemis-versions.ts';

const FORWARDED = { topic: 'VirtualTopic.news', queue: 'Consumer.A.VirtualTopic.news' };

export const CLASSIC = {
  /** A broker that is not started. Both kinds take `persistent`, `dataDir`, `name`, `ssl` and `users`. */
  create: createActiveMq,
  /** A short inactivity period that a busy machine still keeps to. */
  period: 1000,
  /** The outcome of a send that times out behind others at a full queue. */
  outcomeAtFullQueue: /not-sent/,
  keepsOrderAtStop: true,
  /** What a client reads as the broker's name. */
  nameOf: ({ name }) => name,
  /** A topic, and the options of a broker that keeps a copy of its messages in a queue. */
  forwarding: {
    ...FORWARDED,
    options: { xml: `<destinations><queue physicalName="${FORWARDED.queue}"/></destinations>` },
  },
};

/** By default Artemis looks for silent clients every 2 s, and only after their first 10 s. */
const WATCHFUL = {
  xml: '<connection-ttl-check-interval>100</connection-ttl-check-interval>',
  acceptor: { maxInactivityDurationInitalDelay: 100 },
};
/**
 * A busy Artemis can requeue a lost link's messages after the client is back. This plug-in makes a new consumer wait
 * for that, as on an idle machine, so that any change of order is the client's fault.
 */
const REQUEUE_FIRST = '<broker-plugins><broker-plugin class-name="RunArtemis$RequeueFirst"/></broker-plugins>';

export const ARTEMIS = {
  create: ({ xml = '', acceptor = {}, addressSettings = {}, ...options } = {}) =>
    createArtemis({
      ...options,
      xml: WATCHFUL.xml + REQUEUE_FIRST + xml,
      acceptor: { ...WATCHFUL.acceptor, ...acceptor },
      addressSettings: { '#': { 'max-delivery-attempts': -1 }, ...addressSettings },
    }),
  // It bears one period of silence, where Classic bears two.
  period: 2000,
  // It may have been written in a batch.
  outcomeAtFullQueue: /not-sent|unknown/,
  // While 2.40 stops, it can store the rest of a batch whose start it has rolled back.
  keepsOrderAtStop: ARTEMIS_VERSION !== '2.40',
  nameOf: () => expect.any(String),
  forwarding: {
    ...FORWARDED,
    options: {
      addresses: `<address name="${FORWARDED.queue}"><anycast><queue name="${FORWARDED.queue}"/></anycast></address>`,
      xml: `<diverts><divert name="copy">
        <address>${FORWARDED.topic}</address><forwarding-address>${FORWARDED.queue}</forwarding-address>
        <routing-type>ANYCAST</routing-type>
      </divert></diverts>`,
    },
  },
};

export const start = async (kind, options = {}) => (await kind.create(options)).start();
