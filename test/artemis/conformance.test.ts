import { beforeEach, describe } from 'vitest';
import { connectJava, connectOurs } from '../conformance/clients.ts';
import { deliveryCases } from '../conformance/delivery-cases.ts';
import { javaCases } from '../conformance/java-cases.ts';
import { producerCases } from '../conformance/producer-cases.ts';
import { resendCases } from '../conformance/resend-cases.ts';
import { routingCases } from '../conformance/routing-cases.ts';
import { securityCases } from '../conformance/security-cases.ts';
import { limitCases, wireCases } from '../conformance/wire-cases.ts';
import { describeWithArtemis, owned, shared, startArtemisPeer } from '../support/vitest.ts';
import { ARTEMIS, ARTEMIS_JMS, BROKERS } from './conformance-setup.ts';

/** Skips the cases whose full titles hold one of the keys. Each value says what Artemis does instead. */
function skipping(reasons) {
  beforeEach(({ task, skip }) => {
    const title = `${task.suite.name} ${task.name}`;
    const [, reason] = Object.entries(reasons).find(([part]) => title.includes(part)) ?? [];
    if (reason) skip(reason);
  });
}

describeWithArtemis('conformance on Artemis', () => {
  const peer = shared(() => startArtemisPeer({ tls: true }));

  /** Defines the cases for Artemis's own client and for this one. */
  function withEachClient(define) {
    describe('Java client', () => {
      skipping({
        composite: 'its own client has no composites',
        'virtual topic': 'virtual topics belong to OpenWire',
        'declared in advance': "the case reads a virtual topic's queue",
        'counting only what was seen': 'its own client does not say what it has seen when it closes',
        'no more than its prefetch': "its own client's window counts bytes",
      });
      define((uri, login) => owned(connectJava(peer, uri, login, ARTEMIS_JMS)));
    });
    describe('Steadywire client', () => define((uri, login) => owned(connectOurs(peer, uri, login))));
  }

  describe('open', () => {
    const broker = shared(BROKERS.open);
    skipping({
      'removes a temporary queue': 'a send creates it again',
      'fails the commit of a transaction': 'it creates the temporary destination that the case needs refused',
      'marks the first message of each run': 'it tells OpenWire nothing of a run',
      'creates it, and each member': 'it does not split the composite that a producer names',
      "keeps an id's text": 'it keeps the text as the id itself',
      'repeats a scheduled message': 'it has a delay, but no schedule',
      'scheduler holds': 'a delayed message is no job, and has no job id',
      'scheduler still serves': 'it has no schedule',
      'scheduler gives each repeat': 'it has no schedule',
      'management topic': 'it has no such topic',
      'stamps each dispatch': 'it tells OpenWire no times',
      'refuses a standard ack that miscounts': 'it goes by the ids alone',
      'widens the prefetch': 'a ConsumerControl is fresh credit, whatever is unacknowledged',
      'temporary destination that does not exist': 'it creates the destination',
      'ignores a second ProducerInfo': 'it creates the temporary destination that the case needs refused',
      'has no ProducerInfo': 'it throws a NullPointerException before it looks at the destination',
    });
    withEachClient((connect) => {
      const open = (login) => connect(broker.uri, login);
      routingCases(open, ARTEMIS);
      deliveryCases(open, ARTEMIS);
    });
    describe('JMS', () => {
      skipping({
        'mode jms.': "the option belongs to Classic's client",
        'a browser past their prefetch': "its own client's browser can stop early at a full window",
        'tells of consumers': 'advisories belong to OpenWire',
        'virtual topic': 'virtual topics belong to OpenWire',
      });
      // A window of a few messages stands in for the small prefetch that the cases ask of Classic's client.
      const translate = (url) => url.replace(/\?jms\..*/, '?consumerWindowSize=2048');
      javaCases((url, login) => owned(peer.connect(translate(url), login)), broker, ARTEMIS);
    });
    describe('OpenWire', () => wireCases(broker, ARTEMIS));
    describe('producers', () => producerCases(broker, ARTEMIS));
    describe('resends', () => resendCases(broker, ARTEMIS));
  });

  describe('guarded', () => {
    const broker = shared(BROKERS.guarded);
    skipping({ 'takes no frame over': 'it has no limit on frames' });
    withEachClient((connect) => {
      const openAt = (address) => (login) => connect(broker[address], login);
      securityCases(openAt('uri'), openAt('sslUri'), ARTEMIS);
    });
  });

  describe('small', () => {
    skipping({ 'tells a client of the cluster': 'a broker alone has no members to name' });
    limitCases(shared(BROKERS.small), ARTEMIS);
  });
});
