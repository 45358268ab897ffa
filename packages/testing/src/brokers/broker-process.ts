import { type ChildProcess, fork } from 'node:child_process';
import { createRequire } from 'node:module';
import { extname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { BrokerOptions, BrokerStats } from '@steadywire/broker';
import { SteadywireError } from '@steadywire/errors';
import { type Deferred, deferred } from '@steadywire/transports';
import type { ProcessCommand, ProcessEvent, ProcessRequest } from './messages.ts';

/** All that a broker's process needs. */
export interface ProcessOptions {
  readonly options: BrokerOptions;
  /** The group's folder, which the process removes if the test's process dies. */
  readonly directory: string;
}

/** What a broker's process is doing, or was doing when it froze. */
export type Role = 'starting' | 'standby' | 'serving' | 'down';

/** Is told of the state changes and warnings of a broker's process. */
export interface Observer {
  onChange(): void;
  onWarning(text: string): void;
}

function forkBroker(directory: string): ChildProcess {
  const here = import.meta.filename;
  const isBuilt = extname(here) !== '.ts';
  return fork(join(here, '..', `broker-main${extname(here)}`), [directory], {
    execArgv: isBuilt ? [] : ['--import', pathToFileURL(createRequire(here).resolve('tsx')).href],
    stdio: ['pipe', 'ignore', 'inherit', 'ipc'],
    serialization: 'advanced',
    // Detached, so that Ctrl-C does not end it before it has cleaned up after this process.
    detached: true,
  });
}

/** One run of a broker, from its start to the end of its process. */
export class BrokerProcess {
  role: Role = 'starting';
  isFrozen = false;
  readonly #child: ChildProcess;
  readonly #observer: Observer;
  readonly #ready = deferred();
  readonly #ended = deferred();
  readonly #responses: Deferred<BrokerStats | undefined>[] = [];

  /** `after` is the end of the previous run, which must free the port first. */
  constructor(plan: ProcessOptions, observer: Observer, after: Promise<void> | undefined) {
    this.#observer = observer;
    this.#child = forkBroker(plan.directory)
      .on('message', (report: ProcessEvent) => this.#onReport(report))
      .on('error', (cause) => this.#fail(new SteadywireError('BROKER_ERROR', cause.message, { cause })))
      .on('close', (code, signal) => {
        this.#fail(new SteadywireError('BROKER_ERROR', `The broker's process ended with ${signal ?? `code ${code}`}`));
        const cause = new SteadywireError('CLOSED', `${plan.options.name} is down`);
        for (const waiting of [this.#ready, ...this.#responses]) waiting.reject(cause);
        this.#ended.resolve();
      });
    // The end of the process is dealt with above.
    this.#child.stdin?.on('error', () => {});
    void Promise.resolve(after).then(() => this.#send({ type: 'start', options: plan.options }));
  }

  get pid(): number | undefined {
    return this.role === 'down' ? undefined : this.#child.pid;
  }

  /** Resolves once it serves or stands by. */
  get ready(): Promise<void> {
    return this.#ready.promise;
  }

  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  kill(): void {
    this.#child.kill('SIGKILL');
    this.#become('down');
  }

  stop(): void {
    this.#unblock();
    this.#send({ type: 'stop' });
    this.#become('down');
  }

  async freeze(): Promise<void> {
    if (this.isFrozen) return;
    this.isFrozen = true;
    this.#observer.onChange();
    await this.request('freeze');
  }

  async thaw(): Promise<void> {
    this.#unblock();
    await this.request('stats');
  }

  request(type: ProcessRequest): Promise<BrokerStats | undefined> {
    const response = deferred<BrokerStats | undefined>();
    this.#responses.push(response);
    this.#send({ type });
    return response.promise;
  }

  #unblock(): void {
    if (this.isFrozen) this.#child.stdin?.write('\n');
    this.isFrozen = false;
  }

  #send(command: ProcessCommand): void {
    if (this.#child.connected) this.#child.send(command, () => {});
  }

  #onReport(report: ProcessEvent): void {
    if (report.type === 'response') this.#responses.shift()?.resolve(report.stats);
    else if (report.type === 'failure') this.#fail(new SteadywireError(report.code, report.text));
    else if (this.role === 'down') return;
    else if (report.type === 'warning') this.#observer.onWarning(report.text);
    else {
      this.#become(report.type);
      this.#ready.resolve();
    }
  }

  /** An end that nobody asked for. */
  #fail(error: SteadywireError): void {
    if (this.role === 'down') return;
    if (this.role === 'starting') this.#ready.reject(error);
    else this.#observer.onWarning(error.message);
    this.#become('down');
  }

  #become(role: Role): void {
    this.role = role;
    if (role === 'down') this.isFrozen = false;
    this.#observer.onChange();
  }
}
