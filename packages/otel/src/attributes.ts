// Names and values follow OpenTelemetry's semantic conventions for messaging spans, version 1.44.
import type { Attributes } from '@opentelemetry/api';
import type { Message, Operation } from '@steadywire/client';
import { SteadywireError } from '@steadywire/errors';

/** What a span must have from its start, for samplers to see. */
export interface Description {
  readonly name: string;
  readonly attributes: Attributes;
}

function serverAttributes(uri: string | undefined): Attributes {
  if (uri === undefined || !URL.canParse(uri)) return {};
  const { hostname, port } = new URL(uri);
  return port ? { 'server.address': hostname.replace(/^\[|\]$/g, ''), 'server.port': Number(port) } : {};
}

export function describeOperation(name: string, { uri, clientId }: Operation): Description {
  const attributes = {
    'messaging.system': 'activemq',
    'messaging.operation.name': name,
    'messaging.client.id': clientId,
    ...serverAttributes(uri),
  };
  return { name, attributes };
}

/** `destination` is written as `queue://orders`. */
export function describeMessaging(
  type: 'send' | 'receive' | 'process' | 'settle',
  operation: Operation,
  destination: string,
  verb: string = type,
): Description {
  const name = destination.slice(destination.indexOf('://') + '://'.length);
  const isTemporary = destination.startsWith('temp-');
  const attributes = {
    ...describeOperation(verb, operation).attributes,
    'messaging.operation.type': type,
    'messaging.destination.name': name,
    'messaging.destination.temporary': isTemporary || undefined,
  };
  // Every temporary name is new, and span names must be few.
  return { name: isTemporary ? verb : `${verb} ${name}`, attributes };
}

export function messageAttributes({ id, correlationId }: Partial<Pick<Message, 'id' | 'correlationId'>>): Attributes {
  return { 'messaging.message.id': id, 'messaging.message.conversation_id': correlationId };
}

export function errorType(error: unknown): string {
  if (error instanceof SteadywireError) return error.code;
  return error instanceof Error ? error.constructor.name : '_OTHER';
}
