import { setTimeout as sleep } from 'node:timers/promises';
import { decodeText } from '@steadywire/openwire';
import type { FrameHook, ProxyFrame, ProxyLink } from '@steadywire/testing';
import { Ambush } from './ambush.ts';
import type { Fault } from './faults.ts';
import { emptyHistory, type History } from './history.ts';
import { watchTimers } from './timers.ts';
import type { Cluster, Site, Topology } from './topology.ts';
import { Workload } from './workload.ts';

/** With no progress for this long, a wait counts as a hang. */
const PATIENCE = 30_000;
const POLL_INTERVAL = 5;
const BROKER_INFO = 2;
const MESSAGE_DISPATCH = 21;

export interface RunOptions {
  readonly topology: Topology;
  readonly faults: readonly Fault[];
  /** They are spread evenly over the faults. */
  readonly messages: number;
  /** Sees each frame too, and may change or drop it. */
  readonly tamper?: FrameHook;
  /** Called as each fault passes. `wasOnTarget` is false if the traffic ran out before its frame came. */
  readonly onFault?: (fault: Fault, wasOnTarget: boolean) => void;
}

class Hang extends Error {}

/** Drives the workload through the faults, and returns what happened. */
export async function runChaos(options: RunOptions): Promise<History> {
  await using cluster = await options.topology.start();
  return await new Run(cluster, options).play();
}

class Run {
  readonly #history = emptyHistory();
  readonly #cluster: Cluster;
  readonly #options: RunOptions;
  readonly #workload: Workload;
  readonly #brokerRuns = new WeakMap<ProxyLink, string>();
  #ambush: Ambush | undefined;

  constructor(cluster: Cluster, options: RunOptions) {
    this.#cluster = cluster;
    this.#options = options;
    this.#workload = new Workload(cluster, this.#history);
    for (const site of cluster.sites) {
      for (const proxy of site.proxies) proxy.onFrame((frame) => this.#onFrame(site, frame));
    }
  }

  async play(): Promise<History> {
    using timers = watchTimers();
    const { hangs, leaks } = this.#history;
    const noteIn = (list: string[]) => (error: unknown) => {
      if (!(error instanceof Hang)) throw error;
      list.push(error.message);
    };
    try {
      await this.#work().catch(noteIn(hangs));
    } finally {
      await this.#await('closing the clients', this.#workload.close()).catch(noteIn(hangs));
    }
    await sleep(0);
    leaks.push(...timers.running());
    const proxies = this.#cluster.sites.flatMap((site) => site.proxies);
    await this.#until('an open socket', () => proxies.every(({ links }) => links.length === 0)).catch(noteIn(leaks));
    return this.#history;
  }

  async #work(): Promise<void> {
    const { faults, messages, onFault } = this.#options;
    const workload = this.#workload;
    await this.#await('connecting', workload.start());
    for (const [index, fault] of faults.entries()) {
      const name = `fault ${index + 1}, ${JSON.stringify(fault)}`;
      const ambush = new Ambush(fault, this.#cluster.sites);
      this.#ambush = ambush;
      workload.allow((messages * (index + 1)) / faults.length);
      await this.#until(`the sends before ${name}`, () => ambush.hasStruck || workload.isIdle);
      const wasOnTarget = ambush.hasStruck;
      await this.#await(name, ambush.strike());
      if (!fault.isFollowedAtOnce) await this.#until(`the sends after ${name}`, () => workload.isIdle);
      onFault?.(fault, wasOnTarget);
    }
    workload.allow(messages);
    await this.#until('the last sends', () => workload.isIdle);
    await this.#await('reading the queues', workload.collect());
  }

  #onFrame(site: Site, frame: ProxyFrame): ReturnType<FrameHook> {
    if (frame.type === BROKER_INFO) this.#brokerRuns.set(frame.link, frame.decode().brokerId.value);
    if (frame.type === MESSAGE_DISPATCH) this.#recordDispatch(site, frame);
    this.#ambush?.observe(site, frame);
    return this.#options.tamper?.(frame);
  }

  #recordDispatch(site: Site, frame: ProxyFrame): void {
    const { message } = frame.decode();
    if (!message?.content) return;
    this.#history.dispatches.push({
      site: site.name,
      queue: message.destination.name,
      body: decodeText(message.content),
      copy: `${message.brokerInTime}/${message.messageId.brokerSequenceId}`,
      isTransacted: message.transactionId !== null,
      brokerRun: this.#brokerRuns.get(frame.link),
    });
  }

  async #until(what: string, isDone: () => boolean): Promise<void> {
    let [progress, deadline] = [-1, 0];
    while (!isDone()) {
      if (progress !== this.#workload.progress) {
        [progress, deadline] = [this.#workload.progress, performance.now() + PATIENCE];
      }
      if (performance.now() > deadline) throw new Hang(what);
      await sleep(POLL_INTERVAL);
    }
  }

  async #await(what: string, work: Promise<void>): Promise<void> {
    let isSettled = false;
    void Promise.allSettled([work]).then(() => {
      isSettled = true;
    });
    await this.#until(what, () => isSettled);
    await work;
  }
}
