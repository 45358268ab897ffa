import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { connect } from 'steadywire';
import { beforeAll, expect, it } from 'vitest';
import { writeJavaStores } from '../support/java-stores.ts';
import { runTool } from '../support/tools.ts';
import {
  describeWithActiveMq,
  failureOf,
  owned,
  STORE_PASSWORD as password,
  runBin,
  scratchDirectory,
  sharedActiveMq,
  startMuteListener,
  testCertificates,
  uniqueName,
} from '../support/vitest.ts';

/** An RSA key, whose certificate comes from an intermediate authority that the broker does not know. */
function rsaWithChain(ca) {
  const cwd = scratchDirectory();
  const openssl = (words) => runTool('openssl', words.split(' '), { cwd });
  const issue = 'req -x509 -newkey rsa:2048 -nodes -days 2';
  openssl(`${issue} -subj /CN=middle -CA ${ca.certFile} -CAkey ${ca.keyFile} -keyout middle.key -out middle.pem`);
  openssl(`${issue} -subj /CN=leaf -CA middle.pem -CAkey middle.key -keyout leaf.key -out leaf.pem`);
  openssl(`pkcs12 -export -inkey leaf.key -in leaf.pem -certfile middle.pem -out leaf.p12 -passout pass:${password}`);
  return { pkcs12File: join(cwd, 'leaf.p12') };
}

describeWithActiveMq('TLS, with a broker that wants a client certificate', () => {
  const broker = sharedActiveMq({ persistent: false, ssl: { needClientAuth: true } });
  const { ca, server, client, unknownCa } = testCertificates();
  const pem = { ca: ca.cert, cert: client.cert, key: client.key };
  let stores = {};
  const store = (name, more) => ({ path: stores[name].path, password, ...more });

  beforeAll(async () => {
    const rsa = rsaWithChain(ca);
    const plans = ['JKS', 'PKCS12', 'legacy'].flatMap((type) => [
      [`trust.${type}`, { type, trusted: [unknownCa, ca] }],
      [`ec.${type}`, { type, keys: [client] }],
      [`rsa.${type}`, { type, keys: [rsa] }],
    ]);
    stores = await writeJavaStores({
      ...Object.fromEntries(plans),
      pinned: { type: 'JKS', trusted: [server] },
      stranger: { type: 'JKS', trusted: [unknownCa, client] },
      two: { type: 'PKCS12', keys: [unknownCa, client] },
      both: { type: 'JKS', trusted: [ca], keys: [client], keyPassword: 'another' },
      jceks: { type: 'JCEKS', trusted: [ca] },
    });
  });

  async function expectRoundTrip(tls, query = '') {
    await using mq = await connect(broker.sslUri + query, { tls });
    const queue = uniqueName('tls');
    await mq.send(queue, 'sealed');
    expect((await mq.receive(queue)).text()).toBe('sealed');
  }

  for (const type of ['JKS', 'PKCS12', 'legacy']) {
    it.each(['ec', 'rsa'])(`takes ${type} stores as Java wrote them, with an %s key`, (key) =>
      expectRoundTrip({ trustStore: store(`trust.${type}`), keyStore: store(`${key}.${type}`) }),
    );
  }

  const both = () => ({ data: new Uint8Array(stores.both.data), password });
  it.each([
    ['one store as bytes, for both', () => ({ trustStore: both(), keyStore: { ...both(), keyPassword: 'another' } })],
    ['a key by its alias', () => ({ ca: ca.cert, keyStore: store('two', { alias: 'KEY1' }) })],
    ["OpenSSL's PKCS#12, with no alias", () => ({ ca: ca.cert, keyStore: { path: client.pkcs12File, password } })],
    ['a pfx with old ciphers', () => ({ ca: ca.cert, pfx: stores['rsa.legacy'].data, passphrase: password })],
    ["trust in the broker's own certificate", () => ({ ...pem, ca: undefined, trustStore: store('pinned') })],
    ['the same in PEM', () => ({ ...pem, ca: server.cert })],
    ['a JKS trust store with no password', () => ({ ...pem, ca: undefined, trustStore: { path: stores.pinned.path } })],
    ['a PEM file by its URL', () => ({ ...pem, ca: undefined, trustStore: { path: `${pathToFileURL(ca.certFile)}` } })],
    ['a DER certificate', () => ({ ...pem, ca: undefined, trustStore: { data: new X509Certificate(ca.cert).raw } })],
  ])('takes %s', (_, tls) => expectRoundTrip(tls()));

  it.each([
    ['Java', 'jms.trustStore', 'jms.trustStorePassword', 'jms.keyStore', 'jms.keyStorePassword'],
    ['Artemis', 'trustStorePath', 'trustStorePassword', 'keyStorePath', 'keyStorePassword'],
    [
      '.NET',
      'transport.brokerCertFilename',
      'trustStorePassword',
      'transport.clientCertFilename',
      'transport.clientCertPassword',
    ],
  ])("takes stores from a string in %s's words", (_, ...names) => {
    const values = [stores['trust.JKS'].path, password, stores['ec.PKCS12'].path, password];
    return expectRoundTrip(undefined, `?${names.map((name, index) => `${name}=${values[index]}`).join('&')}`);
  });

  it('trusts nothing that the store lacks', async () => {
    const tls = { ...pem, ca: undefined, trustStore: store('stranger') };
    expect(await failureOf(connect(broker.sslUri, { tls }))).toMatchObject({ code: 'TLS_FAILED' });
  });

  it.each(['my_mq', '-mq', 'mq.', `${'a'.repeat(64)}.test`])('connects to %s, which SNI cannot carry', async (name) => {
    const checked = [];
    await expectRoundTrip({ ...pem, servername: name, checkServerIdentity: (host) => void checked.push(host) });
    expect(checked.map((host) => host.replace(/\.$/, ''))).toEqual([name.replace(/\.$/, '')]);
  });

  it('checks the certificate against such a name all the same', async () => {
    const error = await failureOf(connect(broker.sslUri, { tls: { ...pem, servername: 'my_mq' } }));
    expect(error).toMatchObject({ code: 'TLS_FAILED', message: expect.stringContaining('my_mq') });
  });

  const locked = createPrivateKey(client.key).export({
    ...{ format: 'pem', type: 'pkcs8' },
    ...{ cipher: 'aes-256-cbc', passphrase: password },
  });
  it.each([
    ['passphrase is wrong', () => ({ ...pem, key: locked, passphrase: 'hunter2' })],
    ['passphrase is wrong or missing', () => ({ ...pem, key: locked })],
    ['password is wrong', () => ({ pfx: readFileSync(client.pkcs12File), passphrase: 'hunter2' })],
    ['password is wrong', () => ({ trustStore: store('trust.JKS', { password: 'hunter2' }) })],
    ['password is wrong', () => ({ keyStore: store('ec.PKCS12', { password: 'hunter2' }) })],
    ['needs a password', () => ({ trustStore: { path: stores['trust.PKCS12'].path } })],
    ["key's password is wrong", () => ({ keyStore: store('both') })],
    ['no private key', () => ({ keyStore: store('trust.JKS') })],
    ['by alias, out of key0, key1', () => ({ keyStore: store('two') })],
    ['JCEKS', () => ({ trustStore: store('jceks') })],
    ['cannot be read as JKS', () => ({ trustStore: { data: stores['trust.JKS'].data.subarray(0, 60), password } })],
    ['neither JKS nor PKCS#12', () => ({ keyStore: { path: client.keyFile } })],
    ['ENOENT', () => ({ trustStore: { path: 'hunter2' } })],
    ['{ path, data, password }', () => ({ trustStore: stores['trust.JKS'].path })],
    ['{ path, data, password }', () => ({ trustStore: { path: stores.pinned.path, passphrase: 'hunter2' } })],
    ['no "truststore"', () => ({ truststore: store('pinned') })],
    ['tls.trustStore takes a path', () => ({ ca: ca.certFile })],
    ['tls.trustStore takes a path', () => ({ ca: [ca.cert, stores['trust.JKS'].data] })],
    ['line breaks', () => ({ ca: ca.cert.replaceAll('\n', '\\n') })],
    ['not a path', () => ({ ...pem, key: client.keyFile })],
    ['one is missing', () => ({ cert: client.cert })],
    ['mismatch', () => ({ ...pem, key: server.key })],
    ['takes the place of', () => ({ ...pem, keyStore: store('ec.JKS') })],
    ['Node has none of TLS_NONE', () => undefined, '?nested.socket.enabledCipherSuites=TLS_NONE'],
  ])('refuses before any dial, under failover: %s', async (cause, tls, query = '') => {
    await using listener = await startMuteListener();
    const error = await failureOf(connect(`failover:(ssl://127.0.0.1:${listener.port})${query}`, { tls: tls() }));
    expect(error).toMatchObject({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(cause) });
    expect(error.message).not.toContain('hunter2');
    expect(listener.sockets).toEqual([]);
  });

  it.each([
    ['mq-send', ['stores', 'x']],
    ['mq-doctor', []],
  ])('%s takes the stores as flags', async (command, args) => {
    const flags = ['--trust-store', stores['trust.legacy'].path, '--key-store', stores.two.path, '--key-alias', 'key1'];
    const run = (secret) => {
      const env = { MQ_URL: broker.sslUri, MQ_TRUST_STORE_PASSWORD: password, MQ_KEY_STORE_PASSWORD: secret };
      return owned(runBin(command, [...args, ...flags], { env })).exited;
    };
    expect(await run(password)).toMatchObject({ code: 0 });
    expect(await run('hunter2')).toMatchObject({ code: 2, stderr: expect.stringContaining('password is wrong') });
  });
});
