// What a test's process and a broker's process say to each other.
import type { BrokerOptions, BrokerStats } from '@steadywire/broker';
import type { ErrorCode } from '@steadywire/errors';

/** A question gets one `answer`, in order. */
export type Question = 'freeze' | 'stats';

export type Order = { readonly type: 'start'; readonly options: BrokerOptions } | { readonly type: 'stop' | Question };

export type Report =
  | { readonly type: 'standby' | 'serving' }
  | { readonly type: 'answer'; readonly stats?: BrokerStats | undefined }
  | { readonly type: 'warning'; readonly text: string }
  | { readonly type: 'failure'; readonly code: ErrorCode; readonly text: string };
