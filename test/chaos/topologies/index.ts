import type { Topology } from '../topology.ts';
import { fanout, nested } from './fanout.ts';
import { network } from './network.ts';
import { pair } from './pair.ts';

/** By the name that `--topology` takes. */
export const TOPOLOGIES: Record<string, Topology> = { pair, fanout, nested, network };
