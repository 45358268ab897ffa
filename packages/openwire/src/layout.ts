import { compileFunction } from 'node:vm';
import type { Field, OptionalField } from './fields.ts';
import { malformed } from './reader.ts';

/** A structure's fields, in wire order. */
export type Fields = Record<string, Field<unknown>>;

/** The values that the fields hold. */
export type Values<F extends Fields> = { [Name in keyof F]: F[Name] extends Field<infer T> ? T : never };

type RequiredNames<F extends Fields> = {
  [Name in keyof F]: F[Name] extends OptionalField<unknown> ? never : Name;
}[keyof F];

/** What `create` needs: the required fields, and any others. */
export type Init<F extends Fields> = Pick<Values<F>, RequiredNames<F>> & {
  [Name in keyof F]?: Values<F>[Name] | undefined;
};

/** The constant properties that tell one structure from another once it is decoded. */
export interface Tags {
  readonly kind: string;
  readonly bodyType?: string;
}

/** One OpenWire structure: its type code, and how to make, read and write it. */
export interface Layout<T, in I = never> extends Field<T> {
  readonly code: number;
  readonly tags: Tags;
  create(init: I): T;
}

/** The decoded form of a layout. */
export type Shape<L> = L extends Field<infer T> ? T : never;

/** Declares a structure. The one list of fields serves for its type, its constructor, reading and writing. */
export function layout<const T extends Tags, F extends Fields>(
  code: number,
  tags: T,
  fields: F,
): Layout<T & Values<F>, Init<F>> {
  type Compiled = Pick<Layout<T & Values<F>, Init<F>>, 'create' | 'read' | 'write'>;
  // Compiled on first use: a program meets few of the structures.
  const compiled = (): Compiled => Object.assign(self, compile(tags, fields) as Compiled);
  const self: Layout<T & Values<F>, Init<F>> = {
    code,
    tags,
    create: (init) => compiled().create(init),
    read: (reader) => compiled().read(reader),
    write: (writer, value) => compiled().write(writer, value),
  };
  return self;
}

/**
 * Unrolls the loop over the fields into straight code, which V8 runs several times faster because each
 * property access sees one shape. The source is made of our own field names alone, never of input.
 */
function compile(tags: Tags, fields: Fields): unknown {
  const names = Object.keys(fields);
  const tagged = (value: (name: string) => string): string =>
    `({ ${JSON.stringify(tags).slice(1, -1)}, ${names.map((name) => `${name}: ${value(name)}`).join()} })`;
  const source = `
    const { ${names.join()} } = fields;
    return {
      create: (init) => ${tagged((name) => `init.${name} ?? ${name}.initial`)},
      read: (reader) => ${tagged((name) => `${name}.read(reader)`)},
      write(writer, written) { ${names.map((name) => `${name}.write(writer, written.${name});`).join('')} },
    };`;
  return compileFunction(source, ['fields'])(fields);
}

/** A type code, then the fields of the layout that it names. Any other code is refused. */
export function oneOf<L extends Layout<Tags>>(layouts: () => readonly L[]): Field<Shape<L>> {
  let byCode: Map<number, L> | undefined;
  let byTag: Map<string, L> | undefined;
  const tagOf = (tags: Tags): string => (tags.kind === 'Message' ? (tags.bodyType as string) : tags.kind);

  return {
    read(reader) {
      byCode ??= new Map(layouts().map((each) => [each.code, each]));
      const code = reader.uint8();
      const found = byCode.get(code);
      if (!found) throw malformed(`unexpected type ${code}`);
      reader.descend();
      const value = found.read(reader);
      reader.ascend();
      return value as Shape<L>;
    },
    write(writer, value) {
      byTag ??= new Map(layouts().map((each) => [tagOf(each.tags), each]));
      const found = byTag.get(tagOf(value as Tags)) as L;
      writer.int8(found.code);
      found.write(writer, value as Tags);
    },
  };
}
