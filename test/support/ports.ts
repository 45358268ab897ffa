import { claimFreePort } from '../../packages/testing/src/brokers/ports.ts';

/** A loopback port that nothing listens on, and that no other caller on this machine gets while this process lives. */
export async function claimPort(): Promise<number> {
  return (await claimFreePort()).port;
}

export const portOf = (uri: string): number => Number(new URL(uri).port);
