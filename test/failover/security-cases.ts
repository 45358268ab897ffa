import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { start } from '../support/broker-kinds.ts';
import { collectJson, failureOf, owned, STORE_PASSWORD, testCertificates, until } from '../support/vitest.ts';
import { connected, watched } from './clients.ts';

export const trusting = () => ({ ca: testCertificates().ca.cert });

/** `rights` gives the queue `open` to the group `users`, and the queue `guarded` to the group that it is passed. */
export function securityCases(kind, rights) {
  const users = (password) => [
    { username: 'app', password },
    { username: 'root', password: 'root', groups: 'admins' },
  ];

  it('shows its certificate to each broker, and checks each under its own name', async () => {
    const { ca, client, issue, expired, wrongName, unknownCa } = testCertificates();
    const [a, b] = await Promise.all(
      ['127.0.0.1', 'localhost'].map((host) =>
        owned(start(kind, { persistent: false, ssl: { identity: issue([host]), needClientAuth: true } })),
      ),
    );
    const uris = [a.sslUri, `ssl://localhost:${b.sslPort}`];
    const tls = { ca: ca.cert, key: client.key, cert: client.cert };
    await a.kill();
    const mq = await connected(`failover:(${uris})?randomize=false&maxReconnectDelay=100`, { tls });
    expect(mq.status.uri).toBe(uris[1]);
    const pfx = { ca: ca.cert, pfx: readFileSync(client.pkcs12File), passphrase: STORE_PASSWORD };
    await (await connected(uris[1], { tls: pfx })).close();
    expect((await failureOf(connect(uris[1], { tls: trusting() }))).message).toMatch(
      /certificate|before its handshake/,
    );

    await Promise.all([b.kill(), a.start()]);
    await mq.send('secure', 1);
    expect(mq.status.uri).toBe(uris[0]);

    for (const [identity, cause] of [
      [expired, /certificate has expired/],
      [wrongName, /does not match certificate's altnames/],
      [unknownCa, /unable to get local issuer certificate|self-signed/],
    ]) {
      await a.restart({ ssl: { identity, needClientAuth: true } });
      await until(() => cause.test(mq.status.retry?.cause.message));
      expect(await failureOf(connect(a.sslUri, { tls }))).toMatchObject({
        code: 'TLS_FAILED',
        message: expect.stringMatching(cause),
      });
    }
    expect(mq.seen.resumed).toHaveLength(1);
  });

  it('follows a changed password and changed rights, gives up on a wrong one, and shows none', async () => {
    const broker = await owned(start(kind, { persistent: false, users: users('hush-1'), rights: rights('users') }));
    const logs = [];
    const logger = Object.fromEntries(
      ['debug', 'info', 'warn', 'error'].map((level) => [level, (...entry) => logs.push(entry)]),
    );
    const uri = `failover:(${broker.uri}?trace=true)?maxReconnectDelay=50`;

    const wrong = watched(uri, { username: 'app', password: 'hush-0', logger });
    const refusal = await failureOf(wrong.ready());
    expect([refusal.code, wrong.seen.retrying]).toEqual(['AUTHENTICATION_FAILED', []]);

    let password = 'hush-1';
    const fixed = await connected(`${uri}&jms.userName=app&jms.password=hush-1`, { logger });
    const rotating = await connected(uri, { credentials: async () => ({ username: 'app', password }), logger });
    const received = await collectJson(rotating, 'open');
    const guarded = await rotating.consume('guarded', () => {});
    await rotating.send('guarded', 0);

    await broker.kill();
    password = 'hush-2';
    await broker.start({ users: users('hush-2'), rights: rights('admins') });
    expect((await guarded.closed).code).toBe('NOT_AUTHORIZED');
    expect(await failureOf(rotating.send('guarded', 1))).toMatchObject({ code: 'NOT_AUTHORIZED', outcome: 'refused' });
    await until(() => fixed.status.state === 'closed');
    expect(fixed.seen.error.map(({ code }) => code)).toEqual(['AUTHENTICATION_FAILED']);

    await broker.restart();
    await rotating.send('open', 2);
    await until(() => received.length === 1);
    expect(broker.log.filter((line) => line.includes('guarded'))).toEqual([]);
    expect(rotating.seen.error.map(({ code }) => code)).toEqual(['NOT_AUTHORIZED']);

    const clients = [wrong, fixed, rotating];
    const visible = inspect([refusal, logs, clients, clients.map(({ seen }) => seen)], {
      depth: null,
      showHidden: true,
      maxArrayLength: null,
    });
    expect(visible).toContain('sent ConnectionInfo');
    expect(visible).not.toContain('hush');
  });
}
