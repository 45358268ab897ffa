import { parseDestination } from '@steadywire/client';
import { misuse } from './failure.ts';

const CONNECTION_STRING = /^\s*([a-z]+:\(|([a-z]+:)?(?!queue|topic)[a-z+]+:\/\/.*[:?@=])/i;
const BARE_ADDRESS = /^\s*(localhost|\d+(\.\d+){3}):\d+\s*$/i;

/** Refuses a bad destination before any wait for a broker. Returns the same text for every spelling of a good one. */
export function checkDestination(destination: string): string {
  // The broker would take either for the name of a new queue, password and all.
  if (CONNECTION_STRING.test(destination) || BARE_ADDRESS.test(destination)) {
    throw misuse('A connection string stands where a destination should. Give it with --url, or in MQ_URL');
  }
  return parseDestination(destination).key;
}
