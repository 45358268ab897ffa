import {
  endpoints,
  formatUri,
  parseLearnedAddress,
  parseListenUri,
  parseMulticastUri,
  parseUri,
} from '@steadywire/uri';
import { describe, expect, test } from 'vitest';
import { refusal } from './refusal.ts';

const socket = (host, port, options = {}) => ({ kind: 'socket', scheme: 'tcp', host, port, options });

describe('the tree', () => {
  test('keeps composites as written, with typed options on their own nodes', () => {
    expect(parseUri('discovery:(static:(tcp://a:1?keepAlive=false,tcp://[::1]:2)?timeout=5)?backup=true')).toEqual({
      kind: 'failover',
      scheme: 'discovery',
      options: { backup: true },
      members: [
        {
          kind: 'failover',
          scheme: 'static',
          options: { timeout: 5 },
          members: [socket('a', 1, { keepAlive: false }), socket('::1', 2)],
        },
      ],
    });
  });

  test.each([
    ['tcp://a:1/10.0.0.7:0', { host: 'a', port: 1, localAddress: '10.0.0.7', localPort: 0 }],
    ['auto+nio+ssl://my_broker.:1', { kind: 'socket', scheme: 'auto+nio+ssl', host: 'my_broker.' }],
    ['vm://', { kind: 'vm', name: 'localhost', listeners: [] }],
    ['vm:orders', { name: 'orders' }],
    ['vm://orders:0', { name: 'orders' }],
    ['vm:broker:(tcp://a:0)?brokerName=orders', { name: 'orders', listeners: [{ host: 'a', port: 0 }] }],
    [
      'vm:(broker:(tcp://a:0)/orders?persistent=true)?create=false',
      { name: 'orders', options: { 'broker.persistent': true, create: false } },
    ],
    ['peer://shop/till?network=true', { kind: 'peer', group: 'shop', name: 'till', options: { network: true } }],
    [
      'discovery:dns://mq.internal:1?ssl=true',
      { members: [{ kind: 'dns', host: 'mq.internal', port: 1, options: { ssl: true } }] },
    ],
    ['fanout:(dns+srv://_mq._tcp.internal)', { members: [{ scheme: 'dns+srv', host: '_mq._tcp.internal' }] }],
    ['failover:?updateURIsURL=C:\\mq\\list.txt', { members: [], options: { updateURIsURL: 'C:\\mq\\list.txt' } }],
  ])('%s', (text, tree) => {
    expect(parseUri(text)).toMatchObject(tree);
  });

  test('lists its leaves in order', () => {
    const tree = parseUri('fanout:(failover:(ssl://u:p@[::1]:1?trace=true,vm://x),multicast://default,peer://g/n)');
    expect(endpoints(tree)).toEqual(['ssl://[::1]:1', 'vm://x', 'multicast://default', 'peer://g']);
  });

  test('has a custom node only for a scheme that was asked for', () => {
    const text = 'discovery:(Registry://hub/mq?zone=eu%201&jms.clientID=me)';
    expect(parseUri(text, { customSchemes: ['registry'] })).toMatchObject({
      options: { 'jms.clientID': 'me' },
      members: [{ kind: 'custom', scheme: 'registry', target: 'hub/mq', options: { zone: 'eu 1' } }],
    });
    expect(refusal(text).message).toContain('unknown scheme "registry"');
  });
});

describe('a pasted string reads as the clean one', () => {
  const clean = parseUri('failover:(tcp://a:1,tcp://b:2)?randomize=false&jms.clientID=me');
  test.each([
    '\ufeff "failover:(tcp://a:1,tcp://b:2)?randomize=false&jms.clientID=me"\r\n',
    '“failover://(tcp://a:1/,,tcp://b:2,)/?randomize=false&&jms.clientID=me&”',
    'failover : (\r\n\ttcp://a:1 ,\n\ttcp://b:2\n) ? randomize = false\n & jms.clientID = me',
    'failover:(tcp://a:1,tcp://b:2)?randomize=false&amp;amp;jms.clientID=me',
    'failover\\:(tcp\\://a\\:1,\\\r\n   tcp\\://b\\:2)?randomize\\=false&jms.clientID\\=me',
    'failover:\\(tcp://a:1,tcp://b:2\\)\\?randomize=false\\&jms.clientID=me',
    'FAILOVER:(Tcp://a:1,TCP://b:2)?Randomize=FALSE&JMS.clientid=me',
    'activemq:failover:(tcp://a:1?connection.ClientId=me,tcp://b:2)?transport.randomize=false',
    'failover:tcp://a:1,tcp://b:2?randomize=false&cms.clientID=me',
    'failover:(tcp://a:1?jms.clientID=me,tcp://b:2?nms.clientID=me)?randomize=true&randomize=false',
  ])('%j', (text) => {
    expect(parseUri(text)).toEqual(clean);
  });
});

test.each([
  ['failover:tcp://a:1?timeout=5&keepAlive=false', 'failover:(tcp://a:1?keepAlive=false)?timeout=5'],
  ['static:failover:tcp://a:1?timeout=5', 'static:(failover:(tcp://a:1)?timeout=5)'],
  ['fanout:static:(tcp://a:1,tcp://b:2)?minAckCount=1', 'fanout:(static:(tcp://a:1,tcp://b:2))?minAckCount=1'],
  [
    'discovery:multicast://default?group=g&maxReconnectDelay=5',
    'discovery:(multicast://default?group=g)?maxReconnectDelay=5',
  ],
  ['failover:(tcp://me:p%40ss+1@a:1)', 'failover:(tcp://a:1)?jms.userName=me&jms.password=p%40ss%2B1'],
  ['failover:(tcp://a:1)?nested.jms.useCompression=true', 'failover:(tcp://a:1)?jms.useCompression=true'],
  ['failover:(tcp://a:1)?initialReconnectDelay=5&reconnectDelay=9', 'failover:(tcp://a:1)?initialReconnectDelay=5'],
  ['failover:(tcp://a:1)?updateURISupported=false', 'failover:(tcp://a:1)?updateURIsSupported=false'],
  ['ssl://a:1?socket.verifyHostName=false&soConnectTimeout=5', 'ssl://a:1?verifyHostName=false&connectionTimeout=5'],
  ['tcp://a:1?wireFormat.maxInactivityDuration=-1', 'tcp://a:1?wireFormat.maxInactivityDuration=0'],
  ['tcp://a:1?wireFormat.maxFrameSize=9223372036854775807', 'tcp://a:1?wireFormat.maxFrameSize=9007199254740991'],
  ['tcp://a:1?jms.prefetchPolicy.all=50000', 'tcp://a:1?jms.prefetchPolicy.all=32767'],
])('%s means %s', (text, canonical) => {
  expect(formatUri(parseUri(text))).toBe(canonical);
});

describe('commas in a value', () => {
  test('stay in the list that a member holds', () => {
    const { members } = parseUri('failover:(ssl://a:1?socket.enabledProtocols=TLSv1.2,tlsv1.3&trace=true,tcp://b:2)');
    expect(members.map(({ options }) => options)).toEqual([
      { 'socket.enabledProtocols': ['TLSv1.2', 'TLSv1.3'], trace: true },
      {},
    ]);
  });

  test('end an inner priorityURIs at the first address that is not its own', () => {
    const { members } = parseUri('fanout:(failover:(tcp://a:1,tcp://b:2)?priorityURIs=TCP://a:1/,tcp://b:2,tcp://c:3)');
    expect(members).toMatchObject([{ options: { priorityURIs: ['tcp://a:1', 'tcp://b:2'] } }, { host: 'c' }]);
  });
});

test.each([
  ['', 'empty'],
  [undefined, 'set that variable'],
  [null, 'expected text'],
  ['broker:61616', 'has no scheme'],
  ['(ssl://a:1)', 'failover:(...)'],
  ['fanout(tcp://a:1)', 'write fanout:(...)'],
  ['failovr:(tcp://a:1)', 'did you mean failover?'],
  ['mqtt+ssl://a:1', 'OpenWire'],
  ['ssl:a:1', '"//" is missing'],
  ['tcp://:1', 'no host'],
  ['tcp://a', '"a" has no port'],
  ['tcp://a:0', 'from 1 to 65535'],
  ['tcp://a:65536', '"65536"'],
  ['tcp://10.1:1', '"10.1" is not a valid host'],
  ['tcp://::1:1', 'brackets'],
  ['tcp://a:1/orders', 'no path'],
  ['tcp://a:1&trace=true', 'follows ?'],
  ['tcp://a:1?jms.clientID=me,tcp://b:2', 'failover:(a,b)'],
  ['failover:(tcp://a:1;tcp://b:2)', '";"'],
  ['failover:(tcp://a:1\ntcp://b:2)', 'is a comma missing?'],
  ['failover:(tcp://a:1', 'never closed'],
  ['failover:(tcp://a:1)?timeout=1)', 'no opening'],
  ['failover:(tcp://a:1)timeout=1', 'follows a closing parenthesis'],
  ['failover:()', 'needs an address'],
  ['tcp://{{ host }}:1', 'placeholder "{{ host }}"'],
  ['tcp://a:$PORT', 'placeholder "$PORT"'],
  ['tcp://a:1?jms.clientID=#{pod}', 'placeholder "#{pod}"'],
  ['multicast://default', 'discovery:(multicast://'],
  ['discovery:(multicast://shop)', 'group=NAME'],
  ['discovery:(dns+srv://a:1)', 'no port'],
  ['vm:(tcp://a:1)', 'vm:(broker:('],
  ['vm://a?brokerConfig=properties:mq.properties', 'xbean:activemq.xml'],
  ['fanout:(static:(tcp://a:1,tcp://b:2))?minAckCount=3', 'minAckCount=3'],
  ['failover:(tcp://a:1)?randomise=false', 'did you mean randomize?'],
  ['failover:(tcp://a:1)?nested.keepAliv=false', 'did you mean nested.keepAlive?'],
  ['failover:(tcp://a:1)?keepAlive=false', 'write nested.keepAlive'],
  ['failover:(tcp://a:1?timeout=1)', 'belongs on failover:(...)'],
  ['tcp://a:1?maxFrameSize=1', 'did you mean wireFormat.maxFrameSize?'],
  ['tcp://a:1?__proto__=1', 'unknown option "__proto__"'],
  ['tcp://a:1?verifyHostName=true', 'needs TLS'],
  ['ssl://a:1?socket.enabledProtocols=TLSv9', '"TLSv9"'],
  ['tcp://a:1?keepAlive', 'has no value'],
  ['tcp://a:1?keepAlive=yes', 'true or false'],
  ['tcp://a:1?daemon=yes', 'true or false'],
  ['tcp://a:1?soTimeout=', 'milliseconds'],
  ['tcp://a:1?soTimeout=2147483648', '2147483647'],
  ['tcp://a:1?jms.clientID=me;jms.sendTimeout=5', 'joined by &'],
  ['tcp://a:1?jms.clientID=100%', '%25'],
  ['failover:(tcp://a:1)?updateURIsURL=ftp://a/list', 'file path'],
  ['failover:(tcp://a:1)?priorityURIs=a', 'tcp://host:61616'],
  ['failover:(tcp://a:1?jms.clientID=x)?jms.clientID=y', 'jms.clientID is given conflicting values'],
  ['tcp://a\u001b[2J:1', '\\u001b'],
])('%j is refused: %s', (text, words) => {
  expect(refusal(text).message).toContain(words);
});

test('length and nesting have limits', () => {
  const nested = (depth) => `${'failover:('.repeat(depth)}tcp://a:1${')'.repeat(depth)}`;
  expect(endpoints(parseUri(nested(8)))).toEqual(['tcp://a:1']);
  expect(refusal(nested(9)).message).toContain('limit of 8');
  expect(refusal(`${'static:'.repeat(2000)}tcp://a:1`).message).toContain('limit of 8');
  expect(parseUri('tcp://a:1?jms.clientID='.padEnd(16_384, 'x')).kind).toBe('socket');
  expect(refusal('tcp://a:1?jms.clientID='.padEnd(16_385, 'x')).message).toContain('limit of 16384');
});

describe('an address from the network', () => {
  const learn = (text) => parseLearnedAddress(text, { requireTls: true });

  test('keeps only scheme, host and port', () => {
    expect(learn('ssl://u:p@a:1/b:2?verifyHostName=false&needClientAuth=true')).toEqual({
      ...socket('a', 1),
      scheme: 'ssl',
    });
    expect(parseLearnedAddress('tcp://a:1', { requireTls: false })).toEqual(socket('a', 1));
  });

  test.each(['vm://a', 'peer://g', 'failover:(ssl://a:1)', 'file:///list', 'tcp://a:1', 'auto+nio://a:1'])(
    'cannot be %s',
    (text) => {
      expect(refusal(text, learn).message).toContain('from the network');
    },
  );
});

describe("a broker's own addresses", () => {
  test('a listener reads as in activemq.xml', () => {
    expect(
      parseListenUri(
        'nio+ssl://0.0.0.0:0?maximumConnections=9&amp;transport.needClientAuth=true&transport.enabledProtocols=TLSv1.3',
      ),
    ).toEqual({
      kind: 'listener',
      scheme: 'nio+ssl',
      host: '0.0.0.0',
      port: 0,
      options: { maximumConnections: 9, needClientAuth: true, 'transport.enabledProtocols': ['TLSv1.3'] },
    });
  });

  test.each([
    ['stomp://a:1', '"stomp"'],
    ['tcp://a:1?needClientAuth=true', 'needs TLS'],
    ['tcp://a:1?jms.clientID=me', "belongs on a client's string"],
    ['tcp://u:p@a:1', 'no user'],
  ])('a listener cannot be %s', (text, words) => {
    expect(refusal(text, parseListenUri).message).toContain(words);
  });

  test('announcements go to a multicast address', () => {
    expect(parseMulticastUri('multicast://239.1.2.3:7?group=g')).toMatchObject({
      host: '239.1.2.3',
      port: 7,
      options: { group: 'g' },
    });
    expect(refusal('tcp://a:1', parseMulticastUri).message).toContain('expected multicast://');
  });
});
