import type { Expression } from './expression.ts';
import { calculate, isEqual, isOrdered, negate, toValue, type Value } from './values.ts';

/** Finds a message's header or property by name. Null or undefined means that it has none. */
export type Lookup = (name: string) => unknown;

/** How a value is compared with each bound of a range. */
const BETWEEN = { low: '>=', high: '<=' } as const;
const OUTSIDE = { low: '<', high: '>' } as const;

/** Three-valued AND (`decisive` is false) or OR (`decisive` is true), which stops at the first decisive operand. */
function combine<T>(decisive: boolean, operands: readonly T[], truthOf: (operand: T) => Value): Value {
  let result: Value = !decisive;
  for (const operand of operands) {
    const truth = truthOf(operand);
    if (truth === decisive) return decisive;
    if (truth === null) result = null;
  }
  return result;
}

/**
 * The value of an expression. Throws MISMATCH for operands of the wrong type.
 * With `twoValued`, no NOT stands above, so unknown is as good as false and ends an AND before it can throw.
 */
export function evaluate(node: Expression, lookup: Lookup, twoValued: boolean = false): Value {
  switch (node.kind) {
    case 'constant':
      return node.value;
    case 'property':
      return toValue(lookup(node.name));
    case 'and':
    case 'or':
      return combine(node.kind === 'or', node.operands, (operand: Expression) => {
        return evaluate(operand, lookup, twoValued) ?? (twoValued ? false : null);
      });
    case 'between':
    case 'outside': {
      const value = evaluate(node.operand, lookup);
      const outside = node.kind === 'outside';
      const { low, high } = outside ? OUTSIDE : BETWEEN;
      return combine(outside, [node.low, node.high], (bound: Expression) => {
        const operator = bound === node.low ? low : high;
        return isOrdered(operator, value, () => evaluate(bound, lookup)) ?? (twoValued ? false : null);
      });
    }
    case 'equal':
      return isEqual(evaluate(node.left, lookup), evaluate(node.right, lookup));
    case 'order':
      return isOrdered(node.operator, evaluate(node.left, lookup), () => evaluate(node.right, lookup));
    case 'arithmetic': {
      const left = evaluate(node.left, lookup);
      const right = left === null ? null : evaluate(node.right, lookup);
      return right === null ? null : calculate(node.operator, left, right);
    }
  }
  const operand = evaluate(node.operand, lookup);
  if (operand === null) return null;
  switch (node.kind) {
    case 'not':
      return !operand;
    case 'flag':
      return operand === true;
    case 'negate':
      return negate(operand);
    case 'like':
      return typeof operand === 'string' && node.test(operand);
    case 'in':
      return typeof operand === 'string' ? node.members.has(operand) : null;
  }
}
