import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'steadywire';
import { clientOptions, formatUri, ignoredOptions, parseUri } from 'steadywire/uri';
import { expect, it } from 'vitest';
import { activeMqJars } from '../support/activemq-versions.ts';
import {
  activeMqLibraries,
  compileJava,
  describeWithActiveMq,
  failureOf,
  runJava,
  scratchDirectory,
} from '../support/vitest.ts';

const NEWEST = '6.3';
const A = 'org.apache.activemq';
const SOCKET = 'ssl://a:1?';

/** Each class that Java configures from a string, and how a string that reaches it starts. */
const CLASSES = {
  [`${A}.ActiveMQXASslConnectionFactory`]: `${SOCKET}jms.`,
  [`${A}.ActiveMQXAConnectionFactory`]: `${SOCKET}jms.`,
  [`${A}.ActiveMQPrefetchPolicy`]: `${SOCKET}jms.prefetchPolicy.`,
  [`${A}.RedeliveryPolicy`]: `${SOCKET}jms.redeliveryPolicy.`,
  [`${A}.blob.BlobTransferPolicy`]: `${SOCKET}jms.blobTransferPolicy.`,
  [`${A}.openwire.OpenWireFormatFactory`]: `${SOCKET}wireFormat.`,
  [`${A}.transport.tcp.SslTransport`]: SOCKET,
  [`${A}.transport.nio.NIOSSLTransport`]: 'nio+ssl://a:1?',
  [`${A}.transport.InactivityMonitor`]: SOCKET,
  [`${A}.transport.WriteTimeoutFilter`]: SOCKET,
  'javax.net.ssl.SSLSocket': `${SOCKET}socket.`,
  [`${A}.transport.failover.FailoverTransport`]: 'failover:(tcp://a:1)?',
  [`${A}.transport.fanout.FanoutTransport`]: 'fanout:(tcp://a:1,tcp://b:1)?',
  [`${A}.transport.discovery.simple.SimpleDiscoveryAgent`]: 'static:(tcp://a:1)?',
  [`${A}.transport.discovery.multicast.MulticastDiscoveryAgent`]: 'discovery:multicast://default?',
  [`${A}.transport.vm.VMTransport`]: 'vm://a?',
};

const VALUES = {
  EnabledProtocols: 'TLSv1.3',
  PriorityURIs: 'tcp://a:1',
  NestedExtraQueryOptions: 'keepAlive%3Dfalse',
};

describeWithActiveMq(`the options of the Java client ${NEWEST}`, () => {
  it('are all taken, but for those that replace the address', async () => {
    const classes = compileJava(join(import.meta.dirname, 'JavaOptions.java'), activeMqJars(NEWEST));
    const libraries = activeMqLibraries(NEWEST);
    const { code, lines, stderr } = await runJava('JavaOptions', Object.keys(CLASSES), { classes, libraries }).exited;
    expect(code, stderr).toBe(0);
    const setters = lines.map((line) => line.split(' '));
    expect(new Set(setters.map(([owner]) => owner))).toEqual(new Set(Object.keys(CLASSES)));

    const refusals = setters.flatMap(([owner, name, type]) => {
      try {
        parseUri(`${CLASSES[owner]}${name}=${VALUES[name] ?? (/^boolean$/i.test(type) ? 'true' : '2')}`);
        return [];
      } catch (error) {
        return error.message.replace(/^.*option "(.*)" is not supported: it would replace the address.*/, '$1');
      }
    });
    expect([...new Set(refusals)].sort()).toEqual(['DiscoveryURI', 'Services', 'jms.BrokerURL']);
  });
});

it.each([
  ['failover:(tcp://a:61616)?jms.rmIdFromConnectionId=true', 'jms.rmIdFromConnectionId'],
  ['tcp://a:61616?jms.blobTransferPolicy.uploadUrl=x', 'jms.blobTransferPolicy.uploadUrl'],
  ['discovery:(multicast://default)?closeAsync=false', 'discovered.closeAsync'],
  ['tcp://a:61616?wireFormat.version=9', 'wireFormat.version'],
  ['tcp://a:61616?jms.nestedMapAndListEnabled=false', 'jms.nestedMapAndListEnabled'],
])('takes %s, and lists the option as without effect', (uri, name) => {
  expect(ignoredOptions(parseUri(uri))).toMatchObject([{ name }]);
});

it.each([
  ['discovery:(multicast://default)?soTimeout=5', 'discovery:(multicast://default)?discovered.soTimeout=5'],
  ['fanout:(tcp://a:1)?soTimeout=5', 'fanout:(tcp://a:1)?discovered.soTimeout=5'],
  [
    'failover:(tcp://a:1)?nestedExtraQueryOptions=soTimeout%3D5%26trace%3Dtrue',
    'failover:(tcp://a:1)?nested.soTimeout=5&nested.trace=true',
  ],
])('hands the options of %s to its members', (uri, meaning) => {
  expect(formatUri(parseUri(uri))).toBe(meaning);
});

it('names the scheme that was written when it refuses an option', () => {
  expect(() => parseUri('discovery:(multicast://default)?colour=red')).toThrow('on discovery:(...)');
});

it.each([
  ['jms.requestTimeout=7', { 'jms.sendTimeout': 7 }],
  ['jms.requestTimeout=7&jms.sendTimeout=9', { 'jms.sendTimeout': 9 }],
  ['jms.maxInflatedDataSizeRatio=2.5&wireFormat.maxFrameSize=1000', { 'jms.maxInflatedSize': 2500 }],
])('puts %s to work', (query, settings) => {
  expect(clientOptions(parseUri(`tcp://a:1?${query}`))).toMatchObject(settings);
});

it('starts a vm:// broker from the file in brokerConfig', async () => {
  const file = join(scratchDirectory(), 'activemq.xml');
  writeFileSync(
    file,
    `<beans><broker xmlns="http://activemq.apache.org/schema/core" persistent="false"><plugins>
      <simpleAuthenticationPlugin><users><authenticationUser username="ann" password="p" groups="all"/></users>
      </simpleAuthenticationPlugin></plugins></broker></beans>`,
  );
  const uri = `vm://configured?brokerConfig=xbean:${file}`;
  await using mq = await connect(uri, { username: 'ann', password: 'p' });
  expect(mq.status.state).toBe('connected');
  expect(await failureOf(connect(uri))).toMatchObject({ code: 'AUTHENTICATION_FAILED' });
});
