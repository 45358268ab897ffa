import { decodeText } from '@steadywire/openwire';
import { expect, it } from 'vitest';
import { browseJson, collectJson, failureOf, numbers, uniqueName, until } from '../support/vitest.ts';
import { connected, cutAndResume, cutOff, proxyTo, traffic } from './clients.ts';

/** A queue under `small.` must make its senders wait once it has about 100 messages. */
export function producingCases(broker, { period, outcomeAtFullQueue }) {
  const throughProxy = async (query = '', options = {}) => {
    const proxy = await proxyTo(broker.uri);
    const mq = await connected(`failover:(${proxy.uri})?maxReconnectDelay=50&${query}`, options);
    return { proxy, mq, queue: uniqueName('sends') };
  };

  it.each([false, true])('go again under their ids, in order and first (group commit: %s)', async (groupCommit) => {
    const { proxy, mq, queue } = await throughProxy('', { groupCommit });
    const idsOnWire = new Map();
    const cutsAt = new Set([99, 149]);
    let repeats = 0;
    proxy.onFrame(({ decode }) => {
      const frame = decode();
      if (frame.kind !== 'Message' || !frame.content) return 'forward';
      const [number, id] = [Number(decodeText(frame.content)), frame.messageId.producerSequenceId];
      if (idsOnWire.has(number)) repeats++;
      expect(idsOnWire.get(number) ?? id).toBe(id);
      idsOnWire.set(number, id);
      if (!cutsAt.delete(number)) return 'forward';
      // Both links at once, so that a batch's fate is the same as the main link's.
      setImmediate(() => proxy.cut());
      return 'forward-then-cut';
    });
    const sends = numbers(200).map((number) => mq.send(queue, number));
    mq.on('interrupted', () => sends.push(...numbers(50).map((offset) => mq.send(queue, sends.length + offset))));
    await Promise.all(sends.slice());
    const results = await Promise.all(sends);

    expect([cutsAt.size, repeats > 0]).toEqual([0, true]);
    const stored = [];
    for await (const message of mq.browse(queue)) stored.push([message.json(), message.id]);
    expect(stored).toEqual(results.map(({ id }, number) => [number, id]));
  });

  it('stay pending while their confirmations are lost, and are then stored once', async () => {
    const { proxy, mq, queue } = await throughProxy();
    const received = await collectJson(await connected(broker.uri), queue);
    proxy.drop('toClient');
    const sending = mq.send(queue, 0);
    await until(() => received.length === 1);
    expect(mq.status).toMatchObject({ unconfirmed: 1, counters: { sent: 0 } });
    proxy.cut();
    proxy.heal();
    await Promise.all([sending, mq.send(queue, 1)]);
    await until(() => received.includes(1));
    expect(received).toEqual([0, 1]);
  });

  it('lose no non-persistent message through ten cuts that each swallow bytes first', async () => {
    const { proxy, mq, queue } = await throughProxy();
    const received = await collectJson(await connected(broker.uri), queue);
    const load = traffic(mq, queue, () => ({ persistent: false }));
    for (const _ of numbers(10)) {
      await load.flowing();
      await new Promise((resolve) =>
        proxy.onFrame(({ decode }) => {
          if (decode().kind !== 'Message') return 'forward';
          resolve();
          return 'drop';
        }),
      );
      proxy.onFrame(undefined);
      await cutAndResume(proxy, mq);
    }
    const sent = await load.stop();
    await until(() => received.includes(sent.at(-1)));
    expect([...new Set(received)]).toEqual(sent);
  });

  it('are resent though they would not wait, once they have been accepted', async () => {
    const { proxy, mq, queue } = await throughProxy();
    const received = await collectJson(await connected(broker.uri), queue);
    proxy.drop('toClient');
    const accepted = mq.send(queue, 0, { wait: false });
    await until(() => received.length === 1);
    await cutOff(proxy, mq);
    proxy.heal();
    await expect(accepted).resolves.toHaveProperty('id');
  });

  it('are bounded in an outage, and say whether they were sent', async () => {
    const { proxy, mq, queue } = await throughProxy('', { maxPendingMessages: 5, maxPendingBytes: 20_000 });
    const received = await collectJson(await connected(broker.uri), queue);
    proxy.drop('toClient');
    const written = await failureOf(mq.send(queue, -1, { timeout: 200 }));
    expect(written).toMatchObject({ code: 'TIMEOUT', outcome: 'unknown' });
    await until(() => received.length === 1);
    await cutOff(proxy, mq);

    const kept = [mq.send(queue, 0)];
    const refused = [
      mq.send(queue, -2, { timeout: 20 }),
      mq.send(queue, -3, { signal: AbortSignal.timeout(20) }),
      mq.send(queue, -4, { wait: false }),
      mq.send(queue, 'x'.repeat(20_000)),
    ];
    kept.push(mq.send(queue, 1), mq.send(queue, 2));
    refused.push(mq.send(queue, -5));
    expect(mq.status).toMatchObject({ state: 'interrupted', unconfirmed: 5 });
    expect(mq.status.unconfirmedBytes).toBeGreaterThan(5 * 1024);
    const errors = await Promise.all(refused.map(failureOf));
    expect(errors.map(({ code }) => code)).toEqual([
      'TIMEOUT',
      'ABORTED',
      'CONNECTION_LOST',
      'BACKLOG_FULL',
      'BACKLOG_FULL',
    ]);
    expect(errors.map(({ outcome }) => outcome)).toEqual(errors.map(() => 'not-sent'));

    proxy.heal();
    await Promise.all(kept);
    await until(() => received.includes(2));
    expect(received).toEqual([-1, 0, 1, 2]);
  });

  it.each([
    ['', (uri) => uri],
    [' without timestamps', (uri) => `${uri}&jms.disableTimeStampsByDefault=true`],
    [' around a nested failover', (uri) => uri.replace(/\((.*)\)/, '(failover:($1)?maxReconnectDelay=50)')],
  ])("wait for a link no longer than failover's timeout%s", async (_, form) => {
    const [proxy, queue] = [await proxyTo(broker.uri), uniqueName('timeout')];
    const mq = await connected(form(`failover:(${proxy.uri})?timeout=200&maxReconnectDelay=50`));
    proxy.drop('toBroker');
    const written = failureOf(mq.send(queue, -1));
    await new Promise(setImmediate);
    await cutOff(proxy, mq);
    expect(await written).toMatchObject({ code: 'TIMEOUT', outcome: 'unknown' });
    const sentAt = performance.now();
    expect(await failureOf(mq.send(queue, -2))).toMatchObject({ code: 'TIMEOUT', outcome: 'not-sent' });
    expect(performance.now() - sentAt).toBeGreaterThan(190);

    proxy.heal();
    await mq.ready();
    await mq.send(queue, 0);
    expect(await browseJson(mq, queue)).toEqual([0]);
  });

  it('feel a full queue as back-pressure, while the same client goes on with the rest and drains it', async () => {
    const { mq, queue } = await throughProxy(`nested.wireFormat.maxInactivityDuration=${1.5 * period}`);
    const full = `small.${queue}`;
    const filling = mq.sendAll(full, numbers(300));
    await until(() => mq.status.counters.sent >= 50);
    const late = await failureOf(mq.send(full, -1, { timeout: 2000 }));
    expect(late).toMatchObject({ code: 'TIMEOUT', outcome: expect.stringMatching(outcomeAtFullQueue) });
    expect(mq.status.counters.sent).toBeLessThan(300);

    await mq.sendAll(queue, numbers(20));
    const received = await collectJson(mq, full);
    await Promise.all([filling, until(() => received.length >= 300)]);
    const certain = late.outcome === 'unknown' ? received.filter((number) => number !== -1) : received;
    expect([certain, mq.seen.interrupted]).toEqual([numbers(300), []]);
  });

  it('never give up a small message, however often the link is cut under it', async () => {
    const { proxy, mq, queue } = await throughProxy('maxReconnectAttempts=-1');
    let cuts = 0;
    proxy.onFrame(({ decode }) => (decode().kind === 'Message' && cuts++ < 25 ? 'cut' : 'forward'));
    await mq.send(queue, 0);
    expect([await browseJson(mq, queue), mq.seen.interrupted.length]).toEqual([[0], 25]);
  });
}
