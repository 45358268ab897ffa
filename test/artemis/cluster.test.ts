import { expect, it } from 'vitest';
import { connected, isOn, traffic } from '../failover/clients.ts';
import {
  browseJson,
  collectJson,
  createArtemis,
  describeWithArtemis,
  failureOf,
  numbers,
  owned,
  sharedArtemis,
  startArtemis,
  until,
} from '../support/vitest.ts';

describeWithArtemis('an Artemis cluster', () => {
  it('is followed and rebalanced under traffic, to an address that only the broker gave', async () => {
    const options = {
      acceptor: { updateClusterClients: true, rebalanceClusterClients: true },
      // Each message stays where it was sent.
      addressSettings: { '#': { 'redistribution-delay': -1 } },
    };
    const [a, b] = [await owned(createArtemis(options)), await owned(createArtemis(options))];
    await a.start({ peerPort: b.port });
    const clients = await Promise.all(numbers(4).map(() => connected(`failover:(${a.uri})?randomize=false`)));
    const deaf = await connected(`failover:(${a.uri})?updateURIsSupported=false`);
    const loads = clients.map((mq, index) => traffic(mq, `work${index}`));

    await b.start({ peerPort: a.port });
    await until(() => clients.some((mq) => isOn(mq, b)));
    await Promise.all(loads.map((load) => load.flowing()));
    const sent = await Promise.all(loads.map((load) => load.stop()));
    const readers = [await connected(a.uri), await connected(b.uri)];
    for (const index of numbers(4)) {
      const shares = await Promise.all(readers.map((reader) => collectJson(reader, `work${index}`)));
      await until(() => shares.flat().length >= sent[index].length);
      expect(shares.flat().sort((x, y) => x - y)).toEqual(sent[index]);
    }
    expect([deaf.status.uri, deaf.seen.interrupted]).toEqual([a.uri, []]);

    await Promise.all(readers.map((reader) => reader.close()));
    await a.kill();
    await until(() => clients.every((mq) => isOn(mq, b)) && deaf.seen.retrying.length > 0);
  });
});

describeWithArtemis("Artemis's connection router", () => {
  const target = sharedArtemis({ persistent: false });

  it('is followed to its target, unless updateURIsSupported=false', async () => {
    const xml = `<connectors><connector name="target">${target.uri}</connector></connectors>
      <connection-routers><connection-router name="front">
        <policy name="FIRST_ELEMENT"/>
        <pool><check-period>100</check-period><quorum-timeout>30000</quorum-timeout><static-connectors><connector-ref>target</connector-ref></static-connectors></pool>
      </connection-router></connection-routers>`;
    const router = await owned(startArtemis({ persistent: false, acceptor: { router: 'front' }, xml }));
    const mq = await connected(`failover:(${router.uri})?maxReconnectDelay=50`);
    await mq.send('routed', 1);
    expect([mq.status.uri, await browseJson(await connected(target.uri), 'routed')]).toEqual([target.uri, [1]]);

    const deaf = `failover:(${router.uri})?updateURIsSupported=false&startupMaxReconnectAttempts=2`;
    expect(await failureOf(connected(deaf))).toMatchObject({
      message: expect.stringMatching(/^Gave up after 2 attempts/),
    });
  });
});
