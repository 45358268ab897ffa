import { Readable } from 'node:stream';
import { runInNewContext } from 'node:vm';
import { decodeText, java } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { checkOptions } from '../src/checks.ts';
import { checkConnectOptions } from '../src/connect-options.ts';
import { checkConsumeOptions } from '../src/consuming/consume-options.ts';
import { parseDestination } from '../src/destination.ts';
import { encodeBody } from '../src/producing/body.ts';
import { envelope } from '../src/producing/envelope.ts';
import { SEND_RULES } from '../src/producing/send-options.ts';
import { selector } from '../src/selector.ts';

const refusal = (code) => expect.objectContaining({ code });

describe('a destination', () => {
  it.each([
    [' orders\n', 'queue://orders'],
    ['/queue/orders', 'queue://orders'],
    ['/topic/a.b', 'topic://a.b'],
    ['TOPIC://a, b ,queue://c', 'topic://a,b,queue://c'],
    ['temp-queue://ID:x:1', 'temp-queue://ID:x:1'],
  ])('%j is %s', (text, key) => expect(parseDestination(text).key).toBe(key));

  it('carries options, also as XML spells them', () => {
    const { options } = parseDestination('q?consumer.exclusive=TRUE&amp;consumer.prefetchSize=0');
    expect(options).toEqual({ exclusive: true, prefetch: 0 });
  });

  it.each(['', 'topic://', 'a,,b', 'topic:/a', 'tpoic://a', 'q?consumer.exclusiv=true', 'q?consumer.priority=x', 7])(
    '%j is refused',
    (text) => expect(() => parseDestination(text)).toThrow(refusal('INVALID_DESTINATION')),
  );
});

describe('a body', () => {
  class Order {
    sku = 7;
  }

  it.each([[null], [0], [false], [[1]], [new Order()], [Object.create(null)], [new Date(0)]])(
    '%o goes as JSON',
    (body) => {
      expect(decodeText(encodeBody(body).content)).toBe(JSON.stringify(body));
    },
  );

  it.each(
    [
      undefined,
      Number.NaN,
      1n,
      () => {},
      new Set([1]),
      Promise.resolve(),
      new Error('e'),
      new ArrayBuffer(1),
      new Int16Array(1),
      new Blob(['a']),
      Readable.from(['a']),
      [1].values(),
      java.int(1),
      envelope('a', {}),
    ].map((body) => [body]),
  )('is refused if JSON would lose it (%#)', (body) => {
    expect(() => encodeBody(body)).toThrow(refusal('INVALID_ARGUMENT'));
  });

  it("keeps its type when it comes from another realm, as under a test runner's sandbox", () => {
    const bodies = runInNewContext('[Uint8Array.of(1), new Map(), { a: 1 }]');
    expect(Array.from(bodies, (body) => encodeBody(body).bodyType)).toEqual(['bytes', 'map', 'text']);
  });

  it('is safe from later changes to its buffer', () => {
    const buffer = Uint8Array.of(1);
    const { content } = encodeBody(buffer);
    buffer[0] = 2;
    expect([...content]).toEqual([1]);
  });
});

describe('options', () => {
  it.each([{ priorty: 1 }, { priority: 10 }, { ttl: -1 }, { timeout: Number.NaN }, { properties: new Map() }])(
    '%o is refused by name',
    (options) => expect(() => checkOptions(options, SEND_RULES)).toThrow(`"${Object.keys(options)[0]}"`),
  );
});

describe('options that zod checks', () => {
  it.each([
    [{ concurency: 2 }, /^Unknown option "concurency". The options here are .*concurrency/],
    [{ concurrency: 0 }, 'Option "concurrency" must be an integer from 1 to 2147483647'],
    [{ prefetch: 1.5 }, 'Option "prefetch" must be an integer from 0 to 2147483647'],
    [{ prefetch: 2 ** 60 }, 'Option "prefetch" must be an integer from 0 to 2147483647'],
    [{ durable: '' }, 'Option "durable" must be a subscription name'],
    [{ ack: 'client' }, `Option "ack" must be 'auto' or 'manual' or 'transacted'`],
    [{ redelivery: null }, 'Option "redelivery" must be an object'],
    [{ timeout: Number.NaN }, 'Option "timeout" must be milliseconds'],
    [5000, 'Options must be an object'],
  ])('%o is refused', (options, message) => {
    expect(() => checkConsumeOptions(options)).toThrow(message);
    expect(() => checkConsumeOptions(options)).toThrow(refusal('INVALID_ARGUMENT'));
  });

  it('take an endless timeout, and pass over what is undefined', () => {
    expect(() => checkConsumeOptions({ timeout: Number.POSITIVE_INFINITY, unheardOf: undefined })).not.toThrow();
  });

  it.each([{ password: 1234 }, { logger: { info() {} } }, { plugins: { Upper: { open() {} } } }])(
    '%o is refused by name, without its value',
    (options) => expect(() => checkConnectOptions(options)).toThrow(RegExp(`^Option "${Object.keys(options)}" \\D+$`)),
  );
});

describe('the selector template', () => {
  it.each([
    ['a value inside quotes', () => selector`name = '${'x'}'`],
    ['an empty list', () => selector`name IN ${[]}`],
    ['undefined', () => selector`name = ${undefined}`],
    ['NaN', () => selector`size = ${Number.NaN}`],
    ['more than 64 bits', () => selector`size = ${2n ** 63n}`],
    ['a call with a finished string', () => selector("name = 'x'")],
  ])('refuses %s', (_, build) => expect(build).toThrow(refusal('INVALID_ARGUMENT')));
});
