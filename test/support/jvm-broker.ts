import { rmSync } from 'node:fs';
import type { Child } from './child.ts';
import { scratchDirectory } from './scratch.ts';

/** A real broker in a JVM of its own. Its ports and its data stay the same across restarts. */
export abstract class JvmBroker<Options extends object = object> {
  readonly name: string;
  readonly port: number;
  readonly uri: string;
  protected readonly directory = scratchDirectory();
  #options: Options;
  #jvm: Child | undefined;
  #disposed = false;

  constructor(options: Options, name: string, port: number) {
    this.#options = options;
    this.name = name;
    this.port = port;
    this.uri = `tcp://127.0.0.1:${port}`;
  }

  /** Writes the configuration and starts the JVM. */
  protected abstract launch(options: Options): Child;

  /** What the broker logs once it accepts clients. */
  protected abstract readonly servingLine: RegExp;

  /** What the broker logs once it is ready to take over from another, if it can be a standby. */
  protected abstract standbyLine(options: Options): RegExp | undefined;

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
  configure(changes: Partial<Options>): void {
    this.#options = { ...this.#options, ...changes };
  }

  /** Resolves once the broker serves or stands by. `changes` last for later starts too. */
  async start(changes: Partial<Options> = {}): Promise<this> {
    if (this.running || this.#disposed) throw new Error(`${this.name} is already running, or was disposed of`);
    this.configure(changes);
    this.#jvm = this.launch(this.#options);
    const ready = [this.servingLine, this.standbyLine(this.#options)].flatMap((line) => line?.source ?? []);
    await this.waitForLog(new RegExp(ready.join('|')));
    return this;
  }

  /** Resolves once this run accepts clients: for a standby, when it has taken over. */
  async serving(): Promise<this> {
    await this.waitForLog(this.servingLine);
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
  async restart(changes?: Partial<Options>): Promise<this> {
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
    rmSync(this.directory, { recursive: true, force: true });
  }
}

/** Brokers that a client knows by one failover list. */
export class JvmBrokerGroup<Member extends JvmBroker> {
  readonly brokers: [Member, Member];
  /** `failover:(first,second)`, with no options. */
  readonly uri: string;

  constructor(first: Member, second: Member) {
    this.brokers = [first, second];
    this.uri = `failover:(${first.uri},${second.uri})`;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.brokers.map((broker) => broker.kill()));
    for (const broker of this.brokers) await broker[Symbol.asyncDispose]();
  }
}

/** Two brokers with the same messages, of which one serves at a time. */
export class JvmBrokerPair<Member extends JvmBroker> extends JvmBrokerGroup<Member> {
  /** The broker that serves, once one of those now running does. */
  active(): Promise<Member> {
    return Promise.any(this.brokers.filter((broker) => broker.running).map((broker) => broker.serving()));
  }

  /** Ends the active broker and, once the other has taken over, brings it back as the standby. Returns the new active. */
  async failOver(how: 'kill' | 'stop' = 'kill'): Promise<Member> {
    const former = await this.active();
    await former[how]();
    const successor = await this.active();
    await former.start();
    return successor;
  }
}
