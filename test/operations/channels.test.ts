import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, tracingChannel, unsubscribe } from 'node:diagnostics_channel';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { expectErrors, open, openThroughProxy } from '../client/helpers.ts';
import { collect, failureOf, next, shared, until } from '../support/vitest.ts';

const PHASES = ['start', 'end', 'asyncStart', 'asyncEnd', 'error'];

/** What is published from now on, as pairs of the channel's last word and a copy of the payload. */
function listen(names) {
  const heard = [];
  const note = (payload, name) => heard.push([name.split(':').at(-1), { ...payload }]);
  for (const name of names) subscribe(name, note);
  onTestFinished(() => {
    for (const name of names) unsubscribe(name, note);
  });
  return heard;
}

const listenTo = (operation) => listen(PHASES.map((phase) => `tracing:steadywire:${operation}:${phase}`));
const phasesOf = (heard) => heard.map(([phase]) => phase).join(' ');

describe('diagnostics channels', () => {
  const broker = shared(() => startBroker());

  it("publish each of the client's events", async () => {
    const names = ['interrupted', 'retrying', 'resumed', 'error', 'closed'];
    const heard = listen(names.map((name) => `steadywire:${name}`));
    const { mq, proxy, block, unblock } = await openThroughProxy(broker);
    const errors = expectErrors(mq);
    await Promise.all([next(mq, 'retrying'), block()]);
    await unblock();
    await mq.consume('failing', () => Promise.reject(new Error('no')), { redelivery: { maximumRedeliveries: 0 } });
    await mq.send('failing', 'one');
    await until(() => errors.length > 0);
    await mq.close();
    const payloads = Object.fromEntries(heard);
    expect(Object.keys(payloads)).toEqual(names);
    expect(heard.every(([, { client }]) => client === mq)).toBe(true);
    expect([payloads.resumed.detail, payloads.error.detail]).toEqual([{ uri: proxy.uri }, errors[0]]);
  });

  it('follow a send to its confirmation or its failure', async () => {
    const { mq, block } = await openThroughProxy(broker, '', { clientId: 'shop' });
    const heard = listenTo('send');
    const result = await mq.send('/topic/news', 'one', { priority: 9 });
    expect(phasesOf(heard)).toBe('start end asyncStart asyncEnd');
    const details = { clientId: 'shop', uri: mq.status.uri, destination: 'topic://news', options: { priority: 9 } };
    expect(heard.splice(0).at(-1)[1]).toEqual({ client: mq, ...details, result });

    await block();
    const error = await failureOf(mq.send('orders', 'two', { timeout: 1 }));
    expect(phasesOf(heard)).toBe('start end error asyncStart asyncEnd');
    expect(heard.splice(0).at(-1)[1].error).toBe(error);
    await failureOf(mq.send('orders', 'three', { wait: false }));
    expect(phasesOf(heard)).toBe('start error end');
  });

  it('give a handler the store that is bound to its channel', async () => {
    const store = new AsyncLocalStorage();
    const { start } = tracingChannel('steadywire:process');
    start.bindStore(store, ({ message }) => message.id);
    onTestFinished(() => start.unbindStore(store));
    const mq = await open(broker);
    const seen = await collect(mq, 'stored', {}, () => store.getStore());
    const sent = await Promise.all([mq.send('stored', 'one'), mq.send('stored', 'two')]);
    await until(() => mq.status.counters.acknowledged === 2);
    expect(seen).toEqual(sent.map(({ id }) => id));
  });

  it('are not entered, and add nothing to a message, while nobody subscribes', async () => {
    const prototype = Object.getPrototypeOf(tracingChannel('steadywire:send'));
    const spies = ['tracePromise', 'traceCallback'].map((method) => vi.spyOn(prototype, method));
    onTestFinished(() => vi.restoreAllMocks());
    const mq = await open(broker);
    await mq.consume('echo', (request, tx) => tx.reply(request, request.properties), { ack: 'transacted' });
    const reply = await mq.request('echo', 'one');
    expect([reply.json(), reply.properties]).toEqual([{}, {}]);
    expect(spies.flatMap((spy) => spy.mock.calls)).toEqual([]);
  });
});
