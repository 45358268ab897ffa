// Where a case's set-up or result depends on the product. These are ActiveMQ Classic's, which the bundled broker shares.
import { expect } from 'vitest';

export const CLASSIC = {
  deadLetters: 'ActiveMQ.DLQ',
  /** For a queue under `own-dlq.`. */
  ownDeadLetters: (queue) => `DLQ.${queue}`,
  /** What a message shows once it has been dead-lettered to `letters`. */
  rejected: (letters) => ({
    destination: `queue://${letters}`,
    properties: { dlqDeliveryFailureCause: expect.any(String) },
  }),
  /** What it shows to JMS if it ran out of redeliveries. */
  overLimit: { properties: { dlqDeliveryFailureCause: { value: expect.stringMatching(/exceeds redelivery/) } } },
  /** The letters of a non-persistent message and a persistent one that expire. */
  expired: [{ text: 'kept', properties: { dlqDeliveryFailureCause: expect.stringContaining('Message Expired') } }],
  /** What a delayed message shows. */
  delayed: { properties: { scheduledJobId: expect.any(String) } },
  /** The destination that a message shows in a virtual topic's queue. */
  virtualDestination: (queue, _topic) => `queue://${queue}`,
  /** The options of a consumer of a queue under `exclusive.`. */
  exclusive: { exclusive: true },
  /** The order in which a queue with no policy delivers the priorities 1, 4, 9 and 4. */
  plainOrder: '1494',
  /** The least and the most messages of 1 KiB that a queue under `tight.` takes. */
  tightRoom: [7, 9],
  /** The same for the whole `small` broker. */
  smallRoom: [32, 32],
  /** What a message shows of the user who sent it. */
  sentBy: (userId) => ({ userId }),
  refusals: {
    login: /or password is invalid/,
    create: /not authorized to create/,
    write: /not authorized to write/,
    read: /not authorized to read/,
    clientId: /already connected/,
  },
  /** Fields of a `WirePeer`'s login that turn duplicate detection on. */
  login: () => ({}),
  /** Whether a browse shows what a consumer holds. */
  browsesInFlight: true,
  /** Whether a login ends an older connection of the same id. */
  endsOldConnection: true,
};
