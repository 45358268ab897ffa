import { messageOf, printable } from '@steadywire/errors';
import { EventEmitter } from 'eventemitter3';

/** Reports a fault that the broker survives. */
export type Warn = (what: string, cause: unknown) => void;

export interface StatusEvents {
  /** Something went wrong that the broker survives. */
  warning: [text: string];
  /** The store can no longer be trusted, so the broker must stop. */
  failure: [error: unknown];
}

/** Whether a broker is stopping, and the faults that its parts report. */
export class BrokerStatus extends EventEmitter<StatusEvents> {
  /** Once true, no command is processed and no message is dispatched. */
  isStopping = false;

  readonly warn: Warn = (what, cause) => {
    this.emit('warning', printable(`${what}: ${messageOf(cause)}`));
  };
}
