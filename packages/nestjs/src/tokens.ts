import { Inject } from '@nestjs/common';
import { Client } from '@steadywire/client';

/** The injection token of a named client, or of the unnamed one, which is the class `Client`. */
export function getClientToken(name?: string): string | typeof Client {
  return name === undefined ? Client : `SteadywireClient_${name}`;
}

/** Injects the client of this name. The unnamed one needs no decorator. */
export function InjectClient(name?: string): ParameterDecorator & PropertyDecorator {
  return Inject(getClientToken(name));
}
