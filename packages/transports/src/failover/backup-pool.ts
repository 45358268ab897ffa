import type { SteadywireError } from '@steadywire/errors';
import type { Transport } from '../transport.ts';
import type { Candidate } from './race.ts';
import type { Address } from './uri-pool.ts';

/** Connections that have done the handshake but not the login, ready to take over. One that ends is removed. */
export class BackupPool {
  readonly #byName = new Map<string, Candidate>();

  get size(): number {
    return this.#byName.size;
  }

  has(address: Address): boolean {
    return this.#byName.has(address.name);
  }

  add(backup: Candidate): void {
    const { name } = backup.address;
    void this.take(backup.address)?.close();
    this.#byName.set(name, backup);
    void backup.transport.closed.then(() => {
      if (this.#byName.get(name) === backup) this.#byName.delete(name);
    });
  }

  take({ name }: Address): Transport | undefined {
    const backup = this.#byName.get(name);
    this.#byName.delete(name);
    return backup?.transport;
  }

  /** Keeps at most `count`, the oldest first. */
  trim(count: number, cause: SteadywireError): void {
    for (const { address } of [...this.#byName.values()].slice(count)) this.take(address)?.destroy(cause);
  }
}
