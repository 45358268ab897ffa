import { once } from 'node:events';
import { createServer } from 'node:net';
import { encodeFrame, FrameDecoder, Message, MessageId, ProducerId } from '@steadywire/openwire';
import { expect, it, onTestFinished, vi } from 'vitest';
import { connectFrameSocket } from '../src/link/frame-socket.ts';

function frameOf(content) {
  const producerId = ProducerId.create({ connectionId: 'ID:c', sessionId: 1, value: 1 });
  const messageId = MessageId.create({ producerId, producerSequenceId: 1 });
  return encodeFrame(
    Message.create('bytes', { producerId, messageId, destination: { kind: 'queue', name: 'q' }, content }),
  );
}

/** A socket that decodes what `peer` writes, as a link does. */
async function connected() {
  const server = createServer({ noDelay: true }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const socket = connectFrameSocket({ host: '127.0.0.1', port: server.address().port });
  const [peer] = await once(server, 'connection');
  onTestFinished(() => {
    for (const each of [socket, peer]) each.destroy();
    server.close();
  });
  const [bodies, chunks] = [[], []];
  const decoder = new FrameDecoder(1 << 24, ({ content }) => bodies.push(content));
  socket.findGap = () => decoder.gap;
  socket.on('data', (chunk) => {
    chunks.push(chunk);
    decoder.push(chunk);
  });
  return { socket, peer, bodies, chunks };
}

const sameAs = (sent) => (body, index) => body.equals(sent[index]);

it('keeps small and large frames whole, and reads the large ones in place', async () => {
  const { socket, peer, bodies, chunks } = await connected();
  const sizes = [1, 1e6, 65_536, 65_536, 900, ...Array(200).fill(1000), 33_000, 20_000, 3e6, 5];
  const sent = sizes.map((size, index) => Buffer.alloc(size, `body ${index};`));
  peer.end(Buffer.concat(sent.map(frameOf)));
  await once(socket, 'end');

  expect(bodies.map(sameAs(sent))).toEqual(sizes.map(() => true));
  const inPlace = chunks.filter(({ buffer }) => buffer === bodies[1].buffer);
  expect(Buffer.concat(inPlace).length).toBeGreaterThan(1e6 - 65_536);
});

it('does not write over bytes that wait in the stream', async () => {
  const { socket, peer, bodies } = await connected();
  const sent = [Buffer.alloc(100_000, 'abcdefg')];
  const frame = frameOf(sent[0]);
  peer.write(frame.subarray(0, 100));
  await once(socket, 'data');
  socket.pause().read(0);
  peer.write(frame.subarray(100, 200));
  await vi.waitUntil(() => socket.readableLength === 100, 30_000);

  peer.end(frame.subarray(200));
  await once(socket.resume(), 'end');
  expect(bodies.map(sameAs(sent))).toEqual([true]);
});
