import type { ProxyFrame, ProxyLink } from '@steadywire/testing';
import { AIMS, type Fault, MIXED_KINDS } from './faults.ts';
import type { Strike } from './history.ts';
import type { Site } from './topology.ts';

/** One fault, lying in wait for its frame. */
export class Ambush {
  readonly #fault: Fault;
  readonly #site: Site;
  readonly #strikes: Strike[];
  #toSkip: number;
  #passing: Promise<void> | undefined;

  constructor(fault: Fault, sites: readonly Site[], strikes: Strike[]) {
    this.#fault = fault;
    this.#site = sites[fault.site % sites.length];
    this.#strikes = strikes;
    this.#toSkip = fault.skip;
  }

  get hasStruck(): boolean {
    return this.#passing !== undefined;
  }

  observe(site: Site, { link, decode }: ProxyFrame): void {
    if (this.hasStruck || site !== this.#site || !AIMS[this.#fault.aim].matches(decode())) return;
    if (this.#toSkip-- === 0) this.#passing = this.#strike(true, this.#fault.hitsAllLinks ? undefined : [link]);
  }

  /** Strikes every link now, unless it has struck already. Resolves when the fault has passed. */
  spring(): Promise<void> {
    this.#passing ??= this.#strike(false);
    return this.#passing;
  }

  async #strike(wasOnTarget: boolean, links: ProxyLink[] = this.#site.proxies.flatMap((proxy) => proxy.links)) {
    const { kind, aim, severity } = this.#fault;
    const strike = { kind, aim, site: this.#site.name, wasOnTarget, from: Date.now(), to: Number.POSITIVE_INFINITY };
    this.#strikes.push(strike);
    await MIXED_KINDS[kind].strike({ site: this.#site, links }, severity);
    strike.to = Date.now();
  }
}
