import { SendError, SteadywireError } from '@steadywire/errors';
import { ConsumerId, ConsumerInfo, Message, MessageId, ProducerId, RemoveInfo } from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import { describe, expect, it } from 'vitest';
import { Ledger } from '../src/ledger.ts';

const LOST = new SteadywireError('CONNECTION_LOST', 'reset');
const destination = { kind: 'queue', name: 'work' };
const producerId = ProducerId.create({ connectionId: 'c', sessionId: 1, value: 1 });

const message = (producerSequenceId, size = 0) =>
  Message.create('bytes', {
    responseRequired: true,
    producerId,
    destination,
    messageId: MessageId.create({ producerId, producerSequenceId }),
    content: Buffer.alloc(size),
  });

const consumer = (value) =>
  ConsumerInfo.create({
    responseRequired: true,
    destination,
    consumerId: ConsumerId.create({ connectionId: 'c', sessionId: 1, value }),
  });

function setUp(onAnswer = () => {}) {
  const answers = [];
  const ledger = new Ledger((command, error) => {
    answers.push([command, error]);
    onAnswer();
  });
  const attach = (onSend = () => {}) => {
    const link = Object.assign(new EventEmitter(), { sent: [], isRestored: false, withdraw: () => false });
    link.send = (command) => {
      link.sent.push(command);
      onSend(command, link);
    };
    ledger.attach(link, () => {
      link.isRestored = true;
    });
    return link;
  };
  return { ledger, answers, attach };
}

describe('Ledger', () => {
  it('restores what is left of the state, then repeats what is unanswered', () => {
    const { ledger, attach } = setUp();
    const [confirmed, open, kept, removed] = [message(1), message(2), consumer(1), consumer(2)];
    const first = attach();
    for (const command of [confirmed, open, kept, removed]) ledger.send(command);
    for (const command of [confirmed, kept, removed]) first.emit('answer', command, undefined);
    ledger.detach(LOST);
    ledger.send(RemoveInfo.create({ objectId: removed.consumerId }));

    const second = attach();
    expect([second.sent, second.isRestored]).toEqual([[kept, open], false]);
    second.emit('answer', kept, undefined);
    expect(second.isRestored).toBe(true);
  });

  it('keeps a send that is made during the replay behind the older ones', () => {
    const sends = [1, 2, 3].map((number) => message(number));
    const { ledger, attach } = setUp(() => ledger.send(sends[2]));
    for (const send of sends.slice(0, 2)) ledger.send(send);
    const tooLarge = new SendError('not-sent', new SteadywireError('MESSAGE_TOO_LARGE', 'too large'));
    const link = attach((command, self) => command === sends[0] && self.emit('answer', command, tooLarge));
    expect(link.sent).toEqual(sends);
  });

  it('calls a refused repeat unknown, since the first try may have been stored', () => {
    const { ledger, answers, attach } = setUp();
    const send = message(1);
    attach();
    ledger.send(send);
    ledger.detach(LOST);
    attach().emit('answer', send, new SendError('refused', new SteadywireError('BROKER_FULL', 'full')));
    expect(answers).toMatchObject([[send, { outcome: 'unknown', code: 'BROKER_FULL' }]]);
  });

  it.each([
    ['larger than any confirmed', 0, 6],
    ['of a size that another broker took', 5000, 20],
  ])('gives up a send %s that brings down link after link', (_, confirmedSize, expectedLinks) => {
    const { ledger, answers, attach } = setUp();
    const [confirmed, small, large] = [message(1, confirmedSize), message(2), message(3, 5000)];
    ledger.send(confirmed);
    attach((command, link) => link.emit('answer', command, undefined));
    ledger.detach(LOST);
    for (const send of [small, large]) ledger.send(send);
    let links = 0;
    for (; answers.length === 1 && links < 100; links++) {
      attach();
      ledger.detach(LOST);
    }
    expect([links, answers[1][0], answers[1][1].outcome]).toEqual([expectedLinks, large, 'unknown']);
    expect(attach().sent).toEqual([small]);
  });
});
