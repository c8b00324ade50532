import { Controller, Get, Header, Param, Query, SetMetadata, UseGuards, UsePipes } from '@nestjs/common';
import { ApiOperation, DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { SentinelResource, SkipSentinel } from 'nestjs-sentinel';
import { MODES, startApp } from '../support/app.js';

const limit = SentinelResource({ flowRules: [{ count: 2 }] });
const nothing: MethodDecorator = () => {};

/** Another library's decorator, which replaces the method with an async function of its own. */
function recordInto(calls: unknown[][]): MethodDecorator {
  return (_target, _key, descriptor: PropertyDescriptor) => {
    const method = descriptor.value;
    descriptor.value = async function (...args) {
      await calls.push(args);
      return method.apply(this, args);
    };
    for (const key of Reflect.getMetadataKeys(method)) {
      Reflect.defineMetadata(key, Reflect.getMetadata(key, method), descriptor.value);
    }
  };
}

function shopWith(above: MethodDecorator, below: MethodDecorator) {
  const hasKey = (context) =>
    Reflect.getMetadata('role', context.getHandler()) === context.switchToHttp().getRequest().query.role;
  @Controller('products')
  class Shop {
    @above
    @Get(':id')
    @UseGuards({ canActivate: hasKey })
    @SetMetadata('role', 'buyer')
    @Header('x-shop', 'yes')
    @ApiOperation({ summary: 'Find a product' })
    @below
    find(@Param('id') id: string, @Query('role') role: string) {
      return { id, role };
    }
  }
  return Shop;
}

async function openApiOf(Shop, options) {
  const { app } = await startApp({ controllers: [Shop], options });
  return SwaggerModule.createDocument(app, new DocumentBuilder().build());
}

describe.each(MODES)('protect: %s', (protect) => {
  it.each([
    ['above', limit, nothing],
    ['below', nothing, limit],
  ])(
    '%s the others, it keeps the route, guard, metadata, name and OpenAPI document',
    async (_, above, below) => {
      const Shop = shopWith(above, below);
      const { get, statuses } = await startApp({ controllers: [Shop], options: { protect } });
      expect((await get('/products/7?role=thief')).status).toBe(403);
      const reply = await get('/products/7?role=buyer');
      expect([reply.body, reply.headers.get('x-shop')]).toEqual([{ id: '7', role: 'buyer' }, 'yes']);
      expect(await statuses('/products/7?role=buyer', 2)).toEqual([200, 429]);
      expect([Shop.prototype.find.name, Shop.prototype.find.length]).toEqual(['find', 2]);
      expect(await openApiOf(Shop, { protect })).toEqual(await openApiOf(shopWith(nothing, nothing), false));
    },
  );

  it.each(['outside', 'inside'])(
    "counts once with another decorator's wrapper %s, which sees nothing new",
    async (side) => {
      const calls = [];
      const Shop =
        side === 'outside' ? shopWith(recordInto(calls), limit) : shopWith(limit, recordInto(calls));
      const { statuses } = await startApp({ controllers: [Shop], options: { protect } });
      expect(await statuses('/products/7?role=buyer', 3)).toEqual([200, 200, 429]);
      expect(calls).toEqual(Array(2).fill(['7', 'buyer']));
    },
  );

  it('still acts when another library wraps the route while the providers are made', async () => {
    const Shop = shopWith(
      SentinelResource({ flowRules: [{ count: 1 }], blockHandler: () => 'busy' }),
      nothing,
    );
    const trace = () => {
      const descriptor = Object.getOwnPropertyDescriptor(Shop.prototype, 'find');
      recordInto([])(Shop.prototype, 'find', descriptor);
      Object.defineProperty(Shop.prototype, 'find', descriptor);
    };
    const { get } = await startApp({ controllers: [Shop], options: { protect }, prepare: trace });
    expect((await get('/products/7?role=buyer')).body).toEqual({ id: '7', role: 'buyer' });
    expect((await get('/products/7?role=buyer')).body).toBe('busy');
  });

  it("does not take a base class's method, reached through super, for a route that is served", async () => {
    class Crud {
      @Get()
      @limit
      list() {}
    }
    @Controller()
    class Home {
      @Get()
      @SentinelResource()
      index() {}
    }
    @Controller('orders')
    class Orders extends Crud {
      @Get()
      list() {
        return super.list();
      }
    }
    const { statuses, sentinel } = await startApp({ controllers: [Home, Orders], options: { protect } });
    expect(await statuses('/orders', 3)).toEqual([200, 200, 429]);
    expect(await statuses('/', 3)).toEqual([200, 200, 200]);
    expect(sentinel.getRules().flow).toMatchObject([{ resource: 'Crud.list' }]);
  });

  it("lets a class's own decorator win over the one that it inherits", async () => {
    @SkipSentinel()
    class Skipped extends shopWith(nothing, nothing) {}
    @Controller('limited')
    @limit
    class Limited extends Skipped {}
    @Controller('free')
    @SkipSentinel()
    class Free extends Limited {}
    const { statuses } = await startApp({ controllers: [Limited, Free], options: { protect } });
    expect(await statuses('/limited/7?role=buyer', 3)).toEqual([200, 200, 429]);
    expect(await statuses('/free/7?role=buyer', 3)).toEqual([200, 200, 200]);
  });

  it("shows pipes only the method's own parameters", async () => {
    const transform = jest.fn((value) => value);
    const { get } = await startApp({
      controllers: [shopWith(UsePipes({ transform }), limit)],
      options: { protect },
    });
    await get('/products/7?role=buyer');
    expect(transform.mock.calls.map(([value]) => value).sort()).toEqual(['7', 'buyer']);
  });

  it('limits inherited and overridden routes apart, and calls through this', async () => {
    const Base = shopWith(limit, nothing);
    @Controller('heir')
    class Heir extends Base {
      @Get('via/this')
      viaThis() {
        return this.find('1', 'self');
      }
    }
    const { statuses, get } = await startApp({ controllers: [Base, Heir], options: { protect } });
    expect(await statuses('/products/7?role=buyer', 3)).toEqual([200, 200, 429]);
    expect((await get('/heir/via/this')).body).toEqual({ id: '1', role: 'self' });
    expect(await statuses('/heir/7?role=buyer', 2)).toEqual([200, 429]);
  });

  it('leaves a class usable with new, and in an app without the module', async () => {
    const Shop = shopWith(limit, nothing);
    await startApp({ controllers: [Shop], options: { protect } });
    const { statuses } = await startApp({ controllers: [Shop], options: false });
    expect(await statuses('/products/7?role=buyer', 3)).toEqual([200, 200, 200]);
    expect([1, 2, 3].map(() => new Shop().find('7', 'a'))).toEqual(Array(3).fill({ id: '7', role: 'a' }));
  });
});

it('refuses to be used twice, or on what is not an instance method', () => {
  expect(() => shopWith(limit, limit)).toThrow('@SentinelResource on Shop.find is there twice');
  expect(() => {
    class Shop {
      @limit static find() {}
    }
    return Shop;
  }).toThrow('Shop.find needs an instance method');
  expect(() => {
    class Shop {
      @(limit as any) find = () => {};
    }
    return Shop;
  }).toThrow('Shop.find needs an instance method');
});
