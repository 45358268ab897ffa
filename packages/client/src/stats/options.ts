import * as z from 'zod/mini';
import { flag, optionsCheck, waitShape } from '../schemas.ts';
import type { StatsOptions } from './types.ts';

export function jolokiaSchema(): z.ZodMiniType {
  const text = z.optional(z.string());
  const ca = z.optional(z.union([z.string(), z.instanceof(Uint8Array)]));
  const settings = z.strictObject({ url: z.string(), username: text, password: text, ca });
  return z.union([z.string(), settings], 'a URL, or { url, username, password, ca }');
}

export const checkStatsOptions = optionsCheck<StatsOptions>(() => ({
  ...waitShape(),
  consumers: flag(),
  jolokia: jolokiaSchema(),
}));
