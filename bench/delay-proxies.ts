import { type Child, runNode } from '../test/support/index.ts';

/** Puts a broker at a distance. Each proxy has a process of its own, so that a busy client cannot lengthen the delay. */
export class DelayProxies implements AsyncDisposable {
  readonly #children = new Map<string, Child>();

  /** A port that leads to `port`, and adds this many milliseconds to each round trip. */
  async portTo(port: number, roundTrip: number): Promise<number> {
    const args = [String(port), String(roundTrip)];
    const child = this.#children.get(args.join()) ?? runNode('bench/delay-proxy.mjs', args, { built: true });
    this.#children.set(args.join(), child);
    return Number(await child.waitForLine(/^\d+$/));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#children.values()].map((child) => child.kill()));
  }
}
