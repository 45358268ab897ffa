import { encodeMap, JavaValue, Message, type TypedPrimitive } from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';
import { refuse } from '../refusal.ts';

/** A property as a whole number, which may be written as text. Throws INVALID_ARGUMENT if it is anything else. */
export function integerProperty(message: Message, name: string): number | undefined {
  const property = propertiesOf(message).get(name) ?? undefined;
  if (property === undefined) return undefined;
  const value = Number(property instanceof JavaValue ? property.value : property);
  if (!Number.isSafeInteger(value)) refuse('INVALID_ARGUMENT', `${name} must be a whole number`);
  return value;
}

/** A copy with some properties set, and those given as undefined removed. */
export function withProperties(message: Message, changes: Record<string, TypedPrimitive | undefined>): Message {
  const copy = Message.create(message.bodyType, message);
  copy.marshalledProperties = encodeMap(new Map([...propertiesOf(message), ...Object.entries(changes)]));
  return copy;
}
