import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { CLASSIC } from '../support/broker-kinds.ts';
import { describeWithActiveMq, failureOf, sharedActiveMq, testCertificates, uniqueName } from '../support/vitest.ts';
import { connected, cutOff, proxyTo, vacantUri } from './clients.ts';
import { openSockets } from './leaks.ts';
import { answering, startUpCases } from './start-up-cases.ts';

describeWithActiveMq('starting before any broker', () => {
  it.each([
    ['a limit on attempts', 'startupMaxReconnectAttempts=3', () => ({}), 'CONNECT_FAILED'],
    ['a deadline', '', () => ({ timeout: 500 }), 'TIMEOUT'],
    ['an abort', '', () => ({ signal: AbortSignal.timeout(500) }), 'ABORTED'],
  ])('rejects at %s, with the last cause for each address', async (_, query, options, code) => {
    const uris = [await vacantUri(), await vacantUri()];
    const error = await failureOf(connect(`failover:(${uris})?${query}`, options()));
    expect(error.code).toBe(code);
    for (const uri of uris) expect(error.message).toContain(`${uri}: connect ECONNREFUSED`);
  });
});

describeWithActiveMq('starting with one good broker', () => {
  const broker = sharedActiveMq({ persistent: false, ssl: true, stomp: true });
  const tls = () => ({ ca: testCertificates().ca.cert });

  startUpCases(broker, CLASSIC);

  it.each([
    ['tcp:// at a TLS port', () => `tcp://127.0.0.1:${broker.sslPort}`, /use ssl:\/\//],
    ['ssl:// at a plain port', () => `ssl://127.0.0.1:${broker.port}`, /does not speak TLS; use tcp:\/\//],
    ['tcp:// at a STOMP port', () => `tcp://127.0.0.1:${broker.stompPort}`, /STOMP|another protocol/],
    ['tcp:// at AMQP', async () => (await answering('AMQP\0\x01\0\0')).uri, /speaks AMQP/],
    ['tcp:// at HTTP', async () => (await answering('HTTP/1.1 400 Bad Request\r\n\r\n')).uri, /speaks HTTP/],
    [
      'ssl:// at HTTP',
      async () => `ssl://127.0.0.1:${(await answering('HTTP/1.1 400 No\r\n\r\n')).port}`,
      /not speak TLS/,
    ],
    ['ssl:// at STOMP', async () => `ssl://127.0.0.1:${(await answering('ERROR\n\n\0')).port}`, /not speak TLS/],
    ['ssl:// at AMQP', async () => `ssl://127.0.0.1:${(await answering('AMQP\0\x01\0\0')).port}`, /not speak TLS/],
  ])('names the mismatch of %s, and goes on to the next address', async (_, address, diagnosis) => {
    const uri = await address();
    const error = await failureOf(connect(uri));
    expect(error.message).toContain(uri);
    expect(error.message).toMatch(diagnosis);
    expect(error.code).not.toBe('TIMEOUT');
    expect((await connected(`failover:(${uri},${broker.uri})?randomize=false`)).status.uri).toBe(broker.uri);
  });

  it.each(['ssl', 'nio+ssl', 'auto+ssl', 'auto+nio+ssl'])('speaks TLS for %s://', async (scheme) => {
    const mq = await connected(`failover:(${scheme}://localhost:${broker.sslPort})`, { tls: tls() });
    expect(mq.status.broker.name).toBe(broker.name);
  });

  it.each([
    ['?maxReconectAttempts=3', ')', /maxReconectAttempts.*maxReconnectAttempts/s],
    ['', '', /\(|parenthes|bracket/],
  ])('refuses a faulty string before any socket opens', async (query, closing, pointer) => {
    const error = await failureOf(connect(`failover:(${broker.uri}${closing}${query}`));
    expect([error.code, openSockets()]).toEqual(['INVALID_URI', 0]);
    expect(error.message).toMatch(pointer);
  });

  it.each([
    ['a bare address', (uri) => uri, /does not reconnect; write failover:\(tcp:/],
    ['maxReconnectAttempts=0', (uri) => `failover:(${uri})?maxReconnectAttempts=0`, /^tcp:/],
  ])('does not reconnect with %s', async (_, form, advice) => {
    const proxy = await proxyTo(broker.uri);
    const mq = await connected(form(proxy.uri));
    const waiting = failureOf(mq.receive(uniqueName('never')));
    await cutOff(proxy, mq);
    expect(await waiting).toMatchObject({ code: 'CONNECTION_LOST', message: expect.stringMatching(advice) });
    expect([mq.status.state, mq.seen.error.length, proxy.refusedCount]).toEqual(['closed', 1, 0]);
  });
});
