import { startFaultProxy } from '@steadywire/testing';
import { expect, it } from 'vitest';
import { eventually, owned } from '../support/vitest.ts';
import { connectorsXml, createNode, toEach } from './nodes.ts';
import { clientOf, describePairings } from './support.ts';

describePairings('a broker that joins', (kindOfA, kindOfB) => {
  it('is announced to failover clients, which can then move to it', async () => {
    const b = await owned(createNode(kindOfB, { persistent: false }));
    const xml = connectorsXml({ uri: toEach(b) });
    const connectorAttributes = { updateClusterClients: true };
    const a = await owned(createNode(kindOfA, { persistent: false, xml, connectorAttributes }));
    await a.start();
    const proxy = await owned(startFaultProxy(a.uri));
    const announced = [];
    proxy.onFrame(({ decode }) => void announced.push(decode().connectedBrokers ?? ''));
    const client = await clientOf(proxy);
    const port = `:${new URL(b.uri).port}`;
    expect(announced.join()).not.toContain(port);

    await b.start();
    await eventually(() => announced.join()).toContain(port);
    // Its answer comes after the announcement.
    await client.send('work', 'one');
    await a.kill();
    await eventually(() => client.status.uri).toContain(port);
  });
});
