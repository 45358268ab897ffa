import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as wire from '../src/index.ts';
import { frame, SEEDED } from './arbitraries.ts';

const protocolError = expect.objectContaining({ code: 'PROTOCOL_ERROR' });

function decodeChunks(chunks, maxFrameSize = 1 << 20) {
  const frames = [];
  const decoder = new wire.FrameDecoder(maxFrameSize, (decoded) => frames.push(decoded));
  for (const chunk of chunks) decoder.push(chunk);
  return { frames, decoder };
}

function textMessage(init = {}) {
  const producerId = wire.ProducerId.create({ connectionId: 'ID:c', sessionId: 1, value: 1 });
  const messageId = wire.MessageId.create({ producerId, producerSequenceId: 1 });
  const destination = { kind: 'queue', name: 'q' };
  return wire.Message.create('text', { producerId, messageId, destination, content: wire.encodeText('hi'), ...init });
}

describe('frames', () => {
  it('round-trip, however the bytes are split', () => {
    const property = fc.property(fc.array(frame, { maxLength: 5 }), fc.array(fc.nat()), (frames, cuts) => {
      const writer = new wire.Writer(8);
      const sent = [...frames, ...frames.flatMap((each) => [each, each, each])];
      for (const each of sent) wire.writeFrame(writer, each);
      const ends = [...cuts.map((cut) => cut % (writer.position + 1)), writer.position].sort((a, b) => a - b);
      const chunks = ends.map((end, index) => writer.written.subarray(ends[index - 1] ?? 0, end));
      const decoded = decodeChunks(chunks);
      expect(decoded.frames).toEqual(sent);
      expect(decoded.decoder.isMidFrame).toBe(false);
    });
    fc.assert(property, SEEDED);
  });

  it.each([40_000, 17 << 20])('of %i bytes come out whole when read into the gap, or beside it', (size) => {
    const sent = textMessage({ content: Buffer.alloc(size, 'abcdefg') });
    const bytes = wire.encodeFrame(sent);
    const reads = fc.array(fc.tuple(fc.integer({ min: size / 64, max: size / 4 }), fc.boolean()), { minLength: 1 });
    const property = fc.property(reads, (steps) => {
      const { frames, decoder } = decodeChunks([bytes.subarray(0, 4)], 1 << 25);
      expect(decoder.gap).toHaveLength(Math.min(bytes.length, 16 << 20) - 4);
      for (let [at, step] = [4, 0]; at < bytes.length; step++) {
        const [length, usesGap] = steps[step % steps.length];
        const room = (usesGap && decoder.gap) || Buffer.alloc(length);
        const read = bytes.copy(room, 0, at, at + length);
        decoder.push(room.subarray(0, read));
        at += read;
      }
      expect(frames.map(({ content }) => content.equals(sent.content))).toEqual([true]);
      expect(decoder.gap).toBeUndefined();
    });
    fc.assert(property, { ...SEEDED, numRuns: 5 });
  });

  it('can arrive a byte at a time, and are incomplete until the last', () => {
    const bytes = [...wire.encodeFrame(textMessage())].map((byte) => Buffer.of(byte));
    expect(decodeChunks(bytes).frames).toEqual([textMessage()]);
    for (let length = 1; length < bytes.length; length++) {
      expect(decodeChunks(bytes.slice(0, length))).toMatchObject({ frames: [], decoder: { isMidFrame: true } });
    }
  });

  it('when damaged, either decode or fail with a protocol error', () => {
    const property = fc.property(frame, fc.nat(), fc.integer({ min: 1, max: 255 }), (sent, at, flip) => {
      const bytes = wire.encodeFrame(sent);
      bytes[at % bytes.length] ^= flip;
      try {
        decodeChunks([bytes]);
      } catch (error) {
        expect(error).toEqual(protocolError);
      }
    });
    fc.assert(property, { ...SEEDED, numRuns: 2000 });
  });

  it.each([
    ['an absurd size', '7fffffff', /limit is 1048576/],
    ['a negative size', 'ffffffff', /frame of -1 bytes/],
    ['an unknown type', '00000001ee', /unexpected type 238/],
    ['a frame that ends inside a field', '000000030a0000', /4 bytes where 2 are left/],
    ['bytes after the last field', '000000070a0000000000ff', /left over/],
    ['an inner length beyond the frame', '00000012014163746976654d510000000c017fffffff', /2147483647 bytes where 0/],
    ['a nested object of the wrong type', '000000080400000000000164', /unexpected type 100/],
    ['a missing id', '0000000704000000000000', /required field is null/],
  ])('refuses %s', (_, hex, reason) => {
    expect(() => decodeChunks([Buffer.from(hex, 'hex')])).toThrow(reason);
  });

  it('refuses commands nested without end', () => {
    let message = textMessage();
    for (let depth = 0; depth < 40; depth++) message = textMessage({ dataStructure: message });
    expect(() => wire.decodeFrame(wire.encodeFrame(message))).toThrow(/nested more than 32/);
  });

  it('skips null commands', () => {
    expect(decodeChunks([Buffer.from('0000000100', 'hex'), wire.encodeFrame(textMessage())]).frames).toHaveLength(1);
  });

  it('leaves nothing behind of a frame that is too large', () => {
    const writer = new wire.Writer();
    expect(() => wire.writeFrame(writer, textMessage(), 50)).toThrow(
      expect.objectContaining({ code: 'MESSAGE_TOO_LARGE' }),
    );
    expect(writer.position).toBe(0);
  });

  it('gathers large bodies without copying them, and takes back those of a refused frame', () => {
    const content = Buffer.alloc(100_000, 7);
    const [large, writer] = [textMessage({ content }), new wire.GatherWriter()];
    wire.writeFrame(writer, large);
    expect(() => wire.writeFrame(writer, large, content.length)).toThrow(/allows 100000/);
    for (const each of [textMessage(), large]) wire.writeFrame(writer, each);
    expect(writer.pieces().filter((piece) => piece === content)).toHaveLength(2);
    expect(decodeChunks(writer.pieces()).frames).toEqual([large, textMessage(), large]);
  });

  it('keeps an expiration of Long.MAX_VALUE', () => {
    const bytes = wire.encodeFrame(textMessage({ expiration: 2 ** 63 }));
    expect(bytes.includes(Buffer.from('7fffffffffffffff', 'hex'))).toBe(true);
    expect(wire.encodeFrame(wire.decodeFrame(bytes))).toEqual(bytes);
  });
});
