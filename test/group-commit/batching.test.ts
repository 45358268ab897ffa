import { sizeOf } from '@steadywire/openwire';
import { connect } from 'steadywire';
import { describe, expect, it, vi } from 'vitest';
import { describeWithActiveMq, numbers, owned, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { drain, expectStored, isCommit, isMember, isPing, isPlain, SMALL_QUEUES, startRig } from './rig.ts';

const SOON = 30_000;
const padded = (number) => `${number}`.padEnd(2048);

/** For each frame that matches, the index at which it went and the index at which its answer came. */
function spans(frames, matches) {
  return frames.flatMap((frame, from) => {
    if (!matches(frame)) return [];
    const to = frames.findIndex((each) => each.link === frame.link && each.correlationId === frame.commandId);
    return [{ frame, from, to }];
  });
}

const overlapping = (all) => all.filter(({ from }, index) => index > 0 && from < all[index - 1].to);

describeWithActiveMq('group commit', () => {
  const broker = sharedActiveMq({ scheduler: true, xml: SMALL_QUEUES });

  it('sends a lone message plain, and opens no second link for it', async () => {
    const [{ mq, frames, proxy }, queue] = [await startRig(broker.uri), uniqueName('lone')];
    for (const number of numbers(5)) await mq.send(queue, number);
    expect([frames.filter(isPlain).length, proxy.linkCount]).toEqual([5, 1]);
  });

  it('asks for no response to a member, and confirms it only at the response to the commit', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('confirm')];
    await rig.warmUp();
    const held = rig.onNext(isCommit, (_, { link }) => link.hold('toClient'));
    const sends = rig.burst(queue, numbers(50));
    await held;
    expect((await rig.mq.receive(queue)).json()).toBe(0);
    expect(rig.mq.status.unconfirmed).toBe(50);

    rig.proxy.release();
    await sends;
    expect(rig.frames.filter(isMember).map((member) => member.responseRequired)).toEqual(Array(50).fill(false));
    expect(rig.frames.filter(isCommit)).toHaveLength(1);
  });

  it('commits only after the broker has shown that it took the batch', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('barrier')];
    await rig.warmUp();
    await rig.burst(queue, numbers(50));
    const [barrier, commit] = spans(rig.frames, (frame) => isPing(frame) || isCommit(frame));
    expect(barrier.from).toBeGreaterThan(rig.frames.findLastIndex(isMember));
    expect(isCommit(commit.frame) && commit.from).toBeGreaterThan(barrier.to);
  });

  it('gives the producer of batches no window, whatever the string says', async () => {
    const rig = await startRig(broker.uri, { query: '&jms.groupCommit=true&jms.producerWindowSize=1024' });
    await rig.warmUp();
    await rig.burst(uniqueName('window'), numbers(10));
    expect(rig.frames.filter(({ kind, link }) => kind === 'ProducerInfo' && link === 2)).toMatchObject([
      { windowSize: 0 },
      { windowSize: 0 },
    ]);
  });

  it('caps a batch, keeps one commit under way, and keeps batches off the main link', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('cap')];
    await rig.warmUp();
    await rig.burst(
      queue,
      numbers(300).map((number) => `${number}`.padEnd(10_000)),
    );

    const sizes = new Map();
    for (const member of rig.frames.filter(isMember)) {
      expect(member.link).not.toBe(1);
      sizes.set(member.transactionId.value, (sizes.get(member.transactionId.value) ?? 0) + sizeOf(member));
    }
    expect(sizes.size).toBeGreaterThan(1);
    expect(Math.max(...sizes.values())).toBeLessThan(1024 * 1024 + 12_000);
    expect(overlapping(spans(rig.frames, isCommit))).toEqual([]);
    await expectStored(broker, queue, numbers(300));
  });

  it('never has a plain send and a batch of one producer under way together', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('mixed')];
    await rig.warmUp();
    const tooLargeForABatch = (number) => `${number}`.padEnd(1100 * 1024);
    await rig.burst(
      queue,
      numbers(60).map((number) => (number % 20 === 10 ? tooLargeForABatch(number) : `${number}`)),
    );

    const steps = spans(rig.frames, (frame) => isPlain(frame) || isCommit(frame));
    expect(steps.map(({ frame }) => isCommit(frame))).toEqual([true, false, true, false, true, false, true]);
    expect(overlapping(steps)).toEqual([]);
    const duringPlain = steps
      .filter(({ frame }) => isPlain(frame))
      .flatMap(({ from, to }) => rig.frames.slice(from, to));
    expect(duringPlain.filter(isMember)).toEqual([]);
    await expectStored(broker, queue, numbers(60));
  });

  it('shares one confirmation among non-persistent sends', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('volatile')];
    await rig.warmUp();
    await rig.burst(queue, numbers(50), { persistent: false });
    expect([rig.frames.filter(isMember).length, rig.frames.filter(isCommit).length]).toEqual([50, 1]);
    await expectStored(broker, queue, numbers(50), { persistent: false });
  });

  it('keeps pipelining a stream of non-persistent sends, which a batch would hold up', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('stream')];
    await rig.warmUp();
    const held = rig.onNext(isPlain, (_, { link }) => link.hold('toClient'));
    const lone = rig.mq.send(queue, 0, { persistent: false });
    await held;
    const rest = rig.burst(queue, numbers(51).slice(1), { persistent: false });
    rig.proxy.release();
    await Promise.all([lone, rest]);

    expect([rig.frames.filter(isPlain).length, rig.frames.filter(isMember).length]).toEqual([51, 0]);
    await expectStored(broker, queue, numbers(51), { persistent: false });
  });

  it('leaves scheduled messages out of batches', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('later')];
    await rig.warmUp();
    await rig.burst(queue, numbers(10), { delay: 1 });
    expect(rig.frames.filter(isPlain)).toHaveLength(10);
    const arrived = [];
    await rig.mq.consume(queue, (message) => void arrived.push(message.json()));
    await vi.waitUntil(() => arrived.length === 10, SOON);
    expect(arrived.sort()).toEqual(numbers(10));
  });

  it('keeps the ids that it reports, so that noLocal skips batched messages', async () => {
    const [rig, topic] = [await startRig(broker.uri), `topic://${uniqueName('local')}`];
    await rig.warmUp();
    const [all, foreign] = [[], []];
    await rig.mq.consume(topic, (message) => void all.push(message.id));
    await rig.mq.consume(topic, (message) => void foreign.push(message.id), { noLocal: true });
    const sent = await rig.burst(topic, numbers(50));
    const last = await (await owned(connect(broker.uri))).send(topic, 'from elsewhere');

    await vi.waitUntil(() => all.length > 50 && foreign.includes(last.id), SOON);
    expect(rig.frames.filter(isMember)).toHaveLength(50);
    expect([all, foreign]).toEqual([[...sent, last].map(({ id }) => id), [last.id]]);
  });

  it.each([
    ['default', { query: '' }],
    ['the option', { groupCommit: false }],
    ['the string', { query: '&jms.groupCommit=false' }],
  ])('is turned off by %s, and then has one send of a producer under way', async (_, options) => {
    const [rig, queue] = [await startRig(broker.uri, options), uniqueName('off')];
    await rig.burst(queue, numbers(100));
    expect([rig.frames.filter(isPlain).length, rig.proxy.linkCount]).toEqual([100, 1]);
    expect(overlapping(spans(rig.frames, isPlain))).toEqual([]);
    await expectStored(broker, queue, numbers(100));
  });

  it('cannot say that a send to several queues was refused, since some of them may have it', async () => {
    const [{ mq }, queue] = [await startRig(broker.uri), uniqueName('partly')];
    await expect(mq.send(`${queue},temp-queue://ID:gone:1`, 1)).rejects.toMatchObject({ outcome: 'unknown' });
  });

  describe('with 1 MB of destination memory', () => {
    const startWatchfulRig = () => startRig(broker.uri, { noticesStalls: true });

    it.each([true, false])('neither loses nor hangs with a live consumer (persistent: %s)', async (persistent) => {
      const [rig, queue] = [await startWatchfulRig(), uniqueName('small.live')];
      await rig.warmUp();
      const arrived = [];
      await rig.mq.consume(queue, (message) => void arrived.push(message.json()));
      await rig.burst(queue, numbers(1200).map(padded), { persistent });

      await vi.waitUntil(() => arrived.length >= 1200, SOON);
      expect(arrived).toEqual(numbers(1200));
      expect(rig.frames.some(isMember)).toBe(true);
    });

    it('gives a blocked batch up, serves other queues meanwhile, and carries on when a consumer comes', async () => {
      const [rig, queue, other] = [await startWatchfulRig(), uniqueName('small.full'), uniqueName('other')];
      await rig.warmUp();
      await rig.burst(queue, numbers(200).map(padded));
      const sends = rig.burst(queue, numbers(300, 200).map(padded));
      await rig.burst(other, numbers(10));
      await vi.waitUntil(() => rig.frames.some(isPlain), SOON);
      expect(rig.mq.status.unconfirmed).toBeGreaterThan(100);

      const arrived = [];
      await rig.mq.consume(queue, (message) => void arrived.push(message.json()));
      await sends;
      await vi.waitUntil(() => arrived.length >= 500, SOON);
      expect(arrived).toEqual(numbers(500));
      await expectStored(broker, other, numbers(10));
    });

    it('lets a send to several queues wait for a full one, on a link that looks for duplicates', async () => {
      const [rig, full, other] = [await startWatchfulRig(), uniqueName('small.one'), uniqueName('other')];
      rig.proxy.cut();
      await rig.mq.send(full, '0'.padEnd(1100 * 1024));
      const written = rig.onNext(isPlain, () => {});
      const send = rig.mq.send(`${other},${full}`, 1);
      await written;
      // Its response shows that the broker has dealt with the message before it.
      await rig.mq.send(uniqueName('probe'), 0);
      expect(rig.mq.status.unconfirmed).toBe(1);

      await (await rig.mq.receive(full)).ack();
      await send;
      expect((await rig.mq.receive(full)).json()).toBe(1);
      await expectStored(broker, other, [1]);
    });
  });

  describe.each([
    ['a composite destination', (name) => [`${name}.a,${name}.b`, [`${name}.a`, `${name}.b`]]],
    [
      'a virtual topic',
      (name) => [`topic://VirtualTopic.${name}`, ['a', 'b'].map((each) => `Consumer.${each}.VirtualTopic.${name}`)],
    ],
  ])('to %s', (_, arrange) => {
    it.each([true, false])('uses a transaction only if asked (groupCommit: %s)', async (groupCommit) => {
      const [destination, queues] = arrange(uniqueName('several'));
      for (const queue of queues) await drain(broker, queue);
      const rig = await startRig(broker.uri, { groupCommit });
      if (groupCommit) await rig.warmUp();
      await rig.mq.send(destination, 0);
      await rig.burst(destination, numbers(20, 1));

      expect(rig.frames.filter(isMember)).toHaveLength(groupCommit ? 20 : 0);
      for (const queue of queues) await expectStored(broker, queue, numbers(21));
    });
  });
});
