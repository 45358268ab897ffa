import { formatId } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { Producers } from '../src/direct/producers.ts';
import { Identity } from '../src/index.ts';
import { message, useFakeClock, WORK } from './fixtures.ts';
import { connected, elapse, quiet } from './scripted-peer.ts';

const OTHER = { destination: { kind: 'queue', name: 'other' } };

async function setUp({ isReconnect = false } = {}) {
  const identity = new Identity();
  if (isReconnect) identity.noteLogin();
  const { transport, peer } = await connected({ identity });
  const carriers = () => peer.all('Message').map(({ producerId }) => formatId(producerId));
  const removed = () => peer.all('RemoveInfo').map(({ objectId }) => formatId(objectId));
  return { peer, producers: new Producers(transport), carriers, removed };
}

useFakeClock();

describe('Producers', () => {
  it("carries each destination's messages by one producer, which is not the one in their ids", async () => {
    const { peer, producers, carriers } = await setUp();
    for (const each of [message(1), message(2, OTHER), message(3)]) producers.write(each, {});
    await quiet();
    const [first, second, third] = carriers();
    expect([third, new Set([first, second, formatId(message(1).messageId.producerId)]).size]).toEqual([first, 3]);
    expect(peer.all('ProducerInfo').map(({ producerId, destination }) => [formatId(producerId), destination])).toEqual([
      [first, WORK],
      [first, null],
      [second, OTHER.destination],
      [second, null],
    ]);
  });

  it('does not name a temporary destination, which may be gone', async () => {
    const { peer, producers } = await setUp();
    producers.write(message(1, { destination: { kind: 'temp-queue', name: 't' } }), {});
    await quiet();
    expect(peer.all('ProducerInfo')).toMatchObject([{ destination: null }]);
  });

  it('carries a resend by the producer that it is to be checked against', async () => {
    const { producers, carriers } = await setUp({ isReconnect: true });
    const checkAgainst = message(1).messageId.producerId;
    producers.write(message(1), { checkAgainst });
    producers.write(message(2), {});
    await quiet();
    expect(carriers().map((id) => id === formatId(checkAgainst))).toEqual([true, false]);
  });

  it.each([
    [false, 1],
    [true, 2],
  ])('replaces a producer whose sequence does not rise, only after a reconnect (%s)', async (isReconnect, count) => {
    const { producers, carriers, removed } = await setUp({ isReconnect });
    for (const number of [1, 2, 2, 3]) producers.write(message(number), {});
    await quiet();
    expect([new Set(carriers()).size, removed()]).toEqual([count, isReconnect ? [carriers()[0]] : []]);
  });

  it('closes an idle producer, unless a transaction holds it', async () => {
    const { producers, carriers, removed } = await setUp();
    const held = new Set();
    producers.write(message(1), {});
    for (const number of [2, 3]) producers.write(message(number, OTHER), { held });
    await elapse(9999);
    expect(removed()).toEqual([]);
    await elapse(60_000);
    expect(removed()).toEqual(carriers().slice(0, 1));
    producers.release(held);
    await elapse(5000);
    expect(removed()).toEqual(carriers().slice(0, 2));
  });

  it('bounds their number when every message has a new destination', async () => {
    const { peer, producers, carriers, removed } = await setUp();
    for (let number = 1; number <= 1000; number++)
      producers.write(message(number, { destination: { kind: 'queue', name: `q${number}` } }), {});
    await quiet();
    expect(peer.all('Message')).toHaveLength(1000);
    expect(carriers().length - removed().length).toBeLessThanOrEqual(512);
  });
});
