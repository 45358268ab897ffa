import { messageOf } from '@steadywire/errors';

/** The steps of reaching a broker, in order. */
export type Step = 'discovery' | 'name' | 'tcp' | 'tls' | 'handshake' | 'login';

/** Tried in order, on the codes and messages of an error and its causes. */
const FIXES: readonly (readonly [sign: RegExp, fix: string])[] = [
  [/ECONNREFUSED/, 'Nothing listens there. Check the port, and that the broker is running; a standby opens no port'],
  [/does not speak TLS/, "Write tcp://, or give the broker's TLS port, which is usually 61617"],
  [/it speaks TLS/, 'Write ssl://'],
  [/it speaks \w+, not OpenWire/, "Give the port of the broker's openwire transportConnector"],
  [/CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/, "Renew the broker's certificate, or set this machine's clock"],
  [/CERT_ALTNAME_INVALID/, "Dial a name that the broker's certificate lists, or give that name with --servername"],
  [
    /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/,
    "Give the certificate of the broker's authority with --ca or --trust-store",
  ],
  [
    /bad certificate|certificate (required|unknown)|unknown ca/i,
    'The broker wants a client certificate that it trusts. Give one with --cert and --key, --pfx or --key-store',
  ],
  [/AUTHENTICATION_FAILED/, 'Check the user and the password: MQ_USER, and MQ_PASSWORD or --password-file'],
];

const GENERAL_FIXES: Record<Step, string> = {
  discovery: 'Check the name or the group, and that the brokers announce themselves where this machine can hear it',
  name: "Check the host's spelling. A private name resolves only inside its network or VPN",
  tcp: 'Check the route, the firewall and the security group, and that the host is up',
  tls: 'Check that the port speaks TLS, and that both sides share a protocol version and a cipher suite',
  handshake: "Check the scheme and the port against the broker's transportConnectors, and its maximumConnections",
  login: 'The broker speaks OpenWire but did not accept the login. Its log will say why',
};

/** What most likely cures a failure. */
export function likelyFix(step: Step, error: unknown): string {
  const evidence = signsOf(error);
  return FIXES.find(([sign]) => sign.test(evidence))?.[1] ?? GENERAL_FIXES[step];
}

function signsOf(error: unknown): string {
  if (!(error instanceof Error)) return '';
  return `${(error as NodeJS.ErrnoException).code} ${messageOf(error)} ${signsOf(error.cause)}`;
}
