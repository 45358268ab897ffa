import type { ProxyFrame } from '@steadywire/testing';
import { AIMS, type Fault, KINDS } from './faults.ts';
import type { Site } from './topology.ts';

/** One fault, lying in wait for its frame. */
export class Ambush {
  readonly #fault: Fault;
  readonly #site: Site;
  #toSkip: number;
  #passing: Promise<void> | undefined;

  constructor(fault: Fault, sites: readonly Site[]) {
    this.#fault = fault;
    this.#site = sites[fault.site % sites.length];
    this.#toSkip = fault.skip;
  }

  get hasStruck(): boolean {
    return this.#passing !== undefined;
  }

  observe(site: Site, { link, decode }: ProxyFrame): void {
    if (this.hasStruck || site !== this.#site || !AIMS[this.#fault.aim].matches(decode())) return;
    if (this.#toSkip-- === 0) void this.strike(this.#fault.hitsAllLinks ? undefined : [link]);
  }

  /** Strikes now, unless it has already. Resolves when the fault has passed. */
  strike(links = this.#site.proxies.flatMap((proxy) => proxy.links)): Promise<void> {
    this.#passing ??= KINDS[this.#fault.kind].strike({ site: this.#site, links }, this.#fault.severity);
    return this.#passing;
  }
}
