import {
  ARTEMIS_VERSIONS,
  type ArtemisOptions,
  type ArtemisVersion,
  startArtemis,
  startArtemisPair,
} from '../../support/index.ts';
import { MIXED_RULES } from '../rules.ts';
import { type Configuration, SILENCE_LIMIT, type Site } from '../topology.ts';
import { BACKLOG, type Terrain } from '../workloads/mixed.ts';
import { clusterOf, loneSite, siteOf } from './sites.ts';

type StartSite = (options: ArtemisOptions, roundTrip: number) => Promise<Site & AsyncDisposable>;

export const ARTEMIS_PREFIX = 'artemis-';
const DEAD_LETTER_QUEUE = 'DLQ';

const lone: StartSite = async (options, roundTrip) => loneSite('a', await startArtemis(options), roundTrip);

function paired(policy: 'shared-store' | 'replication'): StartSite {
  return async (options, roundTrip) => siteOf('pair', await startArtemisPair(policy, options), roundTrip);
}

/** The backlog's address pages, unless `whenFull` gives every address of the workload that limit and another policy. */
function artemis(startSite: StartSite, whenFull?: 'BLOCK'): Configuration {
  const terrain: Terrain = {
    hasScheduler: true,
    prioritizesAll: true,
    // Its sequence numbers count each consumer's deliveries.
    renumbers: true,
    requeuesLate: true,
    deliveryLimit: 10,
    isTight: whenFull !== undefined,
  };
  const limit = { 'max-size-bytes': BACKLOG.memory, 'page-size-bytes': BACKLOG.memory / 4 };
  const options: ArtemisOptions = {
    acceptor: { virtualTopicConsumerWildcards: 'Consumer.*.>;2' },
    // Artemis sends keep-alives only at these checks, which by default are further apart than a link may be silent.
    xml: `<connection-ttl-check-interval>${SILENCE_LIMIT / 10}</connection-ttl-check-interval>`,
    addressSettings: {
      // Expired messages join the dead letters, as on Classic, so that they too must have earned it.
      '#': { 'expiry-address': DEAD_LETTER_QUEUE },
      [whenFull ? 'chaos.#' : BACKLOG.queue]: { ...limit, 'address-full-policy': whenFull ?? 'PAGE' },
    },
  };
  return {
    versions: ARTEMIS_VERSIONS.map((version) => ARTEMIS_PREFIX + version),
    topology: ({ version, roundTrip }) => ({
      terrain,
      rules: MIXED_RULES,
      async start() {
        const release = version.slice(ARTEMIS_PREFIX.length) as ArtemisVersion;
        const site = await startSite({ ...options, version: release }, roundTrip);
        return { ...clusterOf([site]), deadLetterQueue: DEAD_LETTER_QUEUE };
      },
    }),
  };
}

export const ARTEMIS: Record<string, Configuration> = {
  artemisSharedStore: artemis(paired('shared-store')),
  artemisReplicated: artemis(paired('replication')),
  artemisBlock: artemis(lone, 'BLOCK'),
};
