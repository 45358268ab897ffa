import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { expect, it } from 'vitest';
import { CLASSIC } from '../support/broker-kinds.ts';
import {
  claimPort,
  describeWithActiveMq,
  owned,
  shared,
  sharedActiveMq,
  startMuteListener,
  uniqueName,
} from '../support/vitest.ts';
import { LOGIN, publishingCases } from './publishing-cases.ts';
import { connectedFanoutTo, drain, fanoutTo, listenTo, numbers, proxiesTo, takeDown, until } from './sites.ts';

const [BEGIN_OR_COMMIT, TEXT_MESSAGE] = [7, 28];

describeWithActiveMq('publishing through a fanout', () => {
  const [a, b] = [sharedActiveMq(CLASSIC.forwarding.options), sharedActiveMq()];
  const c = shared(() => startBroker());
  const strict = sharedActiveMq({
    persistent: false,
    users: [LOGIN],
    rights: [{ topic: '>', read: 'users', write: 'nobody', admin: 'users' }],
  });

  publishingCases([a, b, c], strict, CLASSIC);

  it('commits a run of persistent sends in groups on each ActiveMQ', async () => {
    const proxies = await proxiesTo(a, b);
    const counts = proxies.map((proxy) => {
      const count = { transacted: 0, transactionCommands: 0 };
      proxy.onFrame((frame) => {
        if (frame.type === TEXT_MESSAGE && frame.decode().transactionId) count.transacted++;
        if (frame.type === BEGIN_OR_COMMIT) count.transactionCommands++;
      });
      return count;
    });
    const { mq } = await connectedFanoutTo(proxies, 'fanOutQueues=true&jms.groupCommit=true');
    await mq.sendAll(uniqueName('grouped'), numbers(5000));
    for (const { transacted, transactionCommands } of counts)
      expect(transacted).toBeGreaterThan(10 * transactionCommands);
  });

  it('lets a slow broker catch up at close, and reports what a dead one lacks', async () => {
    const [slow, dead] = await proxiesTo(b, c);
    const { mq, warnings } = await connectedFanoutTo([a, slow, dead], 'fanOutQueues=true&minAckCount=1');
    const queue = uniqueName('closing');
    slow.hold('toBroker');
    takeDown(dead);
    await mq.sendAll(queue, numbers(30));
    const closing = mq.close();
    slow.heal();
    await closing;
    expect(await drain(b, queue)).toEqual(numbers(30));
    expect(warnings.filter(({ code }) => code === 'MESSAGES_MISSED')).toMatchObject([
      { uri: dead.uri, count: 30, reason: 'abandoned' },
    ]);
  });

  it('lets a slow broker catch up at close even when too few are left to send', async () => {
    const [slow, ...others] = await proxiesTo(b, a, c);
    const { mq } = await connectedFanoutTo([slow, ...others], 'fanOutQueues=true');
    const queue = uniqueName('short');
    slow.hold('toBroker');
    await mq.sendAll(queue, numbers(30));
    for (const proxy of others) takeDown(proxy);
    await until(() => mq.status.state === 'interrupted');
    const held = mq.send(queue, 30).catch((error) => error);
    const closing = mq.close();
    slow.heal();
    await closing;
    expect(await held).toMatchObject({ code: 'CLOSED', outcome: 'not-sent' });
    expect(await drain(b, queue)).toEqual(numbers(30));
  });

  it('publishes to two sites that are each a failover', async () => {
    const [a1, a2, b1, b2] = await proxiesTo(a, a, b, b);
    const site = (...members) => `failover:(${members.map(({ uri }) => uri)})?randomize=false`;
    const mq = await owned(connect(`fanout:(${site(a1, a2)},${site(b1, b2)})?fanOutQueues=true`));
    mq.on('warning', () => {});
    const queue = uniqueName('sites');
    const running = mq.sendAll(queue, numbers(3000));
    await until(() => mq.status.counters.sent > 0);
    for (const proxy of [a1, b1]) takeDown(proxy);
    await running;
    for (const broker of [a, b]) expect(await drain(broker, queue)).toEqual(numbers(3000));
  });

  it('serves as a member of a failover', async () => {
    const nowhere = `tcp://127.0.0.1:${await claimPort()}`;
    const mq = await owned(connect(`failover:(fanout:(${nowhere}),fanout:(${a.uri},${c.uri}))?randomize=false`));
    const topic = `topic://${uniqueName('nested')}`;
    const heard = await Promise.all([a, c].map((broker) => listenTo(broker, topic)));
    await mq.send(topic, 7);
    await until(() => heard.flat().length === 2);
    expect(heard).toEqual([[7], [7]]);
  });

  it('starts without waiting for a member that never answers', async () => {
    const mute = await owned(startMuteListener());
    const { mq, states } = fanoutTo([mute, a, c]);
    await mq.send(`topic://${uniqueName('mute')}`, 1);
    expect(states()).toBe('connecting,connected,connected');
    await mq.close({ timeout: 0 });
  });

  it('does not let one broker count twice under two addresses', async () => {
    const { mq } = fanoutTo(await proxiesTo(a, a));
    await expect(mq.send('topic://twice', 1)).rejects.toThrow(/is the same broker as/);
  });

  it('gives a broker up after maxReconnectAttempts, and ends when too few are left', async () => {
    const proxies = await proxiesTo(a, b, c);
    const { mq, states, events } = await connectedFanoutTo(proxies, 'maxReconnectAttempts=2');
    takeDown(proxies[0]);
    await until(() => states() === 'failed,connected,connected');
    await mq.send('topic://left', 1);
    takeDown(proxies[1]);
    await until(() => mq.status.state === 'closed');
    expect(events).toEqual(['interrupted', 'error']);
  });

  it('reports a refused login at once where the fanout cannot do without that broker', async () => {
    const { mq } = fanoutTo([await owned(startMuteListener()), strict]);
    await expect(mq.ready()).rejects.toMatchObject({ code: 'AUTHENTICATION_FAILED' });
  });
});
