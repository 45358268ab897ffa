import { startFaultProxy } from '@steadywire/testing';
import { expect, it } from 'vitest';
import { eventually, owned, subscribe, until } from '../support/vitest.ts';
import { connectorsXml, createNode, toEach } from './nodes.ts';
import { bundled, clientOf, describePairings, freeAddress, untilHeard } from './support.ts';

const knows = ({ broker }, name) => name in broker.stats().destinations;

it('keeps a temporary queue that two bridges have told of, when the first of them ends', async () => {
  const home = await bundled();
  const [first, second] = [await owned(startFaultProxy(home.uri)), await owned(startFaultProxy(home.uri))];
  const far = await bundled({
    networkConnectors: [first, second].map((proxy, index) => ({ name: `NC${index}`, uri: toEach(proxy) })),
  });
  await subscribe(home.mq, 'before');
  await until(() => far.consumers('before') === 2);
  second.hold('toClient');
  const { name } = await home.mq.createTemporary();
  const replies = await subscribe(home.mq, name);
  await until(() => knows(far, name));
  second.release('toClient');
  await subscribe(home.mq, 'after');
  await until(() => far.consumers('after') === 2);

  first.refuse();
  first.cut();
  await until(() => far.consumers('after') === 1);
  await far.mq.send(name, 'reply');
  await eventually(() => replies.bodies).toEqual(['reply']);
});

it('follows a temporary queue whose owner reaches another broker before the first has missed it', async () => {
  const addresses = [await freeAddress(), await freeAddress()];
  const [a, b] = await Promise.all(
    addresses.map(({ uri }, index) =>
      bundled({ listen: [uri], networkConnectors: [{ uri: toEach(addresses[1 - index]) }] }),
    ),
  );
  const proxy = await owned(startFaultProxy(a.uri));
  const owner = await clientOf([proxy, b]);
  const { name } = await owner.createTemporary();
  const replies = await subscribe(owner, name);
  await until(() => knows(b, name));

  const resumed = new Promise((resolve) => owner.once('resumed', resolve));
  proxy.refuse();
  proxy.cutClientSide();
  await resumed;
  await untilHeard(a, b, 'moved');
  proxy.cut();
  await until(() => a.broker.stats().connections === b.broker.stats().connections - 1);
  await untilHeard(b, a, 'missed');
  await untilHeard(a, b, 'settled');

  await a.mq.send(name, 'from a');
  await eventually(() => replies.bodies).toEqual(['from a']);
  await b.mq.send(name, 'from b');
  await eventually(() => replies.bodies).toEqual(['from a', 'from b']);
  await owner.close();
  await eventually(() => [knows(a, name), knows(b, name)]).toEqual([false, false]);
});

describePairings('a temporary queue', (kindOfHome, kindOfFar) => {
  it('is forgotten on both sides of a duplex bridge when its owner leaves', async () => {
    const far = await owned(createNode(kindOfFar, { persistent: false }));
    const xml = connectorsXml({ uri: toEach(far), duplex: true, networkTTL: 3 });
    const home = await owned(createNode(kindOfHome, { persistent: false, xml }));
    await far.start();
    await home.start();
    const [owner, onHome, onFar] = [await clientOf(home), await clientOf(home), await clientOf(far)];
    const { name } = await owner.createTemporary();
    const replies = await subscribe(owner, name);
    const outcomeOn = (client) =>
      client.send(name, 'reply').then(
        () => 'confirmed',
        ({ outcome }) => outcome,
      );
    await eventually(() => outcomeOn(onFar)).toBe('confirmed');
    await eventually(() => replies.bodies).toEqual(['reply']);

    await owner.close();
    await eventually(() => Promise.all([onHome, onFar].map(outcomeOn))).toEqual(['refused', 'refused']);
    expect(replies.bodies).toEqual(['reply']);
  });
});
