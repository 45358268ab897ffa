import { SteadywireError } from '@steadywire/errors';
import { parseLearnedAddress, parseUri, type UriNode } from '@steadywire/uri';

const MAX_LIST_BYTES = 64 * 1024;
const READ_TIMEOUT = 5000;

/** Reads the addresses, separated by commas or lines, in the file or at the URL that `updateURIsURL` names. */
export async function readAddressList(location: string, requireTls: boolean, signal: AbortSignal): Promise<UriNode[]> {
  const isRemote = /^https?:/i.test(location);
  signal.throwIfAborted();
  // Not AbortSignal.any with AbortSignal.timeout: on Node 20 the timeout can be collected as garbage and never fire.
  const limited = new AbortController();
  const abort = (): void => limited.abort(new SteadywireError('TIMEOUT', `no list within ${READ_TIMEOUT} ms`));
  const timer = setTimeout(abort, READ_TIMEOUT);
  signal.addEventListener('abort', abort);
  const text = await readText((isRemote ? download : readFile)(location, limited.signal)).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  });
  const entries = text.split(/[,\r\n]/).filter((entry) => entry.trim() !== '');
  // A file is the user's own configuration; what comes over the network is not.
  return entries.map((entry) => (isRemote ? parseLearnedAddress(entry, { requireTls }) : parseUri(entry)));
}

function readFile(location: string, signal: AbortSignal): AsyncIterable<Uint8Array> {
  return process
    .getBuiltinModule('node:fs')
    .createReadStream(/^file:/i.test(location) ? new URL(location) : location, { signal });
}

async function* download(location: string, signal: AbortSignal): AsyncIterable<Uint8Array> {
  // `fetch` refuses a URL that holds a login, and its error would quote the password.
  if (!URL.canParse(location)) throw new SteadywireError('INVALID_URI', 'it is not a valid URL');
  const url = new URL(location);
  const login = url.username && Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64');
  url.username = url.password = '';
  const response = await fetch(url, { signal, headers: login ? { authorization: `Basic ${login}` } : {} });
  if (response.ok && response.body) return yield* response.body;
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
