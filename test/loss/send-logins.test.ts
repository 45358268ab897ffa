// Once a send has waited at a full queue, the client's persistent sends go under further logins on its one socket.
import { ExceptionResponse } from '@steadywire/openwire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { drain, open, openThroughProxy, record } from '../client/helpers.ts';
import { startRelay } from '../group-commit/relay.ts';
import {
  collect,
  describeWithActiveMq,
  describeWithPostgres,
  eventually,
  next,
  numbered,
  numbers,
  owned,
  shared,
  sharedActiveMq,
  startActiveMq,
  startPostgres,
  uniqueName,
  until,
} from '../support/vitest.ts';
import {
  FILLER,
  FULL_QUEUES,
  isPlain,
  NO_ADVISORIES,
  sendIsWaitingAt,
  startDelayingRelay,
  trimmed,
} from './helpers.ts';

const LIMITED = { policies: FULL_QUEUES, brokerAttributes: NO_ADVISORIES };
const LOGIN = { username: 'app', password: 'secret' };

/** Makes one send of `mq` wait at a full queue. Gives a function that makes room, and resolves with what then arrives. */
async function setAside(broker, mq, observer, body = 'late') {
  const queue = uniqueName('full');
  await observer.send(queue, FILLER);
  const sent = mq.send(queue, body);
  await sendIsWaitingAt(broker, queue);
  // Its response follows that of the ping which overtakes the send.
  await mq.send(uniqueName('after'), 'after', { persistent: false });
  return async () => {
    const received = await collect(observer, queue, {}, trimmed);
    await sent;
    await until(() => received.length === 2);
    return received;
  };
}

describeWithPostgres('a send that the JDBC store takes late', () => {
  const postgres = shared(startPostgres);

  it("shares no database connection with its client's other sends and acknowledgements", async () => {
    const database = await postgres.createDatabase();
    let [isHeld, isReleased] = [false, false];
    const relay = await startDelayingRelay(database.port, (bytes) => {
      if (isHeld || !bytes.includes('slow-insert')) return undefined;
      isHeld = true;
      return until(() => isReleased);
    });
    const broker = await owned(startActiveMq({ ...LIMITED, jdbc: { ...database, port: relay.port } }));
    const [mq, observer, other] = [await open(broker), await open(broker), uniqueName('other')];
    const rows = () => postgres.query(database, `SELECT id FROM activemq_msgs WHERE container = 'queue://${other}'`);
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    await mq.send(other, 'first');

    const arrivals = (await setAside(broker, mq, observer, 'slow-insert'))();
    await until(() => isHeld);
    await mq.send(other, 'second', { timeout: 20_000 });
    expect(await rows()).toHaveLength(2);
    expect(await drain(mq, other)).toEqual(['first', 'second']);
    await eventually(rows).toEqual([]);
    isReleased = true;

    expect(await arrivals).toEqual(['filler', 'slow-insert']);
    expect(mq.status.counters.interruptions).toBe(0);
  });
});

describeWithActiveMq('further logins for sends', () => {
  const broker = sharedActiveMq({ ...LIMITED, users: [LOGIN] });

  async function setUp(options = LOGIN, query = '') {
    const sender = await openThroughProxy(broker, query, options);
    const logins = record(sender.proxy, 'ConnectionInfo');
    // The others try the credentials on sockets of their own.
    const further = () => logins.filter(({ failoverReconnect }) => failoverReconnect);
    return { ...sender, observer: await open(broker, '', LOGIN), logins: further };
  }

  const sendToEach = (mq, queues, bodies) => Promise.all(queues.map((queue) => mq.sendAll(queue, bodies)));
  const someQueues = (count) => numbers(count).map(() => uniqueName());

  it('are not made while no send has waited', async () => {
    const { mq, logins } = await setUp();
    await sendToEach(mq, someQueues(5), numbered(10));
    expect(logins()).toEqual([]);
  });

  it('number 16 at most, and keep the order of each queue', async () => {
    const { mq, observer, logins } = await setUp();
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    const waiting = [];
    for (const _ of numbers(17)) waiting.push(await setAside(broker, mq, observer));
    const queues = someQueues(3);
    await sendToEach(mq, queues, numbered(10));

    for (const makeRoom of waiting) expect(await makeRoom()).toEqual(['filler', 'late']);
    for (const queue of queues) expect(await drain(observer, queue)).toEqual(numbered(10));
    expect(logins()).toHaveLength(16);
  });

  it('store a message once when its confirmation is lost, and are made again after the reconnect', async () => {
    const { mq, proxy, observer } = await setUp();
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    const [queue, carriers] = [uniqueName(), []];
    proxy.onFrame(({ decode, link }) => {
      const frame = decode();
      if (isPlain(frame)) carriers.push({ ...frame, link });
      const isConfirmation = carriers.length === 1 && frame.correlationId === carriers[0].commandId;
      if (isConfirmation && link === carriers[0].link) proxy.cut();
    });
    await mq.sendAll(queue, numbered(2));

    const isOwn = ({ producerId, messageId }) => producerId.connectionId === messageId.producerId.connectionId;
    expect(carriers.map(isOwn)).toEqual([false, true, false]);
    expect(await drain(await open(broker, 'jms.checkForDuplicates=false', LOGIN), queue)).toEqual(numbered(2));
  });

  it('leave the client able to take over one half-open link after another', async () => {
    const { mq, proxy, observer } = await setUp();
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    const queue = uniqueName();
    for (const body of numbered(3)) {
      await mq.send(queue, body);
      const outcome = Promise.race([next(mq, 'resumed'), next(mq, 'retrying')]);
      proxy.cutClientSide();
      await outcome;
      expect(mq.status.retry?.cause.message).toBeUndefined();
    }
    expect(await drain(observer, queue)).toEqual(numbered(3));
  });

  it('each carry one of the resends that wait at full queues', async () => {
    const { mq, proxy, cut, observer } = await setUp();
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    const names = numbers(3).map(() => uniqueName('VirtualTopic.full'));
    for (const name of names) await observer.send(`Consumer.A.${name}`, FILLER);
    for (const name of names) mq.send(`topic://${name}`, 'late').catch(() => {});
    for (const name of names) await sendIsWaitingAt(broker, `Consumer.A.${name}`);
    const messages = record(proxy, 'Message');
    const resends = () => messages.filter(isPlain);
    await cut();
    await until(() => resends().length === 3);

    const logins = resends().map(({ producerId }) => producerId.connectionId);
    expect(logins).not.toContain(resends()[0].messageId.producerId.connectionId);
    expect(new Set(logins).size).toBe(3);
  });

  it('are made after a send has waited that directly followed another to its queue', async () => {
    const { mq, observer, logins } = await setUp();
    const [queue, input] = [uniqueName('full'), uniqueName()];
    await observer.send(input, 'job');
    const { value: job } = await mq.messages(input).next();
    const sent = mq.sendAll(queue, ['first', FILLER, 'late']);
    await sendIsWaitingAt(broker, queue);
    await job.ack();
    await mq.send(uniqueName('after'), 'after', { persistent: false });
    await collect(observer, queue, {}, trimmed);
    await sent;

    await mq.send(uniqueName(), 'next');
    expect(logins()).toHaveLength(1);
  });

  it("hide the client's own messages from a noLocal subscriber", async () => {
    const [{ mq, observer }, topic] = [await setUp(), `topic://${uniqueName()}`];
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    const received = await collect(mq, topic, { noLocal: true });
    await mq.send(topic, 'own');
    await observer.send(topic, 'foreign');
    await eventually(() => received).toEqual(['foreign']);
  });

  it.each([
    ['throws', () => Promise.reject(new Error('no vault'))],
    ['never answers', () => new Promise(() => {})],
    ['gives a password that has expired', () => ({ ...LOGIN, password: 'expired' })],
  ])(
    'are done without, with a warning, and at no cost to the connection, when the credentials function %s',
    async (_, later) => {
      let [isLater, warnings] = [false, []];
      const { mq, observer } = await setUp({ credentials: () => (isLater ? later() : LOGIN) });
      mq.on('warning', ({ message }) => warnings.push(message));
      isLater = true;
      await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
      const queue = uniqueName();
      await mq.sendAll(queue, numbered(5));

      expect(await drain(observer, queue)).toEqual(numbered(5));
      expect(warnings).toEqual([expect.stringContaining('A further login for sends failed')]);
      expect(mq.status.counters.interruptions).toBe(0);
    },
  );

  it('are tried again after a second socket was refused, with one warning', async () => {
    const { mq, proxy, observer, logins } = await setUp();
    const warnings = [];
    mq.on('warning', ({ message }) => warnings.push(message));
    proxy.refuse();
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    const sendUntil = (isDone) => until(() => mq.send(uniqueName(), 'next').then(isDone));
    await sendUntil(() => proxy.refusedCount === 2);
    proxy.heal();
    await sendUntil(() => logins().length === 1);

    expect(warnings).toEqual([expect.stringContaining('A further login for sends failed')]);
    expect(mq.status.counters.interruptions).toBe(0);
  });

  it('are given up with a second warning when a later try has a wrong password', async () => {
    let [password, warnings] = [LOGIN.password, []];
    const { mq, proxy, observer } = await setUp({ credentials: () => ({ ...LOGIN, password }) });
    mq.on('warning', ({ code }) => warnings.push(code));
    proxy.refuse();
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    const sendUntil = (isDone) => until(() => mq.send(uniqueName(), 'next').then(isDone));
    await sendUntil(() => warnings.length === 1);
    password = 'expired';
    proxy.heal();
    await sendUntil(() => warnings.length === 2);

    expect([warnings[1], mq.status.counters.interruptions]).toEqual(['AUTHENTICATION_FAILED', 0]);
  });

  it('are made although the broker never responds to the logout on the second socket', async () => {
    const { mq, proxy, observer } = await setUp(LOGIN, 'nested.connectionTimeout=3000');
    let [isDropped, last] = [false];
    proxy.onFrame(({ decode, link }) => {
      const frame = decode();
      if (isPlain(frame)) last = frame;
      if (link.number === 1 || frame.kind !== 'RemoveInfo') return undefined;
      isDropped = true;
      return 'drop';
    });
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    await mq.send(uniqueName(), 'next');
    expect([isDropped, mq.status.counters.interruptions]).toEqual([true, 0]);
    expect(last.producerId.connectionId).not.toBe(last.messageId.producerId.connectionId);
  });

  it('cause no warning when a cut ends both sockets', async () => {
    const { mq, proxy, observer } = await setUp();
    const warnings = [];
    mq.on('warning', ({ message }) => warnings.push(message));
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    proxy.onFrame(({ decode, link }) => {
      if (link.number === 1 || decode().kind !== 'ConnectionInfo') return;
      proxy.onFrame(undefined);
      for (const each of proxy.links.toReversed()) each.cut();
    });
    await mq.send(uniqueName(), 'next');
    expect([warnings, mq.status.counters.interruptions]).toEqual([[], 1]);
  });

  it('cost one reconnect, and no send, if the broker takes the credentials and then refuses them', async () => {
    const relay = await startRelay(() => broker);
    const [{ mq, proxy }, observer] = [await openThroughProxy(relay, '', LOGIN), await open(broker, '', LOGIN)];
    const warned = next(mq, 'warning');
    const exception = { className: 'java.lang.SecurityException', message: 'Too many logins' };
    proxy.onFrame(({ decode }) => {
      const { kind, failoverReconnect, commandId: correlationId } = decode();
      if (kind !== 'ConnectionInfo' || !failoverReconnect) return;
      proxy.onFrame(undefined);
      relay.rewrite((frame) => {
        if (frame.correlationId !== correlationId) return undefined;
        relay.rewrite(undefined);
        return ExceptionResponse.create({ correlationId, exception });
      });
    });
    await setAside(broker, mq, observer).then((makeRoom) => makeRoom());
    const queue = uniqueName();
    await mq.sendAll(queue, numbered(5));
    expect(await drain(observer, queue)).toEqual(numbered(5));
    expect(mq.status.counters.interruptions).toBe(1);
    expect((await warned).message).toMatch(/Too many logins.* If the broker has the JDBC store/);
  });
});

describe('the bundled broker', () => {
  it("takes a client's sends under further logins, and ends those with the client", async () => {
    const policies = [{ destinations: 'full', memoryLimit: '16kb' }];
    const broker = await owned(startBroker({ listen: ['tcp://127.0.0.1:0'], policies }));
    const mq = await open(broker);
    await mq.send('full', FILLER);
    await mq.send('other', '1');
    const late = mq.send('full', 'late');
    await mq.sendAll('other', numbered(3, 2));
    expect(broker.stats().connections).toBe(2);

    const received = await collect(mq, 'full', {}, trimmed);
    await late;
    await eventually(() => received).toEqual(['filler', 'late']);
    expect(await drain(mq, 'other')).toEqual(numbered(4));
    await mq.close();
    expect(broker.stats().connections).toBe(0);
  });

  it('takes them under a further login of another user, whom the credentials function has moved on to', async () => {
    const users = ['old', 'new'].map((username) => ({ username, password: 'secret' }));
    const policies = [{ destinations: 'full', memoryLimit: '16kb' }];
    const broker = await owned(startBroker({ listen: ['tcp://127.0.0.1:0'], policies, authentication: { users } }));
    let calls = 0;
    const mq = await open(broker, '', { credentials: () => users[Math.min(calls++, 1)] });
    await mq.send('full', FILLER);
    await mq.send('other', '1');
    mq.send('full', 'late').catch(() => {});
    await mq.sendAll('other', numbered(3, 2));

    expect(calls).toBe(2);
    expect(await drain(mq, 'other')).toEqual(numbered(4));
  });
});
