import { deferred } from '@steadywire/transports';
import { describe, expect, it } from 'vitest';
import { describeWithActiveMq, numbers, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { startRelay } from './relay.ts';
import { expectStored, isCommit, isMember, isPing, startRig } from './rig.ts';

const login = { username: 'app', password: 'secret' };
const security = {
  users: [login],
  rights: [
    { queue: '>', read: 'users', admin: 'users', write: 'nobody' },
    ...['open.>', 'warm.>'].map((queue) => ({ queue, write: 'users' })),
  ],
};
const isError = ({ kind }) => kind === 'ConnectionError';

/** One batch, in which the members at `position` are for a queue that the user may not write to. */
async function sendWithOneRefused(rig, queue, position) {
  const [before, refused, after] = [
    rig.sendEach(`${queue}.before`, numbers(position)),
    // Two, because a lone send would go plain.
    Promise.all(rig.sendEach('closed', [0, 1]).map((send) => send.catch((error) => error))),
    rig.sendEach(`${queue}.after`, numbers(50 - position)),
  ];
  return { others: await Promise.allSettled([...before, ...after]), error: (await refused)[0] };
}

/** ActiveMQ sends its ConnectionError from another thread, so answers can overtake it. This drops it outright. */
const loseErrors = (frame) => (isError(frame) ? 'drop' : 'forward');

describeWithActiveMq('a refused member of a batch', () => {
  describe('on a broker that rolls the batch back, as by default', () => {
    const broker = sharedActiveMq(security);

    it.each([
      [0, 'in time', undefined],
      [25, 'in time', undefined],
      [50, 'in time', undefined],
      [25, 'too late', loseErrors],
    ])('rejects alone, at position %i and with the reason %s', async (position, _, hook) => {
      const [rig, queue] = [await startRig(broker.uri, login), uniqueName('open.q')];
      await rig.warmUp();
      rig.onFrame(hook);
      const { others, error } = await sendWithOneRefused(rig, queue, position);

      expect(rig.frames.some((frame) => isMember(frame) && frame.destination.name === 'closed')).toBe(true);
      expect(error).toMatchObject({ code: 'NOT_AUTHORIZED', outcome: 'refused' });
      expect(others.filter(({ status }) => status === 'rejected')).toEqual([]);
      expect(rig.mq.status.counters.interruptions).toBe(0);
      await expectStored(broker, `${queue}.before`, numbers(position), login);
      await expectStored(broker, `${queue}.after`, numbers(50 - position), login);
    });

    it('loses none of the others after a reconnect, when both links look for repeats', async () => {
      const [rig, queue] = [await startRig(broker.uri, login), uniqueName('open.q')];
      rig.proxy.cut();
      await rig.mq.send(`${queue}.before`, -1);
      await rig.warmUp();
      await sendWithOneRefused(rig, queue, 50);
      await expectStored(broker, `${queue}.before`, numbers(51, -1), login);
    });

    it('leaves a send to several queues in none if the rights are missing', async () => {
      const [{ mq }, queue] = [await startRig(broker.uri, login), uniqueName('open.q')];
      await expect(mq.send(`${queue},closed`, 0)).rejects.toMatchObject({ outcome: 'refused' });
      await expectStored(broker, queue, [], login);
    });
  });

  describe('on a broker that is set to commit the rest', () => {
    const broker = sharedActiveMq({ ...security, brokerAttributes: { rollbackOnlyOnAsyncException: false } });

    /** Lets the barrier go only when the broker has sent its error, and gives the client that error before or after it. */
    async function sendWithError(isLate) {
      const [relay, queue] = [await startRelay(() => broker), uniqueName('open.q')];
      const rig = await startRig(relay.uri, login);
      await rig.warmUp();
      const raised = deferred();
      let [error, commitId] = [];
      rig.onFrame(async (frame) => {
        if (isPing(frame)) await raised.promise;
        if (isCommit(frame)) commitId = frame.commandId;
      });
      relay.rewrite((frame) => {
        if (!isError(frame)) return commitId && frame.correlationId === commitId && isLate ? [error, frame] : frame;
        error = frame;
        raised.resolve();
        return isLate ? [] : frame;
      });
      const result = await sendWithOneRefused(rig, queue, 0);
      await expectStored(broker, `${queue}.after`, numbers(50), login);
      return [result.error.outcome, new Set(result.others.map(({ reason }) => reason?.outcome ?? 'confirmed'))];
    }

    it('rejects alone if the error comes before the commit', async () => {
      expect(await sendWithError(false)).toEqual(['refused', new Set(['confirmed'])]);
    });

    it('leaves its whole batch in doubt if the error comes during the commit', async () => {
      expect(await sendWithError(true)).toEqual(['unknown', new Set(['unknown'])]);
    });
  });
});
