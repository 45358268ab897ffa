import type { Topology } from '../topology.ts';
import { pair } from './pair.ts';

/** By the name that `--topology` takes. */
export const TOPOLOGIES: Record<string, Topology> = { pair };
