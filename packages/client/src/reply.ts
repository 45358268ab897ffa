import { invalidArgument } from './checks.ts';
import type { Message } from './consuming/message.ts';
import type { MessageOptions } from './producing/send-options.ts';

/** Where and how to answer a message. It echoes the request's correlation id, or else its id, as JMS services do. */
export function addressReply<Options extends MessageOptions>(
  request: Message,
  options: Options | undefined,
): [string, MessageOptions & Partial<Options>] {
  const { replyTo, correlationId, id, persistent } = request;
  if (replyTo === undefined) throw invalidArgument(`Message ${id} has no replyTo to answer`);
  return [replyTo, { correlationId: correlationId ?? id, persistent, ...(options as Partial<Options>) }];
}
