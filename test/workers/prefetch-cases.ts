import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Message } from 'steadywire';
import { expect, it } from 'vitest';
import { expectErrors, open, openThroughProxy, take } from '../client/helpers.ts';
import { browse, eventually, numbered, numbers, owned, runScript, uniqueName, until } from '../support/vitest.ts';
import { backlog, gate, QUICK, sorted, statusOf } from './helpers.ts';

const MIB = 2 ** 20;

const hasGrown = (mq) => statusOf(mq).prefetch > 40;
const surplus = (mq) => until(() => statusOf(mq).buffered > 30);

/** How work is shared and held, on any broker. */
export function prefetchCases(broker, { deadLetters = 'ActiveMQ.DLQ', keepsCause = true, keepsOrder = true } = {}) {
  it('shares slow jobs evenly among workers that start one after another', async () => {
    const mq = await open(broker);
    const [queue, shares] = [await backlog(mq, 12), [0, 0, 0, 0]];
    const rounds = numbers(3).map(gate);
    for (const worker of numbers(4)) await (await open(broker)).consume(queue, () => rounds[shares[worker]++]?.opened);
    for (const [round, { open: finish }] of rounds.entries()) {
      await eventually(() => shares).toEqual(Array(4).fill(round + 1));
      // What makes the jobs slow.
      await sleep(300);
      finish();
    }
  });

  it('grows for a fast handler, and keeps the order of what it holds across links that are lost in a row', async () => {
    const { mq, cut } = await openThroughProxy(broker);
    const [queue, stuck, seen] = [await backlog(mq, 600), gate(), []];
    let isStuck = false;
    await mq.consume(queue, (message) => {
      seen.push(message.text());
      isStuck ||= hasGrown(mq);
      return isStuck ? stuck.opened : undefined;
    });
    for (const _ of numbers(2)) {
      await surplus(mq);
      await cut();
    }
    stuck.open();
    await eventually(() => (keepsOrder ? seen : sorted(seen))).toEqual(numbered(600));
  });

  it.each([
    ['in code', '', { prefetch: 7 }, 7],
    ['in the connection string', 'jms.prefetchPolicy.all=1000', {}, 30],
  ])('obeys a prefetch that is given %s', async (_, query, options, held) => {
    const mq = await open(broker, query);
    const { opened } = gate();
    await mq.consume(await backlog(mq, 30), () => opened, options);
    await eventually(() => statusOf(mq)).toMatchObject({ running: 1, buffered: held - 1 });
  });

  it('gives its messages back while it is paused, and goes on in order', async () => {
    const [mq, other] = [await open(broker), await open(broker)];
    const [queue, seen] = [await backlog(mq, 600), []];
    let next: Message;
    const consumer = await mq.consume(queue, (message) => {
      seen.push(message.text());
      return !next && hasGrown(mq) ? surplus(mq).then(() => consumer.pause()) : undefined;
    });
    await until(() => consumer.paused && statusOf(mq).buffered === 0);
    await mq.send('topic://unheard', 'confirmed after the consumer has left');
    next = await other.receive(queue);
    await next.ack();
    await other.close();
    expect([next.text(), next.redelivered, statusOf(mq).state]).toEqual([String(seen.length + 1), false, 'paused']);
    consumer.resume();
    await eventually(() => seen).toEqual(numbered(600).filter((text) => text !== next.text()));
  });

  it('subscribes again only once the broker has taken its messages back', async () => {
    const [{ mq, proxy }, queue, seen] = [await openThroughProxy(broker), uniqueName(), []];
    const consumer = await mq.consume(queue, (message) => void seen.push(message.text()));
    const kinds = [];
    proxy.onFrame(({ decode }) => {
      const { kind } = decode();
      if (kind === 'RemoveInfo' && !kinds.includes(kind)) proxy.hold('toClient');
      kinds.push(kind);
    });
    consumer.pause();
    await until(() => kinds.includes('RemoveInfo'));
    consumer.resume();
    const sent = mq.send(queue, 'behind');
    await until(() => kinds.includes('Message'));
    expect(kinds).not.toContain('ConsumerInfo');
    proxy.release();
    await sent;
    await eventually(() => seen).toEqual(['behind']);
  });

  it('closes only once the broker has taken its messages back, though it was already leaving', async () => {
    const { mq, proxy } = await openThroughProxy(broker);
    const consumer = await mq.consume(uniqueName(), () => {});
    let [hasLeft, isClosed] = [false, false];
    proxy.onFrame(({ decode }) => {
      if (hasLeft || decode().kind !== 'RemoveInfo') return;
      hasLeft = true;
      proxy.hold('toClient');
    });
    consumer.pause();
    await until(() => hasLeft);
    const closing = consumer.close().then(() => {
      isClosed = true;
    });
    await nextTurn();
    expect(isClosed).toBe(false);
    proxy.release();
    await closing;
  });

  it('keeps its prefetch through a brief pause', async () => {
    const mq = await open(broker);
    const [queue, { opened, open: report }] = [await backlog(mq, 600), gate()];
    const sizes = [];
    const consumer = await mq.consume(queue, async () => {
      if (sizes.length > 0 || !hasGrown(mq)) return;
      sizes.push(statusOf(mq).prefetch);
      consumer.pause();
      await nextTurn();
      sizes.push(statusOf(mq).prefetch);
      consumer.resume();
      report();
    });
    await opened;
    expect(sizes[1]).toBeGreaterThan(1);
  });

  it('gives back what it took while it was fast, once it is slow', async () => {
    const [mq, other] = [await open(broker), await open(broker)];
    const [queue, seen, { opened }] = [await backlog(mq, 600), [], gate()];
    let slowCalls = 0;
    await mq.consume(queue, (message) => {
      seen.push(message.text());
      if (slowCalls === 0 && !hasGrown(mq)) return undefined;
      return ++slowCalls === 1 ? surplus(mq).then(() => sleep(600)) : opened;
    });
    await until(() => slowCalls === 2);
    await other.consume(queue, (message) => void seen.push(message.text()));
    await eventually(() => sorted(seen)).toEqual(numbered(600));
  });

  it.each(['is slow again', 'is paused', 'is replaced'])(
    'keeps the order if it %s before it has taken again all that it gave back',
    async (event) => {
      const mq = await open(broker);
      const [queue, seen] = [await backlog(mq, 600), []];
      const holds = (count) => until(() => statusOf(mq).buffered >= count);
      let [phase, lastGivenBack, lastHeld] = ['fast', 0, 0];
      const handle = async (message) => {
        seen.push(message.text());
        const prefetch = statusOf(mq)?.prefetch;
        if (phase === 'fast' && prefetch > 160) {
          await holds(150);
          // What makes it slow.
          await sleep(300);
          [phase, lastGivenBack] = ['slow', seen.length + statusOf(mq).buffered];
        } else if (phase === 'slow' && prefetch < 4) {
          phase = 'recovering';
        } else if (phase === 'recovering' && prefetch >= 4) {
          await holds(3);
          [phase, lastHeld] = ['over', seen.length + statusOf(mq).buffered];
          if (event === 'is slow again') await sleep(600);
          else if (event === 'is paused') consumer.pause();
          else await consumer.close();
        }
      };
      const consumer = await mq.consume(queue, handle);
      await until(() => phase === 'over');
      expect(lastHeld).toBeLessThan(lastGivenBack);
      if (event === 'is paused') await until(() => consumer.paused && statusOf(mq).buffered === 0);
      if (event === 'is paused') consumer.resume();
      if (event === 'is replaced') await until(() => mq.status.consumers.length === 0);
      if (event === 'is replaced') await (await open(broker)).consume(queue, handle);
      await until(() => seen.length >= 600);
      expect(seen).toEqual(numbered(600));
    },
  );

  it('gives back what it took while it was fast, once its handlers time out', async () => {
    const mq = await open(broker);
    const [queue, hung, { opened }] = [await backlog(mq, 600), [], gate()];
    expectErrors(mq);
    const handle = (message) => {
      if (hung.length === 0 && !hasGrown(mq)) return undefined;
      hung.push(message.text());
      return opened;
    };
    await mq.consume(queue, handle, { handlerTimeout: 500, redelivery: { ...QUICK, maximumRedeliveries: 1 } });
    await until(() => hung.length >= 3 && statusOf(mq).buffered <= 1);
    // The first keeps its count of tries, so it stays until its last.
    expect(hung[1]).toBe(hung[0]);
  });

  it.each([
    ['queue', {}, 1],
    ['topic', {}, 45],
    ['topic', { durable: 'large' }, 45],
  ])('holds a bounded number of bytes from a %s with %j', async (kind, options, most) => {
    const [mq, sender] = [await open(broker, '', { clientId: uniqueName() }), await open(broker)];
    const [destination, slow] = [`${kind}://${uniqueName()}`, gate()];
    let count = 0;
    await mq.consume(destination, () => ++count && slow.opened, options);
    for (const _ of numbers(most + 10)) {
      await sender.send(destination, Buffer.alloc(MIB), { persistent: false });
      // A round trip, so that the test does not depend on which of the two links is faster.
      await mq.send('topic://unheard', '', { persistent: false });
    }
    expect(statusOf(mq).buffered).toBeLessThan(most);
    slow.open();
    await eventually(() => count).toBe(most + 10);
  });

  it.each([{}, { prefetch: 1000 }])('runs 500 handlers at once, with %j', async (options) => {
    const mq = await open(broker);
    const { opened } = gate();
    await mq.consume(await backlog(mq, 500), () => opened, { concurrency: 500, ...options });
    await until(() => statusOf(mq).running === 500, 20_000);
  });

  it.each([{}, { prefetch: 1000 }])('collects 500 before it acknowledges any, with %j', async (options) => {
    const mq = await open(broker);
    const messages = await take(mq.messages(await backlog(mq, 500), { timeout: 20_000, ...options }), 500);
    expect(messages.map((message) => message?.text())).toEqual(numbered(500));
  });

  it('goes on when failures that do not block have filled its prefetch', async () => {
    const mq = await open(broker);
    const [queue, seen] = [await backlog(mq, 20), []];
    const redelivery = { nonBlocking: true, initialRedeliveryDelay: 600_000 };
    const handle = (message) => (seen.push(message.text()) <= 12 ? message.nack() : undefined);
    await mq.consume(queue, handle, { prefetch: 4, redelivery });
    await eventually(() => seen).toEqual(numbered(20));
  });

  it('leaves a later message to others after a receive has timed out', async () => {
    const [busy, idle] = [await open(broker), await open(broker)];
    const queue = await backlog(idle, 1);
    await busy.receive(queue);
    expect(await busy.receive(queue, { timeout: 20 })).toBeUndefined();
    await busy.send(queue, 'new');
    expect((await idle.receive(queue, { timeout: 10_000 }))?.text()).toBe('new');
  });

  it('keeps all its retries, and is never taken for a killer, after lost links alone', async () => {
    const [{ mq, cut }, other] = [await openThroughProxy(broker), await open(broker)];
    const [queue, tries] = [await backlog(other, 2), []];
    const { opened } = gate();
    await mq.consume(queue, () => opened, { prefetch: 2 });
    for (const _ of numbers(7)) {
      await until(() => statusOf(mq).buffered === 1);
      await cut();
    }
    await mq.close({ timeout: 0 });
    expectErrors(other);
    const failTwice = (message) => {
      tries.push(message.text());
      if (tries.filter((text) => text === message.text()).length < 3) throw new Error('not yet');
    };
    await other.consume(queue, failTwice, { redelivery: { ...QUICK, maximumRedeliveries: 2 } });
    await eventually(() => tries).toEqual(['1', '1', '1', '2', '2', '2']);
    await eventually(() => browse(other, 'Steadywire.Suspects')).toEqual([]);
    expect(other.status.counters.deadLettered).toBe(0);
  });

  it('dead-letters the message that kills its process, and none of its neighbours', { timeout: 120_000 }, async () => {
    const mq = await open(broker);
    const [queue, handled] = [uniqueName(), new Set()];
    await mq.sendAll(queue, numbered(8), { type: queue });
    const source = `
      import { connect } from 'steadywire';
      const mq = await connect('${broker.uri}');
      mq.on('error', () => {});
      await mq.consume('${queue}', async (message) => {
        await new Promise((resolve) => setTimeout(resolve, message.text() === '2' ? 10 : 50));
        if (message.text() === '2') process.kill(process.pid, 'SIGKILL');
        console.log(message.text());
      }, { concurrency: 4 });
      process.stdin.on('end', () => mq.close()).resume();`;
    const findDead = async () => (await browse(mq, deadLetters, (each) => each)).filter(({ type }) => type === queue);
    const isDone = async () => handled.size === 7 && (await findDead()).length > 0;
    for (let starts = 0; starts < 10 && !(await isDone()); starts++) {
      const child = owned(runScript(source, { built: true, onLine: (line) => handled.add(line) }));
      await until(async () => !child.running || (await isDone()));
      child.process.stdin.end();
      await child.exited;
    }
    const dead = await findDead();
    expect(dead.map((each) => each.text())).toEqual(['2']);
    expect(sorted([...handled])).toEqual(['1', '3', '4', '5', '6', '7', '8']);
    if (keepsCause) expect(dead[0].properties.dlqDeliveryFailureCause).toContain('The process ended 4 times');
  });
}
