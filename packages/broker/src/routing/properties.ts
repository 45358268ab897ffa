import { encodeMap, Message, type TypedPrimitive } from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';

/** A copy with some properties set, and those given as undefined removed. */
export function withProperties(message: Message, changes: Record<string, TypedPrimitive | undefined>): Message {
  const copy = Message.create(message.bodyType, message);
  copy.marshalledProperties = encodeMap(new Map([...propertiesOf(message), ...Object.entries(changes)]));
  return copy;
}
