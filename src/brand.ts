const isInstance = Function.prototype[Symbol.hasInstance];

/**
 * Makes `instanceof` hold across the two builds. A program has both only where `require` cannot load an ES module,
 * as under Jest and on AWS Lambda, and only if it uses `import` too.
 */
export function brand(classes: Record<string, { readonly prototype: object }>): void {
  for (const [name, type] of Object.entries(classes)) {
    const mark = Symbol.for(`steadywire.${name}`);
    Object.defineProperty(type.prototype, mark, { value: true });
    Object.defineProperty(type, Symbol.hasInstance, {
      // A subclass inherits this method, and must not take every instance of its parent for its own.
      value(this: unknown, value: Record<symbol, unknown> | undefined): boolean {
        return this === type ? value?.[mark] === true : isInstance.call(this, value);
      },
    });
  }
}
