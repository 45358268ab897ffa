import { expect, it } from 'vitest';
import { connected } from '../failover/clients.ts';
import { browseJson, describeWithArtemis, owned, startArtemis } from '../support/vitest.ts';

const HOLD = '<broker-plugins><broker-plugin class-name="RunArtemis$HoldUntilStopped"/></broker-plugins>';

describeWithArtemis('an Artemis that stops in the middle of a command', () => {
  it('has its errors taken for a lost connection, and not for refusals', async () => {
    const broker = await owned(startArtemis({ xml: HOLD }));
    const other = await connected(`failover:(${broker.uri})?maxReconnectDelay=100`);
    await other.send('lone,left,right', 1);
    const calls = {
      ActiveMQTextMessage: (mq) => mq.send('lone', 2),
      TransactionInfo: (mq) => mq.send('left,right', 2),
      ConsumerInfo: (mq) => mq.consume('consumed', () => {}),
      DestinationInfo: (mq) => mq.createTemporary(),
    };
    const outcomes = [];
    for (const [command, call] of Object.entries(calls)) {
      const mq = await connected(`failover:(${broker.uri})?maxReconnectDelay=100`, { clientId: `hold-${command}` });
      outcomes.push(call(mq).then(() => 'done', String));
      await broker.waitForLog(`hold-${command}`);
    }
    await broker.stop();
    await broker.start({ xml: '' });

    expect(await Promise.all(outcomes)).toEqual(outcomes.map(() => 'done'));
    for (const queue of ['lone', 'left', 'right']) expect(await browseJson(other, queue)).toEqual([1, 2]);
  });
});
