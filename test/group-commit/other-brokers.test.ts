import { expect, it } from 'vitest';
import { describeWithActiveMq, numbers, owned, sharedActiveMq, startActiveMq, uniqueName } from '../support/vitest.ts';
import { startRelay } from './relay.ts';
import { expectStored, isPlain, startRig } from './rig.ts';

describeWithActiveMq('where batches cannot be had', () => {
  const broker = sharedActiveMq();

  it('a broker with maximumConnections=1 gets plain sends', async () => {
    const strict = await owned(startActiveMq({ connectorQuery: 'maximumConnections=1' }));
    const rig = await startRig(strict.uri);
    await rig.burst('q', numbers(50));
    await strict.waitForLog('Could not accept connection');
    await rig.burst('q', numbers(50, 50));

    expect(rig.frames.filter(isPlain)).toHaveLength(100);
    const arrived = [];
    for await (const message of rig.mq.messages('q')) if (arrived.push(message.json()) === 100) break;
    expect(arrived).toEqual(numbers(100));
  });

  it('a load balancer that leads the second link to another broker gets nothing sent there', async () => {
    const [stranger, queue] = [await owned(startActiveMq({ name: broker.name })), uniqueName('balanced')];
    const rig = await startRig((await startRelay((link) => (link === 0 ? broker : stranger))).uri);
    let count = 0;
    const hasGivenUp = () => rig.proxy.linkCount > 1 && rig.proxy.links.length === 1;
    for (; count < 100 || !hasGivenUp(); count += 50) await rig.burst(queue, numbers(50, count));

    expect(rig.frames.filter(({ kind, link }) => kind === 'Response' && link === 2)).toHaveLength(1);
    await expectStored(broker, queue, numbers(count));
    await expectStored(stranger, queue, []);
  });
});
