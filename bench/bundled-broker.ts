import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { BrokerOptions } from 'steadywire/broker';
import { runBin, scratchDirectory } from '../test/support/index.ts';

export interface BrokerProcess extends AsyncDisposable {
  readonly uri: string;
  readonly pid: number;
}

/** The bundled broker in a process of its own, as ActiveMQ is. */
export async function startBundledBroker(options: BrokerOptions): Promise<BrokerProcess> {
  const config = join(scratchDirectory(), 'broker.json');
  writeFileSync(config, JSON.stringify({ listen: ['tcp://127.0.0.1:0'], ...options }));
  const child = runBin('mq-broker', ['--config', config]);
  const uri = (await child.waitForLine('listening on')).split(' ').at(-1) as string;
  return {
    uri,
    pid: child.process.pid as number,
    [Symbol.asyncDispose]: async () => void (await child.kill('SIGTERM')),
  };
}

/** In bytes, now or at its peak. Linux only. */
export function rssOf({ pid }: { readonly pid?: number | undefined }, field: 'VmRSS' | 'VmHWM'): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024;
}
