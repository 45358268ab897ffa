import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { messageOf, SteadywireError } from '@steadywire/errors';
import { BrokerConnection, type BrokerDescription, Identity, socketEndpoint } from '@steadywire/transports';
import { isSecure, type SocketUri } from '@steadywire/uri';
import type { Access } from '../common/access.ts';
import { likelyFix, type Step } from './advice.ts';

/** What became of one address. It has a `broker` or a `failure`. */
export interface Finding {
  readonly address: string;
  readonly ok: boolean;
  /** The steps that succeeded, with what each found. */
  readonly steps: { readonly step: Step; readonly detail?: string | undefined }[];
  readonly broker?: BrokerDescription | undefined;
  /** Of one request after the login, in milliseconds. */
  readonly roundTrip?: number;
  readonly failure?: { readonly step: Step; readonly cause: string; readonly fix: string };
}

export function failedAt(step: Step, address: string, error: unknown, steps: Finding['steps'] = []): Finding {
  const cause = messageOf(error).replace(`${address}: `, '').replace(`${address} refused`, 'it refused');
  return { address, ok: false, steps, failure: { step, cause, fix: likelyFix(step, error) } };
}

/** Goes to one address as the client would, a step at a time, within `timeout` in all. */
export async function probe(node: SocketUri, access: Access, timeout: number): Promise<Finding> {
  const endpoint = socketEndpoint(node, access.tls);
  const steps: Finding['steps'] = [];
  let step: Step = 'name';
  const pass = (next: Step, detail?: string): void => {
    steps.push({ step, detail });
    step = next;
  };
  const limit = new AbortController();
  const timer = setTimeout(
    () => limit.abort(new SteadywireError('TIMEOUT', `no answer within ${timeout} ms`)),
    timeout,
  );
  const expiry = new Promise<never>((_, reject) =>
    limit.signal.addEventListener('abort', () => reject(limit.signal.reason)),
  );
  const inTime = <T>(work: Promise<T>): Promise<T> => Promise.race([work, expiry]);
  let transport: BrokerConnection | undefined;

  try {
    const addresses = await inTime(lookup(node.host, { all: true }));
    pass('tcp', isIP(node.host) ? undefined : addresses.map(({ address }) => address).join(', '));
    const stream = await endpoint.open(limit.signal).catch((error: SteadywireError) => {
      if (error.code === 'TLS_FAILED') pass('tls');
      throw error;
    });
    if (isSecure(node)) pass('tls');
    pass('handshake', describeTls(stream));

    // Never under the string's client id, which could take the place of the application's own connection.
    const identity = new Identity({ credentials: () => access });
    transport = new BrokerConnection({ ...endpoint, timeout: 0, open: async () => stream }, identity);
    await inTime(transport.dial());
    pass('login');
    await inTime(transport.connect());
    const { broker } = transport;
    const roundTrip = await inTime(timeRequest(transport));
    pass('login', access.username === undefined ? 'anonymous' : `as ${access.username}`);
    await inTime(transport.close()).catch(() => {});
    return { address: endpoint.uri, ok: true, steps, broker, roundTrip };
  } catch (error) {
    return failedAt(step, endpoint.uri, error, steps);
  } finally {
    clearTimeout(timer);
    transport?.destroy(new SteadywireError('CLOSED', 'The probe is over'));
  }
}

function describeTls(stream: Duplex): string | undefined {
  if (!(stream instanceof TLSSocket)) return undefined;
  return `${stream.getProtocol()}, certificate valid until ${stream.getPeerCertificate().valid_to}`;
}

function timeRequest(transport: BrokerConnection): Promise<number> {
  const startedAt = performance.now();
  return new Promise((resolve, reject) => {
    transport.ping((error) => (error ? reject(error) : resolve(Math.round((performance.now() - startedAt) * 10) / 10)));
  });
}
