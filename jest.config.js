const swc = {
  jsc: {
    target: 'es2022',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
    keepClassNames: true,
  },
  module: { type: 'commonjs' },
};

const current = {
  testMatch: ['<rootDir>/test/**/*.spec.ts'],
  modulePathIgnorePatterns: ['<rootDir>/dist/', '<rootDir>/build/', '<rootDir>/bench/'],
  transform: { '\\.[cm]?[jt]s$': ['@swc/jest', swc] },
  // Nest 12 ships only ESM, so dependencies are compiled too.
  transformIgnorePatterns: [],
  moduleNameMapper: {
    '^nestjs-sentinel$': '<rootDir>/lib/index.ts',
    '^nestjs-sentinel/(.*)$': '<rootDir>/lib/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1'],
    '^(\\./locate)\\.cjs$': '$1.cts',
  },
};

// The Nest tests run again on the previous major version, which `npm run install:nest11` fetches.
const nest11 = {
  ...current,
  displayName: 'nest11',
  testMatch: [
    '<rootDir>/test/nest/**/*.spec.ts',
    '<rootDir>/test/console/{api,access}.spec.ts',
    '<rootDir>/test/{prometheus,dashboard}/*.spec.ts',
    '<rootDir>/test/sources/in-an-app.spec.ts',
    '<rootDir>/test/overload/nest.spec.ts',
  ],
  moduleNameMapper: {
    '^@nestjs/(.*)$': '<rootDir>/test/nest11/node_modules/@nestjs/$1',
    ...current.moduleNameMapper,
  },
};

export default {
  testTimeout: 30_000,
  projects: [process.env.NEST_VERSION === '11' ? nest11 : current],
};
