import type { ArithmeticOperator, OrderOperator, Value } from './values.ts';

/** A node of a parsed selector. */
export type Expression =
  | { readonly kind: 'constant'; readonly value: Value }
  | { readonly kind: 'property'; readonly name: string }
  | { readonly kind: 'and' | 'or'; readonly operands: readonly Expression[] }
  /** `flag` is a property that stands where a condition is expected. */
  | { readonly kind: 'not' | 'negate' | 'flag'; readonly operand: Expression }
  | { readonly kind: 'like'; readonly operand: Expression; readonly test: (text: string) => boolean }
  | { readonly kind: 'in'; readonly operand: Expression; readonly members: ReadonlySet<string> }
  | ({ readonly kind: 'between' | 'outside'; readonly operand: Expression } & Range)
  | ({ readonly kind: 'equal' } & Pair)
  | ({ readonly kind: 'order'; readonly operator: OrderOperator } & Pair)
  | ({ readonly kind: 'arithmetic'; readonly operator: ArithmeticOperator } & Pair);

interface Pair {
  readonly left: Expression;
  readonly right: Expression;
}

interface Range {
  readonly low: Expression;
  readonly high: Expression;
}

/** Whether an expression can only be true, false or unknown. */
export function isCondition(expression: Expression): boolean {
  if (expression.kind === 'constant') return expression.value === null || typeof expression.value === 'boolean';
  return expression.kind !== 'property' && expression.kind !== 'negate' && expression.kind !== 'arithmetic';
}

/** The expressions directly below one. */
export function childrenOf(expression: Expression): readonly Expression[] {
  if ('operands' in expression) return expression.operands;
  if ('low' in expression) return [expression.operand, expression.low, expression.high];
  if ('left' in expression) return [expression.left, expression.right];
  return 'operand' in expression ? [expression.operand] : [];
}
