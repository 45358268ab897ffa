import { invalid } from './errors.ts';

/** What is shown in place of a secret. */
const MASK = '***';

// These patterns cover all that might be a secret, even one whose reserved characters were not encoded.
const NEXT_ADDRESS = String.raw`,\s*[a-z+]+:(?://|\()`;
const NEXT_OPTION = String.raw`\s*[a-z][\w.-]{2,80}\s*=`;
const SECRET_OPTION = new RegExp(
  String.raw`((?:passw|pwd|secret|token)\w{0,20}\s*=).*?(?=&${NEXT_OPTION}|\){1,8}(?:\?${NEXT_OPTION}|$)|\){0,8}${NEXT_ADDRESS}|$)`,
  'gis',
);
const PORT = String.raw`\d+/?\){0,8}\s*(?:\?${NEXT_OPTION}|${NEXT_ADDRESS})`;
const PASSWORD = String.raw`(?:(?!://|[?&][jnc]ms\.).){0,1024}`;
const USER_INFO = new RegExp(
  String.raw`((?:^|[/(,:])[^:/?&=,()[]{0,256}:)(?!//|${PORT})(?:${PASSWORD}@(?=[\w.[\]:-]+:\d)|${PASSWORD}@)`,
  'gis',
);

/** Masks whatever may be a secret in text that need not be well formed. */
export function maskSecrets(text: string): string {
  const masked = text.replace(SECRET_OPTION, `$1${MASK}`);
  return masked.includes('@') ? masked.replace(USER_INFO, `$1${MASK}@`) : masked;
}

/**
 * Runs a parser so that its errors cannot hold a secret: after a failure, the error comes from a second run on masked
 * text. If that run succeeds, the fault lay in a secret.
 */
export function withoutLeaks<T>(text: string, parse: (text: string) => T): T {
  try {
    return parse(text);
  } catch {
    parse(maskSecrets(text));
    throw invalid(
      'a password, or the text next to it, cannot be read. Fill in any placeholder, and percent-encode the ' +
        'characters % & , ( ) / ? @ and spaces in a password, as encodeURIComponent does and with %28 %29 for parentheses',
    );
  }
}

/** A URL without its user information and query, either of which may be a key. */
export function maskUrl(url: string): string {
  return url.replace(/^([a-z]+:\/\/)?.*@/is, `$1${MASK}@`).replace(/\?.*/s, `?${MASK}`);
}

/** The options with their secrets masked. */
export function maskOptions(options: object): Record<string, unknown> {
  const masked: Record<string, unknown> = { ...options };
  for (const [name, value] of Object.entries(masked)) {
    if (typeof value !== 'string') continue;
    if (/passw|pwd|secret|token|key/i.test(name)) masked[name] = MASK;
    else if (name === 'updateURIsURL' || name === 'target') masked[name] = maskUrl(value);
  }
  return masked;
}

/** Makes `console.log` and `JSON.stringify` show options, or a custom node, masked. Reading them gives the true values. */
export function conceal<Options extends object>(options: Options): Options {
  const masked = { value: (): object => maskOptions(options) };
  return Object.defineProperties(options, { [Symbol.for('nodejs.util.inspect.custom')]: masked, toJSON: masked });
}
