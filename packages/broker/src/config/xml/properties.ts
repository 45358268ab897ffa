import { existsSync } from 'node:fs';
import { parseLines } from 'dot-properties';
import * as z from 'zod/mini';
import { readText, resourcePath } from '../files.ts';
import type { Placeholders } from '../placeholders.ts';
import { flag, names } from '../values.ts';
import type { Element } from './element.ts';

interface Request {
  readonly locations: string[];
  readonly optional: boolean;
  readonly environmentFirst: boolean;
}

const CONFIGURER = /\.\w*Property(Sources)?PlaceholderConfigurer$/;

function valuesOf(property: Element | undefined): string[] {
  if (!property) return [];
  const value = property.attribute('value');
  const elements = ['value', 'list/value', 'array/value'].flatMap((path: string) => property.all(path));
  return names.parse(value ?? elements.map((element: Element) => element.text()));
}

/** `<bean class="…PropertyPlaceholderConfigurer">` */
function readBean(bean: Element): Request {
  const read = (name: string): string[] =>
    bean
      .select((child: Element) => child.name === 'property' && child.peek('name') === name)
      .flatMap((property: Element) => (property.attribute('name') ? valuesOf(property) : []));
  const usesSources = bean.attribute('class')?.includes('PropertySources') ?? false;
  return {
    locations: [...read('location'), ...read('locations')],
    optional: read('ignoreResourceNotFound').includes('true'),
    environmentFirst: read('systemPropertiesModeName').includes('SYSTEM_PROPERTIES_MODE_OVERRIDE') || usesSources,
  };
}

/** `<context:property-placeholder>` */
function readShorthand(element: Element): Request {
  return {
    locations: element.value('location', z._default(names, [])),
    optional: element.value('ignore-resource-not-found', z._default(flag, false)),
    environmentFirst: true,
  };
}

/** Loads the properties files that `<beans>` names. A later file wins over an earlier one. */
export async function loadProperties(beans: Element, folder: string, placeholders: Placeholders): Promise<void> {
  const isBean = (child: Element): boolean => child.name === 'bean' && CONFIGURER.test(child.peek('class') ?? '');
  for (const element of beans.select((child: Element) => isBean(child) || child.name === 'property-placeholder')) {
    const { locations, optional, environmentFirst } = isBean(element) ? readBean(element) : readShorthand(element);
    placeholders.environmentFirst ||= environmentFirst;
    for (const path of locations.map((location: string) => resourcePath(location, folder))) {
      if (existsSync(path)) {
        for (const line of parseLines(await readText(path))) {
          if (Array.isArray(line)) placeholders.fromFiles.set(line[0] as string, line[1] as string);
        }
      } else if (!optional) {
        // The stock file names credentials.properties and uses nothing of it.
        placeholders.missingFile = path;
        element.remark(`${path}, which does not exist`);
      }
    }
  }
}
