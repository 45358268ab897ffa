import { createReadStream } from 'node:fs';
import { SteadywireError } from '@steadywire/errors';
import { parseLearnedAddress, parseUri, type UriNode } from '@steadywire/uri';

const MAX_LIST_BYTES = 64 * 1024;
const READ_TIMEOUT = 5000;

/** Reads the addresses, separated by commas or lines, in the file or at the URL that `updateURIsURL` names. */
export async function readAddressList(location: string, requireTls: boolean, signal: AbortSignal): Promise<UriNode[]> {
  const isRemote = /^https?:/i.test(location);
  const limited = AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT)]);
  const chunks = isRemote
    ? await download(location, limited)
    : createReadStream(/^file:/i.test(location) ? new URL(location) : location, { signal: limited });
  const entries = (await readText(chunks)).split(/[,\r\n]/).filter((entry) => entry.trim() !== '');
  // A file is the user's own configuration; what comes over the network is not.
  return entries.map((entry) => (isRemote ? parseLearnedAddress(entry, { requireTls }) : parseUri(entry)));
}

async function download(url: string, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
  const response = await fetch(url, { signal });
  if (response.ok && response.body) return response.body;
  await response.body?.cancel();
  throw new SteadywireError('CONNECT_FAILED', `the server answered ${response.status}`);
}

async function readText(source: AsyncIterable<Uint8Array>): Promise<string> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of source) {
    length += chunk.length;
    if (length > MAX_LIST_BYTES)
      throw new SteadywireError('CONNECT_FAILED', `the list is longer than ${MAX_LIST_BYTES} bytes`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
