export { fileSource, type FileSourceOptions } from './file-source.js';
export { followSources, type FollowedSources } from './follow-sources.js';
export { httpSource, type HttpSourceOptions } from './http-source.js';
export { LiveLayer } from './live-layer.js';
export type { RuleSource, SourceOptions } from './rule-source.js';
