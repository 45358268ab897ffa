import { SteadywireError } from '@steadywire/errors';
import { toBrokerError } from '../broker-errors.ts';
import { startWatchdog } from '../link/watchdog.ts';
import type { PendingSend, SendAttempt } from '../sending/pending-send.ts';
import type { BrokerConnection } from './broker-connection.ts';
import { LocalTransaction } from './local-transaction.ts';
import { Producers } from './producers.ts';

/** A broker that serves the main connection but ignores a batch for this long has blocked it, for want of memory. */
export const STALL_TIMEOUT = 1000;

export interface Batch {
  readonly sends: readonly PendingSend[];
  readonly bytes: number;
}

export interface BatchListener {
  /** There is room for the next batch. */
  onRoom(): void;
  /** The batch is stored, or, with a doubt, may be stored in part. */
  onCommitted(batch: Batch, milliseconds: number, doubt: SteadywireError | undefined): void;
  /** The connection has ended. Unless `isInDoubt`, the broker has stored none of the batches that were open on it. */
  onFailed(cause: SteadywireError, open: readonly Batch[], isInDoubt: boolean): void;
}

/**
 * Stores batches as transactions, on a connection of their own, because a full destination blocks the whole of it.
 * A batch is first staged: its messages are written, and then a ping, whose response shows that the broker has taken
 * them all. Only then is it committed. So a batch that blocks has no commit behind it, and is known not to be stored.
 *
 *     [batch 1, ping]  ->  [commit 1, batch 2, ping]  ->  [commit 2, batch 3, ping]
 *
 * Any failure ends the connection, which is the only way to unblock it.
 */
export class BatchConnection {
  readonly #connection: BrokerConnection;
  readonly #producers: Producers;
  readonly #listener: BatchListener;
  readonly #attempt: SendAttempt;
  #staged: Batch | undefined;
  #committing: { readonly batch: Batch; readonly transaction: LocalTransaction; doubt?: SteadywireError } | undefined;

  /** Takes over a connection that has logged in. */
  constructor(connection: BrokerConnection, main: BrokerConnection, listener: BatchListener) {
    this.#connection = connection;
    this.#producers = new Producers(connection, true);
    this.#listener = listener;
    this.#attempt = { brokerId: main.broker.id, isAtomic: true, hasBrokerFailed: false };
    const watchdog = this.#watchForStall(main);
    connection.on('command', (command) => {
      if (command.kind === 'ConnectionError') this.#onRefusal(toBrokerError(command.exception));
    });
    connection.once('closed', (cause) => {
      clearInterval(watchdog);
      const open = [this.#committing?.batch ?? [], this.#staged ?? []].flat();
      const isInDoubt = this.#committing?.transaction.isInDoubt === true;
      if (!isInDoubt) for (const send of this.#committing?.batch.sends ?? []) send.markStaged();
      listener.onFailed(cause, open, isInDoubt);
    });
  }

  get hasRoom(): boolean {
    return this.#staged === undefined;
  }

  get isIdle(): boolean {
    return this.hasRoom && this.#committing === undefined;
  }

  stage(batch: Batch): void {
    const transaction = new LocalTransaction(this.#connection, this.#producers);
    this.#staged = batch;
    for (const send of batch.sends) {
      send.markStaged();
      // With a response asked for, each message would cost a disk sync of its own.
      const unwritable = transaction.add(send.message);
      if (unwritable) send.fail('not-sent', unwritable);
    }
    this.#connection.ping((error) => (error ? this.#connection.destroy(error) : this.#commit(batch, transaction)));
    this.#connection.flush();
  }

  /** Responses come in order, so the commit before this one has succeeded by now. */
  #commit(batch: Batch, transaction: LocalTransaction): void {
    const startedAt = performance.now();
    this.#staged = undefined;
    this.#committing = { batch, transaction };
    for (const send of batch.sends) send.markSent(this.#attempt);
    transaction.sendCommit((error) => {
      if (error) return this.#connection.destroy(error);
      const doubt = this.#committing?.doubt;
      this.#committing = undefined;
      this.#listener.onCommitted(batch, performance.now() - startedAt, doubt);
    });
    // The broker syncs its disk while we encode the next batch.
    this.#connection.flush();
    this.#listener.onRoom();
  }

  /** The broker does not say which message it refused. The commit should fail, but it can be set to commit the rest. */
  #onRefusal(error: SteadywireError): void {
    if (this.#committing) this.#committing.doubt = error;
    else this.#connection.destroy(error);
  }

  /** A slow or paused broker ignores the main connection too, and is waited for. */
  #watchForStall(main: BrokerConnection): NodeJS.Timeout {
    const progress = (): number | undefined =>
      this.#staged && !this.#committing ? this.#connection.responseCount : undefined;
    let stalledAt: number | undefined;
    const onStall = (): void => {
      const at = progress();
      if (at === stalledAt) this.#connection.destroy(new SteadywireError('BROKER_FULL', 'A batch was blocked'));
      else
        main.ping(() => {
          stalledAt = at;
        });
    };
    return startWatchdog({ limit: STALL_TIMEOUT / 2, progress, onStall });
  }
}
