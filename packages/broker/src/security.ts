import { covers, type Destination, formatDestination, isTemporary } from '@steadywire/openwire';
import type { BrokerConfig } from './config/index.ts';
import { refuse } from './refusal.ts';
import { parseDestination } from './routing/patterns.ts';

type Right = 'read' | 'write' | 'admin';

const VERBS: Record<Right, string> = { read: 'read from', write: 'write to', admin: 'create or remove' };

export type SecurityConfig = Pick<BrokerConfig, 'authentication' | 'authorization'>;

/** Someone who has logged in. */
export interface User {
  readonly name: string | null;
  /** Throws NOT_AUTHORIZED unless the user has the right, on every destination that a pattern could match. */
  check(right: Right, destination: Destination): void;
}

function isSamePassword(given: string, expected: string): boolean {
  const { createHash, timingSafeEqual } = process.getBuiltinModule('node:crypto');
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(given), digest(expected));
}

function userWith({ authorization }: SecurityConfig, name: string | null, groups: readonly string[]): User {
  if (!authorization) return { name, check: () => {} };
  const isMember = (allowed: readonly string[]): boolean =>
    allowed.some((group) => group === '*' || groups.includes(group));
  const patternsFor = (right: Right): Destination[] =>
    authorization.entries.flatMap((entry) => (isMember(entry[right]) ? entry.destinations.map(parseDestination) : []));
  const granted = { read: patternsFor('read'), write: patternsFor('write'), admin: patternsFor('admin') };
  const { temporary } = authorization;
  return {
    name,
    check(right, destination) {
      const isAllowed = isTemporary(destination)
        ? !temporary || isMember(temporary[right])
        : granted[right].some((pattern) => covers(pattern, destination));
      if (isAllowed) return;
      refuse('NOT_AUTHORIZED', `User ${name} is not authorized to ${VERBS[right]}: ${formatDestination(destination)}`);
    },
  };
}

/** Checks a name and password, or throws AUTHENTICATION_FAILED. */
export function logIn(config: SecurityConfig, name: string | null, password: string | null): User {
  if (!config.authentication) return userWith(config, name, []);
  const { users, anonymous } = config.authentication;
  if (anonymous && !name && !password) return userWith(config, anonymous.username, anonymous.groups);
  const account = users.find((user) => user.username === name);
  // Compared even for an unknown name, so that the time taken does not tell which names exist.
  const isRight = isSamePassword(password ?? '', account?.password ?? '');
  if (!account || !isRight) refuse('AUTHENTICATION_FAILED', `User name [${name}] or password is invalid.`);
  return userWith(config, name, account.groups);
}
