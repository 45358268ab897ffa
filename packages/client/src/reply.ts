import { type SendError, SteadywireError } from '@steadywire/errors';
import { checkOptions, invalidArgument } from './checks.ts';
import type { Connection } from './connection.ts';
import type { Message } from './consuming/message.ts';
import { parseDestination } from './destination.ts';
import type { Body } from './producing/body.ts';
import type { Outbox } from './producing/outbox.ts';
import { SEND_RULES, type SendOptions, type SendResult, withDefaults } from './producing/send-options.ts';

/** After an outage, a caller gets this long to come back and restore its temporary queue. */
const RECONNECT_GRACE = 5000;

/** Where and how to reply to a message. It echoes the request's correlation id, or else its id, as JMS services do. */
export function addressReply(request: Message, options: SendOptions | undefined): [string, SendOptions] {
  const { replyTo, correlationId, id, persistent } = request;
  if (replyTo === undefined) throw invalidArgument(`Message ${id} has no replyTo to answer`);
  return [replyTo, withDefaults({ correlationId: correlationId ?? id, persistent }, options)];
}

/** Whether a reply failed because its temporary destination has gone with the caller, so that no retry could succeed. */
export function isCallerGone(connection: Connection, replyTo: string, error: unknown): boolean {
  const isMissing = error instanceof SteadywireError && error.code === 'INVALID_DESTINATION';
  const isSteady = connection.state === 'connected' && performance.now() - connection.resumedAt > RECONNECT_GRACE;
  return isMissing && isSteady && replyTo.startsWith('temp-');
}

/** Sends a reply. One whose caller has gone is dropped with a warning, so that its handler does not fail over it. */
export function sendReply(
  connection: Connection,
  outbox: Outbox,
  request: Message,
  body: Body,
  given: SendOptions | undefined,
): Promise<SendResult> {
  return new Promise((resolve, reject) => {
    const [replyTo, options] = addressReply(request, given);
    let id = '';
    const onRefused = (cause: SendError): void => {
      if (!isCallerGone(connection, replyTo, cause)) {
        reject(cause);
        return;
      }
      connection.counters.repliesDropped++;
      const text = `Dropped the reply to message ${request.id}: its caller has gone`;
      connection.reporter.report('warning', new SteadywireError(cause.code, text, { cause }));
      resolve({ id });
    };
    try {
      checkOptions(options, SEND_RULES);
      const amend = (_: unknown, assigned: string): void => {
        id = assigned;
      };
      outbox.add(parseDestination(replyTo), body, options, { resolve, reject: onRefused }, { amend });
    } catch (error) {
      reject(outbox.refuse(error));
    }
  });
}
