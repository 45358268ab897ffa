import { SendError, SteadywireError } from '@steadywire/errors';
import { type Command, isComposite, isTemporary, type Message } from '@steadywire/openwire';

/** Who gets a command: all members as a counted send, all as state, or the primary alone. An error means nobody. */
export type Route = 'quorum' | 'all' | 'primary' | SteadywireError;

export function routeOf(command: Command, fanOutQueues: boolean): Route {
  if (command.kind === 'TransactionInfo' || ('transactionId' in command && command.transactionId !== null)) {
    return new SteadywireError('UNSUPPORTED', 'A transaction cannot span the brokers of a fanout');
  }
  if (command.kind === 'Message') return routeOfMessage(command, fanOutQueues);
  if (command.kind === 'RemoveInfo') return command.objectId.kind === 'ConsumerId' ? 'primary' : 'all';
  return command.kind === 'SessionInfo' || command.kind === 'ProducerInfo' ? 'all' : 'primary';
}

function routeOfMessage({ destination, replyTo }: Message, fanOutQueues: boolean): Route {
  const isFanned = (kind: string): boolean => kind === 'topic' || (kind === 'queue' && fanOutQueues);
  const kinds = isComposite(destination)
    ? destination.name.split(',').map((part) => /^\s*([a-z-]+):\/\//.exec(part)?.[1] ?? destination.kind)
    : [destination.kind];
  if (!kinds.some(isFanned)) return 'primary';
  if (!kinds.every(isFanned)) {
    return refusal('only a part of this composite destination would be fanned out; send to each part by itself');
  }
  if (replyTo && isTemporary(replyTo)) {
    return refusal('a fanned-out message cannot be answered on a temporary destination, which only one broker has');
  }
  return 'quorum';
}

function refusal(reason: string): SendError {
  return new SendError('not-sent', new SteadywireError('UNSUPPORTED', reason));
}
