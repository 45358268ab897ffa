import { ContextIdFactory, type DiscoveryService, MetadataScanner, type ModuleRef } from '@nestjs/core';
import { Message } from '@steadywire/client';
import { type HandlerMetadata, handlerMetadataOf } from './consume.ts';

type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];
type Methods = Record<string, (...given: unknown[]) => unknown>;

/** A method that `Consume` marks. */
export interface Handler {
  /** Such as `Orders.ship`. */
  readonly name: string;
  readonly metadata: HandlerMetadata;
  call(...given: unknown[]): unknown;
}

/** Finds the handlers of every provider and controller in the application. */
export function findHandlers(discovery: DiscoveryService, moduleRef: ModuleRef): Handler[] {
  const scanner = new MetadataScanner();
  const seen = new Set<unknown>();
  return [...discovery.getProviders(), ...discovery.getControllers()].flatMap((wrapper) => {
    const { instance } = wrapper;
    // `useExisting` lists one instance under a second token.
    if (typeof instance !== 'object' || instance === null || seen.has(instance)) return [];
    seen.add(instance);
    const prototype = Object.getPrototypeOf(instance);
    return scanner.getAllMethodNames(prototype).flatMap((method) =>
      handlerMetadataOf(prototype[method]).map((metadata) => ({
        name: `${prototype.constructor.name}.${method}`,
        metadata,
        call: callerOf(wrapper, method, moduleRef),
      })),
    );
  });
}

/** A request-scoped provider is made anew for each message, which is its `REQUEST`. */
function callerOf(wrapper: Wrapper, method: string, moduleRef: ModuleRef): Handler['call'] {
  if (wrapper.isDependencyTreeStatic() && !wrapper.isTransient) return (...given) => wrapper.instance[method](...given);
  return async (...given) => {
    const context = ContextIdFactory.create();
    moduleRef.registerRequestByContextId(
      given.find((value) => value instanceof Message),
      context,
    );
    const instance = await moduleRef.resolve<Methods>(wrapper.token, context, { strict: false });
    return instance[method]?.(...given);
  };
}
