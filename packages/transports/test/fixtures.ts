import { SteadywireError } from '@steadywire/errors';
import { ConsumerId, ConsumerInfo, encodeMap, Message, MessageId, ProducerId } from '@steadywire/openwire';
import { afterEach, beforeEach, vi } from 'vitest';
import { BrokerFailure } from '../src/broker-errors.ts';
import { PendingSend } from '../src/index.ts';

export const KIB = 1024;
export const LOST = new SteadywireError('CONNECTION_LOST', 'reset');
export const CLOSED = new SteadywireError('CLOSED', 'closed');
export const TIMEOUT = new SteadywireError('TIMEOUT', 'late');
export const FULL = new SteadywireError('BROKER_FULL', 'full');
export const STORE_FAILED = new BrokerFailure('broker', { className: 'java.io.IOException', message: 'disk' });
export const ATTEMPT = { brokerId: 'ID:a', isAtomic: false, hasBrokerFailed: false };
export const WORK = { kind: 'queue', name: 'work' };
export const DELAYED = { marshalledProperties: encodeMap(new Map([['AMQ_SCHEDULED_DELAY', 1000]])) };

const producerId = ProducerId.create({ connectionId: 'ID:c', sessionId: 1, value: 1000 });

/** A message whose sequence number is `number`, with a body of `bytes`. */
export const message = (number, { bytes = 0, ...fields } = {}) =>
  Message.create('bytes', {
    producerId,
    destination: WORK,
    persistent: false,
    messageId: MessageId.create({ producerId, producerSequenceId: number }),
    content: Buffer.alloc(bytes),
    ...fields,
  });

export const numberOf = ({ messageId }) => Number(messageId.producerSequenceId);

/** A send that keeps in `outcomes` each outcome that it is given. */
export function pending(number, fields = {}, onSettled = () => {}) {
  const [wire, outcomes] = [message(number, fields), []];
  const send = new PendingSend(wire, wire.destination.name, (error) => {
    outcomes.push(error?.outcome ?? 'confirmed');
    onSettled(error);
  });
  return Object.assign(send, { outcomes });
}

export const consumer = (value, fields = {}) =>
  ConsumerInfo.create({
    responseRequired: true,
    destination: WORK,
    consumerId: ConsumerId.create({ connectionId: 'c', sessionId: 1, value }),
    ...fields,
  });

/** Marks every waiting send as written, as a connection would, and returns them. */
export function takeAll(queue) {
  const taken = [];
  for (const destination of queue.destinations) {
    for (let send = destination.next; send; send = destination.next) {
      destination.advance();
      send.markSent(ATTEMPT);
      taken.push(send);
    }
  }
  return taken;
}

/** Stops the clock. `setImmediate` stays real, since it carries the bytes of a pipe. */
export function useFakeClock() {
  beforeEach(() => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'performance'] });
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
}
