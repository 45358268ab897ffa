import { setTimeout as sleep } from 'node:timers/promises';
import type { FrameHook } from '@steadywire/testing';
import { connect } from 'steadywire';
import { Ambush } from './ambush.ts';
import { type Build, Clients } from './clients.ts';
import type { Fault } from './faults.ts';
import { emptyHistory, type History } from './history.ts';
import { watchTimers } from './timers.ts';
import type { Cluster, Topology } from './topology.ts';
import { Wiretap } from './wiretap.ts';
import { Workload } from './workload.ts';
import type { Plan } from './workloads/plan.ts';

/** With no progress for this long, a wait counts as a hang. */
const PATIENCE = 30_000;
/** Where progress sets the pace, a fault waits this long for its frame. */
const AIMING_TIME = 300;
const POLL_INTERVAL = 5;

const SOURCE: Build = { connect, folder: 'packages' };

export interface RunOptions {
  readonly topology: Topology;
  readonly workload: Plan;
  readonly faults: readonly Fault[];
  readonly groupCommit: boolean;
  /** The client under test. By default it is this repository's source. */
  readonly build?: Build;
  /** Sees each frame too, and may change or drop it. */
  readonly tamper?: FrameHook;
  /** Called as each fault passes, with how many have. */
  readonly onFault?: (count: number) => void;
}

class Hang extends Error {}

/** Drives the workload through the faults, and returns what happened. */
export async function runChaos(options: RunOptions): Promise<History> {
  await using cluster = await options.topology.start();
  return await new Run(cluster, { build: SOURCE, ...options }).play();
}

class Run {
  readonly #history: History;
  readonly #cluster: Cluster;
  readonly #options: RunOptions;
  readonly #workload: Workload;
  #ambush: Ambush | undefined;

  constructor(cluster: Cluster, options: RunOptions) {
    const { topology, workload, build, groupCommit, tamper } = options;
    this.#cluster = cluster;
    this.#options = options;
    this.#history = emptyHistory(topology.terrain, workload.places);
    const clients = new Clients(build, { ...cluster.login, groupCommit }, this.#history);
    this.#workload = new Workload(workload, cluster, clients, this.#history);
    const wiretap = new Wiretap(this.#history);
    for (const site of cluster.sites) {
      for (const proxy of site.proxies) {
        proxy.onFrame((frame) => {
          wiretap.observe(site.name, frame);
          this.#ambush?.observe(site, frame);
          return tamper?.(frame);
        });
      }
    }
  }

  async play(): Promise<History> {
    using timers = watchTimers(this.#options.build.folder);
    const { hangs, leaks, errors, warnings } = this.#history;
    const noteIn = (list: string[]) => (error: unknown) => {
      if (error instanceof Hang) list.push(error.message);
      else errors.push(`the run ended early: ${(error as Error).stack}`);
    };
    await this.#work().catch(noteIn(hangs));
    this.#ambush = undefined;
    await this.#await('closing the clients', this.#workload.close()).catch(noteIn(hangs));
    await sleep(0);
    leaks.push(...timers.running());
    const proxies = this.#cluster.sites.flatMap((site) => site.proxies);
    await this.#until('an open socket', () => proxies.every(({ links }) => links.length === 0)).catch(noteIn(leaks));
    for (const site of this.#cluster.sites) for (const line of site.warnings()) warnings.push(line);
    return this.#history;
  }

  async #work(): Promise<void> {
    const { faults, onFault } = this.#options;
    const workload = this.#workload;
    const aimingTime = this.#options.workload.messages === undefined ? AIMING_TIME : Number.POSITIVE_INFINITY;
    await this.#await('connecting', workload.start());
    await workload.giveHeadStart();
    for (const [index, fault] of faults.entries()) {
      const name = `fault ${index + 1}, ${JSON.stringify(fault)}`;
      const ambush = new Ambush(fault, this.#cluster.sites, this.#history.strikes);
      const latest = performance.now() + aimingTime;
      this.#ambush = ambush;
      workload.allow((index + 1) / faults.length);
      const isTime = (): boolean => ambush.hasStruck || workload.isIdle || performance.now() > latest;
      await this.#until(`the sends before ${name}`, isTime);
      await this.#await(name, ambush.spring());
      if (!fault.isFollowedAtOnce) await this.#until(`the sends after ${name}`, workload.watchRecovery());
      onFault?.(index + 1);
    }
    workload.allow(1);
    await this.#until('the last sends', () => workload.isIdle);
    await this.#await('reading the queues', workload.collect());
  }

  async #until(what: string, isDone: () => boolean): Promise<void> {
    let [progress, deadline] = [-1, 0];
    while (!isDone()) {
      if (progress !== this.#workload.progress) {
        [progress, deadline] = [this.#workload.progress, performance.now() + PATIENCE];
      }
      if (performance.now() > deadline) throw new Hang(`${what}; outstanding: ${this.#workload.waiting.join(', ')}`);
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
