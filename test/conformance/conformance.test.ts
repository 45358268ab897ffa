// One set of cases for both brokers. Where the two differ, real ActiveMQ is right.
import { describe } from 'vitest';
import { describeWithActiveMq, owned, shared, startJavaPeer } from '../support/vitest.ts';
import { BROKERS } from './brokers.ts';
import { CLIENTS } from './clients.ts';
import { deliveryCases } from './delivery-cases.ts';
import { groupCommitCases } from './group-commit-cases.ts';
import { javaCases } from './java-cases.ts';
import { producerCases } from './producer-cases.ts';
import { resendCases } from './resend-cases.ts';
import { routingCases } from './routing-cases.ts';
import { securityCases } from './security-cases.ts';
import { limitCases, wireCases } from './wire-cases.ts';

describeWithActiveMq('conformance', () => {
  const peer = shared(() => startJavaPeer({ tls: true }));

  describe.each(Object.entries(BROKERS))('%s broker', (_, start) => {
    describe('open', () => {
      const broker = shared(start.open);
      describe.each(Object.entries(CLIENTS))('%s client', (_, connect) => {
        const open = (login) => owned(connect(peer, broker.uri, login));
        routingCases(open);
        deliveryCases(open);
      });
      describe('JMS', () => javaCases((...args) => owned(peer.connect(...args)), broker));
      describe('OpenWire', () => wireCases(broker));
      describe('producers', () => producerCases(broker));
      describe('resends', () => resendCases(broker));
      describe('group commit', () => groupCommitCases(broker));
    });

    describe('guarded', () => {
      const broker = shared(start.guarded);
      describe.each(Object.entries(CLIENTS))('%s client', (_, connect) => {
        const openAt = (address) => (login) => owned(connect(peer, broker[address], login));
        securityCases(openAt('uri'), openAt('sslUri'));
      });
    });

    describe('small', () => limitCases(shared(start.small)));
  });
});
