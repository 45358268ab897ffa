import { SendError, SteadywireError } from '@steadywire/errors';
import {
  type Command,
  type ConnectionId,
  ConnectionInfo,
  type Message,
  ProducerInfo,
  RemoveInfo,
} from '@steadywire/openwire';
import { atMost } from '../deferred.ts';
import type { Identity } from '../identity.ts';
import type { DirectTransport } from '../link/direct-transport.ts';
import { needsTransaction } from './batchable.ts';
import { companionOf } from './companion.ts';
import { HiddenTransaction, isRolledBack } from './hidden-transaction.ts';

const EVICTION_TIMEOUT = 10_000;

/** How ActiveMQ answers a send in a transaction that had to wait for memory. It has discarded the message. */
const WAITED_FOR_MEMORY = 'Send transaction completed while waiting for space';

type Answer = SteadywireError | undefined;

/** What group commit does on the link that the application's own commands use. It keeps the answers to its own. */
export class MainLink {
  readonly #transport: DirectTransport;
  readonly #identity: Identity;
  readonly #onAnswer: (command: Command, error: Answer) => void;
  readonly #requests = new Map<Command, (error: Answer) => void>();

  constructor(transport: DirectTransport, identity: Identity, onAnswer: (command: Command, error: Answer) => void) {
    this.#transport = transport;
    this.#identity = identity;
    this.#onAnswer = onAnswer;
    transport.on('answer', (command, error) => {
      const resolve = this.#requests.get(command);
      this.#requests.delete(command);
      if (resolve) resolve(error);
      else onAnswer(command, error);
    });
  }

  sendSingly(message: Message): void {
    if (needsTransaction(message)) void this.#sendAtomically(message);
    else this.#transport.send(message);
  }

  /**
   * Makes the broker finish off another link, by logging in under its id and out again. Doing so on this link is
   * sure to reach the same broker, and needs no free connection. False if it failed, which ends this link too.
   */
  async evict(connectionId: ConnectionId): Promise<boolean> {
    let failure: Answer = new SteadywireError('TIMEOUT', 'The broker did not let go of the last link for batches');
    const attempt = this.#logInAndOut(connectionId)
      .catch((error: SteadywireError) => error)
      .then((error) => {
        failure = error;
      });
    await atMost(EVICTION_TIMEOUT, Promise.race([attempt, this.#transport.closed]));
    if (failure) this.#transport.destroy(failure);
    return !failure;
  }

  async #logInAndOut(connectionId: ConnectionId): Promise<Answer> {
    const login = ConnectionInfo.create({ ...(await companionOf(this.#identity).connectionInfo()), connectionId });
    const logout = RemoveInfo.create({ responseRequired: true, objectId: connectionId });
    return (await this.#request(login)) ?? this.#request(logout);
  }

  async #sendAtomically(message: Message): Promise<void> {
    const transaction = new HiddenTransaction(this.#identity.connectionId);
    this.#transport.send(transaction.command('begin', false));
    // With no response asked for, a full destination would block this link, and the acknowledgements on it.
    const refusal = await this.#request(transaction.member(message, true));
    if (refusal) {
      this.#transport.send(transaction.command('rollback', false));
      if (refusal.message.includes(WAITED_FOR_MEMORY)) this.#sendAgain(message);
      else this.#onAnswer(message, refusal);
      return;
    }
    const failure = await this.#request(transaction.command('commit', true));
    if (failure && !isRolledBack(failure)) this.#transport.destroy(failure);
    else this.#onAnswer(message, failure && new SendError('refused', failure));
  }

  /** Only a plain send can wait for memory. The link must first forget the producer, or it would drop the repeat. */
  #sendAgain(message: Message): void {
    const { producerId } = message;
    this.#transport.send(RemoveInfo.create({ objectId: producerId }));
    this.#transport.send(ProducerInfo.create({ producerId }));
    this.#transport.send(message);
  }

  /** Never resolves if the link ends first. */
  #request(command: Command): Promise<Answer> {
    return new Promise((resolve) => {
      this.#requests.set(command, resolve);
      this.#transport.send(command);
    });
  }
}
