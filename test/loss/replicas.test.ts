import { expect, it, onTestFinished, vi } from 'vitest';
import { describeWithActiveMq, numbers, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { drainJson, openObserver, WAYS } from './helpers.ts';

describeWithActiveMq('replicas whose Math.random and clock agree, as after a snapshot', () => {
  const broker = sharedActiveMq();

  // ActiveMQ confirms and drops a message whose id it has seen.
  it.each(WAYS)('have every send stored, with $name', async (way) => {
    const [observer, queue] = [await openObserver(broker), uniqueName('replicas')];
    const now = Date.now();
    const fakes = [vi.spyOn(Math, 'random').mockReturnValue(0.5), vi.spyOn(Date, 'now').mockReturnValue(now)];
    const restore = () => {
      for (const fake of fakes) fake.mockRestore();
    };
    onTestFinished(restore);
    for (const first of [0, 10]) {
      // Each replica starts with no state, as a process does.
      vi.resetModules();
      const { connect } = await import('steadywire');
      await using mq = await connect(broker.uri, { groupCommit: way.groupCommit });
      await way.send(mq, queue, numbers(10, first));
    }
    restore();

    expect(await drainJson(observer, queue)).toEqual(numbers(20));
  });
});
