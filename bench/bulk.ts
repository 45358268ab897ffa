import { runNode } from '../test/support/index.ts';
import { figure } from './figures.ts';

/** In bytes. The heap is sampled after each tenth of the run. */
export interface Memory {
  readonly peakRss: number;
  readonly heaps: readonly number[];
}

export function megabytes(bytes: number | undefined): string {
  return `${figure((bytes ?? Number.NaN) / 1e6)} MB`;
}

/** The memory of a fresh process that sends this many messages to a topic. */
export async function bulkSend(url: string, count: number, nodeFlags: string[] = []): Promise<Memory> {
  const child = runNode('bench/clients/bulk.mjs', [url, 'topic://bulk', String(count)], { built: true, nodeFlags });
  return JSON.parse(await child.waitForLine(/^\{/));
}
