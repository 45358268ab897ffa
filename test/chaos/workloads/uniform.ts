import { PLAIN } from '../history.ts';
import type { Plan } from './plan.ts';

const LIVE = 'chaos.live';
const AUDIT = 'chaos.audit';

/** Under group commit, a wide window goes in batches, and a lone send goes plain. */
const STREAMS = [
  { name: 'bulk-live', client: 0, places: [LIVE], window: 1000, quota: 0.5 },
  { name: 'lone-audit', client: 0, places: [AUDIT], window: 1, quota: 0.01 },
  { name: 'bulk-audit', client: 1, places: [AUDIT], window: 1000, quota: 0.3 },
  { name: 'bulk-both', client: 1, places: [LIVE, AUDIT], window: 100, quota: 0.16 },
  { name: 'lone-live', client: 2, places: [LIVE], window: 1, quota: 0.02 },
  { name: 'lone-both', client: 2, places: [AUDIT, LIVE], window: 1, quota: 0.01 },
];

/** Small persistent messages to two queues, of which one is consumed throughout. */
export function uniformWorkload(messages: number): Plan {
  return {
    messages,
    places: {},
    streams: STREAMS.map((stream) => ({ ...stream, destination: stream.places.join(), nextTraits: () => PLAIN })),
    readers: [
      { place: LIVE, destination: LIVE, client: 0, attends: 'always' },
      { place: AUDIT, destination: AUDIT, client: 0, attends: 'afterwards' },
    ],
  };
}
