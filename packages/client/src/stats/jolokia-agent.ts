import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { type ErrorCode, messageOf, printable, SteadywireError } from '@steadywire/errors';
import { invalidArgument } from '../checks.ts';
import type { JolokiaOptions } from './types.ts';

const MAX_RESPONSE = 256 * 1024 * 1024;
const NOT_FOUND = 404;
const USUAL_PATHS = 'Classic serves it at /api/jolokia, and Artemis at /console/jolokia';

/** Jolokia's JSON protocol, which reads JMX over HTTP. It follows no redirect, so the login goes nowhere else. */
export class JolokiaAgent {
  readonly #url: URL;
  readonly #auth: string | undefined;
  readonly #ca: JolokiaOptions['ca'];
  readonly #signal: AbortSignal;

  constructor({ url: text, username, password, ca }: JolokiaOptions, signal: AbortSignal) {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    // The text is not quoted, since it may hold a password.
    if (!url || !/^https?:$/.test(url.protocol))
      throw invalidArgument("Jolokia's URL must begin with http:// or https://");
    const user = username ?? decodeURIComponent(url.username);
    this.#auth = user ? `${user}:${password ?? decodeURIComponent(url.password)}` : undefined;
    url.username = url.password = '';
    // Jetty redirects a context's path that lacks its slash.
    if (!url.pathname.endsWith('/')) url.pathname += '/';
    this.#url = url;
    this.#ca = ca;
    this.#signal = signal;
  }

  /** The value of each request, or undefined where no MBean matches. */
  async ask(...requests: object[]): Promise<unknown[]> {
    const answer = await this.#post(JSON.stringify(requests));
    // A refusal of the whole request, as by the agent's access policy, is one object.
    return [answer].flat().map((each) => {
      const { status, value, error } = (each ?? {}) as { status?: unknown; value?: unknown; error?: unknown };
      if (status === 200 || status === NOT_FOUND) return value;
      if (typeof status !== 'number')
        throw this.#failure('PROTOCOL_ERROR', `the answer is not Jolokia's. ${USUAL_PATHS}`);
      throw this.#failure(status === 403 ? 'NOT_AUTHORIZED' : 'BROKER_ERROR', String(error).slice(0, 300));
    });
  }

  async #post(body: string): Promise<unknown> {
    const chunks: Buffer[] = [];
    try {
      const response = await this.#send(body);
      let size = 0;
      for await (const chunk of response) {
        size += chunk.length;
        if (size > MAX_RESPONSE) throw this.#failure('MESSAGE_TOO_LARGE', `the answer exceeds ${MAX_RESPONSE} bytes`);
        chunks.push(chunk);
      }
      const status = response.statusCode;
      if (status === 401 || status === 403)
        throw this.#failure('AUTHENTICATION_FAILED', `HTTP ${status}; check the console's user and password`);
      if (status !== 200) throw this.#failure('PROTOCOL_ERROR', `HTTP ${status}. ${USUAL_PATHS}`);
    } catch (error) {
      throw error instanceof SteadywireError ? error : this.#failure('CONNECT_FAILED', messageOf(error));
    }
    try {
      return JSON.parse(Buffer.concat(chunks).toString());
    } catch {
      throw this.#failure('PROTOCOL_ERROR', `the answer is not JSON. ${USUAL_PATHS}`);
    }
  }

  #send(body: string): Promise<IncomingMessage> {
    const request = this.#url.protocol === 'https:' ? httpsRequest : httpRequest;
    // The stock access policies refuse a request that has no Origin.
    const headers = { 'Content-Type': 'application/json', Origin: this.#url.origin };
    const options = { method: 'POST', headers, auth: this.#auth, ca: this.#ca, signal: this.#signal, agent: false };
    return new Promise((resolve, reject) => request(this.#url, options, resolve).on('error', reject).end(body));
  }

  #failure(code: ErrorCode, reason: string): SteadywireError {
    return new SteadywireError(code, printable(`Jolokia at ${this.#url.origin}${this.#url.pathname}: ${reason}`));
  }
}
