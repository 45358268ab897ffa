// The scheduler's management topic, beyond what test/conformance compares with ActiveMQ.
import { expect, it } from 'vitest';
import { numbered, scratchDirectory } from '../support/vitest.ts';
import { queueNamed, textOf } from '../support/wire-peer.ts';
import { delayedBy, KIB_OF_TEXT, start, withProperties } from './helpers.ts';

const HOUR = 3_600_000;
const MANAGEMENT = { kind: 'topic', name: 'ActiveMQ.Scheduler.Management' };

const manage = (peer, action, properties = {}) =>
  peer.send(MANAGEMENT, '', {
    replyTo: queueNamed('jobs'),
    ...withProperties({ AMQ_SCHEDULER_ACTION: action, ...properties }),
  });

it('keeps a confirmed removal through a crash, and frees the store', async () => {
  const dataDir = scratchDirectory();
  const first = await start({ dataDir });
  const peer = await first.logIn();
  await Promise.all([peer.send('q', 'later', delayedBy(HOUR)), manage(peer, 'REMOVEALL')]);
  await first.broker.kill();
  const second = await start({ dataDir });
  const again = await second.logIn();
  await manage(again, 'BROWSE');
  expect([await again.browse('jobs'), second.broker.stats().storeBytes]).toEqual([[], 0]);
});

it('removes jobs that are in the middle of repeating', async () => {
  const { logIn, broker } = await start({ dataDir: scratchDirectory() });
  const [peer, topic] = [await logIn(), { kind: 'topic', name: 'beat' }];
  await peer.consume(topic);
  const forever = withProperties({ AMQ_SCHEDULED_PERIOD: 1, AMQ_SCHEDULED_REPEAT: -1 });
  for (const _ of numbered(10)) {
    await peer.send(topic, 'tick', forever);
    await peer.take(1);
    await manage(peer, 'REMOVEALL');
    expect(broker.stats().storeBytes).toBe(0);
    peer.inbox.length = 0;
  }
});

it('needs the right to write to the management topic and to the reply address', async () => {
  const users = ['admin', 'manager', 'guest'].map((username) => ({ username, password: 'p', groups: username }));
  const entries = [
    { destinations: 'queue://>', read: 'admin', write: 'admin', admin: 'admin' },
    { destinations: `topic://${MANAGEMENT.name}`, write: 'admin,manager' },
  ];
  const { logIn } = await start({ authentication: { users }, authorization: { entries } });
  const [admin, manager, guest] = await Promise.all(
    users.map(({ username }) => logIn({ userName: username, password: 'p' })),
  );
  await admin.send('q', 'later', delayedBy(HOUR));
  await expect(manage(guest, 'REMOVEALL')).rejects.toThrow(/not authorized to write to: topic/);
  await expect(manage(manager, 'BROWSE')).rejects.toThrow(/not authorized to write to: queue:\/\/jobs/);
  await manage(admin, 'BROWSE');
  expect(await admin.browse('jobs')).toEqual(['later']);
});

it('refuses a time that is no number, and a list that outgrows the memory', async () => {
  const peer = await (await start({ dataDir: scratchDirectory(), limits: { memory: '4kb' } })).logIn();
  for (const _ of numbered(5)) await peer.send('q', KIB_OF_TEXT, delayedBy(HOUR));
  const range = { ACTION_START_TIME: 'soon', ACTION_END_TIME: '1' };
  await expect(manage(peer, 'REMOVEALL', range)).rejects.toThrow(/ACTION_START_TIME must be a whole number/);
  await expect(manage(peer, 'BROWSE')).rejects.toThrow(/ResourceAllocationException/);
});

it('leaves the management topic an ordinary one without schedulerSupport', async () => {
  const peer = await (await start({ schedulerSupport: false })).logIn();
  await peer.consume(MANAGEMENT);
  await peer.send(MANAGEMENT, 'published');
  expect(textOf(await peer.next())).toBe('published');
});
