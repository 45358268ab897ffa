import { getCiphers } from 'node:tls';
import {
  clientOptions,
  failoverOptions,
  fanoutOptions,
  ignoredOptions,
  isSecure,
  listenOptions,
  multicastOptions,
  nodeTlsOptions,
  parseListenUri,
  parseUri,
  peerOptions,
  socketOptions,
  vmOptions,
  withNestedOptions,
} from '@steadywire/uri';
import { expect, test } from 'vitest';

test('defaults are safe, and what is written replaces them', () => {
  expect(socketOptions(parseUri('ssl://a:1?keepAlive=false&connectionTimeout=0'))).toMatchObject({
    keepAlive: false,
    connectionTimeout: 0,
    verifyHostName: true,
    'wireFormat.maxInactivityDuration': 14_000,
  });
  expect(peerOptions(parseUri('peer://g')).network).toBe(false);
  expect(listenOptions(parseListenUri('tcp://a:0')).maximumConnections).toBe(1000);
  expect(multicastOptions(parseUri('discovery:(multicast://default)').members[0])).toMatchObject({
    address: '239.255.2.3',
    port: 6155,
    group: 'default',
  });
});

test.each([
  ['static:(tcp://a:1)', true],
  ['masterslave:(tcp://a:1)', false],
  ['masterslave:(tcp://a:1)?randomize=true', true],
])('%s has randomize=%s', (text, randomize) => {
  expect(failoverOptions(parseUri(text)).randomize).toBe(randomize);
});

test.each([
  ['fanout:(static:(tcp://a:1))', 1],
  ['fanout:(failover:(tcp://a:1,tcp://b:1))', 1],
  ['fanout:(static:(tcp://a:1,tcp://b:1),tcp://c:1)', 2],
  ['fanout:(multicast://default)', 2],
  ['fanout:(dns://a:1)?minAckCount=7', 7],
])('%s has minAckCount=%d', (text, count) => {
  expect(fanoutOptions(parseUri(text)).minAckCount).toBe(count);
});

test.each([
  ['vm://a', false],
  ['vm://a?broker.dataDirectory=data', true],
  ['vm://a?broker.dataDirectory=data&broker.persistent=false', false],
])('%s has broker.persistent=%s', (text, persistent) => {
  expect(vmOptions(parseUri(text))['broker.persistent']).toBe(persistent);
});

test('prefetchPolicy.all yields to a prefetch of one kind', () => {
  expect(
    clientOptions(parseUri('tcp://a:1?jms.prefetchPolicy.topicPrefetch=7&jms.prefetchPolicy.all=0')),
  ).toMatchObject({
    'jms.prefetchPolicy.queuePrefetch': 0,
    'jms.prefetchPolicy.queueBrowserPrefetch': 0,
    'jms.prefetchPolicy.durableTopicPrefetch': 0,
    'jms.prefetchPolicy.topicPrefetch': 7,
  });
});

test.each([
  ['tcp://a:1', 8 * 1024 * 1024],
  ['failover:(tcp://a:1)?maxCacheSize=99999999', 99_999_999],
  ['static:(failover:(tcp://a:1)?maxCacheSize=5)?maxCacheSize=9', 5],
])('%s has maxCacheSize=%d', (text, size) => {
  expect(clientOptions(parseUri(text)).maxCacheSize).toBe(size);
});

test('nested options pass through composites, and the innermost wins', () => {
  const root = parseUri(
    'failover:(static:(ssl://a:1?soTimeout=3,tcp://b:1)?discovered.soTimeout=2)?nested.soTimeout=1&nested.socket.verifyHostName=false',
  );
  const inner = withNestedOptions(root, root.members[0]);
  expect(inner.members.map((member) => withNestedOptions(inner, member).options)).toEqual([
    { soTimeout: 3, verifyHostName: false },
    { soTimeout: 2 },
  ]);
});

test.each([
  ['nio://a:1', false],
  ['auto+nio+ssl://a:1', true],
  ['failover:(tcp://a:1,ssl://b:1)', true],
  ['discovery:(dns://a:1)', false],
  ['discovery:(dns://a:1?ssl=true)', true],
])('isSecure(%s) is %s', (text, secure) => {
  expect(isSecure(parseUri(text))).toBe(secure);
});

test('options without effect are listed once each, with a reason', () => {
  const tree = parseUri(
    'failover:(tcp://a:1?daemon=true&trace=true,tcp://b:1?daemon=true)?nested.ioBufferSize=1&nms.AsyncSend=true',
  );
  expect(ignoredOptions(tree)).toEqual([
    { name: 'nested.ioBufferSize', reason: expect.stringContaining('buffers') },
    { name: 'jms.useAsyncSend', reason: expect.stringContaining('confirmed') },
    { name: 'daemon', reason: expect.stringContaining('JVM') },
  ]);
});

test("Java's cipher suites become the ones that Node knows", () => {
  const suites = {
    TLS_AES_256_GCM_SHA384: 'TLS_AES_256_GCM_SHA384',
    TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256: 'ECDHE-RSA-AES128-GCM-SHA256',
    TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256: 'ECDHE-ECDSA-CHACHA20-POLY1305',
    TLS_RSA_WITH_AES_256_CBC_SHA256: 'AES256-SHA256',
    'ECDHE-RSA-AES256-SHA': 'ECDHE-RSA-AES256-SHA',
  };
  const { ciphers } = nodeTlsOptions(undefined, Object.keys(suites));
  expect(ciphers.split(':')).toEqual(Object.values(suites));
  expect(getCiphers()).toEqual(expect.arrayContaining(ciphers.toLowerCase().split(':')));
});

test('TLS versions become a range, which leaves out 1.3 when no suite is for it', () => {
  expect(nodeTlsOptions()).toEqual({});
  expect(nodeTlsOptions(['TLSv1.3', 'TLSv1.2'])).toEqual({ minVersion: 'TLSv1.2', maxVersion: 'TLSv1.3' });
  expect(nodeTlsOptions(undefined, ['TLS_RSA_WITH_AES_128_CBC_SHA']).maxVersion).toBe('TLSv1.2');
});
