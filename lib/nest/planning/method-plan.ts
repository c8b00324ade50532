import type { Resource } from '../../core/index.js';
import type { Site } from '../calls/method-wrapper.js';
import type { SentinelResourceOptions, Shape } from '../decorators/resource-options.js';
import type { HandlerRef } from './handlers.js';
import type { Role } from './methods.js';
import type { Parameter } from './parameters.js';

/** All that a call needs to know about one method of one class, worked out once for each application. */
export interface MethodPlan {
  /** `Class.method`. */
  readonly place: string;
  readonly role: Role;
  /** Absent if the method has no wrapper. */
  readonly site: Site | undefined;
  readonly decorated: boolean;
  /** Absent if the method is not a resource. */
  readonly resource: Resource | undefined;
  /** For a route that is served under several templates, the resource of each. */
  readonly resourcesByTemplate: ReadonlyMap<string, Resource> | undefined;
  readonly options: SentinelResourceOptions;
  readonly blockHandler: HandlerRef | undefined;
  readonly fallback: HandlerRef | undefined;
  /** Absent if it is not known, which only a method that a framework calls can afford. */
  readonly shape: Shape | undefined;
  readonly parameters: readonly Parameter[];
  /** Where a route that sends its own reply takes the response. */
  readonly responseIndex: number | undefined;
  /** An event is owed its handling even if its sender has gone. */
  readonly handlesEvents: boolean;
  readonly isSubscription: boolean;
}
