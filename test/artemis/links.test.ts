import { connect } from 'steadywire';
import { describe, expect, it } from 'vitest';
import { connected, proxyTo, watched } from '../failover/clients.ts';
import { closingCases } from '../failover/closing-cases.ts';
import { consumingCases } from '../failover/consuming-cases.ts';
import { linkLossCases } from '../failover/link-loss-cases.ts';
import { spareCases } from '../failover/moving-cases.ts';
import { producingCases } from '../failover/producing-cases.ts';
import { startUpCases } from '../failover/start-up-cases.ts';
import { ARTEMIS, start } from '../support/broker-kinds.ts';
import {
  browseJson,
  collectJson,
  describeWithArtemis,
  failureOf,
  numbers,
  shared,
  uniqueName,
  until,
} from '../support/vitest.ts';

describeWithArtemis('links to Artemis', () => {
  const addressSettings = { 'small.#': { 'max-size-bytes': '200K', 'address-full-policy': 'BLOCK' } };
  const broker = shared(() => start(ARTEMIS, { ssl: true, addressSettings }));

  describe('at the start', () => {
    startUpCases(broker, ARTEMIS);

    it('try again while the broker holds a first login whose response was lost', async () => {
      const proxy = await proxyTo(broker.uri);
      proxy.onFrame(({ link, decode }) => {
        if (link.number > 1 || decode().kind !== 'Response') return 'forward';
        link.cutClientSide();
        return 'drop';
      });
      const mq = watched(`failover:(${proxy.uri})?maxReconnectDelay=50`);
      await Promise.race([mq.ready(), until(() => /already connected/.test(mq.status.retry?.cause.message))]);
      proxy.links[0].cut();
      await mq.ready();
      expect(mq.seen.retrying.length).toBeGreaterThan(1);
    });

    it.each([
      ['tcp:// at a TLS port', () => `tcp://127.0.0.1:${broker.sslPort}`, /use ssl:\/\//],
      // Artemis takes the first bytes of TLS for the length of a frame, and waits for the rest.
      ['ssl:// at a plain port', () => `ssl://127.0.0.1:${broker.port}?connectionTimeout=1500`, /use tcp:\/\//],
    ])('name the mismatch of %s, and go on to the next address', async (_, address, diagnosis) => {
      expect((await failureOf(connect(address()))).message).toMatch(diagnosis);
      expect((await connected(`failover:(${address()},${broker.uri})?randomize=false`)).status.uri).toBe(broker.uri);
    });
  });

  describe('that fail', () => {
    linkLossCases(broker, ARTEMIS);

    it('wait under a fixed client id until the broker has dropped the old one', async () => {
      const [proxy, clientId, queue] = [await proxyTo(broker.uri), uniqueName('fixed'), uniqueName('held')];
      const mq = await connected(`failover:(${proxy.uri})?maxReconnectDelay=50&jms.clientID=${clientId}`);
      const [received, [old]] = [await collectJson(mq, queue), proxy.links];
      old.cutClientSide();
      await until(() => mq.seen.retrying.some(({ cause }) => cause.code === 'CLIENT_ID_IN_USE'));
      old.cut();
      await mq.sendAll(queue, numbers(4));
      await until(() => received.length === 4);
      expect(received).toEqual(numbers(4));

      const error = await failureOf(connect(`failover:(${broker.uri})`, { clientId }));
      expect(error).toMatchObject({ code: 'CLIENT_ID_IN_USE', message: expect.stringContaining(clientId) });
    });
  });

  describe('with sends', () => {
    producingCases(broker, ARTEMIS);

    it("lose only the message whose properties are too large for the broker's journal", async () => {
      const [mq, queue] = [await connected(`failover:(${broker.uri})`), uniqueName('sends')];
      const large = { properties: { note: 'x'.repeat(600_000) } };
      const sends = [0, 1, -1, 2, 3].map((body) => mq.send(queue, body, body < 0 ? large : {}));
      expect(await failureOf(sends.splice(2, 1)[0])).toMatchObject({ code: 'MESSAGE_TOO_LARGE', outcome: 'refused' });
      await Promise.all(sends);
      expect([await browseJson(mq, queue), mq.seen.interrupted]).toEqual([numbers(4), []]);
    });
  });

  describe('with deliveries', () => consumingCases(broker));
  describe('that are spare or preferred', () => spareCases(broker, ARTEMIS));
  describe('that close', () => closingCases(broker));
});
