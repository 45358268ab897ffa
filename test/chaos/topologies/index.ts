import type { Configuration, Topology } from '../topology.ts';
import { ARTEMIS } from './artemis.ts';
import { CLASSIC } from './classic.ts';
import { fanout, nested } from './fanout.ts';
import { network } from './network.ts';
import { pair } from './pair.ts';

/** For the uniform workload, by the name that `--topology` takes. */
export const TOPOLOGIES: Record<string, Topology> = { pair, fanout, nested, network };

/** For mixed workloads, by the name that `--configuration` takes. */
export const CONFIGURATIONS: Record<string, Configuration> = { ...CLASSIC, ...ARTEMIS };
