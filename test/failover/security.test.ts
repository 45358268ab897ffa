import { connect } from 'steadywire';
import { describe, expect, it } from 'vitest';
import { CLASSIC } from '../support/broker-kinds.ts';
import { describeWithActiveMq, failureOf, testCertificates } from '../support/vitest.ts';
import { connected } from './clients.ts';
import { scriptedBroker } from './scripted-broker.ts';
import { securityCases, trusting } from './security-cases.ts';

describeWithActiveMq('certificates and logins', () => {
  securityCases(CLASSIC, (closedTo) => [
    { queue: 'open', read: 'users', write: 'users', admin: 'users' },
    { queue: 'guarded', read: closedTo, write: closedTo, admin: closedTo },
  ]);
});

describe('TLS options', () => {
  const serving = ({ key, cert }) => scriptedBroker({ tls: { key, cert } });

  it('verifies by default, and with verifyHostName=false still checks the chain', async () => {
    const misnamed = await serving(testCertificates().wrongName);
    for (const [query, tls] of [
      ['', trusting()],
      ['?verifyHostName=false', {}],
    ]) {
      expect((await failureOf(connect(misnamed.uri + query, { tls }))).code).toBe('TLS_FAILED');
    }
    expect(misnamed.received('ConnectionInfo')).toEqual([]);
    await connected(`${misnamed.uri}?socket.verifyHostName=false`, { tls: trusting() });
  });

  it('says so when the broker wants a client certificate', async () => {
    const { key, cert } = testCertificates().server;
    const broker = await scriptedBroker({ tls: { key, cert, requestCert: true, ...trusting() } });
    const error = await failureOf(connect(broker.uri, { tls: trusting() }));
    expect(error).toMatchObject({ code: 'TLS_FAILED', message: `${broker.uri}: tlsv13 alert certificate required` });
  });

  it('names the host that it dials, and keeps to the protocols and suites given', async () => {
    const broker = await serving(testCertificates().server);
    const query = 'socket.enabledProtocols=TLSv1.3&socket.enabledCipherSuites=TLS_CHACHA20_POLY1305_SHA256';
    await connected(`${broker.uri.replace('127.0.0.1', 'localhost')}?${query}`, { tls: trusting() });
    await connected(`${broker.uri}?socket.enabledProtocols=TLSv1.2`, { tls: trusting() });
    const [named, older] = broker.peers.map(({ socket }) => socket);
    expect([named.servername, named.getCipher().name]).toEqual(['localhost', 'TLS_CHACHA20_POLY1305_SHA256']);
    expect(older.getProtocol()).toBe('TLSv1.2');
  });
});

describe('a credentials function', () => {
  it('is asked at each attempt, and may fail or hang', async () => {
    const broker = await scriptedBroker();
    const answers = [
      () => Promise.reject(new Error('vault is sealed')),
      () => new Promise(() => {}),
      async () => ({ username: 'app', password: 'fresh' }),
    ];
    const credentials = () => (answers.length > 1 ? answers.shift() : answers[0])();
    const mq = await connected(`failover:(${broker.uri}?connectionTimeout=1000)`, { credentials });
    expect(mq.seen.retrying.map(({ cause }) => cause.message)).toEqual([
      'The credentials function failed: vault is sealed',
      `${broker.uri}: the credentials function gave no answer within 1000 ms`,
    ]);
    expect(broker.received('ConnectionInfo')).toMatchObject([{ userName: 'app', password: 'fresh' }]);
  });
});
