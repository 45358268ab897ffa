import { spawnSync } from 'node:child_process';

const SET_UP = 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo';

/** A command line that runs `command` in a new network namespace, where multicast cannot leave the loopback. */
export function inPrivateNetwork(command: string, args: string[]): [string, ...string[]] {
  const asRoot = process.getuid?.() === 0 ? [] : ['--map-root-user'];
  return ['unshare', ...asRoot, '--net', 'sh', '-c', `${SET_UP} && exec "$@"`, 'sh', command, ...args];
}

/** Why no such namespace can be made here, or undefined if one can. */
export function whyNoPrivateNetwork(): string | undefined {
  const [file, ...args] = inPrivateNetwork('true', []);
  const { status, stderr, error } = spawnSync(file, args, { encoding: 'utf8' });
  return status === 0 ? undefined : `no network namespace can be made (${error?.message ?? stderr.trim()})`;
}
