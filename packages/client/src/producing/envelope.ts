import { checkOptions } from '../checks.ts';
import type { Body } from './body.ts';
import { MESSAGE_RULES, type MessageOptions } from './send-options.ts';

/** A body with headers of its own, for `sendAll`. Make one with `envelope`. */
export class Envelope {
  /** What to send. */
  readonly body: Body;
  /** These override the options given to `sendAll`. */
  readonly options: MessageOptions;

  constructor(body: Body, options: MessageOptions) {
    this.body = body;
    this.options = options;
  }
}

/** Gives one item of `sendAll` its own headers and properties. */
export function envelope(body: Body, options: MessageOptions): Envelope {
  checkOptions(options, MESSAGE_RULES);
  return new Envelope(body, options);
}
