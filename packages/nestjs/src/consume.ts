import { SetMetadata } from '@nestjs/common';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ConsumeOptions } from '@steadywire/client';

/** The options of `consume`, and two more. */
export interface HandlerOptions extends ConsumeOptions {
  /** Any Standard Schema. The handler then gets the checked body, and the message after it. */
  readonly schema?: StandardSchemaV1 | undefined;
  /** The name of the client to consume with, where there are several. */
  readonly client?: string | undefined;
}

/** What one `Consume` asks for. */
export interface HandlerMetadata extends HandlerOptions {
  readonly destination: string;
}

const KEY = 'steadywire:consume';

/** Makes a method of a provider or a controller the handler of a destination. A method may have several. */
export function Consume(destination: string, options: HandlerOptions = {}): MethodDecorator {
  return (target, name, descriptor) => {
    SetMetadata(KEY, [...handlerMetadataOf(descriptor.value), { ...options, destination }])(target, name, descriptor);
  };
}

export function handlerMetadataOf(method: unknown): HandlerMetadata[] {
  return (typeof method === 'function' && Reflect.getMetadata(KEY, method)) || [];
}
