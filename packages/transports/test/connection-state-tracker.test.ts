import { DestinationInfo, DestinationOperation, MessageAck, MessagePull, RemoveInfo } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { ConnectionStateTracker } from '../src/failover/connection-state-tracker.ts';
import { CLOSED, consumer, FULL, LOST } from './fixtures.ts';

const pull = (timeout) => MessagePull.create({ responseRequired: true, timeout });
const ack = () => MessageAck.create({ responseRequired: true });
const removal = ({ consumerId }) => RemoveInfo.create({ responseRequired: true, objectId: consumerId });
const temporary = (operation) =>
  DestinationInfo.create({
    responseRequired: true,
    destination: { kind: 'temp-queue', name: 'c:1' },
    operationType: DestinationOperation[operation],
  });

function setUp() {
  const [tracker, responses] = [new ConnectionStateTracker(), []];
  const send = (...commands) => {
    for (const command of commands) tracker.send(command, (error) => responses.push([command, error?.code]));
  };
  const attach = (onSend = () => {}) => {
    const callbacks = new Map();
    const carrier = {
      sent: [],
      isRestored: false,
      send(command, onResponse) {
        carrier.sent.push(command);
        callbacks.set(command, onResponse);
        onSend(command, onResponse);
      },
      cancel: (command) => callbacks.delete(command),
      respond: (command, error) => callbacks.get(command)?.(error),
    };
    tracker.attach(carrier, () => Object.assign(carrier, { isRestored: true }));
    return carrier;
  };
  return { tracker, responses, send, attach };
}

describe('ConnectionStateTracker', () => {
  it('restores what is left of the state in order, then resends what has no response', () => {
    const { tracker, responses, send, attach } = setUp();
    const [done, open, queue, kept, removed] = [pull(1), pull(2), temporary('add'), consumer(1), consumer(2)];
    const first = attach();
    send(done, open, queue, kept, removed);
    for (const command of [done, queue, kept, removed]) first.respond(command);
    tracker.detach();
    send(removal(removed));
    responses.length = 0;

    const second = attach();
    second.respond(queue);
    expect([second.sent, second.isRestored]).toEqual([[queue, kept, open], false]);
    second.respond(kept);
    expect([second.isRestored, responses]).toEqual([true, []]);
  });

  it('forgets a temporary destination that was removed', () => {
    const { send, attach } = setUp();
    send(temporary('add'), temporary('remove'));
    expect(attach()).toMatchObject({ sent: [], isRestored: true });
  });

  it('keeps a command that is sent during the replay behind the older ones', () => {
    const { tracker, send, attach } = setUp();
    const [unwritable, older] = [consumer(1), consumer(2)];
    const newer = removal(older);
    tracker.send(unwritable, () => send(newer));
    send(older);
    const carrier = attach((command, onResponse) => command === unwritable && onResponse(FULL));
    expect(carrier.sent).toEqual([unwritable, older, newer]);
  });

  it('takes the end of a connection for no verdict', () => {
    const { tracker, responses, send, attach } = setUp();
    const [first, command] = [attach(), consumer(1)];
    send(command);
    tracker.detach();
    first.respond(command, LOST);
    attach().respond(command);
    expect(responses).toEqual([[command, undefined]]);
  });

  it('reports state that a later connection refuses, and drops it', () => {
    const { tracker, responses, send, attach } = setUp();
    const command = consumer(1);
    send(command);
    for (const error of [undefined, FULL]) {
      attach().respond(command, error);
      tracker.detach();
    }
    expect([responses.map(([, code]) => code), attach().sent]).toEqual([[undefined, 'BROKER_FULL'], []]);
  });

  it.each(['before', 'after'])('ends acknowledgements and removals sent %s the loss of their connection', (when) => {
    const { tracker, responses, send, attach } = setUp();
    if (when === 'before') attach();
    send(ack(), removal(consumer(1)));
    tracker.detach();
    expect([responses.map(([, code]) => code), attach().sent]).toEqual([['CONNECTION_LOST', undefined], []]);
  });

  it.each([
    ['request', pull(1)],
    ['consumer', consumer(1)],
  ])('neither waits for a cancelled %s nor resends it', (_, command) => {
    const { tracker, responses, send, attach } = setUp();
    send(command);
    const first = attach();
    tracker.cancel(command);
    tracker.detach();
    expect([first.isRestored, attach().sent, responses]).toEqual([true, [], []]);
  });

  it('gives its end to every request, present and future', () => {
    const { tracker, responses, send, attach } = setUp();
    attach();
    send(consumer(1), pull(1));
    tracker.end(CLOSED);
    send(consumer(2), ack());
    expect(responses.map(([, code]) => code)).toEqual(['CLOSED', 'CLOSED', 'CLOSED', 'CLOSED']);
  });
});
