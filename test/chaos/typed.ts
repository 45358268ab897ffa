import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Client } from 'steadywire';
import { z } from 'zod';

/** Some checks take a turn longer than those behind them. */
const UNEVEN = z.string().refine((body) => (body.length % 2 === 0 ? nextTurn(true) : Promise.resolve(true)));

const typed = (client: Client, destination: string, schema: z.ZodType<string, string>) =>
  destination.startsWith('topic://') ? client.topic(destination, schema) : client.queue(destination, schema);

export const typedForSending = (client: Client, destination: string) => typed(client, destination, UNEVEN);
export const typedForReading = (client: Client, destination: string) => typed(client, destination, z.string());
