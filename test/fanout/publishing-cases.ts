import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { owned, uniqueName } from '../support/vitest.ts';
import { connectedFanoutTo, drain, fanoutTo, numbers, proxiesTo, takeDown, until } from './sites.ts';

export const LOGIN = { username: 'app', password: 'secret' };

/** `a` has the kind's forwarding, `c` is the bundled broker, and `strict` refuses `LOGIN`'s sends to topics. */
export function publishingCases([a, b, c], strict, kind) {
  it('holds sends until two brokers are up, and brings each broker that returns up to date', async () => {
    // The queue keeps what the topic is sent, so that each broker's share can be read afterwards.
    const { queue, options } = kind.forwarding;
    const topic = `topic://${kind.forwarding.topic}`;
    const [second, third] = [await owned(kind.create(options)), await owned(kind.create(options))];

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
    ['a real broker', () => [a, c, b]],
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

  it('refuses at once what cannot be made right', async () => {
    const { mq } = await connectedFanoutTo([a, c]);
    const unsupported = { code: 'UNSUPPORTED' };
    await expect(mq.transaction(() => {})).rejects.toMatchObject(unsupported);
    await expect(mq.send('queue://a,topic://b', 1)).rejects.toMatchObject({ ...unsupported, outcome: 'not-sent' });
    await expect(mq.request('topic://ask', 1)).rejects.toMatchObject({ ...unsupported, outcome: 'not-sent' });
    await expect(connect(`fanout:(static:(${a.uri})?updateURIsURL=list)`)).rejects.toMatchObject(unsupported);
    await expect(connect(`fanout:(${a.uri},${a.uri})`)).rejects.toThrow(/minAckCount=2 can never be met/);
  });
}
