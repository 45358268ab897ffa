import { startFaultProxy } from '@steadywire/testing';
import { connect } from 'steadywire';
import { expect, onTestFinished } from 'vitest';
import { deadLetterQueueOf, next, owned } from '../support/vitest.ts';

/** Collects the client's errors. Without this, any error fails the test, such as a broker's complaint about an ack. */
export function expectErrors(mq) {
  const errors = [];
  mq.removeAllListeners('error').on('error', (error) => errors.push(error));
  return errors;
}

/** A client that reconnects quickly, and is closed when the test ends. */
export async function open({ uri }, query = '', options = {}) {
  const mq = await connect(`failover:(${uri})?maxReconnectDelay=50${query && `&${query}`}`, options);
  const unexpected = [];
  mq.on('error', (error) => unexpected.push(error.message)).on('warning', () => {});
  onTestFinished(async () => {
    await mq.close({ timeout: 0 });
    expect(unexpected).toEqual([]);
  });
  return mq;
}

/** A client behind a fault proxy. `cut()` resolves when it is back, `block()` when it has noticed. */
export async function openThroughProxy(broker, query = '', options = {}) {
  const proxy = await owned(startFaultProxy(broker.uri));
  const mq = await open(proxy, query, options);
  const after = (event, action) => () => {
    const happened = next(mq, event);
    action();
    return happened;
  };
  return {
    mq,
    proxy,
    cut: after('resumed', () => proxy.cut()),
    unblock: after('resumed', () => proxy.heal()),
    block: after('interrupted', () => {
      proxy.refuse();
      proxy.cut();
    }),
  };
}

/** The frames of one kind that pass the proxy from now on. */
export function record(proxy, kind) {
  const frames = [];
  proxy.onFrame(({ decode }) => {
    const frame = decode();
    if (frame.kind === kind) frames.push(frame);
  });
  return frames;
}

/** The next `count` messages, unacknowledged. */
export async function take(stream, count) {
  const messages = [];
  while (messages.length < count) messages.push((await stream.next()).value);
  return messages;
}

/** Takes all that a queue holds up to a marker that is sent now, so that an empty result needs no waiting. */
export async function drain(mq, queue, read = (message) => message.text()) {
  const { id } = await mq.send(queue, 'end');
  const found = [];
  for await (const message of mq.messages(queue)) {
    await message.ack();
    if (message.id === id) break;
    found.push(read(message));
  }
  return found;
}

/** Waits for the dead letter of the message with this id. */
export const deadLetter = (mq, id) => mq.receive(deadLetterQueueOf(mq), { selector: `JMSMessageID = '${id}'` });

export async function deadLettersOf(mq, queue) {
  const found = [];
  for await (const message of mq.browse(deadLetterQueueOf(mq))) {
    if (message.originalDestination === `queue://${queue}`) found.push(message.text());
  }
  return found;
}
