import { SendError, SteadywireError } from '@steadywire/errors';
import { type Command, DestinationOperation, formatDestination, formatId, type Message } from '@steadywire/openwire';
import { Suspects } from './suspects.ts';
import type { Transport, TransportEvents } from './transport.ts';

/** As much of a transport as a ledger uses. */
interface Carrier extends Pick<Transport, 'send' | 'withdraw'> {
  on(event: 'answer', listener: (...answer: TransportEvents['answer']) => void): unknown;
  off(event: 'answer', listener: (...answer: TransportEvents['answer']) => void): unknown;
}

/**
 * What a composite must remember in order to carry on over a new link. A command is one of three sorts:
 * - state (sessions, producers, consumers, temporary destinations) is restored on every link until it is removed;
 * - a request, such as a send, is repeated in order on every link until it is answered;
 * - anything bound to a link (acknowledgements, transactions) means nothing on another, and dies with its own.
 */
export class Ledger {
  readonly #onAnswer: (command: Command, error: SteadywireError | undefined) => void;
  /** By the id that removes it. The order of creation is also the order in which things depend on each other. */
  readonly #state = new Map<string, Command>();
  readonly #unanswered = new Set<Command>();
  /** Unanswered, and written to a link that was then lost. */
  readonly #maybeSeen = new WeakSet<Command>();
  readonly #suspects = new Suspects();
  readonly #restoring = new Set<Command>();
  /** Not yet given to the transport, because it is being drained or older commands go first. */
  readonly #heldBack = new Set<Command>();
  #transport: Carrier | undefined;
  #onRestored: (() => void) | undefined;
  #onDrained: (() => void) | undefined;
  #isReplaying = false;

  constructor(onAnswer: (command: Command, error: SteadywireError | undefined) => void) {
    this.#onAnswer = onAnswer;
  }

  /** The commands that set up what exists now, oldest first. */
  state(): Iterable<Command> {
    return this.#state.values();
  }

  /** The sends that await an answer, oldest first. */
  *messages(): Generator<Message> {
    for (const command of this.#unanswered) if (command.kind === 'Message') yield command;
  }

  send(command: Command): void {
    this.#recordState(command);
    if (command.responseRequired) this.#unanswered.add(command);
    if (this.#isReplaying || (this.#onDrained && isPlainSend(command))) this.#heldBack.add(command);
    else if (this.#transport) this.#transport.send(command);
    else this.#settleWithoutLink(command, NO_LINK);
  }

  /** True if no broker has seen the command. */
  withdraw(command: Command): boolean {
    if (!this.#unanswered.delete(command)) return false;
    const isUnwritten = this.#heldBack.delete(command) || (this.#transport?.withdraw(command) ?? true);
    return isUnwritten && !this.#maybeSeen.has(command);
  }

  /** Withdraws a send and answers it with an error that says what is known. */
  giveUp(message: Message, cause: SteadywireError): void {
    this.#onAnswer(message, new SendError(this.withdraw(message) ? 'not-sent' : 'unknown', cause));
  }

  /** Restores the state on a link that has logged in, then repeats the requests. Calls back once the state is back. */
  attach(transport: Carrier, onRestored: () => void): void {
    transport.on('answer', this.#answer);
    this.#transport = transport;
    for (const command of this.#state.values()) if (command.responseRequired) this.#restoring.add(command);
    for (const command of [...this.#state.values(), ...this.#unanswered]) this.#heldBack.add(command);
    // An answer can come during `send`, and lead to a new send, which must not overtake the rest.
    this.#isReplaying = true;
    for (const command of this.#heldBack) {
      this.#heldBack.delete(command);
      transport.send(command);
    }
    this.#isReplaying = false;
    this.#onRestored = onRestored;
    this.#checkProgress();
  }

  /** Holds new sends back for the next link, and resolves when this one has answered all that it was given. */
  drain(): Promise<void> {
    return new Promise((resolve) => {
      this.#onDrained = resolve;
      this.#checkProgress();
    });
  }

  /** Lets go of a link that has ended. */
  detach(cause: SteadywireError): void {
    const transport = this.#transport;
    if (!transport) return;
    transport.off('answer', this.#answer);
    this.#transport = this.#onRestored = this.#onDrained = undefined;
    this.#restoring.clear();

    const written = [...this.#unanswered].filter(
      (command) => !this.#heldBack.has(command) && !transport.withdraw(command),
    );
    this.#heldBack.clear();
    for (const command of written) this.#maybeSeen.add(command);
    for (const command of [...this.#unanswered]) this.#settleWithoutLink(command, cause);
    const culprit = this.#suspects.blame(written.filter(isPlainSend), cause);
    if (culprit && this.#unanswered.has(culprit.message)) this.giveUp(culprit.message, culprit.reason);
  }

  readonly #answer = (command: Command, error: SteadywireError | undefined): void => {
    const wasAwaited = this.#unanswered.delete(command);
    if (command.kind !== 'Message') {
      this.#restoring.delete(command);
      if (error) this.#forgetState(command);
    } else if (!error) {
      this.#suspects.noteConfirmed(command);
    }
    // A failed repeat says nothing about the first attempt.
    const isInDoubt = error instanceof SendError && this.#maybeSeen.has(command);
    if (wasAwaited || error) this.#onAnswer(command, isInDoubt ? new SendError('unknown', error.cause) : error);
    this.#checkProgress();
  };

  #checkProgress(): void {
    if (this.#onDrained && this.#unanswered.size === this.#heldBack.size) this.#onDrained();
    const onRestored = this.#onRestored;
    if (!onRestored || this.#restoring.size > 0) return;
    this.#onRestored = undefined;
    onRestored();
  }

  #recordState(command: Command): void {
    const key = stateKey(command);
    if (key === undefined) return;
    if (!isRemoval(command)) {
      this.#state.set(key, command);
      return;
    }
    const removed = this.#state.get(key);
    this.#state.delete(key);
    if (removed && this.#unanswered.delete(removed)) this.#onAnswer(removed, undefined);
  }

  #forgetState(command: Command): void {
    const key = stateKey(command);
    if (key !== undefined) this.#state.delete(key);
  }

  /** With no link, a removal has nothing left to remove, and what is bound to a link can never be done. */
  #settleWithoutLink(command: Command, cause: SteadywireError): void {
    if (!isRemoval(command) && !isBoundToLink(command)) return;
    if (this.#unanswered.delete(command)) this.#onAnswer(command, isRemoval(command) ? undefined : lost(cause));
  }
}

const NO_LINK = new SteadywireError('CONNECTION_LOST', 'There is no link to a broker');

function lost(cause: SteadywireError): SteadywireError {
  return cause.code === 'CONNECTION_LOST' ? cause : new SteadywireError('CONNECTION_LOST', cause.message, { cause });
}

/** What ties a piece of state to the command that removes it. */
function stateKey(command: Command): string | undefined {
  switch (command.kind) {
    case 'SessionInfo':
      return `SessionId ${formatId(command.sessionId)}`;
    case 'ProducerInfo':
      return `ProducerId ${formatId(command.producerId)}`;
    case 'ConsumerInfo':
      return `ConsumerId ${formatId(command.consumerId)}`;
    case 'RemoveInfo':
      return `${command.objectId.kind} ${formatId(command.objectId)}`;
    case 'DestinationInfo':
      return formatDestination(command.destination);
    default:
      return undefined;
  }
}

function isRemoval(command: Command): boolean {
  if (command.kind === 'DestinationInfo') return command.operationType === DestinationOperation.remove;
  return command.kind === 'RemoveInfo';
}

function isPlainSend(command: Command): command is Message {
  return command.kind === 'Message' && command.transactionId === null;
}

function isBoundToLink(command: Command): boolean {
  if (command.kind === 'Message') return command.transactionId !== null;
  return command.kind === 'MessageAck' || command.kind === 'TransactionInfo';
}
