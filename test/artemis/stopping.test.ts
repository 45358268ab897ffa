import { Response } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { connected, proxyTo } from '../failover/clients.ts';
import { LIKE_ARTEMIS, refusal, scriptedBroker } from '../failover/scripted-broker.ts';
import { browseJson, describeWithArtemis, owned, startArtemis, until } from '../support/vitest.ts';

const plugin = (name) => `<broker-plugins><broker-plugin class-name="RunArtemis$${name}"/></broker-plugins>`;

describeWithArtemis('an Artemis that stops in the middle of a command', () => {
  it('has its errors taken for a lost connection, and not for refusals', async () => {
    const broker = await owned(startArtemis({ xml: plugin('HoldUntilStopped') }));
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

describeWithArtemis('an Artemis that waits for its clients before it stops', () => {
  it('is asked for its statistics again when it is back', async () => {
    const broker = await owned(startArtemis({ xml: '<graceful-shutdown-enabled>true</graceful-shutdown-enabled>' }));
    const proxy = await proxyTo(broker.uri);
    const mq = await connected(`failover:(${proxy.uri})?maxReconnectDelay=100`);
    await mq.send('counted', 1);
    let isRefused = false;
    proxy.onFrame(({ decode }) => {
      isRefused ||= decode().message?.content?.includes('not started') === true;
    });
    const stopped = broker.stop();
    const reading = (async () => {
      for (;;) {
        const rows = await mq.stats('counted');
        if (isRefused) return rows;
      }
    })();
    await Promise.race([reading, until(() => isRefused)]);
    // Its confirmation follows the refusal, which the client has therefore read.
    await Promise.race([reading, mq.send('other', 1)]);
    proxy.cut();
    await stopped;
    await broker.start();
    expect(await reading).toMatchObject([{ depth: 1 }]);
  });
});

describeWithArtemis('an Artemis that closes a session in the middle of a command', () => {
  /** Restarts a broker during `call`, at the point that a client id names. Gives the call's outcome and another client. */
  async function stopDuring(clientId, call) {
    const broker = await owned(startArtemis({ xml: plugin('CloseMidCommand') }));
    const uri = `failover:(${broker.uri})?maxReconnectDelay=100`;
    const [other, mq] = [await connected(uri), await connected(uri, { clientId })];
    await other.send('in', 1);
    const outcome = call(mq).then(() => 'done', String);
    await broker.waitForLog(clientId);
    await broker.stop();
    await broker.start({ xml: '' });
    return { outcome: await outcome, other };
  }

  it('is sent a batch again whose commit it confirmed after rolling it back', async () => {
    const { outcome, other } = await stopDuring('close-before-commit', (mq) =>
      Promise.all([mq.send('out', 1), mq.send('out', 2)]),
    );
    expect([outcome, await browseJson(other, 'out')]).toEqual(['done', [1, 2]]);
  });

  it('commits no send of a transaction whose acknowledgement it ignored', async () => {
    const { outcome, other } = await stopDuring('close-before-resetTX', async (mq) => {
      const message = await mq.receive('in');
      await mq.transaction((tx) => Promise.all([tx.send('out', 1), tx.ack(message)])).finally(() => mq.close());
    });
    expect([await browseJson(other, 'in'), await browseJson(other, 'out')]).toEqual([[1], []]);
    expect(outcome).not.toBe('done');
  });
});

describe('an Artemis that fails a command as it stops', () => {
  const confirm = ({ commandId }) => Response.create({ correlationId: commandId });
  const fail = (command) => refusal(command, 'java.lang.NullPointerException', 'no store');
  const recant = ({ commandId }) =>
    refusal({ commandId: commandId - 1 }, 'java.lang.IllegalStateException', 'Disposed');

  it.each([
    ['confirms the next before it refuses that, as one before 2.53 can', [fail, confirm, recant]],
    ['fails the others that it has read, and reads no more', [fail, fail, fail]],
  ])('is asked again if it then %s', async (_, [...responses]) => {
    let isStopping = false;
    const script = (command, peer) => {
      isStopping ||= command.kind === 'ConsumerInfo';
      if (!isStopping || !command.responseRequired || peer !== broker.peers[0]) return false;
      const response = responses.shift()?.(command);
      if (response) peer.link.write(response);
      else peer.link.end();
      return true;
    };
    const broker = await scriptedBroker({ script, info: LIKE_ARTEMIS });
    const mq = await connected(`failover:(${broker.uri})`);
    await mq.consume('consumed', () => {});
    expect(broker.peers).toHaveLength(2);
  });
});
