import type { VNode } from 'preact';
import type { Status } from '../../api-types.js';
import { RuleList } from '../rules/rule-list.js';
import { Callers } from '../traffic/callers.js';
import { ResourceTable } from '../traffic/resource-table.js';
import { Traffic } from '../traffic/traffic.js';
import { Breakers } from './breakers.js';

export function Overview(): VNode {
  return (
    <>
      <h1 class="unseen">Traffic</h1>
      <Traffic />
      <div class="columns">
        <ResourceTable />
        <Callers />
      </div>
    </>
  );
}

export function ResourceView({ resource, status }: { resource: string; status: Status }): VNode {
  return (
    <>
      <div class="heading">
        <a href="#/">All resources</a>
        <h1 class="name">{resource}</h1>
      </div>
      <Traffic resource={resource} />
      <div class="columns">
        <div class="stack">
          <RuleList resource={resource} status={status} />
          <Breakers resource={resource} status={status} />
        </div>
        <Callers resource={resource} />
      </div>
    </>
  );
}
