import type { Message } from './commands.ts';
import { decodeMap } from './primitives.ts';

const PREFIX = Buffer.from('AMQ_SCHEDULED_');

/** Whether a property of this name makes ActiveMQ's scheduler hold a message. */
function isSchedulerProperty(name: string): boolean {
  return name === 'AMQ_SCHEDULED_DELAY' || name === 'AMQ_SCHEDULED_PERIOD' || name === 'AMQ_SCHEDULED_CRON';
}

/** Whether the scheduler would hold a message. It passes on one that it has released before, which has a job id. */
export function isScheduled({ marshalledProperties }: Message): boolean {
  // The search spares nearly every message the decoding.
  if (!marshalledProperties?.includes(PREFIX)) return false;
  const properties = decodeMap(marshalledProperties);
  return !properties.has('scheduledJobId') && [...properties.keys()].some(isSchedulerProperty);
}
