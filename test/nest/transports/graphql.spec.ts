import { PassThrough } from 'node:stream';
import { ApolloDriver } from '@nestjs/apollo';
import { Injectable } from '@nestjs/common';
import {
  Field,
  GraphQLModule,
  Int,
  ObjectType,
  Parent,
  Query,
  ResolveField,
  Resolver,
  Subscription,
} from '@nestjs/graphql';
import { MercuriusDriver } from '@nestjs/mercurius';
import { createClient } from 'graphql-ws';
import { WebSocket } from 'ws';
import { SentinelResource } from 'nestjs-sentinel';
import { afterTest, MODES, startApp, until } from '../../support/app.js';

@ObjectType()
class Product {
  @Field(() => Int) id: number;
}

@Injectable()
class Reviews {
  @SentinelResource('reviews')
  async count() {
    return 5;
  }
}

const DRIVERS = [
  {
    name: 'Apollo',
    platform: 'express',
    config: { driver: ApolloDriver, subscriptions: { 'graphql-ws': true } },
  },
  { name: 'Mercurius', platform: 'fastify', config: { driver: MercuriusDriver, subscription: true } },
] as const;

describe.each(DRIVERS.flatMap((driver) => MODES.map((protect) => ({ ...driver, protect }))))(
  '$name, protect: $protect',
  ({ platform, config, protect }) => {
    const feeds: PassThrough[] = [];

    @Resolver(() => Product)
    class Products {
      constructor(private readonly reviewService: Reviews) {}
      @Query(() => [Product])
      @SentinelResource('list')
      products() {
        return Array.from({ length: 100 }, (_, id) => ({ id }));
      }
      @ResolveField(() => Int, { nullable: true })
      @SentinelResource('price')
      price(@Parent() { id }: Product): number {
        return id;
      }
      @ResolveField(() => Int, { nullable: true })
      reviews(@Parent() _product: Product) {
        return this.reviewService.count();
      }
      @Subscription(() => Int)
      @SentinelResource('sold')
      sold() {
        feeds.push(new PassThrough({ objectMode: true }));
        return feeds.at(-1);
      }
    }

    async function start(rules, fieldResolverEnhancers = []) {
      feeds.length = 0;
      const imports = [
        GraphQLModule.forRoot<any>({ ...config, autoSchemaFile: true, fieldResolverEnhancers }),
      ];
      const options = { protect, rules, origin: 'headers.plan' };
      const started = await startApp({ platform, imports, providers: [Products, Reviews], options });
      const query = async (fields, plan = 'pro') =>
        (await started.post('/graphql', { query: `{ products { ${fields} } }` }, { headers: { plan } })).body;
      return { ...started, query };
    }
    const codesIn = ({ errors = [] }) => errors.map(({ extensions }) => extensions.code);

    it.each([[[]], [['guards', 'interceptors', 'filters']]])(
      'with the field enhancers %j, counts a query once and protects a decorated field',
      async (enhancers) => {
        const { query, sentinel } = await start(
          { system: [{ qps: 2 }], flow: [{ resource: 'price', count: 97 }] },
          enhancers,
        );
        const reply = await query('price reviews');
        expect(reply.data.products.filter(({ price }) => price !== null)).toHaveLength(97);
        expect(codesIn(reply)).toEqual(Array(3).fill('SENTINEL_FLOW'));
        expect([codesIn(await query('id')), codesIn(await query('id'))]).toEqual([[], ['SENTINEL_SYSTEM']]);
        expect(
          sentinel
            .resources()
            .map(({ name }) => name)
            .sort(),
        ).toEqual(['list', 'price', 'reviews', 'sold']);
      },
    );

    it("refuses with its own error when the app's context has neither request nor response", async () => {
      const imports = [GraphQLModule.forRoot<any>({ ...config, autoSchemaFile: true, context: () => ({}) })];
      const options = { protect, rules: { paramFlow: [{ resource: 'list', key: 'ip', count: 1 }] } };
      const { post } = await startApp({ platform, imports, providers: [Products, Reviews], options });
      const codes = async () => codesIn((await post('/graphql', { query: '{ products { id } }' })).body);
      expect([await codes(), await codes()]).toEqual([[], ['SENTINEL_PARAM']]);
    });

    it("gives a field its query's origin and context", async () => {
      const onlyFree = { count: 0, limitApp: 'free', strategy: 'chain', refResource: 'list' };
      // An undecorated field is followed only if all entry points are.
      const field = protect === 'all' ? 'reviews' : 'price';
      const { query } = await start({ flow: [{ resource: field, ...onlyFree }] });
      const [pro, free] = await Promise.all([query(field, 'pro'), query(field, 'free')]);
      expect([codesIn(pro), codesIn(free)]).toEqual([[], Array(100).fill('SENTINEL_FLOW')]);
    });

    it('lets a field that returns a plain value wait', async () => {
      const { query, clock, inFlight } = await start({
        flow: [{ resource: 'price', count: 1000, controlBehavior: 'queue' }],
      });
      const reply = query('price');
      await until(() => inFlight('price') === 99);
      await clock.advance(100);
      expect((await reply).data.products.at(-1)).toEqual({ price: 99 });
    });

    it("holds a subscription's slot while it lasts, and limits it by address", async () => {
      const { port, inFlight, logs } = await start({
        paramFlow: [{ resource: 'sold', key: 'ip', grade: 'concurrency', count: 1 }],
      });
      const subscribe = () => {
        const client = createClient({
          url: `ws://127.0.0.1:${port}/graphql`,
          webSocketImpl: WebSocket,
          retryAttempts: 0,
          lazyCloseTimeout: 60_000,
        });
        afterTest(() => client.dispose());
        const seen = [];
        const record = (result) => seen.push(JSON.stringify(result));
        const stop = client.subscribe(
          { query: 'subscription { sold }' },
          { next: record, error: record, complete() {} },
        );
        return { client, seen, stop };
      };

      for (const end of [
        ({ stop }) => stop(),
        () => feeds.at(-1).end(),
        ({ client }) => client.terminate(),
      ]) {
        const before = feeds.length;
        const first = subscribe();
        await until(() => feeds.length > before);
        feeds.at(-1).write({ sold: 7 });
        const second = subscribe();
        await until(() => first.seen.length && second.seen.length);
        expect([first.seen[0], second.seen[0]]).toEqual([
          '{"data":{"sold":7}}',
          expect.stringContaining('SENTINEL_PARAM'),
        ]);
        end(first);
        await until(() => inFlight() === 0);
      }
      expect(logs).toEqual([]);
    });
  },
);
