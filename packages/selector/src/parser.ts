// The grammar, loosest binding first. It is ActiveMQ's, in which NOT binds tighter than any comparison.
//   or         and (OR and)*
//   and        equality (AND equality)*
//   equality   comparison ((= | <>) comparison | IS [NOT] NULL)*
//   comparison sum ((< | <= | > | >=) sum | [NOT] (LIKE string [ESCAPE string] | BETWEEN sum AND sum | IN (strings)))*
//   sum        product ((+ | -) product)*
//   product    unary ((* | / | %) unary)*
//   unary      (+ | - | NOT) unary | ( or ) | literal | name
import { JavaValue } from '@steadywire/openwire';
import { childrenOf, type Expression, isCondition } from './expression.ts';
import { compileLike } from './like.ts';
import { invalidSelector, type Token, tokenize } from './tokens.ts';
import { type ArithmeticOperator, isNumber, type Value } from './values.ts';

const MAX_LENGTH = 65_535;
const MAX_DEPTH = 200;
const MAX_PATTERN_LENGTH = 1024;
const TOO_DEEP = `it is nested more than ${MAX_DEPTH} deep`;
const MIN_LONG = -(2n ** 63n);

const constant = (value: Value): Expression => ({ kind: 'constant', value });
const not = (operand: Expression): Expression => ({ kind: 'not', operand });

class Parser {
  readonly #tokens: Token[];
  readonly #end: Token;
  #index = 0;
  #depth = 0;

  constructor(source: string) {
    this.#tokens = tokenize(source);
    this.#end = { kind: 'end', text: '', position: source.length };
  }

  selector(): Expression {
    const expression = this.#or();
    if (this.#next !== this.#end) this.#expected('an operator');
    return this.#condition(expression);
  }

  get #next(): Token {
    return this.#tokens[this.#index] ?? this.#end;
  }

  /** Refuses what has just been read. */
  #refuse(reason: string): never {
    throw invalidSelector(reason, this.#tokens[this.#index - 1]?.position ?? 0);
  }

  #expected(what: string): never {
    const { kind, text, position } = this.#next;
    throw invalidSelector(`expected ${what}, found ${kind === 'end' ? 'the end' : text.slice(0, 40)}`, position);
  }

  #accept<T extends string>(...symbols: T[]): T | undefined {
    const { kind, text } = this.#next;
    const symbol = kind === 'symbol' ? symbols.find((candidate: T) => candidate === text) : undefined;
    if (symbol) this.#index++;
    return symbol;
  }

  #require<T extends string>(...symbols: T[]): T {
    return this.#accept(...symbols) ?? this.#expected(symbols.join(' or '));
  }

  #string(): string {
    const { kind, text } = this.#next;
    if (kind !== 'string') this.#expected('a string in single quotes');
    this.#index++;
    return text.slice(1, -1).replaceAll("''", "'");
  }

  #condition(expression: Expression): Expression {
    if (expression.kind === 'property') return { kind: 'flag', operand: expression };
    return isCondition(expression) ? expression : this.#refuse('expected a condition, found a value');
  }

  #orderable(expression: Expression): Expression {
    const suits = expression.kind === 'constant' ? isNumber(expression.value) : !isCondition(expression);
    return suits ? expression : this.#refuse('only numbers can be compared by size');
  }

  #junction(kind: 'and' | 'or', operand: () => Expression): Expression {
    const first = operand();
    const operands: Expression[] = [];
    while (this.#accept(kind.toUpperCase())) operands.push(this.#condition(operand()));
    return operands.length === 0 ? first : { kind, operands: [this.#condition(first), ...operands] };
  }

  #or(): Expression {
    return this.#junction('or', () => this.#junction('and', () => this.#equality()));
  }

  #equality(): Expression {
    let left = this.#comparison();
    for (;;) {
      const operator = this.#accept('=', '<>', 'IS');
      if (!operator) return left;
      const negated = operator === 'IS' ? this.#accept('NOT') : operator === '<>';
      if (operator === 'IS') this.#require('NULL');
      const right = operator === 'IS' ? constant(null) : this.#equatableTo(left);
      left = { kind: 'equal', left, right };
      if (negated) left = not(left);
    }
  }

  #equatableTo(left: Expression): Expression {
    const right = this.#comparison();
    if ([left, right].some((side: Expression) => side.kind === 'constant' && side.value === null)) {
      this.#refuse('write IS NULL or IS NOT NULL to compare with NULL');
    }
    if (left.kind === 'constant' && right.kind === 'constant' && isCondition(left) && !isCondition(right)) {
      this.#refuse('TRUE and FALSE can be compared only with each other');
    }
    return right;
  }

  #comparison(): Expression {
    let left = this.#sum();
    for (;;) {
      const operator = this.#accept('<', '<=', '>', '>=');
      if (operator) {
        left = { kind: 'order', operator, left: this.#orderable(left), right: this.#orderable(this.#sum()) };
        continue;
      }
      const negated = this.#accept('NOT') !== undefined;
      const word = negated ? this.#require('LIKE', 'BETWEEN', 'IN') : this.#accept('LIKE', 'BETWEEN', 'IN');
      if (!word) return left;
      if (word === 'BETWEEN') {
        left = this.#range(left, negated);
      } else {
        left = word === 'LIKE' ? this.#like(left) : this.#list(left);
        if (negated) left = not(left);
      }
    }
  }

  #range(operand: Expression, negated: boolean): Expression {
    this.#orderable(operand);
    const low = this.#orderable(this.#sum());
    this.#require('AND');
    return { kind: negated ? 'outside' : 'between', operand, low, high: this.#orderable(this.#sum()) };
  }

  #like(operand: Expression): Expression {
    const pattern = this.#string();
    if (pattern.length > MAX_PATTERN_LENGTH) this.#refuse(`the pattern is over ${MAX_PATTERN_LENGTH} characters long`);
    const escapeMark = this.#accept('ESCAPE') && this.#string();
    if (escapeMark !== undefined && escapeMark.length !== 1) this.#refuse('ESCAPE takes one character');
    return { kind: 'like', operand, test: compileLike(pattern, escapeMark) };
  }

  #list(operand: Expression): Expression {
    if (operand.kind !== 'property') this.#refuse('IN needs a property on its left');
    this.#require('(');
    const members = new Set<string>();
    do members.add(this.#string());
    while (this.#require(',', ')') === ',');
    return { kind: 'in', operand, members };
  }

  #chain(operators: ArithmeticOperator[], operand: () => Expression): Expression {
    let left = operand();
    for (let operator = this.#accept(...operators); operator; operator = this.#accept(...operators)) {
      left = { kind: 'arithmetic', operator, left, right: operand() };
    }
    return left;
  }

  #sum(): Expression {
    return this.#chain(['+', '-'], () => this.#chain(['*', '/', '%'], () => this.#unary()));
  }

  #unary(): Expression {
    const symbol = this.#accept('+', '-', 'NOT', '(');
    if (!symbol) return this.#atom();
    // The least long has no positive counterpart to negate.
    if (symbol === '-' && /^9223372036854775808l?$/i.test(this.#next.text)) {
      this.#index++;
      return constant(new JavaValue('long', MIN_LONG));
    }
    if (++this.#depth > MAX_DEPTH) this.#refuse(TOO_DEEP);
    const operand = symbol === '(' ? this.#or() : this.#unary();
    this.#depth--;
    if (symbol === '(') this.#require(')');
    if (symbol === 'NOT') return not(this.#condition(operand));
    return symbol === '-' ? { kind: 'negate', operand } : operand;
  }

  #atom(): Expression {
    const word = this.#accept('TRUE', 'FALSE', 'NULL', 'XPATH', 'XQUERY');
    if (word === 'XPATH' || word === 'XQUERY') this.#refuse(`${word} is not supported`);
    if (word) return constant(word === 'NULL' ? null : word === 'TRUE');
    const { kind, text } = this.#next;
    if (kind === 'symbol' || kind === 'end') this.#expected('a value');
    if (kind === 'string') return constant(this.#string());
    this.#index++;
    if (kind === 'real') return constant(new JavaValue('double', Number(text)));
    if (kind === 'integer') return constant(this.#integer(text));
    if (this.#next.text === '(') this.#refuse('functions are not supported');
    return { kind: 'property', name: text };
  }

  /** An integer that fits is an int, even with the suffix L. */
  #integer(text: string): JavaValue {
    const value = BigInt(text.replace(/l$/i, '').replace(/^0(?=\d)/, '0o'));
    if (value >= -MIN_LONG) this.#refuse('the number is too large for a long');
    return value < 2 ** 31 ? new JavaValue('int', Number(value)) : new JavaValue('long', value);
  }
}

/** Parses a selector. Throws INVALID_SELECTOR, with the place and the reason. */
export function parseSelector(source: string): Expression {
  if (source.length > MAX_LENGTH) throw invalidSelector(`it is over ${MAX_LENGTH} characters long`, MAX_LENGTH);
  const root = new Parser(source).selector();
  // A chain such as 1 + 1 + 1 nests without parentheses, and evaluating it recurses.
  for (let level = [root], depth = 0; level.length > 0; level = level.flatMap(childrenOf)) {
    if (depth++ > MAX_DEPTH) throw invalidSelector(TOO_DEEP, 0);
  }
  return root;
}
