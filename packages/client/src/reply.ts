import { invalidArgument } from './checks.ts';
import type { Message } from './consuming/message.ts';
import { type SendOptions, withDefaults } from './producing/send-options.ts';

/** Where and how to reply to a message. It echoes the request's correlation id, or else its id, as JMS services do. */
export function addressReply(request: Message, options: SendOptions | undefined): [string, SendOptions] {
  const { replyTo, correlationId, id, persistent } = request;
  if (replyTo === undefined) throw invalidArgument(`Message ${id} has no replyTo to answer`);
  return [replyTo, withDefaults({ correlationId: correlationId ?? id, persistent }, options)];
}
