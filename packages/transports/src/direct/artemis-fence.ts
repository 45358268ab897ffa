import type { OnResponse } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';

/**
 * Learns when Artemis has stored all that one connection has written.
 *
 * Artemis responds once it has counted as many finished disk writes as the connection had started by then, whichever
 * they are. A paged message is one write and its commit another, so later pages can stand in for an earlier commit,
 * which a crash then loses. The count is true only for a request that nothing follows until its response.
 */
export class ArtemisFence {
  readonly #connection: BrokerConnection;
  #waiting: OnResponse[] = [];
  #isBusy = false;

  constructor(connection: BrokerConnection) {
    this.#connection = connection;
  }

  /** Calls back when all that has been written so far is stored, or with the cause of the connection's end. */
  whenStored(onStored: OnResponse): void {
    this.#waiting.push(onStored);
    this.#schedule();
  }

  stored(): Promise<Parameters<OnResponse>[0]> {
    return new Promise((resolve) => this.whenStored(resolve));
  }

  /** At the end of the turn, so that one request serves all who ask in it. */
  #schedule(): void {
    if (this.#isBusy || this.#waiting.length === 0) return;
    this.#isBusy = true;
    setImmediate(this.#ask);
  }

  readonly #ask = (): void => {
    const served = this.#waiting;
    this.#waiting = [];
    this.#connection.pingAndHold((loss) => {
      this.#isBusy = false;
      for (const onStored of served) onStored(loss);
      this.#schedule();
    });
  };
}
