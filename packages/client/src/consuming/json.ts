import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, printable, SteadywireError } from '@steadywire/errors';
import { invalidArgument } from '../checks.ts';
import { parseExact } from './exact-json.ts';

const BYTE_ORDER_MARK = '\ufeff';
const MAX_ISSUES_SHOWN = 5;

export function parseJson(text: string, schema: StandardSchemaV1 | undefined): unknown {
  let value: unknown;
  try {
    value = parseExact(text.startsWith(BYTE_ORDER_MARK) ? text.slice(1) : text);
  } catch (cause) {
    throw new SteadywireError('INVALID_BODY', `The body is not JSON: ${printable(messageOf(cause))}`, { cause });
  }
  if (!schema) return value;

  const result = schema['~standard'].validate(value);
  if (result instanceof Promise) {
    result.catch(() => {});
    throw invalidArgument('json() takes only a schema that validates synchronously');
  }
  return outputOf(result);
}

/** Checks a parsed body with a schema that may be asynchronous. */
export function validateJson<Output>(
  value: unknown,
  schema: StandardSchemaV1<unknown, Output>,
): Output | Promise<Output> {
  const result = schema['~standard'].validate(value);
  return result instanceof Promise ? result.then(outputOf) : outputOf(result);
}

function outputOf<Output>(result: StandardSchemaV1.Result<Output>): Output {
  if (!result.issues) return result.value;
  const issues = result.issues.slice(0, MAX_ISSUES_SHOWN).map(describeIssue).join('; ');
  throw new SteadywireError('INVALID_BODY', `The body does not match its schema: ${printable(issues)}`, {
    cause: result.issues,
  });
}

function describeIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  const place = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
  return place ? `${place}: ${message}` : message;
}
