import { ExceptionResponse, formatSequenceId } from '@steadywire/openwire';
import { deferred } from '@steadywire/transports';
import { describe, expect, it } from 'vitest';
import { describeWithActiveMq, numbers, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { startRelay } from './relay.ts';
import { drain, expectStored, isCommit, isMember, isPlain, startRig } from './rig.ts';

const isLogin = ({ kind }) => kind === 'ConnectionInfo';

/** Matches the response to the next frame that `matches`. */
function responseTo(matches) {
  let request = null;
  return (frame) => {
    if (!request && matches(frame)) request = frame;
    return request !== null && frame.link === request.link && frame.correlationId === request.commandId;
  };
}

const MOMENTS = {
  'amid the members': () => (frame) => isMember(frame) && frame.messageId.producerSequenceId === 30,
  'before the commit': () => isCommit,
  'after the commit': () => responseTo(isCommit),
};

describeWithActiveMq('group commit over links that fail', () => {
  const broker = sharedActiveMq({ brokerAttributes: { useJmx: true } });

  const FAULTS = {
    'the batch link is cut': ({ links }) => links[1].cut(),
    'the main link is cut': async ({ links: [main, batches] }) => {
      main.cut();
      // The client ends the other link itself, and this frame must not get there first.
      batches.drop();
    },
    'both links are cut': (proxy) => proxy.cut(),
    'both links are left half open': (proxy) => proxy.cutClientSide(),
    'the broker is killed': async (proxy) => {
      await broker.kill();
      proxy.cut();
      await broker.start();
    },
  };

  describe.each(Object.entries(FAULTS))('when %s', (_, strike) => {
    it.each(Object.entries(MOMENTS))('%s, each message is stored once, in order and under its id', async (_, aim) => {
      const [rig, queue] = [await startRig(broker.uri), uniqueName('cut')];
      await rig.warmUp();
      const passed = deferred();
      void rig.onNext(aim(), async () => {
        passed.resolve(await strike(rig.proxy));
        return 'drop';
      });
      const sent = await rig.burst(queue, numbers(60));
      await passed.promise;
      await rig.burst(queue, numbers(20, 60));

      expect(sent.map(({ id }) => Number(id.split(':').at(-1)))).toEqual(numbers(60, 1));
      const written = rig.frames.filter((frame) => isMember(frame) || isPlain(frame));
      expect(written.length).toBeGreaterThan(80);
      expect(new Set(written.map(({ messageId }) => formatSequenceId(messageId))).size).toBe(80);
      await expectStored(broker, queue, numbers(80));
    });
  });

  it('has the broker end a lost batch link before it resends singly, lest the rollback hit a resend', async () => {
    const rig = await startRig(broker.uri);
    await rig.warmUp();
    void rig.onNext(MOMENTS['amid the members'](), () => 'cut');
    await rig.burst(uniqueName('rollback'), numbers(60));

    const logout = rig.frames.find(({ kind, objectId }) => kind === 'RemoveInfo' && objectId.kind === 'ConnectionId');
    const ended = rig.frames.findIndex(({ link, correlationId }) => link === 1 && correlationId === logout.commandId);
    expect(ended).toBeGreaterThan(0);
    expect(rig.frames.findIndex(isPlain)).toBeGreaterThan(ended);
  });

  it('returns under the same connection id, says so, and uses a new transaction', async () => {
    const rig = await startRig(broker.uri);
    const first = rig.frames.find(isLogin);
    await rig.warmUp();
    const lost = rig.onNext(isCommit, () => 'cut');
    await rig.burst(uniqueName('return'), numbers(10));
    const logins = rig.frames.filter(isLogin);
    const { transactionId } = await lost;
    await rig.warmUp();

    expect(logins[0].connectionId).toEqual(first.connectionId);
    expect(logins[0].failoverReconnect).toBe(true);
    const commit = rig.onNext(isCommit, () => {});
    await rig.burst(uniqueName('return'), numbers(10));
    expect((await commit).transactionId).not.toEqual(transactionId);
  });

  it('ends the old batch link before it resends, even with no second connection to be had', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('late')];
    await rig.warmUp();
    const [main, batches] = rig.proxy.links;
    const resending = deferred();
    await Promise.all([
      rig.onNext(isCommit, async () => {
        rig.onFrame((frame) => {
          if (frame.link > 3) return 'cut';
          if (!isPlain(frame) || frame.messageId.producerSequenceId !== 5) return 'forward';
          // The commit of the lost link reaches the broker in the middle of the resends.
          resending.resolve();
          return batches.closed.then(() => 'forward');
        });
        main.cut();
        await resending.promise;
        return 'forward-then-cut';
      }),
      rig.burst(queue, numbers(50)),
    ]);
    await expectStored(broker, queue, numbers(50));
  });

  it('goes on using the main link after it has ended a batch link through it', async () => {
    const [rig, queue] = [await startRig(broker.uri), uniqueName('after')];
    await rig.warmUp();
    rig.proxy.cutClientSide();
    await rig.warmUp();
    await rig.mq.transaction((transaction) => transaction.send(queue, 7));
    expect((await rig.mq.receive(queue)).json()).toBe(7);
    expect(rig.frames.filter(({ kind }) => kind === 'ConnectionError' || kind === 'ExceptionResponse')).toEqual([]);
    expect(rig.mq.status.counters.interruptions).toBe(1);
  });

  it('takes a commit that failed in the store for one that may have been stored', async () => {
    const [relay, queue] = [await startRelay(() => broker), uniqueName('store')];
    const rig = await startRig(relay.uri);
    await rig.warmUp();
    const exception = { className: 'javax.transaction.xa.XAException', message: 'STORE COMMIT FAILED: rolled back' };
    void rig.onNext(isCommit, ({ commandId: correlationId }) =>
      relay.rewrite((frame) =>
        frame.correlationId === correlationId ? ExceptionResponse.create({ correlationId, exception }) : undefined,
      ),
    );
    await rig.burst(queue, numbers(50));
    expect(rig.frames.some(({ kind }) => kind === 'ExceptionResponse')).toBe(true);
    // A database may hold the rows of such a commit without the queue knowing, so the resends must not be dropped.
    const messages = await drain(broker, queue);
    const bodiesById = new Map(messages.map((message) => [message.id, message.json()]));
    expect([...bodiesById.values()]).toEqual(numbers(50));
    expect(messages.length).toBeGreaterThan(50);
  });

  it.each([
    ['once', 'before the broker has it', () => isPlain, [0]],
    ['twice', 'before its response', () => responseTo(isPlain), [0, 0]],
  ])('leaves a lone send to several queues in all of them, %s, if the link is cut %s', async (_, __, aim, stored) => {
    const [rig, queues] = [await startRig(broker.uri), [uniqueName('a'), uniqueName('b')]];
    await Promise.all([rig.onNext(aim(), () => 'cut'), rig.mq.send(queues.join(), 0)]);
    for (const queue of queues) await expectStored(broker, queue, stored);
  });
});
