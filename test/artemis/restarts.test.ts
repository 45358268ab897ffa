import { describe } from 'vitest';
import { failoverCases } from '../cli/failover-cases.ts';
import { maintenanceCases } from '../failover/maintenance-cases.ts';
import { securityCases } from '../failover/security-cases.ts';
import { ARTEMIS } from '../support/broker-kinds.ts';
import { describeWithArtemis, startArtemis, startArtemisPair } from '../support/vitest.ts';

describeWithArtemis('Artemis brokers that stop and start', () => {
  describe('a maintenance window', () => {
    const smallQueue = { addressSettings: { full: { 'max-size-bytes': '64K', 'address-full-policy': 'BLOCK' } } };
    maintenanceCases(ARTEMIS, { countingConsumers: {}, smallQueue });
  });

  describe('certificates and logins', () => {
    const guarded = (roles) => ({ send: roles, consume: roles, createAddress: roles, createDurableQueue: roles });
    securityCases(ARTEMIS, (roles) => ({ guarded: guarded(roles) }));
  });

  describe('mq-send when its broker is killed midway', () => failoverCases(startArtemisPair, startArtemis));
});
