import type { Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { messageOf, SteadywireError } from '@steadywire/errors';
import type { MulticastOptions } from '@steadywire/uri';

/** Names the group and the interface, which are what to check when nothing is heard. */
export function describeGroup(options: MulticastOptions): string {
  const name = options.joinNetworkInterface ?? options.networkInterface ?? options.interface;
  const where = name === undefined ? 'the default interface' : `interface ${name}`;
  return `multicast group "${options.group}" at ${options.address}:${options.port} on ${where}`;
}

/** A socket that hears the group. */
export function openReceiver(options: MulticastOptions): Promise<Socket> {
  // Bound to the group's address, it hears neither unicast nor other groups on this port. Not every system allows that.
  const address = process.platform === 'win32' || isIPv6(options.address) ? undefined : options.address;
  return open(options, { address, port: options.port }, (socket) =>
    socket.addMembership(options.address, localAddress(options, options.joinNetworkInterface)),
  );
}

/** A socket that can send to the group. */
export function openSender(options: MulticastOptions): Promise<Socket> {
  return open(options, { port: 0 }, (socket) => {
    const local = localAddress(options);
    if (local !== undefined) socket.setMulticastInterface(local);
    socket.setMulticastTTL(options.timeToLive);
    socket.setMulticastLoopback(!options.loopBackMode);
  });
}

async function open(
  options: MulticastOptions,
  binding: { address?: string | undefined; port: number },
  configure: (socket: Socket) => void,
): Promise<Socket> {
  const { createSocket } = process.getBuiltinModule('node:dgram');
  const socket = createSocket({ type: isIPv6(options.address) ? 'udp6' : 'udp4', reuseAddr: true });
  try {
    // Exclusive, or the workers of a cluster would share one socket and each hear a part of the traffic.
    await Promise.all([once(socket, 'listening'), socket.bind({ ...binding, exclusive: true })]);
    configure(socket);
    return socket;
  } catch (cause) {
    socket.close();
    throw new SteadywireError('DISCOVERY_FAILED', `Cannot use the multicast socket: ${messageOf(cause)}`, { cause });
  }
}

/** Node names an IPv4 interface by its address, and an IPv6 one by its scope. */
function localAddress(options: MulticastOptions, name = options.networkInterface): string | undefined {
  if (name === undefined) return options.interface;
  const addresses = process.getBuiltinModule('node:os').networkInterfaces()[name];
  if (addresses && isIPv6(options.address)) return `::%${name}`;
  const found = addresses?.find(({ family }) => family === 'IPv4');
  if (!found) throw new Error(`no interface named ${name} is up with a suitable address`);
  return found.address;
}
