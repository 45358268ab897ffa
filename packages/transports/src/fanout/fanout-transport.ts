import { SteadywireError } from '@steadywire/errors';
export const NO_TRANSACTIONS = new SteadywireError('UNSUPPORTED', 'A transaction cannot span the brokers of a fanout');
export const FanoutTransport: any = undefined;
