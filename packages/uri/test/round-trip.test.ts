import { formatUri, parseUri } from '@steadywire/uri';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LEVELS } from '../src/options/levels.ts';

const text = fc.string({
  unit: fc.oneof(
    fc.constantFrom(...'%&=,()?@:/\\+"\' {$}\n'),
    fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }),
  ),
  minLength: 1,
});
const host = fc.oneof(fc.constantFrom('a', 'mq-1.example', 'my_broker'), fc.ipV4(), fc.ipV6());
const port = fc.integer({ min: 1, max: 65_535 });
const SAMPLES = ['true', 'false', '-1', '0', '7', '1.5', '2147483647', 'TLSv1.2,TLSv1.3', 'tcp://a:1,ssl://[::1]:2'];

/** Any choice of a level's options, each with a value of its type. */
function optionsOf(level, { prefix = '', except = /^$/ } = {}) {
  const entries = Object.entries(LEVELS[level].table).filter(([name]) => !except.test(name));
  const values = entries.map(([name, { type }]) => {
    const samples = fc.constantFrom(...SAMPLES.map(type.read).filter((value) => value !== undefined));
    return [prefix + name, type.expects.startsWith('text') ? text : samples];
  });
  return fc.record(Object.fromEntries(values), { requiredKeys: [] });
}

const merged = (...parts) => fc.tuple(...parts).map((objects) => Object.assign({}, ...objects));
const node = (kind, scheme, fields) =>
  fc.record({ kind: fc.constant(kind), scheme: fc.constantFrom(...scheme.split(' ')), ...fields });
const local = fc.oneof(fc.constant({}), fc.record({ localAddress: host, localPort: port }));
const listener = node('listener', 'ssl', { host, port, options: optionsOf('listener') });

const broker = fc.oneof(
  merged(node('socket', 'ssl nio+ssl auto+ssl', { host, port, options: optionsOf('socket') }), local),
  node('socket', 'tcp nio auto', { host, port, options: optionsOf('socket', { except: /verifyHostName|^socket\./ }) }),
  node('vm', 'vm', { name: text, listeners: fc.array(listener, { maxLength: 2 }), options: optionsOf('vm') }),
  node('peer', 'peer', { group: text, name: text, options: optionsOf('peer') }),
);
const agent = fc.oneof(
  node('multicast', 'multicast', {
    host: fc.constantFrom('default', '239.1.2.3'),
    port,
    options: optionsOf('multicast'),
  }),
  node('dns', 'dns', { host: fc.constant('mq.internal'), port, options: optionsOf('dns') }),
  node('custom', 'hub', { target: fc.constant('a/b'), options: fc.record({ zone: text }) }),
);

function tree(depth) {
  if (depth === 0) return broker;
  const members = fc.array(fc.oneof(agent, tree(depth - 1)), { minLength: 1, maxLength: 2 });
  const nested = optionsOf('socket', { prefix: 'nested.' });
  return fc.oneof(
    broker,
    node('failover', 'failover static masterslave discovery', {
      members,
      options: merged(optionsOf('failover'), nested),
    }),
    node('fanout', 'fanout', { members, options: optionsOf('fanout', { except: /minAckCount/ }) }),
  );
}

test('parseUri(formatUri(tree)) gives the tree back', () => {
  fc.assert(
    fc.property(tree(3), optionsOf('client'), (root, client) => {
      const whole = { ...root, options: { ...root.options, ...client } };
      expect(parseUri(formatUri(whole), { customSchemes: ['hub'] })).toEqual(whole);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('any text is refused with INVALID_URI, or gives a tree that survives formatting', () => {
  const words =
    'failover: fanout: vm: broker: peer:// tcp:// tcp://a:1 tcp://a:1 ( ) , ? & = / @ : % a timeout=1 jms.clientID=';
  const soup = fc.array(fc.constantFrom(...words.split(' '), ' '), { maxLength: 8 }).map((parts) => parts.join(''));
  fc.assert(
    fc.property(fc.constantFrom('', 'failover:', 'vm:', 'peer://', 'tcp://a:1?'), soup, (start, rest) => {
      let parsed = {};
      try {
        parsed = parseUri(start + rest);
      } catch (error) {
        return error.code === 'INVALID_URI';
      }
      expect(parseUri(formatUri(parsed))).toEqual(parsed);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
