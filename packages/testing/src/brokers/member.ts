import type { BrokerStats } from '@steadywire/broker';
import { SteadywireError } from '@steadywire/errors';
import { BrokerProcess, type Observer, type ProcessOptions, type Role } from './broker-process.ts';

/** Where a member stands. A `standby` waits for the shared store, with no port open. */
export type MemberState = Role | 'frozen';

/** A broker of a pair or a cluster. It runs in a process of its own, and keeps its port and store across restarts. */
export interface Member {
  /** `broker-1`, `broker-2` and so on, which is also what it tells its clients. */
  readonly name: string;
  /** Its address, as a client's `status.uri` shows it. */
  readonly uri: string;
  /** The port in `uri`. */
  readonly port: number;
  /** Where it stands now. */
  readonly state: MemberState;
  /** Its process id, unless it is down. */
  readonly pid: number | undefined;
  /** Sends SIGKILL at once, and resolves when the process has gone. */
  kill(): Promise<void>;
  /** Shuts it down in good order, and resolves when the process has gone. */
  stop(): Promise<void>;
  /** Starts it if it is down, and resolves once it serves or stands by. */
  start(): Promise<void>;
  /** `kill()`, then `start()`. */
  restart(): Promise<void>;
  /** Hangs it: its port still accepts, its links stay open and it keeps its store, but it answers nothing. */
  freeze(): Promise<void>;
  /** Lets a frozen member carry on. */
  thaw(): Promise<void>;
  /** The figures of a member that is serving. */
  stats(): Promise<BrokerStats>;
}

/** What tells one member from another. */
export type Address = Pick<Member, 'name' | 'uri' | 'port'>;

export class ManagedMember implements Member {
  readonly name: string;
  readonly uri: string;
  readonly port: number;
  readonly #plan: ProcessOptions;
  readonly #observer: Observer;
  #process: BrokerProcess | undefined;
  /** Resolves when every process that it has had is gone. */
  #ended: Promise<void> | undefined;
  #isClosed = false;

  constructor({ name, uri, port }: Address, plan: ProcessOptions, observer: Observer) {
    this.name = name;
    this.uri = uri;
    this.port = port;
    this.#plan = plan;
    this.#observer = observer;
  }

  get role(): Role {
    return this.#process?.role ?? 'down';
  }

  get state(): MemberState {
    return this.#process?.isFrozen ? 'frozen' : this.role;
  }

  get pid(): number | undefined {
    return this.#process?.pid;
  }

  async kill(): Promise<void> {
    this.#process?.kill();
    await this.#ended;
  }

  async stop(): Promise<void> {
    // A broker that is still starting has no clients to disconnect cleanly.
    if (this.role === 'starting') this.#process?.kill();
    else this.#process?.stop();
    await this.#ended;
  }

  async start(): Promise<void> {
    if (this.#isClosed) throw new SteadywireError('CLOSED', `The pair or cluster of ${this.name} is closed`);
    if (this.role === 'down') {
      const previous = this.#ended;
      this.#process = new BrokerProcess(this.#plan, this.#observer, previous);
      this.#ended = this.#process.ended.then(() => previous);
    }
    await this.#process?.ready;
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  async freeze(): Promise<void> {
    await this.#processIn('freeze', ['serving', 'standby', 'frozen']).freeze();
  }

  async thaw(): Promise<void> {
    if (this.state === 'frozen') await this.#process?.thaw();
  }

  async stats(): Promise<BrokerStats> {
    return (await this.#processIn('stats', ['serving']).request('stats')) as BrokerStats;
  }

  /** Kills it for good. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.kill();
  }

  #processIn(call: string, states: readonly MemberState[]): BrokerProcess {
    if (this.#process && states.includes(this.state)) return this.#process;
    throw new SteadywireError('INVALID_ARGUMENT', `Cannot call ${call}() on ${this.name}: its state is ${this.state}`);
  }
}
