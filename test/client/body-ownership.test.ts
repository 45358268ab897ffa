// A body is copied when `send` is called, and the memory of large copies is used again. No send may see another's bytes.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { startFaultProxy } from '@steadywire/testing';
import fc from 'fast-check';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { TransportFilter } from 'steadywire/transports';
import { describe, expect, it } from 'vitest';
import { numbers, owned, shared, until } from '../support/vitest.ts';
import { open } from './helpers.ts';

const SEEDED = { seed: 20_270_102, numRuns: 6, endOnFailure: true };
/** More than the kernel takes for a peer that does not read, so that the rest waits in the socket's own buffer. */
const HUGE = 12_000_000;

const isIntact = ({ correlationId, content }) => {
  const [size] = correlationId.split(' ');
  return content.equals(Buffer.alloc(Number(size), correlationId));
};

/** Sends bodies that spell out their own label, all from one buffer, which it may overwrite at once. */
function sender(mq) {
  const buffer = Buffer.alloc(HUGE);
  let count = 0;
  return ({ size, overwrites, ...options }) => {
    const correlationId = `${size} ${count++};`;
    const body = buffer.subarray(0, size).fill(correlationId);
    const sending = mq.send('topic://bodies', body, { persistent: false, correlationId, ...options });
    if (overwrites) body.fill(0);
    return sending.then(() => correlationId);
  };
}

/** A proxy that notes which messages pass it whole, and which damaged. */
async function watch(broker) {
  const proxy = await owned(startFaultProxy(broker.uri));
  const [intact, damaged] = [new Set(), []];
  proxy.onFrame(({ decode }) => {
    const frame = decode();
    if (frame.kind !== 'Message' || !frame.correlationId) return;
    if (isIntact(frame)) intact.add(frame.correlationId);
    else damaged.push(frame.correlationId);
  });
  return { proxy, intact, damaged };
}

const sends = (...sizes) =>
  fc.array(fc.record({ size: fc.constantFrom(...sizes), overwrites: fc.boolean() }), { minLength: 1, maxLength: 4 });

describe("a large body's bytes", () => {
  const a = shared(() => startBroker());
  const b = shared(() => startBroker());

  it('stay as they were at the call, through resends and sends that are given up in a full socket', async () => {
    const { proxy, intact, damaged } = await watch(a);
    const send = sender(await open(proxy));
    const episode = fc.record({ bodies: sends(900, 40_000, 40_001, 1e6), givesUp: fc.boolean(), cuts: fc.boolean() });
    const property = fc.asyncProperty(fc.array(episode, { minLength: 2, maxLength: 4 }), async (episodes) => {
      for (const { bodies, givesUp, cuts } of episodes) {
        const confirmed = await Promise.all(bodies.map(send));
        proxy.hold('toBroker');
        if (givesUp) {
          const controller = new AbortController();
          const abandoned = send({ size: HUGE, signal: controller.signal });
          await nextTurn();
          controller.abort();
          await expect(abandoned).rejects.toMatchObject({ outcome: 'unknown' });
        }
        const pending = [...bodies, ...(givesUp ? [{ size: HUGE }] : [])].map(send);
        await nextTurn();
        if (cuts) proxy.cut();
        proxy.heal();
        confirmed.push(...(await Promise.all(pending)));
        expect(damaged).toEqual([]);
        expect(confirmed.filter((label) => !intact.has(label))).toEqual([]);
      }
    });
    await fc.assert(property, SEEDED);
  });

  it("stay so for a fanout's member that is sent them after the send has resolved", async () => {
    const { proxy, intact, damaged } = await watch(b);
    const mq = await owned(connect(`fanout:(${a.uri},${proxy.uri})?minAckCount=1`));
    mq.on('warning', () => {});
    const send = sender(mq);
    const property = fc.asyncProperty(
      fc.array(sends(40_000, 40_001, 1e6), { minLength: 2, maxLength: 3 }),
      async (bursts) => {
        proxy.hold('toBroker');
        const labels = [];
        // A persistent send is written only when the one before it has its response.
        for (const bodies of bursts)
          labels.push(...(await Promise.all(bodies.map((body) => send({ ...body, persistent: true })))));
        proxy.heal();
        await until(() => damaged.length > 0 || labels.every((label) => intact.has(label)));
        expect(damaged).toEqual([]);
      },
    );
    await fc.assert(property, SEEDED);
  });

  it('stay so for a layer that keeps the message', async () => {
    const kept = [];
    class KeepingLayer extends TransportFilter {
      onResponse(command, error) {
        if (command.kind === 'Message') kept.push(command);
        super.onResponse(command, error);
      }
    }
    const keeping = { createTransport: ({ target }, build) => new KeepingLayer(build(`tcp://${target}`)) };
    const send = sender(await open({ uri: a.uri.replace('tcp:', 'keeping:') }, '', { plugins: { keeping } }));
    for (const _ of numbers(3)) await send({ size: 100_000, overwrites: true });
    expect(kept.map(isIntact)).toEqual([true, true, true]);
  });
});
