import { expect, it } from 'vitest';
import { start } from '../support/broker-kinds.ts';
import { collectJson, numbers, owned, uniqueName, until } from '../support/vitest.ts';
import { connected, isOn, proxyTo, traffic } from './clients.ts';
import { openSockets } from './leaks.ts';

export function spareCases(broker, kind) {
  it('keeps a spare alive and idle, replaces it when it dies, and switches to it', async () => {
    const [live, standby] = await Promise.all(numbers(2).map(() => owned(start(kind, { persistent: false }))));
    const spare = await proxyTo(standby.uri);
    const sent = [];
    spare.onFrame(({ direction, decode }) => void (direction === 'toBroker' && sent.push(decode().kind)));
    const query = `randomize=false&backup=true&nested.wireFormat.maxInactivityDuration=${1.5 * kind.period}`;
    const mq = await connected(`failover:(${live.uri},${spare.uri})?${query}`);
    const received = await collectJson(mq, 'work');
    await until(() => sent.length >= 3);
    expect([spare.linkCount, openSockets()]).toEqual([1, 2]);

    await standby.restart();
    sent.length = 0;
    await until(() => sent.includes('KeepAliveInfo'));
    expect(sent.filter((kind) => kind !== 'KeepAliveInfo' && kind !== 'WireFormatInfo')).toEqual([]);
    expect([openSockets(), mq.seen.interrupted]).toEqual([2, []]);

    spare.refuse();
    await live.kill();
    await mq.send('work', 1);
    await until(() => received.length === 1);
    expect([mq.status.uri, spare.refusedCount]).toEqual([spare.uri, 0]);
  });

  it.each([
    ['the first address', (preferred, other) => `failover:(${preferred},${other})?priorityBackup=true`],
    [
      'priorityURIs',
      (preferred, other) => `failover:(${other},${preferred})?priorityBackup=true&priorityURIs=${preferred}`,
    ],
  ])('returns to %s under traffic, losing and doubling nothing', async (_, form) => {
    const [preferred, queue] = [await owned(kind.create({ persistent: false })), uniqueName('priority')];
    const mq = await connected(form(preferred.uri, broker.uri));
    const load = traffic(mq, queue);
    await load.flowing();
    await preferred.start();
    await until(() => isOn(mq, preferred));
    await load.flowing();
    const sent = await load.stop();
    expect(mq.seen.interrupted.map(({ cause }) => cause.message)).toEqual([expect.stringMatching(/preferred broker/)]);
    expect(openSockets()).toBeLessThanOrEqual(2);

    const [before, after] = [await collectJson(await connected(broker.uri), queue), await collectJson(mq, queue)];
    await until(() => before.length + after.length >= sent.length);
    expect([...before, ...after]).toEqual(sent);
  });
}
