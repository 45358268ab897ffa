import type { SteadywireError } from '@steadywire/errors';
import { type Command, DestinationOperation, formatDestination, formatId } from '@steadywire/openwire';
import { NO_CONNECTION } from '../broker-errors.ts';
import type { OnResponse, Transport } from '../transport.ts';

type Carrier = Pick<Transport, 'send' | 'cancel'>;

/**
 * Carries commands over from one connection to the next. A command is one of three sorts:
 * - state (a consumer or a temporary destination) is restored on every connection until it is removed;
 * - a request, such as a pull, is resent on every connection until it has its response;
 * - an acknowledgement or a removal means nothing on another connection, and ends with its own.
 */
export class ConnectionStateTracker {
  /** By the id that removes each. The order of creation is also the order in which things depend on each other. */
  readonly #state = new Map<string, readonly [Command, OnResponse | undefined]>();
  readonly #pending = new Map<Command, OnResponse | undefined>();
  readonly #restoring = new Set<Command>();
  /** Present during `attach`. What a callback sends meanwhile joins its end, so as not to overtake what it depends on. */
  #replay: Map<Command, OnResponse | undefined> | undefined;
  #carrier: Carrier | undefined;
  #onRestored: (() => void) | undefined;
  #endCause: SteadywireError | undefined;

  send(command: Command, onResponse?: OnResponse): void {
    if (!this.#endCause) this.#recordState(command, onResponse);
    if (command.responseRequired) this.#pending.set(command, onResponse);
    if (!this.#carrier) this.#settleWithoutConnection(command);
    else if (this.#replay) this.#replay.set(command, onResponse);
    else this.#forward(this.#carrier, command, onResponse);
  }

  cancel(command: Command): void {
    if (!this.#pending.delete(command)) return;
    this.#forgetState(command);
    this.#replay?.delete(command);
    this.#carrier?.cancel(command);
    this.#restoring.delete(command);
    this.#checkRestored();
  }

  /** Restores the state on a connection that has logged in, then resends the requests. Calls back once the state is back. */
  attach(carrier: Carrier, onRestored: () => void): void {
    this.#carrier = carrier;
    for (const [command] of this.#state.values()) if (command.responseRequired) this.#restoring.add(command);
    this.#replay = new Map([...this.#state.values(), ...this.#pending]);
    for (const [command, onResponse] of this.#replay) this.#forward(carrier, command, onResponse);
    this.#replay = undefined;
    this.#onRestored = onRestored;
    this.#checkRestored();
  }

  /** Lets go of a connection that has ended. */
  detach(): void {
    this.#carrier = this.#onRestored = undefined;
    this.#restoring.clear();
    for (const command of [...this.#pending.keys()]) this.#settleWithoutConnection(command);
  }

  /** There will be no further connection, so every request gets the cause. */
  end(cause: SteadywireError): void {
    this.#endCause = cause;
    this.#state.clear();
    this.detach();
  }

  #forward(carrier: Carrier, command: Command, onResponse: OnResponse | undefined): void {
    carrier.send(command, (error) => {
      // A connection that has ended gives its requests the cause, which is no verdict on them.
      if (carrier !== this.#carrier) return;
      const wasPending = this.#pending.delete(command);
      const isRefusedState = error && this.#forgetState(command);
      if (wasPending || isRefusedState || !command.responseRequired) onResponse?.(error);
      this.#restoring.delete(command);
      this.#checkRestored();
    });
  }

  #checkRestored(): void {
    const onRestored = this.#onRestored;
    if (!onRestored || this.#restoring.size > 0) return;
    this.#onRestored = undefined;
    onRestored();
  }

  #recordState(command: Command, onResponse: OnResponse | undefined): void {
    const key = stateKey(command);
    if (key === undefined) return;
    const [earlier] = this.#state.get(key) ?? [];
    if (isRemoval(command)) this.#state.delete(key);
    else this.#state.set(key, [command, onResponse]);
    if (earlier && isRemoval(command)) this.#settle(earlier, undefined);
  }

  /** Returns whether the command was state. */
  #forgetState(command: Command): boolean {
    const key = stateKey(command);
    return key !== undefined && this.#state.get(key)?.[0] === command && this.#state.delete(key);
  }

  /** With no connection, a removal has nothing left to remove, and an acknowledgement can never be made. */
  #settleWithoutConnection(command: Command): void {
    if (this.#endCause) this.#settle(command, this.#endCause);
    else if (isRemoval(command)) this.#settle(command, undefined);
    else if (command.kind === 'MessageAck') this.#settle(command, NO_CONNECTION);
  }

  #settle(command: Command, error: SteadywireError | undefined): void {
    const onResponse = this.#pending.get(command);
    this.#pending.delete(command);
    onResponse?.(error);
  }
}

/** What ties a piece of state to the command that removes it. */
function stateKey(command: Command): string | undefined {
  if (command.kind === 'ConsumerInfo') return formatId(command.consumerId);
  if (command.kind === 'RemoveInfo') return formatId(command.objectId);
  return command.kind === 'DestinationInfo' ? formatDestination(command.destination) : undefined;
}

function isRemoval(command: Command): boolean {
  if (command.kind === 'DestinationInfo') return command.operationType === DestinationOperation.remove;
  return command.kind === 'RemoveInfo';
}
