// What the doc comments of transport.ts promise, checked on every implementation.
import { ConnectionError, MessageDispatch, RemoveSubscriptionInfo, TransactionOperation } from '@steadywire/openwire';
import { describe, expect, it, vi } from 'vitest';
import { SendQueue } from '../src/index.ts';
import { CLOSED, consumer, message, numberOf, pending, TIMEOUT, useFakeClock, WORK } from './fixtures.ts';
import { elapse, layered, MAX_FRAME_SIZE, quiet, stackOf, watch } from './scripted-peer.ts';

const STACKS = [
  { name: 'direct', uri: 'pipe://a', reconnects: false },
  { name: 'failover', uri: 'failover:(pipe://a)?timeout=600000' },
  { name: 'nested failover', uri: 'failover:(failover:(pipe://a))' },
  { name: 'failover over one that gives up', uri: 'failover:(failover:(pipe://a)?maxReconnectAttempts=0)' },
  { name: 'failover over a filter', uri: `failover:(${layered('pipe://a')})` },
  { name: 'fanout', uri: 'fanout:(pipe://a)?fanOutQueues=true', isFanout: true },
  { name: 'fanout to its primary', uri: 'fanout:(pipe://a,pipe://b)?minAckCount=1', isFanout: true },
  { name: 'failover over fanout', uri: 'failover:(fanout:(pipe://a)?fanOutQueues=true)', isFanout: true },
];
const FILTERED = STACKS.map((row) => ({ ...row, name: `a filter over ${row.name}`, uri: layered(row.uri) }));

const request = (subscriptionName = 'name') =>
  RemoveSubscriptionInfo.create({ responseRequired: true, subscriptionName });
const namesAt = (peer) => peer.all('RemoveSubscriptionInfo').map(({ subscriptionName }) => subscriptionName);

useFakeClock();

describe.each([...STACKS, ...FILTERED])('$name', ({ uri, reconnects = true, isFanout = false }) => {
  function create() {
    const [stack, queue, events] = [stackOf(uri), new SendQueue(), []];
    for (const name of ['reset', 'interrupted', 'resumed', 'closed']) stack.transport.on(name, () => events.push(name));
    const add = (...args) => {
      const send = pending(...args);
      queue.add(send);
      return send;
    };
    return { ...stack, queue, events, add };
  }

  async function connect() {
    const stack = create();
    stack.transport.takeFrom(stack.queue);
    await stack.transport.connect();
    return stack;
  }

  describe('connecting', () => {
    it('opens nothing until asked, logs in once, and names its broker', async () => {
      const { transport, peer, events } = create();
      await quiet();
      expect([transport.state, transport.status.uri, peer.links.size]).toEqual(['new', undefined, 0]);
      const connecting = [transport.connect(), transport.connect()];
      expect(transport.state).toBe('connecting');
      await Promise.all(connecting);
      expect([transport.state, peer.all('ConnectionInfo').length, events]).toEqual(['connected', 1, []]);
      expect(transport.status).toMatchObject({ uri: 'pipe://a', broker: { id: 'ID:a', name: 'scripted' } });
    });

    it('dials without logging in', async () => {
      const { transport, peer } = create();
      await transport.dial();
      await quiet();
      expect(peer.received).toEqual([]);
      await transport.connect();
      await quiet();
      expect([peer.all('ConnectionInfo').length, peer.links.size]).toEqual([1, 1]);
    });

    it('ends if it cannot dial', async () => {
      const { transport, peer, other } = create();
      peer.isDown = other.isDown = true;
      await expect(transport.dial()).rejects.toMatchObject({ code: 'CONNECT_FAILED' });
      expect(transport.state).toBe('closed');
    });

    it('ends if its login is refused', async () => {
      const { transport, peer, other } = create();
      for (const each of [peer, other]) each.refuse('ConnectionInfo', 'java.lang.SecurityException');
      await expect(transport.connect()).rejects.toMatchObject({ code: 'AUTHENTICATION_FAILED' });
      expect(await transport.closed).toMatchObject({ code: 'AUTHENTICATION_FAILED' });
    });

    it('keeps what it is given before the login, in order', async () => {
      const { transport, peer, queue, add } = create();
      const [onResponse, cancelled] = [vi.fn(), request('cancelled')];
      for (const command of [request('first'), cancelled, request('second')]) transport.send(command, onResponse);
      transport.cancel(cancelled);
      transport.takeFrom(queue);
      const send = add(1);
      await transport.connect();
      await quiet();
      expect([peer.received[0].kind, namesAt(peer)]).toEqual(['ConnectionInfo', ['first', 'second']]);
      expect([onResponse.mock.calls, send.outcomes]).toEqual([[[undefined], [undefined]], ['confirmed']]);
    });

    it('responds once to each early request if the first response ends it', async () => {
      const { transport } = create();
      const [first, second] = [vi.fn(() => transport.destroy(TIMEOUT)), vi.fn()];
      transport.send(consumer(1, { selector: 'x'.repeat(MAX_FRAME_SIZE) }), first);
      transport.send(request(), second);
      watch(transport.connect());
      await quiet();
      expect([first.mock.calls.length, second.mock.calls.length, transport.state]).toEqual([1, 1, 'closed']);
    });
  });

  describe('commands', () => {
    it.each([
      ['a response', undefined, undefined],
      ['a refusal', 'java.lang.SecurityException', expect.objectContaining({ code: 'NOT_AUTHORIZED' })],
    ])('gives %s once to the sender, and once to observers', async (_, className, error) => {
      const { transport, peer, other } = await connect();
      const [command, onResponse, observer] = [request(), vi.fn(), vi.fn()];
      if (className) for (const each of [peer, other]) each.refuse('RemoveSubscriptionInfo', className);
      transport.on('response', observer).send(command, onResponse);
      await quiet();
      expect(transport.state).toBe('connected');
      transport.destroy(CLOSED);
      expect([onResponse.mock.calls, observer.mock.calls]).toEqual([[[error]], [[command, error]]]);
    });

    it('refuses a command that cannot be encoded, without throwing or ending', async () => {
      const { transport } = await connect();
      const onResponse = vi.fn();
      transport.send(consumer(1, { selector: 'x'.repeat(MAX_FRAME_SIZE) }), onResponse);
      await quiet();
      expect(onResponse.mock.calls).toMatchObject([[{ code: 'INVALID_ARGUMENT' }]]);
      expect(transport.state).toBe('connected');
    });

    it('gives no response to a cancelled command', async () => {
      const { transport, peer } = await connect();
      const [command, onResponse] = [request(), vi.fn()];
      peer.hold('RemoveSubscriptionInfo');
      transport.send(command, onResponse);
      await quiet();
      transport.cancel(command);
      peer.release();
      await quiet();
      transport.destroy(CLOSED);
      expect(onResponse).not.toHaveBeenCalled();
    });

    it('passes on what the broker sends unasked', async () => {
      const { transport, peer } = await connect();
      const [commands, info] = [[], consumer(1, { prefetchSize: 10 })];
      transport.on('command', (command) => commands.push(command)).send(info);
      await quiet();
      const [[link], [{ consumerId }]] = [peer.links, peer.all('ConsumerInfo')];
      link.write(MessageDispatch.create({ consumerId, destination: WORK, message: message(7) }));
      await quiet();
      link.write(ConnectionError.create({ exception: { className: 'Oops', message: 'no' } }));
      await quiet();
      expect(commands.map(({ kind }) => kind)).toEqual(['MessageDispatch', 'ConnectionError']);
      expect([commands[0].consumerId.value, numberOf(commands[0].message)]).toEqual([1, 7]);
    });
  });

  describe('sends', () => {
    it.each([true, false])('writes them in order and settles each (persistent: %s)', async (persistent) => {
      const { transport, peer, queue, add } = await connect();
      const verdicts = [];
      transport.on('response', (command, error) => verdicts.push([numberOf(command), error?.code]));
      peer.script = (command) =>
        command.kind === 'Message' && numberOf(command) === 2 ? { className: 'SecurityException' } : undefined;
      const sends = [1, 2, 3].map((number) => add(number, { persistent }));
      await quiet();
      expect(peer.all('Message').map(numberOf)).toEqual([1, 2, 3]);
      expect(sends.map(({ outcomes }) => outcomes)).toEqual([['confirmed'], ['refused'], ['confirmed']]);
      expect(verdicts.sort()).toEqual([
        [1, undefined],
        [2, 'NOT_AUTHORIZED'],
        [3, undefined],
      ]);
      expect(queue.count).toBe(0);
    });

    it('leaves the unconfirmed ones waiting in the queue when it ends, for another to take', async () => {
      const { transport, peer, queue, add } = await connect();
      peer.hold('Message');
      const [written, unwritten] = [add(1, { persistent: true }), add(2, { persistent: true })];
      await quiet();
      transport.destroy(CLOSED);
      expect([written, unwritten].map((send) => [send.state, send.mayBeStored])).toEqual([
        ['waiting', true],
        ['waiting', false],
      ]);
      expect(queue.isAttached).toBe(false);
      const next = stackOf('pipe://a').transport;
      next.takeFrom(queue);
      await next.connect();
      await quiet();
      expect([written.outcomes, unwritten.outcomes]).toEqual([['confirmed'], ['confirmed']]);
    });

    it("takes no more once a send's listener has ended it", async () => {
      const { transport, queue, add } = await connect();
      add(1, { bytes: MAX_FRAME_SIZE }, () => transport.destroy(CLOSED));
      const later = add(2);
      await quiet();
      expect([transport.state, later.state]).toEqual(['closed', 'waiting']);
      expect([...queue.destinations].map(({ next }) => next)).toEqual([later]);
    });
  });

  describe('transactions', () => {
    it('makes none without a connection', async () => {
      const { transport } = create();
      expect(() => transport.begin()).toThrow();
      await transport.connect();
      transport.destroy(CLOSED);
      expect(() => transport.begin()).toThrow();
    });

    it(isFanout ? 'refuses one' : 'commits one', async () => {
      const { transport, peer } = await connect();
      if (isFanout) return expect(() => transport.begin()).toThrow(expect.objectContaining({ code: 'UNSUPPORTED' }));
      await transport.begin().commit([message(1)], true);
      const [begin, commit] = peer.all('TransactionInfo');
      expect([begin.type, commit.type]).toEqual([TransactionOperation.begin, TransactionOperation.commit]);
      expect(peer.all('Message')).toMatchObject([{ transactionId: begin.transactionId }]);
    });
  });

  describe('ending', () => {
    it('announces its end once, and then gives the cause to pending and later requests', async () => {
      const { transport, peer, events } = await connect();
      peer.hold('RemoveSubscriptionInfo');
      transport.send(request(), (error) => events.push(error));
      await quiet();
      transport.destroy(TIMEOUT);
      transport.destroy(CLOSED);
      transport.send(request(), (error) => events.push(error));
      expect([events, transport.state, transport.status.uri]).toEqual([
        ['closed', TIMEOUT, TIMEOUT],
        'closed',
        undefined,
      ]);
      expect(await transport.closed).toBe(TIMEOUT);
    });

    it('waits for the sends in flight, takes no more, and then disconnects', async () => {
      const { transport, peer, events, add } = await connect();
      peer.hold('Message');
      const inFlight = add(1);
      await quiet();
      const closings = [watch(transport.close()), watch(transport.close())];
      const late = add(2);
      await quiet();
      expect([transport.state, closings[0].result, peer.all('RemoveInfo')]).toEqual(['closing', 'pending', []]);
      peer.release();
      await quiet();
      expect(closings).toEqual([{ result: 'resolved' }, { result: 'resolved' }]);
      expect([inFlight.outcomes, late.state, late.mayBeStored]).toEqual([['confirmed'], 'waiting', false]);
      expect(peer.received.slice(-2).map(({ kind }) => kind)).toEqual(['RemoveInfo', 'ShutdownInfo']);
      expect([events, (await transport.closed).code]).toEqual([['closed'], 'CLOSED']);
    });

    it('takes nothing from a queue that it is given while it closes', async () => {
      const { transport, queue, add } = create();
      await transport.connect();
      const [send, closing] = [add(1), transport.close()];
      transport.takeFrom(queue);
      await closing;
      expect([send.state, send.mayBeStored]).toEqual(['waiting', false]);
    });

    it('lets destroy cut short a close that the broker ignores', async () => {
      const { transport, peer } = await connect();
      peer.hold('RemoveInfo');
      const closing = watch(transport.close());
      await quiet();
      expect(closing.result).toBe('pending');
      transport.destroy(TIMEOUT);
      await quiet();
      expect(closing.result).toBe('resolved');
    });

    describe.each(['close', 'destroy'])('by %s', (end) => {
      it.each(['new', 'dialled', 'dialling', 'logging in', 'connected'])(
        'leaves nothing behind when %s',
        async (when) => {
          const { transport, peer, other, queue, events } = create();
          if (when === 'logging in') for (const each of [peer, other]) each.hold('ConnectionInfo');
          if (when === 'dialled') await transport.dial();
          else if (when !== 'new') watch(transport.connect());
          if (when !== 'dialling') await quiet();
          await transport[end](CLOSED);
          transport.takeFrom(queue);
          const connecting = watch(transport.connect());
          await quiet();
          expect([events, peer.links.size + other.links.size, vi.getTimerCount()]).toEqual([['closed'], 0, 0]);
          expect(connecting.result).toEqual(
            when === 'connected' ? 'resolved' : expect.objectContaining({ code: 'CLOSED' }),
          );
        },
      );
    });
  });

  describe('when its connection is lost', () => {
    if (!reconnects) {
      it('ends', async () => {
        const { transport, peer, events } = await connect();
        peer.drop();
        expect([(await transport.closed).code, events]).toEqual(['CONNECTION_LOST', ['closed']]);
      });
      return;
    }

    async function outage({ peer, other }) {
      for (const each of [peer, other]) {
        each.isDown = true;
        each.drop();
      }
      await quiet();
      return async (returning = [peer]) => {
        for (const each of returning) each.isDown = false;
        await elapse(30_000);
      };
    }

    it('reports one outage, which lasts until its consumers are back', async () => {
      const stack = await connect();
      const { transport, peer, events } = stack;
      const [onResponse, onRetry] = [vi.fn(), vi.fn()];
      // A fanout places the consumer of a fanned-out queue only once it has resumed, and so has a primary.
      transport.on('retrying', onRetry).send(consumer(1, { destination: { kind: 'topic', name: 'news' } }), onResponse);
      await quiet();
      const recover = await outage(stack);
      for (let round = 0; round < 3; round++) await elapse(1000);
      expect([transport.state, transport.status.uri]).toEqual(['interrupted', undefined]);
      expect(transport.status.retry.attempt).toBe(onRetry.mock.lastCall[0].attempt);
      peer.hold('ConsumerInfo');
      await recover();
      expect([transport.state, peer.held.length]).toEqual(['interrupted', 1]);
      peer.release();
      await quiet();
      expect([transport.state, transport.status.retry, onResponse.mock.calls]).toEqual([
        'connected',
        undefined,
        [[undefined]],
      ]);
      expect(events.filter((name) => name !== 'reset')).toEqual(['interrupted', 'resumed']);
      // A fanout numbers its deliveries itself, so they outlive a member's connection.
      expect(events.indexOf('reset')).toBe(isFanout ? -1 : 0);
    });

    it('resends what has no response, in order, but not what is cancelled', async () => {
      const stack = await connect();
      const { transport, peer, add } = stack;
      const [cancelled, onResponse] = [request('cancelled'), vi.fn()];
      peer.script = stack.other.script = () => 'hold';
      for (const command of [request('kept'), cancelled]) transport.send(command, onResponse);
      const sends = [add(1), add(2)];
      await quiet();
      const recover = await outage(stack);
      sends.push(add(3));
      transport.cancel(cancelled);
      peer.release();
      await recover();
      expect([namesAt(peer), onResponse.mock.calls]).toEqual([['kept'], [[undefined]]]);
      expect(peer.all('Message').map(numberOf)).toEqual([1, 2, 3]);
      expect(sends.flatMap(({ outcomes }) => outcomes)).toEqual(['confirmed', 'confirmed', 'confirmed']);
    });

    it('responds again if the next connection refuses to restore a consumer', async () => {
      const stack = await connect();
      const onResponse = vi.fn();
      stack.transport.send(consumer(1), onResponse);
      await quiet();
      const recover = await outage(stack);
      for (const each of [stack.peer, stack.other]) each.refuse('ConsumerInfo', 'SecurityException');
      await recover([stack.peer, stack.other]);
      expect(onResponse.mock.calls).toMatchObject([[undefined], [{ code: 'NOT_AUTHORIZED' }]]);
      expect(stack.transport.state).toBe('connected');
    });

    it('resumes although a consumer is cancelled while it is being restored', async () => {
      const stack = await connect();
      const [recover, command] = [await outage(stack), consumer(1)];
      stack.transport.send(command);
      stack.peer.hold('ConsumerInfo');
      await recover();
      stack.transport.cancel(command);
      stack.peer.release();
      await quiet();
      expect(stack.transport.state).toBe('connected');
    });

    it('closes during the outage, and leaves no timer', async () => {
      const stack = await connect();
      await outage(stack);
      await stack.transport.close();
      await quiet();
      expect([stack.transport.state, vi.getTimerCount()]).toEqual(['closed', 0]);
    });
  });
});
