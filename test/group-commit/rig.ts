import { TransactionOperation } from '@steadywire/openwire';
import { startFaultProxy } from '@steadywire/testing';
import { connect } from 'steadywire';
import { expect, onTestFinished, vi } from 'vitest';
import { STALL_TIMEOUT } from '../../packages/transports/src/direct/batch-connection.ts';
import * as watchdog from '../../packages/transports/src/link/watchdog.ts';
import { numbers, owned, uniqueName } from '../support/vitest.ts';

export const isCommit = (frame) => frame.kind === 'TransactionInfo' && frame.type === TransactionOperation.commit;
/** A probe has a transaction too, but no body. */
export const isMember = (frame) => frame.kind === 'Message' && frame.transactionId !== null && frame.content !== null;
export const isPing = (frame) => frame.kind === 'ConnectionControl' && frame.responseRequired;
export const isPlain = (frame) => frame.kind === 'Message' && frame.transactionId === null;

/** Queues named `small.…` hold their messages in 1 MB of memory, and block producers beyond that. */
export const SMALL_QUEUES = `<destinationPolicy><policyMap><policyEntries>
  <policyEntry queue="small.>" memoryLimit="1mb" producerFlowControl="true">
    <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
  </policyEntry>
</policyEntries></policyMap></destinationPolicy>`;

const { startWatchdog } = watchdog;

/** On a busy machine a sound broker can look stalled, and a batch that a test is watching would then go singly. */
function ignoreStalls() {
  const spy = vi
    .spyOn(watchdog, 'startWatchdog')
    .mockImplementation((watch) =>
      startWatchdog(watch.limit === STALL_TIMEOUT / 2 ? { ...watch, onStall() {} } : watch),
    );
  onTestFinished(() => spy.mockRestore());
}

/**
 * A client behind a proxy that records every frame. Link 1 is the first main link, and link 2 the first for batches.
 * It gives a slow batch up only with `noticesStalls`.
 */
export async function startRig(target, { query = '&jms.groupCommit=true', noticesStalls = false, ...options } = {}) {
  if (!noticesStalls) ignoreStalls();
  const proxy = await owned(startFaultProxy(target));
  const frames = [];
  let hook = null;
  proxy.onFrame((passing) => {
    const frame = { ...passing.decode(), link: passing.link.number, direction: passing.direction };
    frames.push(frame);
    return hook?.(frame, passing);
  });
  const mq = await owned(
    connect(`failover:(${proxy.uri})?maxReconnectDelay=50&warnAfterReconnectAttempts=0${query}`, options),
  );
  const sendEach = (destination, bodies, settings) => bodies.map((body) => mq.send(destination, body, settings));
  const onFrame = (next) => {
    hook = next;
  };

  return {
    mq,
    proxy,
    frames,
    onFrame,
    sendEach,
    /** All in one tick, so that they are pending together. */
    burst: (destination, bodies, settings) => Promise.all(sendEach(destination, bodies, settings)),

    /** Calls `act` on the next frame that matches. Resolves when it has been called. */
    onNext: (matches, act) =>
      new Promise((resolve) => {
        onFrame((frame, passing) => {
          if (!matches(frame)) return undefined;
          onFrame(undefined);
          resolve(frame);
          return act(frame, passing);
        });
      }),

    /** Sends until the link for batches is in use, so that the next burst goes as a batch. Forgets the frames so far. */
    async warmUp() {
      const queue = uniqueName('warm.up');
      // An earlier commit may have gone over a link that is lost.
      frames.length = 0;
      while (!frames.some(isCommit)) await Promise.all(sendEach(queue, numbers(20)));
      frames.length = 0;
    },
  };
}

/** Empties a queue, past the proxy and with no suppression of repeats. */
export async function drain(broker, queue, { persistent = true, ...options } = {}) {
  await using mq = await connect(`failover:(${broker.uri})?jms.checkForDuplicates=false`, options);
  // Order holds only among messages of the same persistence.
  const end = await mq.send(queue, 'end', { persistent });
  const messages = [];
  for await (const message of mq.messages(queue)) {
    void message.ack();
    if (message.id === end.id) break;
    messages.push(message);
  }
  return messages;
}

/** A queue also refuses a copy of what it still holds. That would hide a repeat that the broker failed to recognise. */
export async function expectStored(broker, queue, bodies, options) {
  expect((await drain(broker, queue, options)).map((message) => message.json())).toEqual(bodies);
  expect(broker.log.filter((line) => line.includes('Duplicate message add') && line.includes(queue))).toEqual([]);
}
