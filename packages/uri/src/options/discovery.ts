import { type Effective, flag, integer, label, millis, option, optional } from './declare.ts';

/** The options of `multicast://`. */
export const MULTICAST_OPTIONS = {
  group: option(label, 'default', 'Only brokers that announce this group are used.'),
  keepAliveInterval: option(
    millis(1),
    500,
    'The time between announcements. A broker is forgotten after ten missed ones.',
  ),
  timeToLive: option(integer(0, 255), 1, 'How many routers an announcement may cross.'),
  loopBackMode: option(flag, false, 'As in Java, true keeps announcements from reaching their own machine.'),
  interface: optional(label, 'The address of the local interface to use.'),
  networkInterface: optional(label, 'The name of the local interface to use, such as `eth0`.'),
  joinNetworkInterface: optional(label, 'The name of the local interface on which to listen.'),
};

/** The options of `dns://` and `dns+srv://`. */
export const DNS_OPTIONS = {
  ssl: option(flag, false, 'Reach the brokers found by `ssl://`, and not `tcp://`.'),
  refreshInterval: option(millis(1), 10_000, 'The time between look-ups.'),
};

/** The settings of multicast discovery, with the UDP address and port that `default` stands for. */
export type MulticastOptions = Effective<typeof MULTICAST_OPTIONS> & {
  readonly address: string;
  readonly port: number;
};

/** The settings of DNS discovery. */
export type DnsOptions = Effective<typeof DNS_OPTIONS>;
