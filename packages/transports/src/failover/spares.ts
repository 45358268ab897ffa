import type { SteadywireError } from '@steadywire/errors';
import type { Transport } from '../transport.ts';
import type { Address } from './address-book.ts';
import type { Candidate } from './race.ts';

/** Links that have shaken hands but not logged in, ready to take over. One that dies leaves the pool. */
export class Spares {
  readonly #byName = new Map<string, Candidate>();

  get size(): number {
    return this.#byName.size;
  }

  has(address: Address): boolean {
    return this.#byName.has(address.name);
  }

  add(spare: Candidate): void {
    const { name } = spare.address;
    void this.take(spare.address)?.close();
    this.#byName.set(name, spare);
    void spare.transport.closed.then(() => {
      if (this.#byName.get(name) === spare) this.#byName.delete(name);
    });
  }

  take({ name }: Address): Transport | undefined {
    const spare = this.#byName.get(name);
    this.#byName.delete(name);
    return spare?.transport;
  }

  /** Keeps at most `count`, the oldest first. */
  trim(count: number, cause: SteadywireError): void {
    for (const { address } of [...this.#byName.values()].slice(count)) this.take(address)?.destroy(cause);
  }
}
