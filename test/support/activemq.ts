import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ActiveMqOptions, activeMqXml } from './activemq-config.ts';
import { ACTIVEMQ_VERSION, activeMqJars } from './activemq-versions.ts';
import type { Child } from './child.ts';
import { compileJava, runJava } from './jvm.ts';
import { claimPort } from './ports.ts';
import { postgresDriver } from './postgres.ts';
import { ROOT, scratchDirectory, uniqueName } from './scratch.ts';
import { whyNot } from './tools.ts';

const SERVING = /Apache ActiveMQ .* started$/;
const SERVING_OR_STANDING_BY = new RegExp(`${SERVING.source}|is locked by another server|Failed to acquire lock`);
const LAUNCHER = join(ROOT, 'test/support/java/RunActiveMq.java');

/** Why real ActiveMQ and the Java peer cannot run here, or undefined if they can. Fetches them if need be. */
export function whyNoActiveMq(version = ACTIVEMQ_VERSION): string | undefined {
  return whyNot(() => compileJava(LAUNCHER, { version }));
}

/** A real ActiveMQ in a JVM of its own. Its ports and its data stay the same across restarts. */
export class ActiveMq {
  readonly name: string;
  readonly port: number;
  readonly stompPort: number;
  readonly sslPort: number;
  readonly uri: string;
  readonly sslUri: string;
  readonly dataDir: string;
  readonly #directory = scratchDirectory();
  #options: ActiveMqOptions;
  #jvm: Child | undefined;
  #disposed = false;

  constructor(options: ActiveMqOptions, ports: [number, number, number]) {
    this.#options = options;
    [this.port, this.stompPort, this.sslPort] = ports;
    this.name = options.name ?? uniqueName('broker');
    this.uri = `tcp://127.0.0.1:${this.port}`;
    this.sslUri = `ssl://127.0.0.1:${this.sslPort}`;
    this.dataDir = options.dataDir ?? join(this.#directory, 'data');
  }

  /** Whether the JVM is alive, be it serving, standing by or frozen. */
  get running(): boolean {
    return this.#jvm?.running ?? false;
  }

  get pid(): number | undefined {
    return this.#jvm?.process.pid;
  }

  /** The log of the latest run. */
  get log(): string[] {
    return this.#jvm?.lines ?? [];
  }

  /** Changes the options of later starts. */
  configure(changes: ActiveMqOptions): void {
    this.#options = { ...this.#options, ...changes };
  }

  /** Resolves once the broker serves, or waits for a store that another holds. `changes` last for later starts too. */
  async start(changes: ActiveMqOptions = {}): Promise<this> {
    if (this.running || this.#disposed) throw new Error(`${this.name} is already running, or was disposed of`);
    this.configure(changes);
    const { version = ACTIVEMQ_VERSION, jdbc } = this.#options;
    const config = join(this.#directory, 'activemq.xml');
    writeFileSync(config, activeMqXml(this.#options, this));
    this.#jvm = runJava('RunActiveMq', [`xbean:file:${config}?validate=false`], {
      ...this.#options,
      jars: [...activeMqJars(version), ...(jdbc ? postgresDriver() : [])],
      classes: compileJava(LAUNCHER, { version }),
      cwd: this.#directory,
    });
    await this.waitForLog(SERVING_OR_STANDING_BY);
    return this;
  }

  /** Resolves once this run accepts clients: for a standby, when it has taken over. */
  async serving(): Promise<this> {
    await this.waitForLog(SERVING);
    return this;
  }

  /** The first line of this run's log, from index `from` on, that matches or contains `pattern`. */
  async waitForLog(pattern: RegExp | string, from = 0): Promise<string> {
    if (!this.#jvm) throw new Error(`${this.name} was never started`);
    return this.#jvm.waitForLine(pattern, from);
  }

  /** SIGKILL: no goodbye to any client. */
  async kill(): Promise<void> {
    await this.#jvm?.kill();
  }

  /** An orderly shutdown. */
  async stop(): Promise<void> {
    this.thaw();
    await this.#jvm?.kill('SIGTERM');
  }

  /** Kills the broker, and starts it again. */
  async restart(changes?: ActiveMqOptions): Promise<this> {
    await this.kill();
    return this.start(changes);
  }

  /** SIGSTOP: its sockets stay open and silent, and it keeps the store's lock. */
  freeze(): void {
    this.#jvm?.process.kill('SIGSTOP');
  }

  thaw(): void {
    this.#jvm?.process.kill('SIGCONT');
  }

  /** Kills the broker for good and removes its files. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposed = true;
    await this.kill();
    rmSync(this.#directory, { recursive: true, force: true });
  }
}

/** A broker that has its addresses but is not started, for clients that come first and for brokers that name each other. */
export async function createActiveMq(options: ActiveMqOptions = {}): Promise<ActiveMq> {
  return new ActiveMq(options, await Promise.all([claimPort(), claimPort(), claimPort()]));
}

/** A broker that accepts clients. */
export async function startActiveMq(options: ActiveMqOptions = {}): Promise<ActiveMq> {
  return (await createActiveMq(options)).start();
}

/** Two brokers over one store, of which one serves at a time. */
export class ActiveMqPair {
  readonly brokers: [ActiveMq, ActiveMq];
  /** `failover:(first,second)`, with no options. */
  readonly uri: string;

  constructor(first: ActiveMq, second: ActiveMq) {
    this.brokers = [first, second];
    this.uri = `failover:(${first.uri},${second.uri})`;
  }

  /** The broker that serves, once one of those now running does. */
  active(): Promise<ActiveMq> {
    return Promise.any(this.brokers.filter((broker) => broker.running).map((broker) => broker.serving()));
  }

  /** Ends the active broker and, once the other has taken over, brings it back as the standby. Returns the new active. */
  async failOver(how: 'kill' | 'stop' = 'kill'): Promise<ActiveMq> {
    const former = await this.active();
    await former[how]();
    const successor = await this.active();
    await former.start();
    return successor;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.brokers.map((broker) => broker.kill()));
    for (const broker of this.brokers) await broker[Symbol.asyncDispose]();
  }
}

/** A shared-store pair, in which `brokers[0]` is active and `brokers[1]` stands by. */
export async function startActiveMqPair(options: ActiveMqOptions = {}): Promise<ActiveMqPair> {
  const locking = options.jdbc ? { useLock: true, ...options.storeAttributes } : options.storeAttributes;
  const first = await startActiveMq({ ...options, storeAttributes: locking });
  // A standby that creates tables would wait, before it logs anything, for the row that the active broker has locked.
  const storeAttributes = options.jdbc ? { ...locking, createTablesOnStartup: false } : locking;
  first.configure({ storeAttributes });
  const second = await startActiveMq({ ...options, storeAttributes, name: first.name, dataDir: first.dataDir });
  return new ActiveMqPair(first, second);
}
