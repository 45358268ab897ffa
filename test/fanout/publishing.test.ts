import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { expect, it } from 'vitest';
import {
  claimPort,
  createActiveMq,
  describeWithActiveMq,
  owned,
  shared,
  sharedActiveMq,
  startMuteListener,
  uniqueName,
} from '../support/vitest.ts';
import { connectedFanoutTo, drain, fanoutTo, listenTo, numbers, proxiesTo, takeDown, until } from './sites.ts';

const [BEGIN_OR_COMMIT, TEXT_MESSAGE] = [7, 28];
const LOGIN = { username: 'app', password: 'secret' };

describeWithActiveMq('publishing through a fanout', () => {
  const [a, b] = [sharedActiveMq(), sharedActiveMq()];
  const c = shared(() => startBroker());
  const strict = sharedActiveMq({
    persistent: false,
    users: [LOGIN],
    rights: [{ topic: '>', read: 'users', write: 'nobody', admin: 'users' }],
  });

  it('holds sends until two brokers are up, and brings each broker that returns up to date', async () => {
    const topic = `topic://VirtualTopic.${uniqueName('news')}`;
    const queue = `Consumer.A.${topic.slice('topic://'.length)}`;
    // The queue keeps what the topic is sent, so that each broker's share can be read afterwards.
    const xml = `<destinations><queue physicalName="${queue}"/></destinations>`;
    const [second, third] = [await owned(createActiveMq({ xml })), await owned(createActiveMq({ xml }))];
    await drain(a, queue);

    const { mq, events, states, caughtUp } = fanoutTo([a, second, third]);
    await mq.ready();
    await expect(mq.send(topic, -1, { timeout: 100 })).rejects.toMatchObject({ code: 'TIMEOUT', outcome: 'not-sent' });
    const waiting = mq.send(topic, 0);
    expect(mq.status).toMatchObject({ state: 'interrupted', unconfirmed: 1 });
    expect(mq.status.retry.cause.message).toMatch(/^1 of the 2 brokers needed.*ECONNREFUSED/);
    await second.start();
    await waiting;
    await third.start();
    await mq.send(topic, 1);
    await caughtUp();

    await third.kill();
    await mq.sendAll(topic, numbers(200, 2));
    await second.kill();
    await until(() => states() === 'connected,interrupted,interrupted');
    await expect(mq.send(topic, -2, { timeout: 100 })).rejects.toMatchObject({ outcome: 'not-sent' });
    await Promise.all([mq.send(topic, 202), second.start(), third.start()]);
    await caughtUp();

    for (const broker of [a, second, third]) expect(await drain(broker, queue)).toEqual(numbers(203));
    expect(events).toEqual(['interrupted', 'resumed', 'interrupted', 'resumed']);
  }, 120_000);

  it('gives a queue message to one broker, or with fanOutQueues to all', async () => {
    const [single, fanned] = [uniqueName('single'), uniqueName('fanned')];
    await (await connectedFanoutTo([a, b, c])).mq.sendAll(single, numbers(50));
    const { mq } = await connectedFanoutTo([a, b, c], 'fanOutQueues=true');
    await mq.sendAll(fanned, numbers(50));
    await mq.close();

    expect(await Promise.all([a, b, c].map((broker) => drain(broker, single)))).toEqual([numbers(50), [], []]);
    for (const broker of [a, b, c]) expect(await drain(broker, fanned)).toEqual(numbers(50));
  });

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

  it('sends a broker that was away exactly what it missed, though the producers have been closed since', async () => {
    const [away] = await proxiesTo(b);
    const { mq, caughtUp, missed } = await connectedFanoutTo([c, away], 'fanOutQueues=true&minAckCount=1');
    const queue = uniqueName('missed');
    await mq.sendAll(queue, numbers(100));
    const running = mq.sendAll(queue, numbers(3000, 100));
    takeDown(away);
    await running;
    // So many destinations make the client close its idle producers.
    for (const index of numbers(300)) await mq.send(`topic://${queue}.${index}`, 0, { persistent: false });
    expect(mq.status.members[1]).toMatchObject({ uri: away.uri, state: 'interrupted', missed: 0 });
    expect(mq.status.members[1].lag).toBeGreaterThanOrEqual(3300);
    away.heal();
    await caughtUp();
    expect(await drain(b, queue)).toEqual(numbers(3100));
    expect(missed('refused')).toBe(0);
  });

  it.each([
    ['ActiveMQ', () => [a, c, b]],
    ['a broker that takes sends unpaced', () => [a, b, c]],
  ])('keeps going, and caps what it holds, when %s stops reading', async (_, order) => {
    const [first, second, last] = order();
    const [slow] = await proxiesTo(last);
    const limits = 'maxBacklogSize=1000000&maxCacheSize=200000&nested.wireFormat.maxInactivityDuration=0';
    const { mq, missed, caughtUp } = await connectedFanoutTo([first, second, slow], `fanOutQueues=true&${limits}`);
    const queue = uniqueName('slow');
    slow.hold('toBroker');
    await mq.sendAll(queue, numbers(4000));
    await until(() => mq.status.members[2].lagBytes <= 1_000_000);
    expect(missed('overflow')).toBeGreaterThan(0);

    slow.heal();
    await caughtUp();
    const skipped = mq.status.members[2].missed;
    await mq.close();
    const stored = await drain(last, queue);
    expect([missed('overflow'), stored.length, stored.at(-1)]).toEqual([skipped, 4000 - skipped, 3999]);
    expect(stored).toEqual([...new Set(stored)].sort((x, y) => x - y));
    expect(await drain(first, queue)).toEqual(numbers(4000));
  });

  it.each(['first', 'last'])('never counts a refusal that arrives %s', async (when) => {
    const proxies = await proxiesTo(a, c, strict);
    const [early, late] = when === 'first' ? [[2], [0, 1]] : [[0], [1, 2]];
    const sendInOrder = async ({ mq }) => {
      for (const index of late) proxies[index].hold('toClient');
      const outcome = mq.send(`topic://${uniqueName('refused')}`, 1).catch((error) => error);
      await until(() => mq.status.members[early[0]].lag === 0 && mq.status.members[1].lag === 1);
      expect(mq.status.unconfirmed).toBe(1);
      for (const index of late.toReversed()) proxies[index].heal();
      return outcome;
    };

    const two = await connectedFanoutTo(proxies, '', LOGIN);
    expect(await sendInOrder(two)).toHaveProperty('id');
    await until(() => two.missed('refused') === 1);
    expect(two.warnings[0]).toMatchObject({ uri: proxies[2].uri, cause: { code: 'NOT_AUTHORIZED' } });

    const error = await sendInOrder(await connectedFanoutTo(proxies, 'minAckCount=3', LOGIN));
    expect(error).toMatchObject({ code: 'NOT_AUTHORIZED', outcome: 'unknown' });
    expect(error.message).toContain('2 of the 3 brokers needed');
  });

  it('says that a send was refused when no broker took it', async () => {
    const { mq } = await connectedFanoutTo([strict], '', LOGIN);
    await expect(mq.send('topic://closed', 1)).rejects.toMatchObject({ code: 'NOT_AUTHORIZED', outcome: 'refused' });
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

  it('refuses at once what cannot be made right', async () => {
    const { mq } = await connectedFanoutTo([a, c]);
    const unsupported = { code: 'UNSUPPORTED' };
    await expect(mq.transaction(() => {})).rejects.toMatchObject(unsupported);
    await expect(mq.send('queue://a,topic://b', 1)).rejects.toMatchObject({ ...unsupported, outcome: 'not-sent' });
    await expect(mq.request('topic://ask', 1)).rejects.toMatchObject({ ...unsupported, outcome: 'not-sent' });
    await expect(connect(`fanout:(static:(${a.uri})?updateURIsURL=list)`)).rejects.toMatchObject(unsupported);
    await expect(connect(`fanout:(${a.uri},${a.uri})`)).rejects.toThrow(/minAckCount=2 can never be met/);
  });
});
