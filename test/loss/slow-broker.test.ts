import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'steadywire';
import { startFaultProxy } from 'steadywire/testing';
import { expect, it } from 'vitest';
import { describeWithActiveMq, numbers, owned, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { drainJson, GROUP_COMMIT, isMessage, isPlain, openObserver, openSender, WAYS, warmUp } from './helpers.ts';

/** Long enough for a client to lose patience, and well within the 30 s of silence that the links are allowed. */
const PAUSE = 12_000;

describeWithActiveMq('a slow broker', () => {
  const broker = sharedActiveMq();

  it('is waited for by clients on a bare address, however they send', async () => {
    const runs = [];
    for (const way of WAYS) {
      const proxy = await owned(startFaultProxy(broker.uri));
      const mq = await owned(
        connect(`${proxy.uri}?wireFormat.maxInactivityDuration=30000`, { groupCommit: way.groupCommit }),
      );
      mq.on('error', () => {}).on('warning', () => {});
      if (way.groupCommit) await warmUp(mq, proxy);
      runs.push({ way, mq, proxy, queue: uniqueName('paused') });
    }
    for (const { proxy } of runs) proxy.hold();
    const outcomes = runs.map(({ way, mq, queue }) =>
      way.send(mq, queue, numbers(20)).then(
        () => `${way.name}: ${mq.status.state}`,
        (error) => `${way.name}: ${error.message}`,
      ),
    );
    await sleep(PAUSE);
    for (const { proxy } of runs) proxy.release();

    expect((await Promise.all(outcomes)).join('\n')).toBe(WAYS.map(({ name }) => `${name}: connected`).join('\n'));
    const observer = await openObserver(broker);
    for (const { queue } of runs) expect(await drainJson(observer, queue)).toEqual(numbers(20));
  });

  it('is not given a disk sync for each queue of the first burst under group commit', async () => {
    const QUEUES = 60;
    const [{ mq, onFrame }, prefix] = [await openSender(broker, GROUP_COMMIT, { cold: true }), uniqueName('first')];
    let [plainFirst, hasBatched] = [0, false];
    onFrame((frame) => {
      hasBatched ||= isMessage(frame) && !isPlain(frame);
      if (isPlain(frame) && !hasBatched) plainFirst++;
    });
    await Promise.all(numbers(QUEUES).map((number) => mq.send(`${prefix}.${number}`, number)));

    expect(plainFirst).toBeLessThan(QUEUES / 4);
  });
});
