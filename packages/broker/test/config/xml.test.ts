import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { describeUnless, whyNoActiveMq } from '../../../../test/support/vitest.ts';
import { loadConfig } from '../../src/config/index.ts';
import { invalid, load } from './support.ts';

const broker = (children, attributes = '') => `<beans><broker ${attributes}>${children}</broker></beans>`;
const within = (path, xml) => path.split('/').reduceRight((inner, name) => `<${name}>${inner}</${name}>`, xml);
const policy = (entry) => within('destinationPolicy/policyMap/policyEntries', entry);
const right = (entry) => within('plugins/authorizationPlugin/map/authorizationMap/authorizationEntries', entry);
const listener = (uri) => within('transportConnectors', `<transportConnector uri="${uri}"/>`);

describeUnless(() => whyNoActiveMq('5.17'))('the activemq.xml that is installed with ActiveMQ', () => {
  it('loads', async () => {
    const apache = join(process.env.ACTIVEMQ_HOME ?? '/usr/share/activemq', 'conf/activemq.xml');
    const file = existsSync(apache) ? apache : '/etc/activemq/instances-available/main/activemq.xml';
    const { config } = await loadConfig(file, { env: { ACTIVEMQ_BASE: '/base' } });
    expect(config).toMatchObject({ dataDir: '/base/data/kahadb', listen: [{ uri: expect.stringMatching(/:61616/) }] });
  });
});

describe('activemq.xml', () => {
  it('gives one notice of all that does not apply', async () => {
    const { config, notice } = await load(`<beans>
      <broker useJmx="true">
        <managementContext><managementContext createConnector="false"/></managementContext>
        <plugins><loggingBrokerPlugin logAll="true"/></plugins>
        <systemUsage><systemUsage><memoryUsage><memoryUsage percentOfJvmHeap="70"/></memoryUsage></systemUsage></systemUsage>
        <transportConnectors>
          <transportConnector uri="stomp+ssl://127.0.0.1:61612"/>
          <transportConnector uri="nio://127.0.0.1:61616">stray</transportConnector>
        </transportConnectors>
      </broker>
      <import resource="jetty.xml"/>
    </beans>`);
    expect(config.listen).toMatchObject([{ uri: 'nio://127.0.0.1:61616' }]);
    expect(notice.split('this broker: ')[1].split('; ')).toEqual([
      'useJmx of <broker> (line 2)',
      '<managementContext> (line 3)',
      '<loggingBrokerPlugin> (line 4)',
      'percentOfJvmHeap of <memoryUsage> (line 5)',
      'the stomp+ssl connector (line 7)',
      'the text of <transportConnector> (line 8)',
      '<import> jetty.xml (line 11)',
    ]);
  });

  it("has ActiveMQ's defaults", async () => {
    const { config, notice } = await load(broker(''));
    expect(config).toMatchObject({
      listen: [],
      schedulerSupport: false,
      dataDir: resolve('activemq-data/localhost/KahaDB'),
      virtualTopics: [{ name: 'VirtualTopic.>', prefix: 'Consumer.*.' }],
    });
    expect(notice).toBeUndefined();
  });

  it.each([
    [broker('', 'persistent="false"'), { dataDir: undefined }],
    [broker(within('persistenceAdapter', '<memoryPersistenceAdapter/>')), { dataDir: undefined }],
    [broker('', 'useVirtualTopics="false"'), { virtualTopics: [] }],
    [broker(policy('<policyEntry tempQueue="true"/>')), { policies: [{ destinations: ['temp-queue://>'] }] }],
    [
      broker(policy(`<policyEntry queue="a">${within('deadLetterStrategy', '<discarding/>')}</policyEntry>`)),
      { policies: [{ deadLetter: { strategy: 'discard' } }] },
    ],
    [
      broker(
        policy(`<policyEntry queue="a">
          ${within('deadLetterStrategy/sharedDeadLetterStrategy/deadLetterQueue', '<queue physicalName="dead"/>')}
        </policyEntry>`),
      ),
      { policies: [{ deadLetter: { strategy: 'shared', queue: 'dead' } }] },
    ],
  ])('reads %s', async (xml, expected) => {
    const { config, notice } = await load(xml);
    expect({ dataDir: undefined, ...config }).toMatchObject(expected);
    expect(notice).toBeUndefined();
  });

  it('uses the trust store only where certificates are checked', async () => {
    const stores = '<sslContext keyStore="file:/k.p12" keyStorePassword="p" trustStore="file:/t.pem"/>';
    const withListener = (uri) => load(broker(within('sslContext', stores) + listener(uri)));
    const mutual = await withListener('ssl://127.0.0.1:0?transport.needClientAuth=true');
    expect(mutual.config.tls).toEqual({ pfxFile: '/k.p12', passphrase: 'p', caFile: '/t.pem' });
    const plain = await withListener('ssl://127.0.0.1:0');
    expect([plain.config.tls.caFile, plain.notice]).toEqual([undefined, expect.stringContaining('trustStore')]);
  });

  it.each([
    ['JAAS', broker(within('plugins', '<jaasAuthenticationPlugin configuration="activemq"/>'))],
    ["a plugin of the user's own", broker(within('plugins', '<bean class="com.example.Gate"/>'))],
    ['plugins by reference', broker('', 'plugins="#list"')],
    ['a misplaced plugin', broker('<simpleAuthenticationPlugin/>')],
    ['a plugin in a misspelt list', broker(within('plugns', '<simpleAuthenticationPlugin/>'))],
    ['plugins as a Spring property', broker('<property name="plugins"><ref bean="gate"/></property>')],
    ['an LDAP map', broker(within('plugins/authorizationPlugin/map', '<cachedLDAPAuthorizationMap/>'))],
    ['a misspelt right', broker(right('<authorizationEntry queue=">" raed="a"/>'))],
    ['a policy for single messages', broker(within('messageAuthorizationPolicy', '<bean class="a.B"/>'))],
    ['a revocation list', broker(within('sslContext', '<sslContext keyStore="k" crlPath="list"/>'))],
    [
      'a misspelt exclusion from a bridge',
      broker(
        within(
          'networkConnectors',
          '<networkConnector uri="static:(tcp://localhost:1)"><excludeDestinations/></networkConnector>',
        ),
      ),
    ],
  ])('stops at %s', async (_, xml) => {
    await expect(load(xml)).rejects.toEqual(invalid(/line 1: .* could leave the broker less secure/));
  });

  it.each([
    ['<beans/>', /holds no <broker>/],
    ['<beans><broker/>\n<broker/></beans>', /line 2: <broker>: it may appear only once/],
    [broker(policy('\n<policyEntry queue="a" memoryLimit="lots"/>')), /line 2: .*memoryLimit="lots": expected a size/],
    [broker(policy('<policyEntry queue="a" topic="b"/>')), /either a queue or a topic/],
    [broker(within('transportConnectors', '<transportConnector url="tcp://127.0.0.1:0"/>')), /uri is missing/],
  ])('refuses %s', async (xml, message) => {
    await expect(load(xml)).rejects.toEqual(invalid(message));
  });
});
