import { once } from 'node:events';
import { messageOf, SteadywireError } from '@steadywire/errors';
import { type MulticastUri, multicastOptions, nameOf, parseLearnedAddress, type SocketUri } from '@steadywire/uri';
import { type Agent, MAX_LEARNED, type OnWarning } from './agent.ts';
import { decodeNotice, encodeNotice, type Notice } from './datagram.ts';
import { describeGroup, openReceiver, openSender } from './multicast-socket.ts';

const MISSED_BEFORE_EXPIRY = 10;

interface Heard {
  readonly node: SocketUri;
  missed: number;
}

/** Lists the brokers that announce themselves in a group. It only listens. */
export function multicastAgent(node: MulticastUri, requireTls: boolean): Agent<SocketUri> {
  const options = multicastOptions(node);
  return async ({ signal, update }) => {
    const heard = new Map<string, Heard>();
    // Sorted, so that every listener has the same list, whichever broker it heard first.
    const publish = (): void => update([...heard].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, { node }]) => node));

    const onDatagram = (datagram: Buffer): void => {
      const notice = decodeNotice(options.group, datagram);
      const broker = notice && usableAddress(notice.address, requireTls);
      if (!broker) return;
      const name = nameOf(broker);
      const before = heard.size;
      if (notice.state === 'dead') heard.delete(name);
      else if (heard.has(name) || heard.size < MAX_LEARNED) heard.set(name, { node: broker, missed: 0 });
      if (heard.size !== before) publish();
    };
    // Counted in ticks and not in time, so that a pause of this process does not expire every broker.
    const expire = (): void => {
      const before = heard.size;
      for (const [name, broker] of heard) if (++broker.missed > MISSED_BEFORE_EXPIRY) heard.delete(name);
      if (heard.size !== before) publish();
    };

    const socket = await openReceiver(options);
    const timer = setInterval(expire, options.keepAliveInterval);
    try {
      // Rejects on an error of the socket, and when the signal aborts.
      await once(socket.on('message', onDatagram), 'close', { signal });
    } finally {
      clearInterval(timer);
      socket.close();
    }
  };
}

/** A group also carries addresses that are not for us, such as a broker's STOMP port. */
function usableAddress(text: string, requireTls: boolean): SocketUri | undefined {
  try {
    return parseLearnedAddress(text, { requireTls });
  } catch {
    return undefined;
  }
}

/** A listener's presence in a multicast group. */
export interface Announcement {
  /** Stops announcing and, unless `silently`, tells the group that the listener is gone. */
  close(options?: { readonly silently?: boolean }): Promise<void>;
}

/** Announces an address to a group, as ActiveMQ does for a connector with a `discoveryUri`. */
export async function announce(node: MulticastUri, address: string, onWarning: OnWarning): Promise<Announcement> {
  const options = multicastOptions(node);
  const socket = await openSender(options);
  let isFailing = false;
  const noteOutcome = (cause: Error | null): void => {
    if (cause && !isFailing) {
      const message = `Cannot announce ${address} to ${describeGroup(options)}: ${messageOf(cause)}`;
      onWarning(new SteadywireError('DISCOVERY_FAILED', message, { cause }));
    }
    isFailing = cause !== null;
  };
  const say = (state: Notice['state']): Promise<void> =>
    new Promise<Error | null>((resolve) => {
      socket.send(encodeNotice(options.group, { state, address }), options.port, options.address, resolve);
    }).then(noteOutcome);

  socket.on('error', noteOutcome);
  await say('alive');
  const timer = setInterval(say, options.keepAliveInterval, 'alive');
  const leave = async (silently: boolean): Promise<void> => {
    clearInterval(timer);
    if (!silently) await say('dead');
    socket.close();
  };
  let leaving: Promise<void> | undefined;
  return { close: ({ silently = false } = {}) => (leaving ??= leave(silently)) };
}
