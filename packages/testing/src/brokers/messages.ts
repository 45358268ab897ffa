// What a test's process and a broker's process say to each other.
import type { BrokerOptions, BrokerStats } from '@steadywire/broker';
import type { ErrorCode } from '@steadywire/errors';

/** Each request gets one `response`, in order. */
export type ProcessRequest = 'freeze' | 'stats';

export type ProcessCommand =
  { readonly type: 'start'; readonly options: BrokerOptions } | { readonly type: 'stop' | ProcessRequest };

export type ProcessEvent =
  | { readonly type: 'standby' | 'serving' }
  | { readonly type: 'response'; readonly stats?: BrokerStats | undefined }
  | { readonly type: 'warning'; readonly text: string }
  | { readonly type: 'failure'; readonly code: ErrorCode; readonly text: string };
