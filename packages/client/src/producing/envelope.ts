import { checkOptions } from '../checks.ts';
import { type Body, Envelope } from './body.ts';
import { MESSAGE_RULES, type MessageOptions } from './send-options.ts';

/** Gives one item of `sendAll` its own headers and properties. */
export function envelope(body: Body, options: MessageOptions): Envelope {
  checkOptions(options, MESSAGE_RULES);
  return new Envelope(body, options);
}
