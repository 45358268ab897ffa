// Decorators are called as functions here, so that the source needs no compiler flag.
import { type DynamicModule, Logger, Module, type OnApplicationShutdown, type Provider } from '@nestjs/common';
import { DiscoveryModule, DiscoveryService, ModuleRef } from '@nestjs/core';
import { type Client, type Logger as ClientLogger, createClient } from '@steadywire/client';
import { SteadywireError } from '@steadywire/errors';
import type { OpenEmbedded } from '@steadywire/transports';
import { SteadywireHealthIndicator } from './health.ts';
import type {
  Named,
  SteadywireModuleAsyncOptions,
  SteadywireModuleOptions,
  SteadywireOptionsFactory,
} from './options.ts';
import { HandlerRegistry } from './registry.ts';
import { getClientToken } from './tokens.ts';

const OPTIONS = Symbol('SteadywireModuleOptions');

const openEmbedded: OpenEmbedded = async (node, signal) =>
  (await import('@steadywire/broker')).openEmbedded(node, signal);

/** What all the clients of an application share. */
class SharedModule {}

Module({
  imports: [DiscoveryModule],
  providers: [
    {
      provide: HandlerRegistry,
      inject: [DiscoveryService, ModuleRef],
      useFactory: (discovery: DiscoveryService, moduleRef: ModuleRef) => new HandlerRegistry(discovery, moduleRef),
    },
    {
      provide: SteadywireHealthIndicator,
      inject: [HandlerRegistry],
      useFactory: (registry: HandlerRegistry) => new SteadywireHealthIndicator(registry),
    },
  ],
  exports: [SteadywireHealthIndicator],
})(SharedModule);

/** Gives the whole application a client, and runs the methods that `Consume` marks. Import it once for each client. */
// biome-ignore lint/complexity/noStaticOnlyClass: Nest knows a module by its class
export class SteadywireModule {
  /** With options that are known when the module is declared. */
  static forRoot({ name, ...options }: SteadywireModuleOptions & Named): DynamicModule {
    return SteadywireModule.forRootAsync({ name, useFactory: () => options });
  }

  /** With options that come from other providers, such as a `ConfigService`. */
  static forRootAsync(options: SteadywireModuleAsyncOptions): DynamicModule {
    const token = getClientToken(options.name);
    return {
      module: SteadywireModule,
      global: true,
      imports: [SharedModule, ...(options.imports ?? [])],
      providers: [
        ...optionsProviders(options),
        { provide: token, inject: [OPTIONS], useFactory: openClient },
        { provide: Symbol('SteadywireShutdown'), inject: [token], useFactory: closerOf },
      ],
      exports: [token, SharedModule],
    };
  }
}

function optionsProviders(options: SteadywireModuleAsyncOptions): Provider[] {
  const { useFactory, inject = [], useClass, useExisting = useClass, provideInjectionTokensFrom = [] } = options;
  if (useFactory) return [...provideInjectionTokensFrom, { provide: OPTIONS, inject, useFactory }];
  if (!useExisting)
    throw new SteadywireError('INVALID_ARGUMENT', 'forRootAsync needs useFactory, useClass or useExisting');
  const ask = (factory: SteadywireOptionsFactory): unknown => factory.createSteadywireOptions();
  return [...(useClass ? [useClass] : []), { provide: OPTIONS, inject: [useExisting], useFactory: ask }];
}

/** It connects in the background, so the application boots while the broker is away. */
function openClient({ uri, logger = nestLogger(), ...options }: SteadywireModuleOptions): Client {
  return createClient(uri, { ...options, logger }, openEmbedded);
}

function nestLogger(): ClientLogger {
  const logger = new Logger('Steadywire');
  return {
    debug: (_, message) => logger.debug(message),
    info: (_, message) => logger.log(message),
    warn: (_, message) => logger.warn(message),
    error: ({ err }: { err?: Error }, message) =>
      logger.error(message, ((err?.cause ?? err) as Error | undefined)?.stack),
  };
}

/** Closes a client last of all, so that requests which the HTTP server is finishing can still send. */
function closerOf(client: Partial<Client>): OnApplicationShutdown {
  // A test may have put a mock in the client's place.
  return { onApplicationShutdown: () => client.close?.() };
}
