/**
 * The most credit beyond its prefetch that a consumer may still have on the broker. Acknowledgements give credit back,
 * but are not confirmed. Only more arrivals than the prefetch and the credit allow show that they have been read.
 */
export class CreditPeak {
  #value = 0;
  /** The peak since `#arrivals` was zero. */
  #recent = 0;
  #arrivals = 0;

  get value(): number {
    return this.#value;
  }

  noteCredit(credit: number): void {
    this.#recent = Math.max(this.#recent, credit);
    this.#value = Math.max(this.#value, credit);
  }

  noteArrival(prefetch: number, credit: number): void {
    if (this.#value === 0 || ++this.#arrivals <= prefetch + this.#value) return;
    [this.#value, this.#recent, this.#arrivals] = [this.#recent, credit, 0];
  }

  /** The broker has taken everything back, and the next consumer is sent as many. */
  reset(): void {
    this.#recent = this.#value;
    this.#arrivals = 0;
  }
}
