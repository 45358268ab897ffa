// Fails if two classes in packages/*/src share a name, so that a search or a stack trace leads to one place.
import { readFileSync } from 'node:fs';
import ts from 'typescript';

const placesByName = new Map();

for (const path of ts.sys.readDirectory('packages', ['.ts'], [], ['*/src'])) {
  const file = ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest);
  const visit = (node) => {
    if (ts.isClassLike(node) && node.name) {
      const place = `${path}:${file.getLineAndCharacterOfPosition(node.name.end).line + 1}`;
      placesByName.set(node.name.text, [...(placesByName.get(node.name.text) ?? []), place]);
    }
    ts.forEachChild(node, visit);
  };
  visit(file);
}

if (placesByName.size === 0) throw new Error("Found no class. Run this from the repository's root.");
for (const [name, places] of placesByName) {
  if (places.length === 1) continue;
  console.error(`${places.length} classes are named ${name}: ${places.join(', ')}`);
  process.exitCode = 1;
}
