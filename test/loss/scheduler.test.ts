import { describe, expect, it } from 'vitest';
import { drain, open, openThroughProxy } from '../client/helpers.ts';
import { describeWithActiveMq, failureOf, next, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { MODES, WAYS } from './helpers.ts';

const HOUR = 3_600_000;
const NO_SCHEDULER = { code: 'UNSUPPORTED', outcome: 'not-sent', message: expect.stringContaining('schedulerSupport') };
const LATER = [{ delay: HOUR }, { schedule: { cron: '0 0 1 1 *' } }, { schedule: { period: HOUR, repeat: 2 } }];

describeWithActiveMq('a message for later', () => {
  const plain = sharedActiveMq({
    scheduler: false,
    xml: `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
      <compositeQueue name="filtered">
        <forwardTo><filteredDestination selector="wanted = true" queue="wanted"/></forwardTo>
      </compositeQueue>
    </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`,
  });
  const scheduling = sharedActiveMq({ scheduler: true });

  // Such a broker confirms the message, and delivers it at once.
  describe.each(MODES)('on a broker with no scheduler, with $name', ({ groupCommit }) => {
    it.each(LATER)('is refused for %j, and its neighbours keep their order', async (options) => {
      const [mq, queue] = [await open(plain, '', { groupCommit }), uniqueName('later')];
      const [, failure] = await Promise.all([
        mq.send(queue, 'before'),
        failureOf(mq.send(queue, 'later', options)),
        mq.send(queue, 'after'),
      ]);

      expect(failure).toMatchObject(NO_SCHEDULER);
      expect(await drain(mq, queue)).toEqual(['before', 'after']);
    });

    it('is refused after one that a <compositeQueue> has filtered out', async () => {
      const mq = await open(plain, '', { groupCommit });
      await mq.send('filtered', 'unwanted', { delay: HOUR });

      expect(await failureOf(mq.send(uniqueName('later'), 'later', { delay: HOUR }))).toMatchObject(NO_SCHEDULER);
    });

    it('is refused in sendAll', async () => {
      const [mq, queue] = [await open(plain, '', { groupCommit }), uniqueName('later')];
      const failure = await failureOf(mq.sendAll(queue, ['a', 'b', 'c'], { delay: HOUR }));

      expect(failure).toMatchObject({ code: 'UNSUPPORTED', counts: { confirmed: 0, refused: 0, unknown: 0 } });
      expect(await drain(mq, queue)).toEqual([]);
    });

    it('is refused in a transaction, which rolls back', async () => {
      const [mq, queue] = [await open(plain, '', { groupCommit }), uniqueName('later')];
      let refusal: unknown;
      const transaction = mq.transaction(async (tx) => {
        await tx.send(queue, 'before');
        refusal = await tx.send(queue, 'later', { delay: HOUR }).catch((error) => error);
      });

      expect(await failureOf(transaction)).toMatchObject({ code: 'TRANSACTION_ROLLED_BACK' });
      expect(refusal).toMatchObject(NO_SCHEDULER);
      expect(await drain(mq, queue)).toEqual([]);
    });

    it('is refused after a failover from a broker that has one', async () => {
      const [{ proxy }, queue] = [await openThroughProxy(scheduling), uniqueName('later')];
      const mq = await open({ uri: `${proxy.uri},${plain.uri}` }, 'randomize=false', { groupCommit });
      await mq.send(queue, 'scheduled', { delay: HOUR });
      const resumed = next(mq, 'resumed');
      proxy.refuse();
      proxy.cut();
      await resumed;

      expect(await failureOf(mq.send(queue, 'later', { delay: HOUR }))).toMatchObject(NO_SCHEDULER);
      expect(await drain(mq, queue)).toEqual([]);
    });
  });

  // ActiveMQ takes a message with the property scheduledJobId for one that its scheduler has already released.
  describe.each(WAYS)('that the scheduler has delivered, with $name', (way) => {
    it.each([
      ['a new body', () => 'again'],
      ['the message itself', (message) => message],
    ])('waits again when its properties go with %s and a new delay', async (_, bodyOf) => {
      const [mq, queue] = [await open(scheduling, '', { groupCommit: way.groupCommit }), uniqueName('later')];
      await way.send(mq, queue, ['first'], () => ({ delay: 1, properties: { attempt: 1 } }));
      const message = await mq.receive(queue);
      await message.ack();
      expect(message.properties).toMatchObject({ attempt: 1, scheduledJobId: expect.any(String) });

      await way.send(mq, queue, [bodyOf(message)], () => ({ delay: HOUR, properties: message.properties }));
      expect(await drain(mq, queue)).toEqual([]);
    });
  });
});
