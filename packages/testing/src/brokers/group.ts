import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { BrokerOptions } from '@steadywire/broker';
import { printable, SteadywireError } from '@steadywire/errors';
import { createDirectory, removeDirectory } from './directory.ts';
import { type Address, ManagedMember, type Member } from './member.ts';
import { claimFreePort, type PortClaim } from './ports.ts';

const OWN_OPTIONS = ['name', 'listen', 'dataDir', 'networkConnectors'] as const;

type ListenerOptions = Exclude<NonNullable<BrokerOptions['listen']>[number], string>;

/** The options of `startBroker`, for every member. With `tls`, they listen on `ssl://`. */
export interface GroupOptions extends Omit<BrokerOptions, (typeof OWN_OPTIONS)[number]> {
  /** The settings of each member's listener, such as `updateClusterClients`. */
  readonly listener?: Omit<ListenerOptions, 'uri'> | undefined;
  /** Hears of the faults that a member reports. Default: a line on stderr. */
  readonly onWarning?: ((text: string, member: Member) => void) | undefined;
}

/** Brokers on loopback, each in a process of its own. */
export interface BrokerGroup extends AsyncDisposable {
  /** A `failover:` string of all the members, to which more options can be added with `&`. */
  readonly uri: string;
  /** The brokers, in the order of `uri`. */
  readonly members: readonly Member[];
  /** The member with this address, such as a client's `status.uri`. */
  memberAt(uri: string | undefined): Member;
  /** Kills the members, and removes their stores. Safe to call again. */
  close(): Promise<void>;
}

/** How the members of a group relate. */
export interface Layout {
  readonly size: number;
  readonly sharesStore: boolean;
  connectorsTo(others: readonly Address[]): BrokerOptions['networkConnectors'];
}

function warnOnStderr(text: string, { name }: Member): void {
  process.stderr.write(`steadywire ${name}: ${text}\n`);
}

export class ManagedGroup implements BrokerGroup {
  readonly members: ManagedMember[] = [];
  readonly #claims: PortClaim[] = [];
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #directory = createDirectory();

  get uri(): string {
    // In order, so that a test takes the same path each time, and with no long sleep after an outage.
    return `failover:(${this.members.map(({ uri }) => uri).join()})?randomize=false&maxReconnectDelay=100`;
  }

  memberAt(uri: string | undefined): Member {
    const member = this.members.find((each) => each.uri === uri);
    if (member) return member;
    const reason = uri === undefined ? 'There is no address; is the client connected?' : `No member is at ${uri}`;
    throw new SteadywireError('INVALID_ARGUMENT', printable(reason));
  }

  async close(): Promise<void> {
    await Promise.all(this.members.map((member) => member.close()));
    await Promise.all(this.#claims.map((claim) => claim.release()));
    removeDirectory(this.#directory);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** If it rejects, nothing is left. */
  async open(options: GroupOptions, layout: Layout): Promise<this> {
    try {
      await this.#addMembers(options, layout);
      // One by one, so that the first is sure to get a shared store.
      if (layout.sharesStore) for (const member of this.members) await member.start();
      else await Promise.all(this.members.map((member) => member.start()));
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Resolves when some member's state has changed. */
  protected async nextChange(): Promise<void> {
    await once(this.#changes, 'change');
  }

  async #addMembers({ listener, onWarning = warnOnStderr, ...common }: GroupOptions, layout: Layout): Promise<void> {
    const own = OWN_OPTIONS.find((name) => name in common);
    if (own) throw new SteadywireError('INVALID_CONFIG', `A pair or a cluster sets "${own}" itself`);
    while (this.#claims.length < layout.size) this.#claims.push(await claimFreePort());
    const addresses = this.#claims.map(({ port }, index) => {
      return { name: `broker-${index + 1}`, port, uri: `${common.tls ? 'ssl' : 'tcp'}://127.0.0.1:${port}` };
    });
    for (const address of addresses) {
      const options = cloneOptions({
        ...common,
        name: address.name,
        listen: [{ ...listener, uri: address.uri }],
        dataDir: join(this.#directory, layout.sharesStore ? 'shared' : address.name),
        networkConnectors: layout.connectorsTo(addresses.filter((other) => other !== address)),
      });
      const member: ManagedMember = new ManagedMember(
        address,
        { options, directory: this.#directory },
        { onChange: () => this.#changes.emit('change'), onWarning: (text) => onWarning(text, member) },
      );
      this.members.push(member);
    }
  }
}

function cloneOptions(options: BrokerOptions): BrokerOptions {
  try {
    return deserialize(serialize(options));
  } catch (cause) {
    throw new SteadywireError('INVALID_CONFIG', "A member's options go to another process, so they must be data", {
      cause,
    });
  }
}
