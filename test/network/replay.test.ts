import { expect, it } from 'vitest';
import { browse, eventually, owned, until } from '../support/vitest.ts';
import { connectorsXml, createNode, toEach } from './nodes.ts';
import { clientOf, describePairings, labelled } from './support.ts';

// Without enableAudit="false", ActiveMQ may take a message that comes back for a duplicate.
const REPLAY = `<destinationPolicy><policyMap><policyEntries><policyEntry queue=">" enableAudit="false">
  <networkBridgeFilterFactory><conditionalNetworkBridgeFilterFactory replayWhenNoConsumers="true"/></networkBridgeFilterFactory>
</policyEntry></policyEntries></policyMap></destinationPolicy>`;

describePairings('A and B bridged both ways', (kindOfA, kindOfB) => {
  it('brings messages back from B to a consumer that has failed over to A', async () => {
    const [a, b] = [await owned(createNode(kindOfA)), await owned(createNode(kindOfB))];
    const towards = (other) => ({ xml: REPLAY + connectorsXml({ uri: toEach(other) }) });
    await Promise.all([a.start(towards(b)), b.start(towards(a))]);
    const [onA, onB, roaming] = [await clientOf(a), await clientOf(b), await clientOf([b, a])];

    // Replies cross by the other bridge than requests do. Until that is up, `reply` would take the caller for gone.
    await onA.consume('echo', async ({ replyTo, correlationId }) => {
      await until(() => onA.send(replyTo, 'hello', { correlationId }).then(Boolean, () => false));
    });
    expect((await onB.request('echo', 'hello', { timeout: 30_000 })).text()).toBe('hello');

    const messages = roaming.messages('orders', { prefetch: 1 })[Symbol.asyncIterator]();
    const take = async (count) => {
      const bodies = [];
      while (bodies.length < count) {
        const { value } = await messages.next();
        // One that B dispatched just before it died can no longer be acknowledged, and comes again.
        if (await value.ack()) bodies.push(value.text());
      }
      return bodies;
    };
    await onA.sendAll('orders', labelled(10));
    expect(await take(3)).toEqual(['0', '1', '2']);
    await eventually(() => browse(onA, 'orders')).toEqual([]);
    await eventually(() => browse(onB, 'orders')).toEqual(labelled(10).slice(3));

    await b.kill();
    await eventually(() => roaming.status.uri).toBe(a.uri);
    await b.start();
    expect(await take(7)).toEqual(labelled(10).slice(3));
    await eventually(() => browse(onB, 'orders')).toEqual([]);
  });
});
