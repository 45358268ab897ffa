// The handshake. Each encoding option is on only if both sides offer it, so by offering none we get
// loose, uncached, size-prefixed frames without stack traces from any peer.
import { SteadywireError } from '@steadywire/errors';
import { WireFormatInfo } from './commands.ts';
import { java } from './java-value.ts';
import { decodeMap, encodeMap, type TypedPrimitive } from './primitives.ts';

const OPENWIRE_VERSION = 12;

/** What one side of a link offers. Zero means no limit, or no monitoring. */
export interface WireFormat {
  readonly maxFrameSize: number;
  readonly maxInactivityDuration: number;
  /** How long the peer waits before it starts to send keep-alives. */
  readonly maxInactivityInitialDelay: number;
  readonly tcpNoDelay: boolean;
  readonly providerName: string | undefined;
  readonly providerVersion: string | undefined;
}

export function offerWireFormat(offer: WireFormat): WireFormatInfo {
  const properties: Record<string, TypedPrimitive | undefined> = {
    // OpenWire peers ignore this. A STOMP port, silent until a blank line, answers it with an error that gives it away.
    BlankLine: '\n\n',
    MaxFrameSize: java.long(Math.min(offer.maxFrameSize, Number.MAX_SAFE_INTEGER)),
    MaxInactivityDuration: java.long(offer.maxInactivityDuration),
    MaxInactivityDurationInitalDelay: java.long(offer.maxInactivityInitialDelay),
    TcpNoDelayEnabled: offer.tcpNoDelay,
    ProviderName: offer.providerName,
    ProviderVersion: offer.providerVersion,
  };
  return WireFormatInfo.create({ version: OPENWIRE_VERSION, properties: encodeMap(Object.entries(properties)) });
}

/** What holds for the link: the lower of each limit, and the peer's name and version. */
export function negotiateWireFormat(ours: WireFormat, theirs: WireFormatInfo): WireFormat {
  if (theirs.version < OPENWIRE_VERSION) {
    const reason = `The peer speaks OpenWire version ${theirs.version}, but version ${OPENWIRE_VERSION} is needed`;
    throw new SteadywireError('PROTOCOL_ERROR', reason);
  }
  const properties = decodeMap(theirs.properties);
  const amount = (name: string): number => Math.max(0, Number(properties.get(name)) || 0);
  return {
    maxFrameSize: Math.min(
      ours.maxFrameSize || Number.POSITIVE_INFINITY,
      amount('MaxFrameSize') || Number.POSITIVE_INFINITY,
    ),
    maxInactivityDuration: Math.min(ours.maxInactivityDuration, amount('MaxInactivityDuration')),
    maxInactivityInitialDelay: Math.min(ours.maxInactivityInitialDelay, amount('MaxInactivityDurationInitalDelay')),
    tcpNoDelay: ours.tcpNoDelay && properties.get('TcpNoDelayEnabled') === true,
    providerName: properties.get('ProviderName')?.toString(),
    providerVersion: properties.get('ProviderVersion')?.toString(),
  };
}
