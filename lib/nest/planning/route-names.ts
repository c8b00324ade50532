import { RequestMethod } from '@nestjs/common';
import { METHOD_METADATA, MODULE_PATH, PATH_METADATA, VERSION_METADATA } from '@nestjs/common/constants.js';
import type { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import { LegacyRouteConverter } from '@nestjs/core/router/legacy-route-converter.js';
import { RoutePathFactory } from '@nestjs/core/router/route-path-factory.js';
import { functionOf, type Class, type ClassMethod } from './methods.js';

type RouteMetadata = Parameters<RoutePathFactory['create']>[0];
type Version = RouteMetadata['methodVersion'];

/** Names routes by their templates as served, with the help of the factory that Nest's router uses. */
export class RouteNames {
  constructor(
    private readonly config: ApplicationConfig,
    private readonly modules: ModulesContainer,
  ) {}

  /** The name for each template of a route: `/products/:id` gives `GET /products/:id`. None if it is not served. */
  of(method: ClassMethod): Map<string, string> {
    const handler = functionOf(method);
    const verb = Reflect.getMetadata(METHOD_METADATA, handler) as RequestMethod;
    const versioningOptions = this.config.getVersioning();
    const shared: RouteMetadata = {
      globalPrefix: withSlash(this.config.getGlobalPrefix()),
      versioningOptions,
      methodVersion: Reflect.getMetadata(VERSION_METADATA, handler) as Version,
      controllerVersion:
        versioningOptions &&
        ((Reflect.getMetadata(VERSION_METADATA, method.type) as Version) ?? versioningOptions.defaultVersion),
    };
    const factory = new RoutePathFactory(this.config);
    const templates = this.modulePathsOf(method.type).flatMap((modulePath) =>
      pathsOf(method.type).flatMap((ctrlPath) =>
        pathsOf(handler).flatMap((methodPath) =>
          factory.create({ ...shared, modulePath, ctrlPath, methodPath }, verb),
        ),
      ),
    );
    return new Map(templates.map((template) => [template, `${RequestMethod[verb]} ${template}`]));
  }

  /** The prefixes that `RouterModule` gives the modules which hold a controller. */
  private modulePathsOf(controller: Class): (string | undefined)[] {
    return [...this.modules.values()]
      .filter(({ controllers }) => controllers.has(controller as never))
      .map(
        ({ metatype }) =>
          (Reflect.getMetadata(MODULE_PATH + this.modules.applicationId, metatype) ??
            Reflect.getMetadata(MODULE_PATH, metatype)) as string | undefined,
      );
  }
}

/** A template as a request may name it. Express has `/files/*` rewritten before it is served. */
export function spellingsOf(template: string): string[] {
  return [template, LegacyRouteConverter.tryConvert(template, { logs: false })];
}

function pathsOf(target: object): string[] {
  const paths = Reflect.getMetadata(PATH_METADATA, target) as string | string[] | undefined;
  return [paths ?? ''].flat().map(withSlash);
}

function withSlash(path: string): string {
  return path === '' || path.startsWith('/') || path.startsWith('{/') ? path : `/${path}`;
}
