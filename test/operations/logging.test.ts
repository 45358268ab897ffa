import { inspect } from 'node:util';
import pino from 'pino';
import { connect, createClient } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { expectErrors, open, openThroughProxy } from '../client/helpers.ts';
import { failureOf, next, numbers, owned, shared, until } from '../support/vitest.ts';

const LOGIN = { username: 'ann', password: 'Tr0ub4dor' };
const SECRETS = /Tr0ub4dor|private/;

/** A real pino logger, with the entries that it has written. */
function capture() {
  const entries = [];
  const formatters = { level: (level) => ({ level }) };
  return { entries, logger: pino({ level: 'debug', formatters }, { write: (line) => entries.push(JSON.parse(line)) }) };
}

function silence(target, method) {
  const spy = vi.spyOn(target, method).mockImplementation(() => true);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

const broker = shared(() => startBroker({ authentication: { users: [LOGIN] }, onWarning() {} }));

describe('the logger', () => {
  it('gets an outage, a failed handler and the end, each at its level', async () => {
    const { entries, logger } = capture();
    const { mq, proxy, block, unblock } = await openThroughProxy(broker, '', { ...LOGIN, logger });
    const errors = expectErrors(mq);
    await Promise.all([next(mq, 'retrying'), block()]);
    await unblock();
    await mq.consume('failing', () => Promise.reject(new Error('no')), { redelivery: { maximumRedeliveries: 0 } });
    await mq.send('failing', 'private');
    await until(() => errors.length > 0);
    await mq.close();
    expect(entries.filter(({ attempt = 1 }) => attempt === 1)).toMatchObject([
      { level: 'warn', msg: 'Connection lost', uri: proxy.uri, err: { code: 'CONNECTION_LOST' } },
      { level: 'debug', msg: 'No broker yet', attempt: 1, delay: expect.any(Number) },
      { level: 'info', msg: 'Connection restored', uri: proxy.uri },
      { level: 'error', msg: errors[0].message, err: { code: 'HANDLER_FAILED' } },
      { level: 'info', msg: 'Closed' },
    ]);
    expect(JSON.stringify(entries)).not.toMatch(SECRETS);
  });

  it('harms nothing by throwing', async () => {
    const warn = silence(process, 'emitWarning');
    const fail = () => expect.unreachable('disk full');
    const logger = { debug: fail, info: fail, warn: fail, error: fail };
    const { mq, cut } = await openThroughProxy(broker, 'nested.trace=true', { ...LOGIN, logger });
    await cut();
    await mq.send('orders', 'one');
    await mq.close();
    expect(warn).toHaveBeenCalledWith(expect.stringContaining('disk full'), expect.anything());
  });
});

describe('trace=true', () => {
  const inString = `jms.userName=ann&jms.password=${LOGIN.password}`;

  it.each([
    ['the options', '', LOGIN],
    ['the string', `&${inString}`, {}],
    ['a provider', '', { credentials: () => LOGIN }],
  ])('logs frames without bodies, properties or a password from %s', async (_, query, options) => {
    const { entries, logger } = capture();
    const { mq, proxy, cut } = await openThroughProxy(broker, `nested.trace=true${query}`, { ...options, logger });
    await mq.sendAll('traced', numbers(100).fill('private'), { properties: { card: 'private' } });
    await cut();
    expect((await mq.receive('traced')).text()).toBe('private');

    const logins = entries.filter(({ msg }) => msg === 'sent ConnectionInfo');
    expect(logins.length).toBeGreaterThan(1);
    for (const login of logins)
      expect(login).toMatchObject({ uri: proxy.uri, frame: { userName: 'ann', password: '***' } });
    const { frame } = entries.find(({ msg }) => msg === 'received MessageDispatch');
    expect(frame.message).toMatchObject({ content: '11 bytes', marshalledProperties: '20 bytes' });
    const everything = inspect([entries, mq, mq.status], { depth: null, maxArrayLength: null, showHidden: true });
    expect(everything).not.toMatch(SECRETS);
  });

  it('writes to stderr where there is no logger, with control characters escaped', async () => {
    const write = silence(process.stderr, 'write');
    const mq = await connect(`${broker.uri}?trace=true&${inString}`);
    await mq.send('plain', 'private', { type: '\x1b[2J\u009b\n' });
    await mq.close();
    const lines = write.mock.calls.map(([line]) => line);
    expect(lines).toContainEqual(expect.stringMatching(/^steadywire tcp:\S+ sent \{.*"name":"plain".*\}\n$/));
    for (const line of lines) expect(line).toMatch(/^\P{Cc}+\n$/u);
    expect(lines.join('')).not.toMatch(SECRETS);
  });

  it('keeps a refused password out of the log and the error', async () => {
    const { entries, logger } = capture();
    const error = await failureOf(connect(`failover:(${broker.uri}?trace=true)?${inString}-old`, { logger }));
    expect(error.code).toBe('AUTHENTICATION_FAILED');
    expect(entries.map(({ msg }) => msg)).toContain('sent ConnectionInfo');
    expect(inspect([entries, error], { depth: null })).not.toMatch(SECRETS);
  });
});

describe('status', () => {
  it("answers a health check at each stage of a client's life, as JSON", async () => {
    const starting = await owned(createClient(broker.uri, LOGIN));
    expect(starting.status.state).toBe('connecting');
    const { mq, proxy, block, unblock } = await openThroughProxy(broker, '', LOGIN);
    const answer = () => JSON.parse(JSON.stringify(mq.status));
    expect(answer()).toMatchObject({ state: 'connected', uri: proxy.uri, broker: { name: 'localhost' } });
    await Promise.all([next(mq, 'retrying'), block()]);
    const sending = mq.send('waiting', 'one');
    expect(answer()).toMatchObject({
      state: 'interrupted',
      unconfirmed: 1,
      retry: { cause: { code: 'CONNECT_FAILED', message: expect.stringContaining(proxy.uri) } },
    });
    await Promise.all([unblock(), sending]);
    expect(answer()).toMatchObject({ state: 'connected', unconfirmed: 0, unconfirmedBytes: 0 });
    const closing = mq.close();
    expect(mq.status.state).toBe('closing');
    await closing;
    expect(mq.status.state).toBe('closed');
  });

  it('counts what happened', async () => {
    const { mq, cut } = await openThroughProxy(broker, '', LOGIN);
    expectErrors(mq);
    const before = mq.status.counters;
    await cut();
    await mq.sendAll('counted', ['good', 'bad']);
    await mq.transaction((tx) => tx.send('counted', 'good'));
    await failureOf(mq.transaction((tx) => tx.send('counted', 'undone').then(() => Promise.reject(new Error('no')))));
    const redelivery = { maximumRedeliveries: 1, initialRedeliveryDelay: 0 };
    await mq.consume('counted', (message) => expect(message.text()).toBe('good'), { redelivery });
    await until(() => mq.status.counters.acknowledged + mq.status.counters.deadLettered === 3);
    const totals = {
      sent: 3,
      failed: 0,
      received: 4,
      acknowledged: 2,
      deadLettered: 1,
      expired: 0,
      suppressed: 0,
      retried: 0,
      handlerTimeouts: 0,
      circuitOpened: 0,
      resubscribed: 0,
      repliesDropped: 0,
      interruptions: 1,
    };
    expect([before.sent, mq.status.counters]).toEqual([0, totals]);
  });

  it.each([
    ['send', (mq, body) => mq.send('refused', body)],
    ['sendAll', (mq, body) => mq.sendAll('refused', [body])],
    ['request', (mq, body) => mq.request('refused', body)],
  ])('counts a message that %s rejects at once', async (_, call) => {
    const mq = await open(broker, '', LOGIN);
    await failureOf(call(mq, Symbol('no body')));
    expect(mq.status.counters).toMatchObject({ sent: 0, failed: 1 });
  });

  it('counts what sendAll reads after a failure as not sent, whatever became of the failed one', async () => {
    const { mq, proxy } = await openThroughProxy(broker, '', LOGIN);
    proxy.drop('toClient');
    async function* bodies() {
      yield 'first';
      await new Promise(setImmediate);
      // The second keeps sendAll waiting once the time of the first is up.
      vi.advanceTimersByTime(50);
      yield 'second';
      await new Promise(setImmediate);
      vi.advanceTimersByTime(50);
      yield 'late';
    }
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
    onTestFinished(() => vi.useRealTimers());
    const failure = failureOf(mq.sendAll('slow', bodies(), { timeout: 100, persistent: false }));
    while (mq.status.counters.failed < 2) await new Promise(setImmediate);
    vi.advanceTimersByTime(50);
    expect((await failure).counts).toEqual({ confirmed: 0, unknown: 2, refused: 0, 'not-sent': 1 });
    expect(mq.status.counters.failed).toBe(3);
  });
});
