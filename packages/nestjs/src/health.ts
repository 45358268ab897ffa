import type { ClientState } from '@steadywire/client';
import type { HandlerRegistry } from './registry.ts';

/** What Terminus takes from an indicator. */
export type HealthResult<Key extends string> = Record<
  Key,
  { status: 'up' | 'down'; state: ClientState; unconfirmed: number; message?: string }
>;

/** An indicator for Terminus: `health.check([() => indicator.isHealthy('activemq')])`. */
export class SteadywireHealthIndicator {
  readonly #registry: HandlerRegistry;

  /** Nest makes it. */
  constructor(registry: HandlerRegistry) {
    this.#registry = registry;
  }

  /** Up while the client has a broker, and none of its handlers has been refused or ended. It answers at once. */
  isHealthy<Key extends string>(key: Key, options: { readonly client?: string } = {}): HealthResult<Key> {
    const client = this.#registry.clientNamed(options.client);
    const { state, unconfirmed, retry } = client.status;
    const problems = state === 'connected' ? this.#registry.failuresOf(client) : [retry?.cause.message ?? state];
    const verdict = problems.length === 0 ? { status: 'up' } : { status: 'down', message: problems.join('; ') };
    return { [key]: { ...verdict, state, unconfirmed } } as HealthResult<Key>;
  }
}
