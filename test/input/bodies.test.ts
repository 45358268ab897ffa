import { Readable } from 'node:stream';
import fc from 'fast-check';
import { connect, java } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { Child, failureOf, owned, runBin, shared, uniqueName } from '../support/vitest.ts';

const broker = shared(() => startBroker());
const mq = shared(() => connect(broker.uri));

async function delivered(body) {
  const queue = uniqueName('input');
  await mq.send(queue, body);
  return mq.receive(queue);
}

const refusal = (code, words) => expect.objectContaining({ code, message: expect.stringContaining(words) });

describe('bytes read as text', () => {
  it.each([
    ['latin1', Buffer.from('"Müller"', 'latin1'), '"Müller"'],
    ['windows-1252', Buffer.from([0x80, 0x35]), '€5'],
    ['utf16le', Buffer.from('\ufeffMüller', 'utf16le'), 'Müller'],
    ['shift_jis', Buffer.from([0x93, 0xfa, 0x96, 0x7b]), '日本'],
  ])('are refused in %s, unless that is named', async (encoding, bytes, text) => {
    const message = await delivered(bytes);
    expect(() => message.text()).toThrow(refusal('INVALID_BODY', "text('latin1')"));
    expect(() => message.json()).toThrow(refusal('INVALID_BODY', 'not UTF-8'));
    expect(message.text(encoding)).toBe(text);
  });

  it('are refused when cut within a character, and keep a U+FFFD that was sent', async () => {
    const cut = await delivered(Buffer.from('é').subarray(0, 1));
    expect(() => cut.text()).toThrow(refusal('INVALID_BODY', 'not UTF-8'));
    expect(() => cut.text('klingon')).toThrow(refusal('INVALID_ARGUMENT', 'klingon'));
    expect((await delivered(Buffer.from('\ufffd'))).text()).toBe('\ufffd');
  });
});

describe('a JSON body', () => {
  it.each([
    ['Set at "tags"', { tags: new Set(['a']) }],
    ['Map at "lines.1.prices"', { lines: [{}, { prices: new Map([['a', 1]]) }] }],
    ['NaN at "total"', { total: Number.NaN }],
    ['Infinity at "0"', [Number.POSITIVE_INFINITY]],
    ['Promise at "user"', { user: Promise.resolve() }],
    ['Error at "cause"', { cause: new Error('lost') }],
    ['RegExp at "pattern"', { pattern: /a/ }],
    ['Uint8Array at "file"', { file: new Uint8Array(1) }],
    ['Readable at "file"', { file: Readable.from([]) }],
    ['invalid Date at "due"', { due: new Date('soon') }],
    ['JavaValue at "id"', { id: java.int(7) }],
  ])('is refused for the %s', async (words, body) => {
    expect(await failureOf(mq.send('refused', body))).toMatchObject({
      outcome: 'not-sent',
      message: expect.stringContaining(words),
    });
  });

  it('may hold dates, instances, undefined and whatever has toJSON', async () => {
    const line = new (class Line {
      sku = 7;
    })();
    const tags = Object.assign(new Set(['a']), { toJSON: () => ['a'] });
    const message = await delivered({ at: new Date(0), line, note: undefined, tags });
    expect(message.text()).toBe('{"at":"1970-01-01T00:00:00.000Z","line":{"sku":7},"tags":["a"]}');
  });

  it.each([
    ['{"id":9007199254740993}', { id: 9007199254740993n }],
    ['[-9223372036854775808, 9007199254740991]', [-9223372036854775808n, 9007199254740991]],
    ['9007199254740993', 9007199254740993n],
    [
      '{"a\\"9007199254740993":"9007199254740993\\\\","b":9007199254740993}',
      { 'a"9007199254740993': '9007199254740993\\', b: 9007199254740993n },
    ],
    ['[0.12345678901234567, 1e300, 12345678901234567.5]', [0.12345678901234566, 1e300, 12345678901234568]],
  ])('%s is read with no integer rounded', async (text, value) => {
    expect((await delivered(text)).json()).toEqual(value);
  });

  it('keeps any long exact, among any other JSON', async () => {
    const long = fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n });
    const holds = fc.asyncProperty(fc.string(), long, async (text, id) => {
      const message = await delivered(`[${JSON.stringify({ [text]: text + id })},${id}]`);
      expect(message.json()).toEqual([{ [text]: text + id }, id]);
    });
    await fc.assert(holds, { seed: 1, numRuns: 50 });
  });
});

describe('a destination', () => {
  it.each([
    'topic:prices',
    'Queue:orders',
    'topic//prices',
    'temp-queue:a',
    'jms:topic:prices',
    'a,topic:b',
    'topic :a',
  ])('%s is refused with a hint', async (destination) => {
    expect(await failureOf(mq.send(destination, 'x'))).toEqual(refusal('INVALID_DESTINATION', 'topic://'));
  });

  it.each([
    ['queue://topic:prices', 'queue://topic:prices'],
    ['topics:prices', 'queue://topics:prices'],
    ['queue/orders', 'queue://queue/orders'],
  ])('%s names a queue', async (destination, meaning) => {
    await mq.send(destination, 'x');
    expect((await mq.receive(destination)).destination).toBe(meaning);
  });
});

describe('mq-send', () => {
  it('passes the numbers of a JSON body as written', async () => {
    const queue = uniqueName('input');
    const bodies = [
      '{"price":19.90,"amount":12345678901234.567891}',
      '[9007199254740993,-0,1E5,{"body":" a,\\"}"}]',
      '1.0',
    ];
    const input = `{"body":${bodies[0]}}\n{ "properties": {"body":1}, "body" : ${bodies[1]} , "type":"body"}\n{"body":1.0}`;
    expect(await owned(runBin('mq-send', ['-u', broker.uri, '--json', queue], { input })).exited).toMatchObject({
      code: 0,
    });
    for (const body of bodies) expect((await mq.receive(queue)).text()).toBe(body);
  });

  it.each([`$'M\\xfcller'`, `body --type $'M\\xfcller'`])('refuses the Latin-1 in the arguments %s', async (words) => {
    const script = `"${process.execPath}" dist/cjs/mq-send.cjs -u ${broker.uri} latin ${words}`;
    const exit = await owned(new Child('bash', ['-c', script])).exited;
    expect(exit).toMatchObject({ code: 2, stderr: expect.stringContaining('not UTF-8') });
  });
});
