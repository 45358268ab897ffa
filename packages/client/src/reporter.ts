import { channel } from 'node:diagnostics_channel';
import { inspect } from 'node:util';
import { messageOf, printable, SteadywireError } from '@steadywire/errors';
import type { Frame } from '@steadywire/openwire';
import type { EventEmitter } from 'eventemitter3';
import type { ClientEvents, Logger } from './events.ts';

type LogEntry = readonly [level: keyof Logger, fields: object, message: string];

const LOG_ENTRIES: { [Name in keyof ClientEvents]: (...event: ClientEvents[Name]) => LogEntry } = {
  interrupted: ({ uri, cause }) => ['warn', { uri, err: cause }, 'Connection lost'],
  resumed: ({ uri }) => ['info', { uri }, 'Connection restored'],
  retrying: ({ attempt, delay, cause }) => ['debug', { attempt, delay, err: cause }, 'No broker yet'],
  warning: (warning) => ['warn', { err: warning }, warning.message],
  error: (error) => ['error', { err: error }, error.message],
  closed: (cause) => ['info', { err: cause }, 'Closed'],
};

/** Tells listeners, the logger and the channels what happens. Nothing that they throw reaches the client's own state. */
export class Reporter {
  readonly client: EventEmitter<ClientEvents>;
  readonly #logger: Logger | undefined;

  constructor(client: EventEmitter<ClientEvents>, logger: Logger | undefined) {
    this.client = client;
    this.#logger = logger;
  }

  report<Name extends keyof ClientEvents>(name: Name, ...event: ClientEvents[Name]): void {
    const [level, fields, message] = LOG_ENTRIES[name](...event);
    this.#guard(() => this.#logger?.[level](fields, message));
    this.#guard(() => (this.client as unknown as EventEmitter).emit(name, ...event));
    const [detail] = event;
    channel(`steadywire:${name}`).publish({ client: this.client, detail });
    if ((name === 'error' || name === 'warning') && !this.#isHeard(name, detail as SteadywireError))
      warn(detail as SteadywireError);
  }

  /** Logs a frame without its password or its message's body and properties. */
  trace(uri: string, direction: string, frame: Frame): void {
    const logger = this.#logger;
    if (logger) this.#guard(() => logger.debug({ uri, frame: outline(frame) }, `${direction} ${frame.kind}`));
    else process.stderr.write(`steadywire ${uri} ${direction} ${printable(JSON.stringify(outline(frame)))}\n`);
  }

  /** Whoever listens to `retrying` already knows what the warning of a long outage says. */
  #isHeard(name: 'error' | 'warning', { code }: SteadywireError): boolean {
    const isOutage = name === 'warning' && code === 'CONNECT_FAILED';
    const names: (keyof ClientEvents)[] = isOutage ? [name, 'retrying'] : [name];
    return this.#logger !== undefined || names.some((each) => this.client.listenerCount(each) > 0);
  }

  #guard(call: () => void): void {
    try {
      call();
    } catch (cause) {
      warn(
        new SteadywireError('HANDLER_FAILED', `A listener or the logger threw: ${describeThrown(cause)}`, { cause }),
      );
    }
  }
}

/** The text of what the application threw, which may be an object that cannot even be turned into a string. */
export function describeThrown(thrown: unknown): string {
  return thrown instanceof Error || typeof thrown !== 'object' ? String(messageOf(thrown)) : inspect(thrown, false, 0);
}

function warn({ code, message, cause }: SteadywireError): void {
  const stack = code === 'HANDLER_FAILED' && cause instanceof Error ? cause.stack : undefined;
  const detail = stack?.split('\n').map(printable).join('\n');
  process.emitWarning(printable(message), { type: 'SteadywireWarning', code, detail });
}

function outline(value: unknown): unknown {
  if (value instanceof Uint8Array) return `${value.length} bytes`;
  if (Array.isArray(value)) return value.map(outline);
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint' ? String(value) : value;
  const fields = Object.entries(value).filter(([, field]) => field !== null && field !== false);
  return Object.fromEntries(fields.map(([name, field]) => [name, name === 'password' ? '***' : outline(field)]));
}
