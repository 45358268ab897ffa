import { createClient } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { owned } from '../support/vitest.ts';
import { connectedFanoutTo, fanoutTo, listedFanout, numbers, proxiesTo, takeDown, until } from './sites.ts';

const brokers = (count) => Promise.all(numbers(count).map(() => owned(startBroker())));

function clientOf(uri) {
  const mq = owned(createClient(uri));
  const warnings = [];
  mq.on('warning', (warning) => warnings.push(warning));
  return { mq, warnings };
}

describe('a broker that changes its address', () => {
  it('is followed there while the old one is still listed', async () => {
    const [broker] = await brokers(1);
    const [before, after] = await proxiesTo(broker, broker);
    const { mq, list, states } = await listedFanout([before], 'minAckCount=1');
    takeDown(before);
    list(before, after);
    await until(() => states().includes('failed'));
    expect(states()).toBe('failed,connected');
    await mq.send('topic://moved', 1);
  });

  it('does not confirm one send under both', async () => {
    const [broker, other] = await brokers(2);
    const [before, after, mute] = await proxiesTo(broker, broker, other);
    const { mq, list, states } = await listedFanout([before, mute]);
    mute.hold('toBroker');
    const sending = mq.send('topic://moved', 1);
    const lags = () => mq.status.members.map(({ lag }) => lag).join();
    await until(() => lags() === '0,1');
    takeDown(before);
    await until(() => states() === 'interrupted,connected');
    list(mute, after);
    await until(() => mq.status.members.find(({ uri }) => uri === after.uri).lag === 0);
    expect(mq.status.unconfirmed).toBe(1);
    mute.heal();
    await sending;
  });
});

it('does not call a send not-sent that a member had before it was forgotten', async () => {
  const [broker] = await brokers(1);
  const [proxy] = await proxiesTo(broker);
  const { mq, list, states } = await listedFanout([proxy], 'minAckCount=1&maxReconnectAttempts=1');
  proxy.hold('toClient');
  const stop = new AbortController();
  const sending = mq.send('topic://lost', 1, { signal: stop.signal });
  await until(() => broker.stats().destinations['topic://lost']);
  takeDown(proxy);
  await until(() => states() === 'failed');
  list();
  stop.abort();
  await expect(sending).rejects.toMatchObject({ outcome: 'unknown' });
});

describe('a nested fanout', () => {
  it('reports a member that it gives up while it starts', async () => {
    const [a, b] = await brokers(2);
    const [dead] = await proxiesTo(b);
    dead.refuse();
    const { mq, warnings } = clientOf(`failover:(fanout:(${a.uri},${dead.uri})?minAckCount=1&maxReconnectAttempts=1)`);
    await mq.ready();
    await until(() => mq.status.members[1].state === 'failed');
    expect(warnings.map(({ message }) => message).join()).toContain(`gave up ${dead.uri}`);
  });

  it('hands each message over once when the outer fanout moves a consumer off a working link', async () => {
    const [a, b, c] = await brokers(3);
    const [toB] = await proxiesTo(b);
    const inner = `fanout:(${a.uri},${toB.uri})?fanOutQueues=true`;
    const { mq, caughtUp } = await connectedFanoutTo([inner, c], 'fanOutQueues=true&minAckCount=1');
    await mq.sendAll('work', numbers(3));
    await caughtUp();
    const seen = [];
    for await (const message of mq.messages('work')) {
      if (seen.push(message.json()) === 1) {
        takeDown(toB);
        await until(() => mq.status.uri === c.uri);
        await mq.send('work', 3);
      }
      await message.ack();
      if (seen.includes(3)) break;
    }
    expect(seen).toEqual(numbers(4));
  });

  it('reports what a member lacks when the failover leaves for a preferred broker', async () => {
    const [a, b, c] = await brokers(3);
    const [preferred, dead] = await proxiesTo(a, c);
    for (const proxy of [preferred, dead]) proxy.refuse();
    const fanout = `fanout:(${b.uri},${dead.uri})?minAckCount=1`;
    const { mq, warnings } = clientOf(`failover:(${preferred.uri},${fanout})?priorityBackup=true`);
    await mq.sendAll('topic://left', numbers(5));
    preferred.heal();
    await until(() => mq.status.uri === preferred.uri);
    expect(warnings.filter(({ reason }) => reason === 'abandoned')).toMatchObject([{ uri: dead.uri, count: 5 }]);
  });
});

describe('a copy that the client gives up', () => {
  it("is abandoned, and not refused, at its member's timeout", async () => {
    const [a, b] = await brokers(2);
    const [dead] = await proxiesTo(b);
    dead.refuse();
    const { mq, warnings } = clientOf(`fanout:(${a.uri},failover:(${dead.uri})?timeout=50)?minAckCount=1`);
    await mq.send('topic://timed', 1);
    const missed = await until(() => warnings.find(({ code }) => code === 'MESSAGES_MISSED'));
    expect(missed).toMatchObject({ count: 1, reason: 'abandoned', cause: { code: 'TIMEOUT' } });
  });

  it('is abandoned, and not refused, when it ends every connection', async () => {
    const [a, b] = await brokers(2);
    const [fragile] = await proxiesTo(b);
    fragile.onFrame(({ decode }) => {
      if (decode().content?.length > 4096) fragile.cut();
    });
    const { mq, warnings } = await connectedFanoutTo([a, fragile], 'minAckCount=1');
    await mq.send('topic://large', Buffer.alloc(8192));
    const missed = await until(() => warnings.find(({ code }) => code === 'MESSAGES_MISSED'));
    expect(missed).toMatchObject({ count: 1, reason: 'abandoned', cause: { code: 'CONNECTION_LOST' } });
  });
});

describe('at its resumed event, a fanout', () => {
  it('takes a send that will not wait, behind one that has waited', async () => {
    const proxies = await proxiesTo(...(await brokers(2)));
    const { mq } = await connectedFanoutTo(proxies, 'fanOutQueues=true');
    takeDown(proxies[1]);
    await until(() => mq.status.members[1].state === 'interrupted');
    const waiting = mq.send('q', 1);
    await until(() => mq.status.state === 'interrupted');
    const eager = new Promise((resolve) => mq.once('resumed', () => resolve(mq.send('q', 2, { wait: false }))));
    proxies[1].heal();
    await expect(Promise.all([waiting, eager])).resolves.toHaveLength(2);
  });

  it('has a primary, though another member is back first', async () => {
    const [first, second] = await proxiesTo(...(await brokers(2)));
    const { mq, states } = await connectedFanoutTo([first, second], 'fanOutQueues=true');
    takeDown(second);
    await until(() => states() === 'connected,interrupted');
    const members = new Promise((resolve) => mq.once('resumed', () => resolve(mq.status.members)));
    mq.once('interrupted', () => second.heal());
    // Its next attempt neither fails nor succeeds, so it stays the primary for a while.
    first.mute();
    first.cut();
    expect(await members).toMatchObject([{ isPrimary: false }, { isPrimary: true }]);
  });
});

it("lists members in an agent's order, and not the order of finding", async () => {
  const [a, b] = await brokers(2);
  const { mq, list } = await listedFanout([b]);
  list(a, b);
  expect(mq.status.members.map(({ uri }) => uri)).toEqual([a.uri, b.uri]);
});

describe('a broker that an agent lists, and that refuses the login', () => {
  const guarded = () => owned(startBroker({ authentication: { users: [{ username: 'app', password: 'secret' }] } }));

  it('makes connect reject', async () => {
    const { uri } = await guarded();
    const plugins = { registry: { discover: (_, observer) => observer.update([uri]) } };
    const { mq } = fanoutTo(['registry://x'], '', { plugins, username: 'app', password: 'wrong' });
    await expect(mq.ready()).rejects.toMatchObject({ code: 'AUTHENTICATION_FAILED' });
  });

  it('is dialled again if another broker serves the client, and is sent what it missed', async () => {
    const [[open], strict] = [await brokers(1), await guarded()];
    const plugins = { registry: { discover: (_, observer) => observer.update([open.uri, strict.uri]) } };
    const login = { username: 'app', password: 'wrong' };
    const options = { plugins, credentials: () => login };
    const { mq, warnings, caughtUp } = fanoutTo(['registry://x'], 'fanOutQueues=true&minAckCount=1', options);
    await mq.send('work', 1);
    await until(() => warnings.some(({ code }) => code === 'AUTHENTICATION_FAILED'));
    login.password = 'secret';
    await caughtUp();
    expect(strict.stats().destinations['queue://work'].depth).toBe(1);
  });
});
