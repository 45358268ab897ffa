import * as wire from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { eventually, numbered, scratchDirectory } from '../support/vitest.ts';
import { textOf } from '../support/wire-peer.ts';
import { KIB_OF_TEXT, start } from './helpers.ts';

/** Room for two short messages. */
const TIGHT = { destinations: 'tight', memoryLimit: '2kb' };

async function drain(peer, queue, count) {
  await peer.consume(queue);
  const texts = [];
  while (texts.length < count) {
    const dispatch = await peer.next();
    texts.push(textOf(dispatch));
    await peer.ack('standard', [dispatch]);
  }
  return texts;
}

describe('a full destination', () => {
  it.each([
    ['memory', () => ({ policies: [TIGHT] })],
    ['store', () => ({ dataDir: scratchDirectory(), policies: [{ destinations: 'tight', storeLimit: 300 }] })],
  ])('parks sends in order at its %s limit, and blocks nothing else on the link', async (_, options) => {
    const { logIn, statsOf } = await start(options());
    const peer = await logIn();
    const sends = numbered(50).map((text, index) => peer.send(index % 5 ? 'tight' : 'also,tight', text));
    await peer.send('other', 'passes');
    expect([statsOf('tight').depth, statsOf('also').depth]).toEqual([2, 1]);
    expect(await drain(peer, 'tight', 50)).toEqual(numbered(50));
    await Promise.all(sends);
  });

  it('keeps a commit behind the parked sends of its transaction', async () => {
    const { logIn } = await start({ policies: [TIGHT] });
    const peer = await logIn();
    for (const text of '12') await peer.send('tight', text);
    const { transactionId, commit } = await peer.begin();
    for (const text of '3456') peer.link.write(peer.message('tight', text, { transactionId }));
    const committed = commit();
    expect(await drain(peer, 'tight', 6)).toEqual(numbered(6));
    await committed;
  });

  it("drops a transaction's parked sends at its rollback, and answers the ping behind them", async () => {
    const { logIn } = await start({ policies: [TIGHT] });
    const peer = await logIn();
    for (const text of '12') await peer.send('tight', text);
    const { transactionId, rollback } = await peer.begin();
    peer.link.write(peer.message('tight', '3', { transactionId }));
    await Promise.all([peer.request(wire.ConnectionControl.create({})), rollback()]);
    expect([await peer.browse('tight'), peer.inbox]).toEqual([['1', '2'], []]);
  });

  it('keeps a logout behind sends that asked for no answer', async () => {
    const { logIn } = await start({ policies: [TIGHT] });
    const peer = await logIn();
    for (const text of numbered(5)) peer.link.write(peer.message('tight', text));
    const loggedOut = peer.request(wire.RemoveInfo.create({ objectId: wire.ConnectionId.create({ value: peer.id }) }));
    expect(await drain(await logIn(), 'tight', 5)).toEqual(numbered(5));
    await loggedOut;
  });

  it.each([{ sendFailIfNoSpace: true }, { sendFailIfNoSpaceAfterTimeout: 20 }])(
    'refuses a whole composite send with %o',
    async (setting) => {
      const { logIn, statsOf } = await start({ policies: [{ ...TIGHT, ...setting }] });
      const peer = await logIn();
      for (const text of '12') await peer.send('tight', text);
      await expect(peer.send('roomy,tight', 'x')).rejects.toThrow(/ResourceAllocationException.*queue:\/\/tight/);
      expect(statsOf('roomy').depth).toBe(0);
    },
  );

  it("obeys the broker's store limit, and takes sends again once there is room", async () => {
    const { logIn } = await start({ dataDir: scratchDirectory(), limits: { store: 2000, sendFailIfNoSpace: true } });
    const peer = await logIn();
    for (const queue of 'ab') await peer.send(queue, KIB_OF_TEXT);
    await expect(peer.send('c', 'x')).rejects.toThrow(/store limit/);
    await drain(peer, 'a', 1);
    await peer.send('c', 'x');
  });

  it('counts long headers against the memory limit', async () => {
    const peer = await (await start({ limits: { memory: '64 kb', sendFailIfNoSpace: true } })).logIn();
    await peer.send('q', 'x', { correlationId: 'c'.repeat(60_000) });
    await expect(peer.send('q', 'x')).rejects.toThrow(/memory limit/);
  });

  it('refuses a send that comes behind the waiting commit of its transaction', async () => {
    const peer = await (await start({ policies: [{ destinations: 'q', memoryLimit: 1 }] })).logIn();
    await peer.send('q', '1');
    const { transactionId, commit } = await peer.begin();
    const steps = [peer.send('q', '2', { transactionId }), commit(), peer.send('other', '3', { transactionId })];
    const outcomes = Promise.allSettled(steps);
    await drain(peer, 'q', 1);
    expect((await outcomes).map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled', 'rejected']);
  });

  it('refuses a transaction that outgrows the memory, and frees it', async () => {
    const { logIn } = await start({ limits: { memory: '4kb' } });
    const peer = await logIn();
    for (const _ of 'twice') {
      const { transactionId, commit } = await peer.begin();
      for (const _ of 'ab') await peer.send('q', KIB_OF_TEXT, { transactionId });
      await expect(peer.send('q', 'x', { transactionId })).rejects.toThrow(/ResourceAllocationException/);
      await expect(commit()).rejects.toThrow(/TransactionRolledBackException/);
    }
  });
});

describe('a stalled consumer', () => {
  const topic = { kind: 'topic', name: 't' };

  it('takes only a share of the memory, which comes back when it goes', async () => {
    const { broker, logIn } = await start({ limits: { memory: '4mb', sendFailIfNoSpace: true } });
    const [stalled, peer] = [await logIn(), await logIn()];
    await stalled.consume(topic, { prefetchSize: 2 ** 31 - 1 });
    stalled.link.pause();
    const flood = async () => {
      for (let count = 0; count < 1000; count++) await peer.send(topic, KIB_OF_TEXT.repeat(100));
    };
    await expect(flood()).rejects.toThrow(/memory limit/);
    expect(broker.stats().memoryBytes).toBeLessThan(3.2 * 1024 ** 2);
    await peer.send('other', 'passes');
    stalled.socket.destroy();
    await eventually(() => broker.stats().memoryBytes).toBe(1034);
  });
});

describe('a resend', () => {
  const reconnect = ({ logIn }, { id }) => logIn({ id, failoverReconnect: true });

  it.each(['link', 'broker'])(
    'of a refused send is taken, though a later one was stored, on a new %s',
    async (lost) => {
      const options = {
        dataDir: scratchDirectory(),
        policies: [{ destinations: 'q', storeLimit: 1, sendFailIfNoSpace: true }],
      };
      let stage = await start(options);
      const peer = await stage.logIn();
      await peer.send('q', '1');
      await expect(peer.send('q', '2')).rejects.toThrow(/store limit/);
      await drain(peer, 'q', 1);
      await peer.send('q', '3');
      await peer.ack('standard', await peer.take(1));
      if (lost === 'broker') {
        await stage.broker.kill();
        stage = await start(options);
      }
      const again = await reconnect(stage, peer);
      for (const sequence of [1, 2]) await again.send('q', `${sequence}`, { sequence });
      expect(await again.browse('q')).toEqual(['2']);
    },
  );

  it('of a rolled-back send is taken, though a later one was stored', async () => {
    const stage = await start({ dataDir: scratchDirectory() });
    const peer = await stage.logIn();
    await peer.send('q', '1', { transactionId: (await peer.begin()).transactionId });
    await peer.send('q', '2');
    const again = await reconnect(stage, peer);
    const { transactionId, commit } = await again.begin();
    await again.send('q', '1', { sequence: 1, transactionId });
    await commit();
    expect(await again.browse('q')).toEqual(['2', '1']);
  });

  it('of a parked send is taken, though a later one to another queue was stored', async () => {
    const options = { dataDir: scratchDirectory(), policies: [{ destinations: 'q', storeLimit: 1 }] };
    const first = await start(options);
    const peer = await first.logIn();
    await peer.send('q', '1');
    const parked = peer.send('q', '2').catch(({ code }) => code);
    await peer.send('other', '3');
    await first.broker.kill();
    expect(await parked).toBe('CONNECTION_LOST');
    const again = await reconnect(await start({ dataDir: options.dataDir }), peer);
    await again.send('q', '2', { sequence: 2 });
    await again.send('other', '3', { sequence: 3 });
    expect([await again.browse('q'), await again.browse('other')]).toEqual([['1', '2'], ['3']]);
  });

  it('is suppressed however many other producers have come and gone meanwhile', async () => {
    const stage = await start();
    const [peer, busy] = [await stage.logIn(), await stage.logIn()];
    await peer.send('q', '1');
    const producerIds = numbered(4100).map((value) => ({ ...busy.producerId, value: Number(value) }));
    await Promise.all(producerIds.map((producerId) => busy.addProducer(null, producerId)));
    await Promise.all(producerIds.map((producerId) => busy.send('other', 'x', { producerId })));
    await peer.send('q', '2');
    const again = await reconnect(stage, peer);
    await again.send('q', '2', { sequence: 2 });
    expect(await again.browse('q')).toEqual(['1', '2']);
  });

  it.each([
    ['commit', ['1', '2']],
    ['rollback', ['2', '1']],
    ['nothing', ['2', '1']],
  ])('of a transaction that ended with %s is stored once, on a new broker', async (ending, expected) => {
    const dataDir = scratchDirectory();
    const transact = async (peer, sequence, step) => {
      const transaction = await peer.begin();
      await peer.send('q', `${sequence}`, { sequence, transactionId: transaction.transactionId });
      await transaction[step]?.();
    };
    const first = await start({ dataDir });
    const peer = await first.logIn();
    await transact(peer, 1, ending);
    await transact(peer, 2, 'commit');
    await first.broker.kill();
    const again = await reconnect(await start({ dataDir }), peer);
    await transact(again, 1, 'commit');
    expect(await again.browse('q')).toEqual(expected);
  });

  describe('under a new id, with the first as its text', () => {
    const id = `${wire.OWN_ID_PREFIX}resender`;
    function resend(peer, to, text, sequence, textView = `${id}:1:1:${sequence}`) {
      const messageId = wire.MessageId.create({
        producerId: peer.newProducerId(),
        producerSequenceId: sequence,
        textView,
      });
      return peer.addProducer().then((producerId) => peer.send(to, text, { producerId, messageId }));
    }

    it('is stored once by each queue on a new broker, whoever carries it and though it was consumed', async () => {
      const dataDir = scratchDirectory();
      const first = await start({ dataDir });
      const peer = await first.logIn({ id });
      await peer.send('a,b', '1');
      await drain(peer, 'a,b', 2);
      await first.broker.kill();
      const again = await reconnect(await start({ dataDir }), peer);
      for (const sequence of [1, 2, 2]) await resend(again, 'a,b', `${sequence}`, sequence);
      expect([await again.browse('a'), await again.browse('b')]).toEqual([['2'], ['2']]);
    });

    it('is not a message that only shares a text with another', async () => {
      const peer = await (await start()).logIn({ id });
      await peer.send('q', 'first');
      await resend(peer, 'q', 'another sequence', 2, `${id}:1:1:1`);
      for (const text of 'ab') await resend(peer, 'q', text, 1, 'ID:chosen:1:1:1');
      expect(await peer.browse('q')).toEqual(['first', 'another sequence', 'a', 'b']);
    });
  });

  it('is not suppressed where enableAudit is off', async () => {
    const peer = await (await start({ policies: [{ destinations: 'q', enableAudit: false }] })).logIn();
    for (const text of '12') await peer.send('q', text, { sequence: 1 });
    expect(await peer.browse('q')).toEqual(['1', '2']);
  });
});
