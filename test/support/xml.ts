export type Attributes = Record<string, string | number | boolean | undefined>;

/** An XML element. Its attributes are escaped, and its children are XML already. */
export function element(name: string, attributes: Attributes, ...children: string[]): string {
  const escaped = (value: unknown): string => String(value).replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const pairs = Object.entries(attributes).filter(([, value]) => value !== undefined);
  const text = pairs.map(([key, value]) => ` ${key}="${escaped(value)}"`).join('');
  return `<${name}${text}>${children.join('\n')}</${name}>`;
}

/** One element of plain text for each value: `<name>value</name>`. */
export function textElements(values: Attributes): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => element(name, {}, String(value))).join('');
}
