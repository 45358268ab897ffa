import type { ConfigurableModuleAsyncOptions } from '@nestjs/common';
import type { ConnectOptions } from '@steadywire/client';

/** The connection string, and the options of `connect`. Its `logger` is Nest's by default. */
export interface SteadywireModuleOptions extends ConnectOptions {
  /** Write it with `failover:`, or the client gives up when the broker is away. */
  readonly uri: string;
}

/** Tells one client from another, in an application that has several. */
export interface Named {
  /** What `InjectClient`, and the `client` option of `Consume`, call it. */
  readonly name?: string | undefined;
}

/** What `useClass` and `useExisting` name. */
export interface SteadywireOptionsFactory {
  /** Called once, as the application starts. */
  createSteadywireOptions(): SteadywireModuleOptions | Promise<SteadywireModuleOptions>;
}

/** `useFactory` with `inject`, `useClass` or `useExisting`, and the `imports` that they need. */
export type SteadywireModuleAsyncOptions = Named &
  ConfigurableModuleAsyncOptions<SteadywireModuleOptions, 'createSteadywireOptions'>;
